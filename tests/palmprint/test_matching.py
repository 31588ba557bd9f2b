import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_curve

import zoo
from zoo.palmprint import rates
from zoo.palmprint.codes import encode, scores
from zoo.palmprint.collection import pictures_in


def region(palm, shot=0):
    """A palm's own texture, shifted, turned and lit anew for each shot."""
    skin = ndimage.gaussian_filter(np.random.default_rng(palm).normal(size=(160, 160)), 2)
    rng = np.random.default_rng([palm, shot])
    pixels = rng.uniform(80, 160) * (1 + skin) + rng.normal(0, 3, skin.shape)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    shift = rng.integers(-5, 6, 2).tolist()
    return image.rotate(rng.uniform(-4, 4), 2, translate=shift).crop((16, 16, 144, 144))


def write(pattern, palms, shots):
    for palm in palms:
        for shot in shots:
            path = Path(pattern.format(palm=palm, shot=shot))
            path.parent.mkdir(parents=True, exist_ok=True)
            region(palm, shot).save(path)


def test_scores_are_the_best_shift_of_each_ninth():
    probe, enrolled = encode(region(0)).astype(int), encode(region(0, 1))
    edges, shifts = [(3, 12), (12, 20), (20, 29)], range(-3, 4)
    best = [
        max(
            np.mean(probe[a:b, c:d] * enrolled[a + y : b + y, c + x : d + x])
            for x in shifts
            for y in shifts
            if x * x + y * y <= 13
        )
        for a, b in edges
        for c, d in edges
    ]
    assert scores(probe[None], enrolled[None]).item() == pytest.approx(np.mean(best))


def test_a_code_ignores_the_size_and_the_brightness_and_a_blank_has_none():
    changed = region(0).resize((300, 300), 3).point(lambda level: level // 2).convert("RGB")
    assert scores(encode(region(0))[None], encode(changed)[None]) > 0.9
    assert encode(Image.new("L", (128, 128), 90)) is None


@pytest.mark.parametrize("apart", [0, 1, 3, 50])
def test_the_equal_error_rate_is_where_the_roc_curve_crosses_the_diagonal(apart):
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(apart, 1, 300).round(1), rng.normal(0, 1, 5000).round(1)
    false, true, _ = roc_curve([1] * 300 + [0] * 5000, np.concatenate([genuine, impostor]))
    expected = np.interp(1, false + true, false)
    assert rates.equal_error_rate(genuine, impostor) == pytest.approx(expected, abs=1e-9)


def test_the_threshold_lets_through_one_stranger_in_a_thousand_at_most():
    rng = np.random.default_rng(0)
    for mean, count in ((0.22, 1), (0.22, 100), (0.4, 100)):
        bar = rates.threshold(count, rng.normal(mean, 0.03, 2000))
        assert (rng.normal(mean, 0.03, (10_000, count)).max(axis=1) >= bar).mean() <= 1e-3
    assert rates.threshold(1000, np.array([])) > rates.threshold(10, np.array([]))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["ann/1.png", "bob/1.png"], [("ann", None, ""), ("bob", None, "")]),
        (["ann/left/1.png", "bob/left/1.png"], [("ann/left", 0, ""), ("bob/left", 0, "")]),
        (["left/ann/1.png", "right/ann/1.png"], [("left/ann", 0, ""), ("right/ann", 1, "")]),
        (["test/a/1.png", "train/a/1.png"], [("a", None, "train"), ("a", None, "test")]),
        (["june/a/1.png", "may/a/1.png"], [("a", None, "june"), ("a", None, "may")]),
        (["a/day1/1.png", "a/day2/R.png"], [("a", None, "day1"), ("a", 1, "day2")]),
        (["0001_m_l_01.jpg", "x/001_r_460_02.jpg"], [("0001_l", 0, ""), ("001_r", 1, "")]),
    ],
)
def test_layouts(tmp_path, files, expected):
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    assert [picture[1:] for picture in pictures_in(tmp_path)] == expected


def test_one_visit_is_matched_against_the_other(zoo_cli):
    write("data/first/{palm}/{shot}.png", range(4), (0, 1))
    write("data/second/{palm}/{shot}.png", range(4), (2,))
    region(3, 5).save("data/second/0/filed wrongly.png")
    Path("data/second/1/broken.png").write_text("no picture")
    result = zoo_cli("match", "data", "--cropped", "--json", "--plots", "plots", "--csv", "t.csv")
    figures = json.loads(result.stdout)
    assert 0 < figures.pop("eer") <= 0.2
    assert figures == {"samples": 14, "palms": 4, "failed": 1, "rank1": 0.8}
    assert "broken.png" in result.stderr
    assert sorted(path.name for path in Path("plots").iterdir()) == ["det.png", "scores.png"]
    rows = list(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["palm"], row["nearest"]) for row in rows[:2]] == [("0", "0"), ("0", "3")]
    experiment = zoo.match("data", cropped=True)
    assert (len(experiment.genuine), len(experiment.impostor)) == (10, 30)
    assert "second against first" in zoo_cli("match", "data", "--cropped", "--csv", "t.csv").stdout


def test_without_visits_each_pair_counts_once_and_no_picture_finds_itself(zoo_cli):
    write("data/{palm:04}_f_l_{shot:02}.png", range(3), range(3))
    result = zoo.match("data", cropped=True)
    assert (result.palms, result.eer, result.rank1) == (3, 0, 1)
    assert (len(result.genuine), len(result.impostor)) == (9, 27)
    assert max(one.score for one in result.matches) < 0.99


def test_probes_are_named_or_nobody_and_nothing_is_stored(zoo_cli):
    write("gallery/p{palm}/{shot}.png", range(3), (0, 1))
    write("probes/{palm}.png", (1, 9), (7,))
    before = sorted(Path().rglob("*"))
    result = zoo_cli("match", "gallery", "probes", "missing.png", "--cropped", "--json")
    known, stranger, missing = map(json.loads, result.stdout.splitlines())
    assert (known["palm"], stranger["palm"], result.exit_code) == ("p1", None, 1)
    assert known["score"] > stranger["score"] > 0
    assert "error" in missing
    assert sorted(Path().rglob("*")) == before
    strict = zoo_cli("match", "gallery", "probes/1.png", "--cropped", "--threshold", 0.99)
    assert "nobody (no score reaches 0.990; the nearest is p1" in strict.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "There is no folder"),
        (["data/0"], "Nothing says whose palm"),
        (["data"], "Measuring needs"),
        (["data", "--threshold", "0.5"], "for naming probes"),
        (["data", "data/0", "--plots", "plots"], "Leave out the probes"),
        (["data", "--csv", "data/0/0.png"], "not replaced"),
    ],
)
def test_mistakes_get_a_sentence(zoo_cli, arguments, said):
    write("data/{palm}/{shot}.png", range(2), (0,))
    result = zoo_cli("match", *arguments, "--cropped")
    assert result.exit_code
    assert said in result.stderr
