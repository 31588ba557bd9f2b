"""Every recipe, through the commands: it trains, resumes exactly, is evaluated and predicts."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from zoo.data.methods import method_of
from zoo.recipes import RECIPES
from zoo.training.progress import Checkpointed

# What keeps a recipe's run short, where its defaults do not.
QUICK = {"palm": ["--set", "drawn=7", "--set", "restaged=7"]}


def write_data(recipe, mnist):
    """Two classes of 15 samples. They are named as hands, which any recipe accepts."""
    for digit, name in enumerate(["left_hand", "right_hand"]):
        Path("data", name).mkdir(parents=True)
        for number, pixels in enumerate(mnist.train.x[mnist.train.y == digit][:15, ..., 0]):
            if method_of(recipe.form).gives_pixels:
                Image.fromarray(pixels).save(f"data/{name}/{number}.png")
            else:
                np.save(f"data/{name}/{number}.npy", np.cov(pixels[6:24:3]) + np.eye(6))


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_trains_resumes_evaluates_and_predicts(name, zoo_cli, mnist, monkeypatch):
    write_data(RECIPES[name], mnist)
    train = ["train", name, "--data", "data", "--epochs", 2, "--json", *QUICK.get(name, [])]
    save = Checkpointed.save

    def stop_after_saving(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpointed, "save", stop_after_saving)
        assert zoo_cli(*train, "--out", "broken").exit_code == 1
    assert "after epoch 1" in zoo_cli("train", name, "--resume", "--out", "broken").stderr
    trained = json.loads(zoo_cli(*train, "--out", "whole").stdout)
    assert (trained["classes"], trained["samples"]) == (["left_hand", "right_hand"], 6)
    weights = (zoo.load(Path(run)).get_weights() for run in ("broken", "whole"))
    assert all(np.array_equal(one, other) for one, other in zip(*weights, strict=True))

    evaluated = json.loads(zoo_cli("eval", "whole", "--json", "--csv", "val.csv").stdout)
    assert (evaluated["samples"], evaluated["top1_error"]) == (6, trained["top1_error"])
    rows = [line.split(",") for line in Path("val.csv").read_text("utf-8-sig").splitlines()]
    answers = zoo.predict("whole", [Path("data", row[0]) for row in rows[1:]])
    assert [one.label for one in answers] == [row[rows[0].index("predicted")] for row in rows[1:]]
