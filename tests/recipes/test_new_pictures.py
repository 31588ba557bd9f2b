"""What the recipes for small pictures do with pictures of another kind."""

import numpy as np
import pytest
from PIL import Image

from zoo.recipes import RECIPES
from zoo.training.options import Options, set_up


def write(root, pictures):
    for number, picture in enumerate(pictures):
        (root / str(number % 2)).mkdir(parents=True, exist_ok=True)
        picture.save(root / str(number % 2) / f"{number}.png")
    return root


def scenes():
    rng = np.random.default_rng(0)
    return [
        Image.fromarray(rng.integers(0, 256, (9, 9, 3), "B")).resize((200, 150)) for _ in range(6)
    ]


def set_up_on(folder, init="mnist_fast", **settings):
    return set_up(
        Options(RECIPES["mnist_fast"], settings, folder, None, None, None, 0, init), None, None
    )


@pytest.fixture(autouse=True)
def no_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_digit_model_does_not_clean_up_ordinary_photos(tmp_path, capsys):
    folder = write(tmp_path / "scenes", scenes())
    data = set_up_on(folder).data
    assert data.form.method == "squeeze"
    assert np.array_equal(data.train.x, set_up_on(folder, init=None).data.train.x)
    assert "do not look like writing" in capsys.readouterr().err
    assert set_up_on(folder, clean_up="always").data.form.method == "digit"


def test_it_still_cleans_up_writing(tmp_path, mnist):
    pages = [Image.new("L", (160, 120), 200) for _ in range(6)]
    for page, digit in zip(pages, mnist.train.inputs(slice(6)), strict=True):
        page.paste(40, (50, 20), Image.fromarray(digit[..., 0]).resize((80, 80)))
    folder = write(tmp_path / "pages", pages)
    data = set_up_on(folder).data
    assert (data.form.method, np.median(data.train.x)) == ("digit", 0)
    assert set_up_on(folder, clean_up="never").data.form.method == "squeeze"


def test_large_colour_photos_get_a_pointer_to_photo(tmp_path, zoo_cli):
    folder = write(tmp_path / "scenes", scenes())
    result = zoo_cli("train", "mnist_nn", "--data", folder, "--epochs", 1)
    assert result.stderr.count("`zoo-train photo` will do better") == 1


@pytest.mark.parametrize("change", [lambda x: x.convert("L"), lambda x: x.resize((32, 32))])
def test_grey_or_small_pictures_get_none(tmp_path, change):
    setup = set_up_on(write(tmp_path / "scenes", map(change, scenes())), init=None)
    assert setup.recipe.remark(setup.data) == ""
