"""`zoo-predict --csv` and `--sort`."""

import csv
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import zoo


@pytest.fixture
def inbox(zoo_cli, mnist):
    """A 7, a 1 and a 0 in each of two folders, under the same names; and a blank."""
    test = mnist.split("test")
    for folder, rows in {"a": (36, 2, 3), "b": (41, 5, 25)}.items():
        Path("inbox", folder).mkdir(parents=True)
        for row in rows:
            Image.fromarray(test.x[row, ..., 0]).save(f"inbox/{folder}/is{test.y[row]}.png")
    Image.new("L", (28, 28)).save("inbox/blank.png")
    return contents("inbox")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_has_every_answer_and_names_stay_text(zoo_cli, small_run, inbox):
    for name in ("=1+1.png", 'é,"\x1b[2J\n.png'):
        Path(name).write_bytes(inbox["a/is7.png"])
    inputs = ["gone.png", "=1+1.png", 'é,"\x1b[2J\n.png', "inbox"]
    result = zoo_cli("predict", small_run, *inputs, "--csv", "out.csv", "--top", 2, "--json")
    answers, rows = list(map(json.loads, result.stdout.splitlines())), rows_of("out.csv")
    assert result.exit_code == 1
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfinput,label,confidence,unsure,")
    assert [row["input"] for row in rows[:3]] == ["gone.png", "'=1+1.png", 'é,"\\x1b[2J\\n.png']
    assert (rows[0]["label"], rows[0]["error"]) == ("", answers[0]["error"])
    for row, answer in zip(rows[1:], answers[1:], strict=True):
        assert (row["label"], row["label_2"]) == tuple(one["label"] for one in answer["top"])
        assert float(row["confidence"]) == pytest.approx(answer["confidence"], abs=1e-4)
        assert (row["unsure"] == "1", row["reason"]) == (answer["unsure"], answer.get("reason", ""))


def test_the_table_replaces_its_like_but_not_the_users_labels(zoo_cli, small_run, inbox):
    for _ in range(2):
        assert zoo_cli("predict", small_run, "inbox", "--csv", "out.csv").exit_code == 0
    Path("labels.csv").write_text("file,label\n")
    result = zoo_cli("predict", small_run, "inbox", "--csv", "labels.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    assert Path("labels.csv").read_text() == "file,label\n"


def test_sorting_copies_and_overwrites_nothing_however_often(zoo_cli, inbox):
    Path("sorted/7").mkdir(parents=True)
    Path("sorted/7/is7.png").write_bytes(b"mine")
    for _ in range(2):
        assert zoo_cli("predict", "mnist_lenet", "inbox", "--sort", "sorted").exit_code == 0
        assert contents("inbox") == inbox
        assert contents("sorted") == {
            "0/is0.png": inbox["a/is0.png"],
            "0/is0-2.png": inbox["b/is0.png"],
            "1/is1.png": inbox["a/is1.png"],
            "1/is1-2.png": inbox["b/is1.png"],
            "7/is7.png": b"mine",
            "7/is7-2.png": inbox["a/is7.png"],
            "7/is7-3.png": inbox["b/is7.png"],
            "unsure/blank.png": inbox["blank.png"],
        }


def test_sorting_into_the_input_folder_does_not_breed_copies(zoo_cli, small_run, inbox):
    for _ in range(2):
        zoo_cli("predict", small_run, "inbox", "--sort", "inbox/sorted")
        assert len(contents("inbox/sorted")) == len(inbox)


def test_a_class_name_cannot_leave_the_folder_or_pass_for_unsure(zoo_cli, small_run, inbox):
    classes = ("../up", "Unsure", *"23456", "..", *"89")
    zoo.save(zoo.load(small_run), "odd.keras", replace(zoo.card(small_run), classes=classes))
    zoo_cli("predict", "odd.keras", "inbox/a", "--sort", "sorted")
    assert set(contents("sorted")) == {"_._up/is0.png", "Unsure-2/is1.png", "__/is7.png"}


def test_the_files_are_whole_when_nobody_reads_the_lines(scripts, small_run, inbox):
    command = [scripts / "zoo-predict", small_run, "inbox", "--json", "--csv", "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert len(rows_of("out.csv")) == len(inbox)
