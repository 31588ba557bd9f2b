import os
import stat

import numpy as np
import pytest
from PIL import Image

from zoo import runs
from zoo.data.form import InputForm
from zoo.data.identity import fingerprint
from zoo.data.images import cache
from zoo.data.methods import read_input
from zoo.data.rules import hold_out
from zoo.data.sources import load_dataset

FORM = InputForm("squeeze", (8, 8, 1))
SIZE = 10 * 8 * 8


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Ten pictures, which count as many."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "MOST_IN_MEMORY", 0)
    for row, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (10, 8, 8), np.uint8)):
        (tmp_path / f"data/{row % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / f"data/{row % 2}/{row}.png")
    return tmp_path / "data"


def kept():
    return sorted(runs.DECODED.glob("*.pixels"))


def assert_is_right(root, form=FORM):
    samples = load_dataset(root, form).split("all")
    np.testing.assert_array_equal(samples.x, [read_input(root / n, form) for n in samples.names])


def test_the_file_is_mapped_private_and_shared_by_the_splits(root, capsys):
    data = hold_out(load_dataset(root, FORM))
    assert isinstance(data.train.store, np.memmap) and data.train.store is data.split("val").store
    assert str(kept()[0]) in capsys.readouterr().err and kept()[0].stat().st_size == SIZE
    assert {stat.S_IMODE(file.stat().st_mode) for file in runs.DECODED.iterdir()} == {0o600}
    assert_is_right(root)


def test_a_second_run_does_not_decode_and_still_names_bad_files(root, monkeypatch, capsys):
    (root / "0/bad.png").touch()
    first = fingerprint(load_dataset(root, FORM))
    capsys.readouterr()
    monkeypatch.delattr(cache, "read_files")
    assert fingerprint(load_dataset(root, FORM)) == first
    assert "bad.png is empty" in capsys.readouterr().err


def test_a_picture_changed_under_its_old_time_is_decoded_again(root):
    assert_is_right(root)
    before = (root / "0/0.png").stat()
    Image.open(root / "0/0.png").rotate(90).save(root / "0/0.png")
    os.utime(root / "0/0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_is_right(root)
    assert len(kept()) == 1


@pytest.mark.parametrize(
    "damage",
    [
        os.unlink,
        lambda file: os.truncate(file, 100),
        lambda file: file.write_bytes(bytes(SIZE)),
        lambda file: file.with_suffix(".index").write_text("no"),
    ],
)
def test_a_damaged_file_changes_nothing(root, damage):
    load_dataset(root, FORM)
    damage(*kept())
    assert_is_right(root)


def test_a_deep_picture_widens_those_before_it(root):
    Image.fromarray(np.arange(64, dtype=np.uint16).reshape(8, 8) * 999).save(root / "1/3.png")
    assert_is_right(root)


def test_the_files_are_bounded(root, monkeypatch):
    monkeypatch.setattr(cache, "MOST_KEPT", 2.5 * SIZE)
    for shape in [(8, 8, 1), (4, 16, 1), (16, 4, 1), (16, 16, 1)]:
        assert_is_right(root, InputForm("squeeze", shape))
        assert sum(file.stat().st_size for file in kept()) <= 2.5 * SIZE


def test_without_a_place_for_the_file_memory_serves(root, capsys):
    runs.RUNS.touch()
    assert_is_right(root)
    assert "held in memory" in capsys.readouterr().err
