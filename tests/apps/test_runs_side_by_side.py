"""`zoo-list --runs`, and what `zoo-eval --plots` draws of several runs."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import zoo
from zoo import runs

VERSION_1 = Path(__file__).parents[1] / "version_1"


def copy_of(run, folder, seed=0, **settings):
    path = Path(shutil.copytree(run, folder), runs.SETTINGS)
    job = json.loads(path.read_text())
    path.write_text(json.dumps(job | {"seed": seed, "settings": job["settings"] | settings}))
    return Path(folder)


def listed(zoo_cli, *arguments):
    entries = json.loads(zoo_cli("list", "--runs", "--json", *arguments).stdout)
    return {Path(entry["run"]).as_posix(): entry for entry in entries}


@pytest.fixture
def figures(monkeypatch):
    """The figures that are saved, by their file's name."""
    saved, save = {}, Figure.savefig

    def keep(figure, path, **options):
        saved[path.name.split("-")[-1]] = figure
        save(figure, path, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return saved


def test_runs_are_listed_with_only_the_settings_that_differ(zoo_cli, small_run, digits_npz):
    copy_of(small_run, "runs/mnist_nn/10", lr=0.125)
    copy_of(small_run, "runs/mnist_nn/2", lr=0.25, seed=3)
    shutil.copytree(VERSION_1 / "mnist_cnn/finished", "old")
    entries = listed(zoo_cli)
    assert [(name, entry["differences"]) for name, entry in entries.items()] == [
        ("old", {}),
        ("runs/mnist_nn/2", {"lr": 0.25, "seed": 3}),
        ("runs/mnist_nn/10", {"lr": 0.125, "seed": 0}),
    ]
    error = zoo.evaluate(small_run).top1_error
    assert entries["runs/mnist_nn/2"]["top1_error"] == pytest.approx(error)
    row = zoo_cli("list", "--runs").stdout.splitlines()[-1].split()
    assert row[1:] == f"mnist_nn {digits_npz} lr=0.125 seed=0 finished 3 {error:.2%}".split()
    assert list(listed(zoo_cli, "mnist_cnn")) == ["old"]


def test_unfinished_runs_say_how_far_they_came(zoo_cli, small_run):
    shutil.copytree(VERSION_1 / "mnist_nn/stopped", "runs/stopped")
    copy_of(small_run, "runs/extended", epochs=9)
    with runs.locked(shutil.copytree(VERSION_1 / "mnist_nn/stopped", Path("runs/busy"))):
        entries = listed(zoo_cli)
    found = {name: (e["status"], e["epochs"], e["top1_error"]) for name, e in entries.items()}
    assert found == {
        "runs/busy": ("running", 2, None),
        "runs/extended": ("stopped", 3, None),
        "runs/stopped": ("stopped", 2, None),
    }
    assert listed(zoo_cli)["runs/busy"]["status"] == "stopped"
    assert "3 of 9" in zoo_cli("list", "--runs").stdout


def test_a_damaged_run_is_named_and_other_programs_files_are_not(zoo_cli, small_run):
    (copy_of(small_run, "runs/damaged") / runs.SETTINGS).write_text("{")
    (copy_of(small_run, "runs/edited") / runs.HISTORY).write_text("epoch\nmy note\n")
    Path(".vscode").mkdir()
    Path(".vscode/settings.json").write_text('{"editor.tabSize": 4}')
    result = zoo_cli("list", "--runs")
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 3)
    assert "damaged is left out" in result.stderr
    assert ".vscode" not in result.output


def test_no_runs_and_a_mistyped_name(zoo_cli):
    assert "There are no runs here" in zoo_cli("list", "--runs").stderr
    assert listed(zoo_cli) == {}
    assert "Did you mean mnist_cnn" in zoo_cli("list", "mnist_cn", "--runs").stderr


def test_the_curves_of_several_runs_are_their_histories(zoo_cli, small_run, figures):
    first, second = copy_of(small_run, "a", lr=0.5), copy_of(small_run, "_$b^$", lr=2.0)
    lines = (second / runs.HISTORY).read_text().splitlines()
    (second / runs.HISTORY).write_text("\n".join([lines[0], lines[3], lines[1]]))
    own_curves = (first / runs.CURVES).read_bytes()
    shutil.copy(first / runs.MODEL, "bare.keras")

    result = zoo_cli("eval", first, second, "bare.keras", "--plots", first)
    assert "bare.keras has no curves" in result.stderr
    assert (first / runs.CURVES).read_bytes() == own_curves
    figure = figures["run_curves.png"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["a  lr=0.5", "_$b^$  lr=2.0"]
    expected = []
    for run in (first, second):
        rows = list(csv.DictReader((run / runs.HISTORY).read_text().splitlines()))
        expected += [[float(row[f"{s}_top1_error"]) for row in rows] for s in ("val", "train")]
    assert [list(line.get_ydata()) for line in figure.axes[1].lines] == expected
    assert len(figures["filters.png"].axes) == 30  # One for each hidden unit.
