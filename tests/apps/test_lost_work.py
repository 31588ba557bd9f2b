"""Nothing that a user made is replaced, and no by-product costs a model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from zoo import runs

QUICK = ["--epochs", 2, "--set", "hidden=4"]


def test_replacing_a_keras_file_needs_force(zoo_cli, small_run):
    shutil.copy(small_run / "model.keras", "a.keras")
    Path("b.keras").write_text("a week of training")
    refused = zoo_cli("convert", "a.keras", "b.keras")
    assert (refused.exit_code, "--force" in refused.stderr) == (1, True)
    assert Path("b.keras").read_text() == "a week of training"
    assert zoo_cli("convert", "a.keras", "b.keras", "--force").exit_code == 0
    assert zoo.card("b.keras") == zoo.card("a.keras")


@pytest.mark.parametrize(
    ("option", "place", "file"), [("--plots", ".", "confusion.png"), ("--csv", "my.csv", "my.csv")]
)
def test_evaluation_replaces_only_its_own_files(zoo_cli, small_run, option, place, file):
    assert [zoo_cli("eval", small_run, option, place).exit_code for _ in range(2)] == [0, 0]
    Path(file).write_text("sample,label\n")
    assert "not replaced" in zoo_cli("eval", small_run, option, place).stderr
    assert Path(file).read_text() == "sample,label\n"


def test_plots_are_written_even_if_nobody_reads_the_report(small_run, scripts, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([scripts / "zoo-eval", small_run, "--plots", tmp_path], stdout=writer)
    os.close(writer)
    drawn = {path.stem for path in tmp_path.iterdir()}
    assert drawn == {"confusion", "mistakes", "filters", "feature_maps"}


def test_a_locked_log_or_plot_never_costs_the_model(zoo_cli, digits_npz, monkeypatch):
    replace = Path.replace

    def as_on_windows(partial, path):
        if path.name in (runs.HISTORY, runs.CURVES):
            raise PermissionError(13, "Access is denied")
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        result = zoo_cli("train", "mnist_nn", "--data", digits_npz, "--out", "run", *QUICK)
    assert (result.exit_code, "history.csv was not written" in result.stderr) == (0, True)
    assert zoo.card("run").measured.samples == 200
    zoo_cli("train", "mnist_nn", "--resume", "--out", "run")
    assert len(Path("run/history.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("version", [1, 2])
def test_a_copy_of_a_run_is_not_the_newest(zoo_cli, small_run, version):
    job = json.loads((small_run / runs.SETTINGS).read_text())
    for number in (1, 2, 12):
        run = shutil.copytree(small_run, f"runs/mnist_nn/{number}")
        times = {"started": number, "finished": number} if version == 2 else {}
        old = {key: value for key, value in job.items() if key not in ("started", "finished")}
        Path(run, runs.SETTINGS).write_text(json.dumps(old | times))
    for number in (1, 12):
        source, copy = f"runs/mnist_nn/{number}", f"runs/backup_of_{number}"
        shutil.copytree(source, copy, copy_function=shutil.copyfile)
    for finished in (True, False):
        assert runs.newest_run("mnist_nn", finished) == Path("runs/mnist_nn/12")


def test_matches_are_written_even_if_nobody_reads_the_report(scripts, tmp_path):
    rng = np.random.default_rng(0)
    for palm in "abc":
        (tmp_path / "palms" / palm).mkdir(parents=True)
        for number, pixels in enumerate(rng.integers(256, size=(2, 128, 128), dtype=np.uint8)):
            Image.fromarray(pixels).save(tmp_path / "palms" / palm / f"{number}.png")
    reader, writer = os.pipe()
    os.close(reader)
    command = [scripts / "zoo-match", "palms", "--cropped", "--json", "--csv", "matches.csv"]
    subprocess.run(command, stdout=writer, cwd=tmp_path)
    os.close(writer)
    assert len((tmp_path / "matches.csv").read_text().splitlines()) == 1 + 6
