"""What happens to a run: seeds, interruptions, resuming, and folders that are in the way."""

import errno
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import zoo
from zoo import runs
from zoo.training import checkpoint

SMALL = {"hidden": "16", "input_mask": 0.1, "sparsity": 0.0001, "lr_scaling": 0.9, "lr": 0.1}
OPTIONS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


def weights(run):
    return np.concatenate([weight.ravel() for weight in zoo.load(run).get_weights()])


@pytest.fixture(scope="module")
def unbroken(digits_npz, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    zoo.train("mnist_nn", data=digits_npz, out=out, epochs=4, seed=3, **SMALL)
    return out


def test_the_seed_decides_the_weights(zoo_cli, digits_npz, unbroken):
    for seed in (3, 4):
        zoo_cli("train", "mnist_nn", "--data", digits_npz, "--epochs", 4, "--seed", seed, *OPTIONS)
    assert np.array_equal(weights("runs/mnist_nn/1"), weights(unbroken))
    assert not np.array_equal(weights("runs/mnist_nn/2"), weights(unbroken))
    assert np.array_equal(weights("mnist_nn"), weights("runs/mnist_nn/2"))


@pytest.mark.parametrize("event", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_while_saving_keeps_the_last_epoch(
    zoo_cli, digits_npz, unbroken, monkeypatch, event
):
    write = Path.write_bytes
    written = []

    def fail_the_third_checkpoint(path, content):
        written.extend([path] * path.name.endswith(runs.CHECKPOINT))
        if len(written) == 3:
            write(path, content[:100])
            raise event
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail_the_third_checkpoint)
        broken = zoo_cli(
            "train", "mnist_nn", "--data", digits_npz, "--epochs", 3, "--seed", 3, *OPTIONS
        )
    assert broken.exit_code == 1
    assert isinstance(event, KeyboardInterrupt) or "1/checkpoint.npz: No space" in broken.stderr
    assert not Path("runs/mnist_nn/1/model.keras").exists()

    resumed = zoo_cli("train", "mnist_nn", "--resume", "--epochs", 4, "--json")
    assert "after epoch 2" in resumed.stderr
    assert len(json.loads(resumed.stdout)["epoch_seconds"]) == 4
    assert np.array_equal(weights("runs/mnist_nn/1"), weights(unbroken))


def test_a_killed_process_resumes_to_the_same_weights(zoo_cli, digits_npz, scripts):
    common = ["mnist_nn", "--data", str(digits_npz), *OPTIONS]
    command = [scripts / "zoo-train", *common, "--epochs", "100000", "--out", "killed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            epochs = (line.split()[1] for line in process.stderr if line.startswith("Epoch"))
            numbers = list(islice(epochs, 3))
            assert (
                "Another run is writing"
                in zoo_cli("train", "mnist_nn", "--resume", "--out", "killed").stderr
            )
        finally:
            process.send_signal(signal.SIGKILL)
    assert numbers == ["1/100000", "2/100000", "3/100000"]

    epochs = len(json.loads(np.load("killed/checkpoint.npz")["epochs"].item())) + 2
    zoo_cli("train", *common, "--epochs", epochs, "--out", "killed", "--resume")
    zoo_cli("train", *common, "--epochs", epochs, "--out", "whole")
    assert np.array_equal(weights("killed"), weights("whole"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--lr", 0.2], "lr is 0.2, not 0.1"),
        (["--seed", 1], "seed is 1, not 3"),
        (["--set", "dropout=0"], "dropout is 0.0, not 0.5"),
        (["--data", "mnist"], "the data is not"),
        (["--epochs", 2], "has done 4 epochs"),
    ],
)
def test_resuming_with_other_settings_is_refused(zoo_cli, unbroken, change, named):
    before = {path: path.read_bytes() for path in unbroken.glob("[!.]*")}
    result = zoo_cli("train", "mnist_nn", "--resume", "--out", unbroken, *change)
    assert result.exit_code == 1
    assert named in result.stderr
    assert before == {path: path.read_bytes() for path in unbroken.glob("[!.]*")}


def test_out_never_overwrites(zoo_cli, unbroken):
    Path("thesis").mkdir()
    Path("thesis/draft.tex").write_text("mine")
    for out in ("thesis", "thesis/draft.tex", unbroken):
        assert "--out" in zoo_cli("train", "mnist_nn", "--out", out).stderr
    assert "something else" in zoo_cli("train", "mnist_nn", "--out", "thesis", "--resume").stderr
    assert os.listdir("thesis") == ["draft.tex"]  # noqa: PTH208
    assert Path("thesis/draft.tex").read_text() == "mine"


def test_runs_started_at_once_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(runs.new_run_folder, ["mnist_nn"] * 64))) == 64


def test_a_diverging_run_saves_nothing(zoo_cli, digits_npz):
    result = zoo_cli(
        "train", "mnist_nn", "--data", digits_npz, "--lr", 1e9, "--set", "output=linear"
    )
    assert result.exit_code == 1
    assert "no longer finite" in result.stderr
    assert {path.name for path in Path("runs/mnist_nn/1").glob("[!.]*")} == {
        "settings.json",
        "trained_on.npz",
    }


def test_a_damaged_checkpoint_is_named(unbroken):
    with pytest.raises(zoo.ZooError, match="my run is damaged"):
        checkpoint.restore((unbroken / runs.CHECKPOINT).read_bytes()[:-50], [], "my run")


def test_a_model_that_learnt_nothing_is_pointed_out(zoo_cli, digits_npz):
    def notes(*options):
        return zoo_cli("train", "mnist_nn", "--data", digits_npz, "--epochs", 1, *options).stderr

    assert "the same class" in notes("--lr", 1e6, "--set", "hidden=1", "--set", "activation=sigm")
    assert "the same class" not in notes()
