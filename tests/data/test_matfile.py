import struct
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from zoo.errors import ZooError
from zoo.matfile import reader as matfile
from zoo.matfile.reader import read_mat

SAVED_BY_MATLAB = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
FILTERS = np.arange(120, dtype=np.float32).reshape(2, 3, 1, 20)
VARIABLES = {"net": {"layers": [{"k": [[FILTERS]]}, "größe 左"], "none": np.zeros((0, 0))}, "z": 1j}


@pytest.mark.parametrize("version", ["v6", "v7", "v7.3"])
def test_every_version_reads_alike_and_nothing_is_squeezed(save_mat, version):
    variables = read_mat(save_mat(VARIABLES, version))
    layer, text = variables["net"]["layers"]
    np.testing.assert_array_equal(layer["k"][0][0], FILTERS, strict=True)
    assert text == "größe 左"
    assert variables["net"]["none"].size == 0
    assert variables["z"].tolist() == [[1j]]


@pytest.mark.parametrize("release", ["4.2c_SOL2", "6.1_SOL2", "7.4_GLNX86"])
def test_numbers_saved_by_matlab(release):
    (row,) = read_mat(SAVED_BY_MATLAB / f"testdouble_{release}.mat")["testdouble"]
    np.testing.assert_allclose(row, np.arange(9) * np.pi / 4)


def test_other_values_saved_by_matlab():
    def read(name):
        return read_mat(SAVED_BY_MATLAB / f"test{name}_7.4_GLNX86.mat")

    assert read("hdf5")["testdouble"].shape == (1, 9)
    assert read("stringarray") == {"teststringarray": ["one  ", "two  ", "three"]}
    assert read("structarr")["teststructarr"][1] == {"one": "number 1", "two": "number 2"}
    for name in ("func", "object", "sparsecomplex"):
        assert read(name) == {f"test{name}": "@afunc" if name == "func" else None}


@pytest.mark.parametrize("version", ["v6", "v7", "v7.3"])
def test_truncated_and_mangled_files_are_refused_or_read(save_mat, version, rng):
    path = save_mat({"net": VARIABLES["net"]}, version)
    content = path.read_bytes()
    for length in [0, 4, 127, *rng.integers(129, len(content) - 8, 20)]:
        path.write_bytes(content[:length])
        with pytest.raises(ZooError, match=r"saved\.mat"):
            read_mat(path)
    for _ in range(60 if version == "v7.3" else 500):
        mangled = np.frombuffer(content, np.uint8).copy()
        mangled[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        path.write_bytes(mangled)
        try:
            assert isinstance(read_mat(path), dict)
        except ZooError as error:
            assert "saved.mat" in str(error)


def test_a_small_file_that_claims_a_vast_array_is_refused(save_mat):
    path = save_mat({"a": 1.0}, "v7.3")
    with h5py.File(path, "a") as file:
        file.create_dataset("b", (10**5, 10**5), "f8", chunks=True).attrs["MATLAB_class"] = "double"
    with pytest.raises(ZooError, match="limit of 16 GiB"):
        read_mat(path)


def test_decompression_stops_at_the_limit(save_mat, monkeypatch):
    monkeypatch.setattr(matfile, "MAX_BYTES", 10_000)
    with pytest.raises(ZooError, match="limit"):
        read_mat(save_mat({"a": np.zeros((100, 100))}))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ZooError, match=r"gone\.mat cannot be opened"):
        read_mat(tmp_path / "gone.mat")


def test_a_zlib_stream_without_its_end_mark_is_read_as_scipy_reads_it(save_mat):
    path = save_mat({"a": FILTERS}, "v6")
    content, packer = path.read_bytes(), zlib.compressobj()
    stream = packer.compress(content[128:]) + packer.flush(zlib.Z_SYNC_FLUSH)
    path.write_bytes(content[:128] + struct.pack("<II", 15, len(stream)) + stream)
    np.testing.assert_array_equal(read_mat(path)["a"], scipy.io.loadmat(path)["a"])


def test_the_options_of_pandas_stay_as_they_were(save_mat):
    code = (
        "import sys, pathlib, pandas as pd; from zoo.matfile.reader import read_mat;"
        "pd.options.future.infer_string = False; read_mat(pathlib.Path(sys.argv[1]));"
        "sys.exit(pd.options.future.infer_string or 'matio' not in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, save_mat({"a": 1.0}, "v7.3")], check=True)
