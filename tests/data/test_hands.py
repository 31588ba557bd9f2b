import json
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from zoo.data.dataset import Split
from zoo.data.form import InputForm
from zoo.data.hands import drawn as hands
from zoo.data.hands import geometry
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.cutouts import Photos
from zoo.data.hands.geometry import Square, as_pairs, as_points, cut
from zoo.data.hands.lessons import drawn_sitters, lessons, real_sitters
from zoo.data.hands.render import draw_hand
from zoo.data.hands.sides import CLASSES, LEFT, RIGHT, hand_names, side_of, with_mirrors
from zoo.errors import ZooError


def test_the_seed_decides_the_pictures():
    assert np.array_equal(hands.draw(2, seed=7).x, hands.draw(4, seed=7).x[:2])
    assert not np.array_equal(hands.draw(2, seed=8).x, hands.draw(2, seed=7).x)


def test_drawn_hands_come_in_the_form_asked_for_and_say_what_they_are(monkeypatch):
    monkeypatch.setattr(hands, "COUNTS", {"train": 3, "val": 3})
    data = hands.drawn_hands(InputForm("squeeze", (28, 28, 1)))
    assert data.train.x.shape == (3, 28, 28, 1)
    assert not np.array_equal(data.train.x, data.split("val").x)
    assert "drawn" in data.description


def test_a_drawn_valley_is_where_the_gap_between_spread_fingers_ends():
    rng, seen = np.random.default_rng(0), []
    for _ in range(25):
        hand = draw_hand(rng, random_hand(rng, back=False))
        joints = hand.points[[[6, 10], [14, 18]]]
        for valley, (one, other) in zip(hand.valleys, joints, strict=True):
            if abs(one - other) > 29 and geometry.is_open(hand.points):
                outward = np.exp(1j * np.angle((one + other) / 2 - valley))
                places = as_pairs(valley + outward * np.array([-3, 5])).astype(int)
                seen.append([hand.mask.getpixel(tuple(place)) > 127 for place in places])
    assert len(seen) > 8
    assert np.mean(np.equal(seen, [True, False])) > 0.9


def check_lessons(made):
    """The answers agree with each other, by the rule that anyone can try on their own hands."""
    shown = [lesson for lesson in made if lesson["answers"][0]]
    assert 0.6 < len(shown) / len(made) < 0.95
    for lesson in shown:
        _, right, back, _ = lesson["answers"]
        (x, y), (dx, dy) = lesson["points"][[9, 5]] - lesson["points"][[0, 17]]
        thumb_on_the_right = x * dy - y * dx > 0
        assert thumb_on_the_right == (right != back)
        across_x, across_y = lesson["valleys"][1] - lesson["valleys"][0]
        assert x * across_y - y * across_x > 0
    assert {lesson["answers"][1] for lesson in shown} == {0, 1}


def test_lessons_from_drawn_hands_are_true_to_their_answers():
    rng = np.random.default_rng(1)
    check_lessons(list(islice(lessons(rng, drawn_sitters(rng)), 60)))


def test_lessons_from_a_folder_of_labelled_photos(tmp_path):
    rng, labels = np.random.default_rng(2), {}
    with pytest.raises(ZooError, match="palm_photos"):
        Photos.read(tmp_path)
    for folder in ("hands", "backdrops"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (90, 60), "blue").save(tmp_path / "backdrops" / "wall.jpg")
    for back in (False, True):
        hand = draw_hand(rng, random_hand(rng, back))
        Image.merge("RGBA", [*hand.colours.split(), hand.mask]).save(tmp_path / f"hands/{back}.png")
        places = {key: as_pairs(getattr(hand, key)).tolist() for key in ("points", "valleys")}
        labels[f"{back}.png"] = places | {"exact": [True, False], "right": True, "back": back}
    (tmp_path / "hands.json").write_text(json.dumps(labels))
    photos = Photos.read(tmp_path)
    sitters = real_sitters(rng, photos.cutouts(rng))
    check_lessons(list(islice(lessons(rng, sitters, photos.backdrops), 40)))


def test_the_region_lies_below_the_valleys_toward_the_wrist():
    upright = geometry.region_below(as_points(np.array([[100, 50], [200, 50]])))
    np.testing.assert_allclose(
        as_pairs(upright.corners), [[95, 70], [205, 70], [205, 180], [95, 180]]
    )
    fingers_down = geometry.region_below(as_points(np.array([[200, 250], [100, 250]])))
    np.testing.assert_allclose(as_pairs(fingers_down.corners)[[0, 2]], [[205, 230], [95, 120]])


def test_a_cut_is_turned_upright_and_never_mirrored():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)
    for turns in range(4):
        square = Square(30 + 20j, 20 * 1j**turns)
        patch = np.asarray(cut(Image.fromarray(pixels), square, 20))
        assert np.array_equal(patch, np.rot90(pixels[10:30, 20:40], turns))


def test_a_cut_averages_what_it_shrinks_and_fills_what_it_lacks():
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (400, 200)))
    assert np.ptp(np.asarray(cut(stripes, Square(200 + 200j, 320), 40))) <= 1
    assert np.all(np.asarray(cut(stripes, Square(-900 - 900j, 320), 40, (7,))) == 7)


def test_mirrors_change_the_side():
    photo = np.arange(12, dtype=np.uint8).reshape(1, 2, 2, 3)
    photos = with_mirrors(Split(photo, np.array([RIGHT], np.int32)))
    assert photos.y.tolist() == [RIGHT, LEFT]
    assert np.array_equal(photos.x, [photo[0], photo[0, :, ::-1]])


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
