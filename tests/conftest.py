import os
import sysconfig
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings, strategies

os.environ["KERAS_BACKEND"] = "tensorflow"
# The tests get a cache folder of their own, but need not download the backbones each time.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import ONNX Runtime as a user would.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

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
