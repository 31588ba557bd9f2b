import numpy as np
import pytest
from PIL import Image

from zoo.data.dataset import NO_CLASS, Split
from zoo.data.form import InputForm
from zoo.data.hands import drawn as hands
from zoo.data.hands.photos import cut_out, restage, with_mirrors
from zoo.data.hands.render import ARM, BACKDROP, DIGITS, PALM
from zoo.data.hands.sides import CLASSES, LEFT, RIGHT, hand_names, side_of
from zoo.errors import ZooError


@pytest.fixture(scope="module")
def drawn():
    return hands.draw(210, seed=7)


def test_the_seed_decides_the_pictures(drawn):
    assert np.array_equal(hands.draw(9, seed=7).x, drawn.x[:9])
    assert not np.array_equal(hands.draw(9, seed=8).x, drawn.x[:9])


def test_a_right_palm_has_its_thumb_clockwise_of_its_fingers(drawn):
    _, middle, _, little, thumb = DIGITS
    agreed = []
    for picture, label in zip(drawn.targets["parts"], drawn.y, strict=True):
        places = [np.argwhere(picture == part) for part in (PALM, middle, little, thumb)]
        if min(map(len, places)) > 5:
            palm, finger, outer, inner = (place.mean(axis=0) for place in places)
            (down, right), (across_down, across_right) = finger - palm, inner - outer
            agreed.append((right * across_down - down * across_right > 0) == (label == RIGHT))
    # The rest have the thumb folded right across the palm.
    assert len(agreed) > 120
    assert np.mean(agreed) > 0.97


def test_pictures_show_a_hand_exactly_if_they_have_a_class(drawn):
    assert np.array_equal((drawn.targets["parts"] > ARM).any(axis=(1, 2)), drawn.y != NO_CLASS)
    assert (drawn.y == LEFT).sum() == (drawn.y == RIGHT).sum() == 90


def test_drawn_hands_come_in_the_form_asked_for_and_say_what_they_are(monkeypatch):
    monkeypatch.setattr(hands, "COUNTS", {"train": 7, "val": 7})
    data = hands.drawn_hands(InputForm("squeeze", (28, 28, 1)))
    assert data.train.x.shape == (7, 28, 28, 1)
    assert not np.array_equal(data.train.x, data.split("val").x)
    assert "drawn" in data.description


def letter_f():
    photo = np.full((96, 96, 3), 200, np.uint8)
    photo[15:85, 25:42] = photo[15:30, 25:75] = photo[45:58, 25:62] = 190, 140, 110
    return photo


def test_only_one_warm_shape_on_a_plain_backdrop_is_cut_out():
    photo = letter_f()
    assert np.array_equal(cut_out(photo), photo[..., 2] == 110)
    assert cut_out(np.array(Image.fromarray(photo).convert("L").convert("RGB"))) is None
    assert cut_out(np.random.default_rng(0).integers(0, 256, photo.shape, np.uint8)) is None
    assert cut_out(np.zeros_like(photo)) is None


def test_copies_keep_their_side_and_mirrors_change_it():
    photos = with_mirrors(Split(letter_f()[None], np.array([RIGHT], np.int32)))
    assert photos.y.tolist() == [RIGHT, LEFT]
    assert np.array_equal(photos.x, [letter_f(), letter_f()[:, ::-1]])
    copies = restage(photos, 20, seed=0)
    assert np.bincount(copies.y).tolist() == [10, 10]
    assert copies.targets["parts"].max() == BACKDROP, "the parts of a real hand are not known"


@pytest.mark.parametrize(
    ("side", "names"),
    [
        (LEFT, ["left_hand", "Left", "LEFT PALMS", "l", "palmLeft", "lefthand", "01-L", "LH"]),
        (RIGHT, ["right_hand", "RightHand", "R", "hand.r", "right2"]),
        (None, ["0", "a", "bright", "cleft", "left_or_right", "large", "", "左"]),
    ],
)
def test_names_that_say_a_side(side, names):
    assert {name: side_of(name) for name in names} == dict.fromkeys(names, side)


@pytest.mark.parametrize(
    ("classes", "left", "expected"),
    [
        (["a_right", "b_left"], "", (RIGHT, LEFT)),
        (["0", "1"], "1", (RIGHT, LEFT)),
        (["left", "right"], "right", (RIGHT, LEFT)),
        (["R"], "", (RIGHT,)),
        (["left_hand"], "", (LEFT,)),
        (["mine"], "mine", (LEFT,)),
    ],
)
def test_sides_come_from_names_or_from_the_setting(classes, left, expected):
    assert hand_names(classes, left, "d") == tuple(CLASSES[side] for side in expected)


@pytest.mark.parametrize(
    "classes", [["0", "1"], ["left", "other"], ["left", "L"], ["palms"], ["left", "right", "x"]]
)
def test_sides_are_never_guessed(classes):
    with pytest.raises(ZooError, match="--set left=NAME"):
        hand_names(classes, "", "d")


def test_a_mistyped_left_class_is_refused():
    with pytest.raises(ZooError, match="Did you mean gauche"):
        hand_names(["droite", "gauche"], "gauch", "d")
