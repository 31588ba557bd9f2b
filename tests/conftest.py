import os
import sysconfig
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from click.testing import CliRunner
from hypothesis import HealthCheck, settings, strategies

os.environ["KERAS_BACKEND"] = "tensorflow"
# The tests get a cache folder of their own, but need not download the backbones each time.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import ONNX Runtime as a user would.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# Tests write files with mat-io, whose import switches this option on. That breaks pandas 2.2.
with pd.option_context("future.infer_string", pd.get_option("future.infer_string")):
    import matio

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def zoo_cli(tmp_path, monkeypatch):
    """Runs a command in this process and in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        module = {"eval": "evaluate", "list": "listing"}.get(command, command)
        main = import_module(f"zoo.apps.{module}").main
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def scripts():
    """The folder of the installed commands, for tests that need a process of its own."""
    return Path(sysconfig.get_path("scripts"))


@pytest.fixture(scope="session")
def mnist():
    from zoo.data.readers.arrays import read_mnist

    return read_mnist()


@pytest.fixture(scope="session")
def digits_npz(mnist, tmp_path_factory):
    """1,000 training digits and 200 test digits."""
    path = tmp_path_factory.mktemp("digits") / "digits.npz"
    train, test = mnist.train.take(slice(1000)), mnist.split("test").take(slice(200))
    np.savez(path, x_train=train.x[..., 0], y_train=train.y, x_test=test.x[..., 0], y_test=test.y)
    return path


@pytest.fixture(scope="session")
def small_run(digits_npz, tmp_path_factory):
    """The folder of a finished run, for tests that only read it."""
    import zoo

    out = tmp_path_factory.mktemp("small") / "run"
    zoo.train("mnist_nn", data=digits_npz, out=out, epochs=3, hidden="30", dropout=0)
    return out


@pytest.fixture(scope="session")
def mangle():
    """Cuts some bytes short or changes one of them, as Hypothesis's `data` chooses."""

    def mangled(data, content):
        place = data.draw(strategies.integers(0, len(content) - 1))
        flip = data.draw(strategies.none() | strategies.integers(1, 255))
        changed = bytes([content[place] ^ flip]) + content[place + 1 :] if flip else b""
        return content[:place] + changed

    return mangled


def as_matlab(value):
    """Dicts as structs, lists as cells, tuples as row vectors."""
    if isinstance(value, dict):
        struct = np.empty((1, 1), [(name, object) for name in value])
        for name, item in value.items():
            struct[0, 0][name] = as_matlab(item)
        return struct
    if isinstance(value, list):
        cell = np.empty((1, len(value)), object)
        for index, item in enumerate(value):
            cell[0, index] = as_matlab(item)
        return cell
    if isinstance(value, str):
        return np.array([value])
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array
    array = np.atleast_2d(array)
    while array.ndim > 2 and array.shape[-1] == 1:  # MATLAB has no trailing axes of size 1.
        array = array[..., 0]
    return array


@pytest.fixture
def save_mat(tmp_path):
    def save(variables, version="v7", name="saved.mat"):
        variables = {key: as_matlab(value) for key, value in variables.items()}
        if version == "v7.3":
            matio.save_to_mat(tmp_path / name, variables)
        else:
            scipy.io.savemat(tmp_path / name, variables, do_compression=version == "v7")
        return tmp_path / name

    return save


@pytest.fixture(params=["v7", "v7.3"])
def version(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def damaged(rng):
    """Copies of a struct, each with one value somewhere inside removed or replaced."""
    junk = [np.zeros((0, 0)), "text", -1, 0, 2.5, 1e12, np.nan, np.ones((3, 3)), [], [1], {"a": 1}]

    def damage(value):
        if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
            return junk[rng.integers(len(junk))]
        value = value.copy()
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key = keys[rng.integers(len(keys))]
        if len(value) > 1 and rng.random() < 0.15:
            del value[key]
        else:
            value[key] = damage(value[key])
        return value

    return lambda struct, count: (damage(struct) for _ in range(count))
