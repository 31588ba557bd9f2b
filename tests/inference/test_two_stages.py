"""The shipped `palm` on drawn hands, whose side, face and valleys are known exactly."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import zoo
from zoo.data.hands import geometry
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.geometry import Square, as_pairs, cut
from zoo.data.hands.render import draw_hand

VERSION_1 = Path(__file__).parents[1] / "version_1" / "palm" / "model.keras"


def right_hand(seed, back=False):
    rng = np.random.default_rng(seed)
    while True:
        hand = draw_hand(rng, random_hand(rng, back))
        if geometry.is_open(hand.points) and abs(geometry.thumb_side(hand.points)) > 0.55:
            return hand


def photo(hand, size=500, zoom=1.0, degrees=0, shift=0j):
    """The hand on a wall, and the corners of its region there if it is a palm."""
    view = Square(144 + 130j + shift, 260 / zoom * np.exp(1j * np.radians(degrees)))
    picture = Image.new("RGB", (size, size), (205, 215, 225))
    picture.paste(cut(hand.colours, view, size), mask=cut(hand.mask, view, size))
    valleys = (view.from_picture(hand.valleys[::-1]) + 0.5 + 0.5j) * size
    return picture, as_pairs(geometry.region_below(valleys).corners)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_near(corners, truth):
    side = np.linalg.norm(truth[1] - truth[0])
    assert np.linalg.norm(corners - truth, axis=1).mean() < 0.15 * side


@pytest.fixture(scope="module")
def palm():
    return zoo.open_model("palm")


@pytest.mark.parametrize(
    ("zoom", "degrees", "shift"), [(1, 0, 0), (1, 135, 0), (1.7, -80, 0), (0.25, 20, 250 + 200j)]
)
def test_the_side_the_face_and_the_region_at_any_size_and_angle(palm, zoom, degrees, shift):
    front, truth = photo(right_hand(1), 800, zoom, degrees, shift)
    behind, _ = photo(right_hand(2, back=True), 800, zoom, degrees, shift)
    one, other = palm.predict(front, behind)
    assert (one.label, one.unsure, one.details["facing"]) == ("right_hand", False, "palm")
    assert_near(one.details["roi"], truth)
    assert (other.label, other.details) == ("right_hand", {"facing": "back", "roi": None})


def test_a_mirror_image_gets_exactly_the_mirrored_answer(palm):
    picture = photo(right_hand(3), degrees=25)[0].crop((0, 0, 477, 500))
    plain, mirrored = palm.predict(picture, ImageOps.mirror(picture))
    assert (plain.label, mirrored.label) == ("right_hand", "left_hand")
    assert [p for _, p in plain.ranking] == [p for _, p in mirrored.ranking]
    flipped = [477, 0] + [-1, 1] * np.array(mirrored.details["roi"])[[1, 0, 3, 2]]
    np.testing.assert_allclose(flipped, plain.details["roi"], atol=0.011)
    assert palm.predict(ImageOps.mirror(picture), mirrored=True)[0].ranking == plain.ranking


def test_no_hand_and_two_hands_are_unsure_and_say_why(palm):
    two = np.hstack([photo(right_hand(seed))[0] for seed in (1, 3)])
    noise = np.random.default_rng(0).integers(0, 256, (90, 700, 3), np.uint8)
    answers = palm.predict(two, noise, np.zeros((1, 1), np.uint8))
    assert [one.reason for one in answers] == ["more than one hand", *["no hand found"] * 2]
    assert all(one.confidence <= 0.75 and one.details["roi"] is None for one in answers)


def test_regions_are_written_under_the_same_names_and_replace_nothing(zoo_cli):
    Path("scans/ann").mkdir(parents=True)
    # A large JPEG is decoded at a reduced size, and this one is also stored on its side.
    picture, truth = photo(right_hand(1), 1600)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90).save("scans/ann/1.jpg", exif=exif)
    photo(right_hand(2, back=True))[0].save("scans/back.png")
    Path("scans/broken.png").write_text("no picture")

    result = zoo_cli("predict", "palm", "scans", "--roi", "out", "--json", "--plot", "plot.png")
    answer, back, broken = lines(result)
    assert_near(answer["roi"], truth)
    assert (back["facing"], back["roi"], "error" in broken) == ("back", None, True)
    assert "back of the hand" in result.stderr
    assert [path.as_posix() for path in Path("out").rglob("*.*")] == ["out/ann/1.jpg"]
    corners = np.array(answer["roi"])[[0, 3, 2, 1]].ravel().tolist()
    expected = picture.transform((512, 512), Image.Transform.QUAD, corners).reduce(4)
    assert abs(np.asarray(Image.open("out/ann/1.jpg"), float) - expected).mean() < 2.5
    assert (np.asarray(Image.open("plot.png"))[..., :3] == [0, 255, 127]).all(axis=2).sum() > 100

    Path("out/ann/1.jpg").write_text("mine")
    again = zoo_cli("predict", "palm", "scans/ann/..", "--roi", "out")
    assert "is left as it is" in again.stderr
    assert Path("out/ann/1.jpg").read_text() == "mine"
    assert zoo_cli("predict", "mnist_cnn", "scans", "--roi", "out").exit_code == 2


def test_whole_hands_are_matched_and_only_on_their_own_side(zoo_cli):
    for name, seed in (("ann", 1), ("bob", 3)):
        Path("gallery", name).mkdir(parents=True)
        for degrees in (0, 40):
            photo(right_hand(seed), degrees=degrees)[0].save(f"gallery/{name}/{degrees}.png")
    photo(right_hand(2, back=True))[0].save("gallery/bob/back.png")
    expected = {"samples": 5, "palms": 2, "failed": 1, "eer": 0, "rank1": 1}
    assert lines(zoo_cli("match", "gallery", "--json")) == [expected]

    probe = photo(right_hand(3), zoom=0.9, degrees=-100)[0]
    probe.save("bob.png")
    ImageOps.mirror(probe).save("left.png")
    photo(right_hand(4))[0].save("stranger.png")
    found = lines(zoo_cli("match", "gallery", "bob.png", "left.png", "stranger.png", "--json"))
    assert [one["palm"] for one in found] == ["bob", None, None]
    assert found[1]["score"] is None


def test_evaluation_sees_a_small_hand_in_the_full_picture_as_prediction_does(palm, tmp_path):
    (tmp_path / "right").mkdir()
    photo(right_hand(1), 1400, 0.25, shift=200j)[0].save(tmp_path / "right" / "small.png")
    (answer,) = palm.predict(tmp_path)
    assert zoo.evaluate(palm, data=tmp_path).confidence.tolist() == [answer.confidence]


def test_a_model_of_format_version_1_still_predicts_and_evaluates(zoo_cli):
    picture, _ = photo(right_hand(1))
    for name, image in (("right", picture), ("left", ImageOps.mirror(picture))):
        Path("data", name).mkdir(parents=True)
        image.save(f"data/{name}/1.png")
    model = zoo.open_model(zoo.load(VERSION_1))
    assert [one.label for one in model.predict("data")] == ["left_hand", "right_hand"]
    assert zoo.evaluate(model, data="data").top1_error == 0
    assert zoo_cli("predict", VERSION_1, "data", "--roi", "out").exit_code == 2
