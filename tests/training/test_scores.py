"""What a run reports: folds, rare classes, small data, and models that have learnt nothing."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import zoo
from zoo.data.dataset import Split
from zoo.data.folds import fold_numbers
from zoo.inference.results import Evaluation
from zoo.metrics import fold_interval
from zoo.training.progress import Checkpointed

SMALL = ["--set", "hidden=30", "--set", "dropout=0", "--epochs", 2, "--batch-size", 20]


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_folds_score_every_training_sample_once_and_resume(zoo_cli, digits_npz, mnist, monkeypatch):
    train = ["train", "mnist_nn", "--data", digits_npz, "--folds", 3, "--json", *SMALL]
    whole = json.loads(zoo_cli(*train, "--out", "whole").stdout)
    rows = read_csv("whole/out_of_fold.csv")
    assert sorted(int(row["sample"]) for row in rows) == list(range(1000))
    assert all(int(row["label"]) == mnist.train.y[int(row["sample"])] for row in rows)
    wrong = {k: [r["label"] != r["predicted"] for r in rows if r["fold"] == k] for k in "123"}
    assert whole["folds"] == [np.mean(wrong[fold]) for fold in "123"]
    assert whole["top1_error"] == sum(map(sum, wrong.values())) / 1000 < 0.5
    assert (whole["train_samples"], zoo.evaluate("whole").samples) == (1000, 200)

    save = Checkpointed.save

    def stop_in_the_second_fold(self, *arguments):
        save(self, *arguments)
        if self.path.name == "fold-2.npz":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpointed, "save", stop_in_the_second_fold)
        zoo_cli(*train, "--out", "broken")
    resumed = zoo_cli("train", "mnist_nn", "--resume", "--out", "broken")
    assert "out of fold" in resumed.stdout
    assert read_csv("broken/out_of_fold.csv") == rows


def test_random_labels_are_not_learnt_out_of_fold_and_the_run_says_so(zoo_cli, mnist):
    labels = np.random.default_rng(0).integers(2, size=120)
    np.savez("noise.npz", x_train=mnist.train.x[:120], y_train=labels)
    options = ["--folds", 2, "--epochs", 30, "--lr", 0.1, "--set", "output=softmax", "--json"]
    result = zoo_cli("train", "mnist_nn", "--data", "noise.npz", *options)
    assert json.loads(result.stdout)["top1_error"] > 0.35
    assert "no better than" in result.stderr
    assert "memorised" in result.stderr


def test_folds_keep_groups_and_copies_together_and_share_the_classes():
    x = np.random.default_rng(0).normal(size=(120, 3, 3))
    x[119] = x[0]
    groups = (np.arange(120) // 6).astype(str)
    samples = Split(x, np.arange(120) % 2, groups=groups)
    numbers = fold_numbers(samples, 4, "data")
    assert all(len(set(numbers[groups == group])) == 1 for group in groups)
    assert numbers[119] == numbers[0]
    assert [samples.y[numbers == fold].mean() for fold in range(4)] == [0.5] * 4
    with pytest.raises(zoo.ZooError, match="too few groups for 20 folds"):
        fold_numbers(samples, 20, "data")


def test_the_folds_interval_is_students_widened_for_shared_training_samples():
    errors = [0.3, 0.35, 0.28, 0.4, 0.33]
    plain = np.ptp(stats.ttest_1samp(errors, 0).confidence_interval())
    assert np.ptp(fold_interval(errors)) == pytest.approx(plain * (1 + 5 / 4) ** 0.5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_figures_for_a_paper_are_scikit_learns(classes):
    rng = np.random.default_rng(0)
    y = np.minimum(rng.integers(2 * classes, size=300), classes - 1)
    votes = rng.integers(1, 5, (300, classes)) + np.eye(classes)[y]  # Many are tied.
    p = votes / votes.sum(axis=1, keepdims=True)
    groups = np.repeat(["a", "b", "c"], 100)
    result = Evaluation(
        "m", "val", tuple("wxyz"[:classes]), Split(p, y, groups=groups), p, np.full(300, None)
    )
    predicted = p.argmax(axis=1)
    assert result.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(y, predicted))
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(y, predicted))
    assert result.baseline_error == pytest.approx(np.mean(y != classes - 1))
    auc = pytest.approx(metrics.roc_auc_score(y, p[:, 1]), abs=2e-3) if classes == 2 else None
    assert result.auc == auc
    assert result.per_group()[1] == ("b", 100, np.mean((y != predicted)[100:200]))


def test_our_own_recipe_learns_a_class_of_one_in_a_hundred(zoo_cli, mnist):
    x, y, test = mnist.train.x, mnist.train.y, mnist.split("test")
    rows = np.r_[np.flatnonzero(y == 3)[:1980], np.flatnonzero(y == 5)[:20]]
    test = test.take(np.isin(test.y, (3, 5)))
    np.savez("rare.npz", x_train=x[rows], y_train=y[rows], x_test=test.x, y_test=test.y)
    result = zoo_cli("train", "mnist_fast", "--data", "rare.npz", "--json")
    assert json.loads(result.stdout)["balanced_error"] < 0.15


def test_a_classic_recipe_takes_enough_steps_on_little_data(digits_npz, tmp_path):
    assert zoo.train("mnist_cnn", data=digits_npz, out=tmp_path).top1_error < 0.15


def test_a_few_held_out_samples_get_an_interval_and_advice(zoo_cli, mnist):
    np.savez("few.npz", x_train=mnist.train.x[:60], y_train=mnist.train.y[:60] % 2)
    result = zoo_cli("train", "mnist_nn", "--data", "few.npz", *SMALL)
    assert "% to " in result.stdout
    assert "--folds" in result.stderr
