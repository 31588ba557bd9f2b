"""Two real worker processes on loopback, each in a folder of its own, as on two machines."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import zoo


@contextmanager
def two_workers(*command):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]}
    with ExitStack() as stack:
        workers = []
        for index, home in enumerate(map(Path, ("chief", "other"))):
            home.mkdir(exist_ok=True)
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            environment = os.environ | {"TF_CONFIG": config}
            worker = subprocess.Popen(
                list(map(str, command)),
                cwd=home,
                env=environment,
                stderr=subprocess.PIPE,
                text=True,
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        yield workers


def finish(workers):
    errors = [worker.communicate(timeout=300)[1] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], errors


def assert_same_weights(run, other, tolerance):
    for a, b in zip(*(zoo.load(Path(one)).get_weights() for one in (run, other)), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_workers_end_with_one_processs_weights(digits_npz):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(61, 8, 20))
    np.savez("spd.npz", x=signals @ signals.transpose(0, 2, 1), y=np.arange(61) % 3)
    # A batch of 333 is shared unevenly, and leaves a last one of a single sample.
    digits = {"data": str(digits_npz), "epochs": 1, "batch_size": 333}
    jobs = {
        "mnist_cnn": digits,
        "spdnet": {"data": str(Path("spd.npz").resolve()), "epochs": 2},
    }
    # In float32 a batch norm magnifies rounding until it would hide a fault in its statistics.
    program = f"""
import keras, zoo
from keras import layers
for name, job in {jobs}.items():
    zoo.train(name, out=name, **job)
keras.utils.set_random_seed(0)
keras.config.set_dtype_policy("float64")
block = [layers.Conv2D(4, 5, 2, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
head = [layers.Flatten(), layers.Dense(10)]
start = [keras.Input((28, 28, 1), dtype="float64"), layers.Rescaling(1 / 255)]
model = keras.Sequential([*start, keras.Sequential(block), *head])
zoo.train(model, out="nested", **{digits | {"batch_size": 201}})
"""
    with two_workers(sys.executable, "-c", program) as workers:
        subprocess.run([sys.executable, "-c", program], check=True)
        finish(workers)
    assert_same_weights("chief/mnist_cnn", "mnist_cnn", 1e-5)
    assert_same_weights("chief/nested", "nested", 1e-9)
    assert_same_weights("chief/spdnet", "spdnet", 1e-9)
    assert not any(Path("other").iterdir())


def test_a_lost_worker_ends_the_run_and_resume_finishes_it(digits_npz, scripts):
    train = [scripts / "zoo-train", "mnist_nn", "--data", digits_npz, "--out", "run"]
    settings = ["--lr", "0.01", "--set", "dropout=0", "--set", "hidden=8"]
    with two_workers(*train, *settings, "--epochs", 100_000) as (chief, other):
        next(line for line in chief.stderr if line.split()[1].startswith("3/"))
        other.kill()
        error = chief.communicate(timeout=120)[1]
    assert chief.returncode == 1
    assert error.splitlines()[-1].endswith("--resume.")

    epochs = len(json.loads(np.load("chief/run/checkpoint.npz")["epochs"].item())) + 1
    with two_workers(*train, "--resume", "--epochs", epochs) as workers:
        zoo.train(
            "mnist_nn", data=digits_npz, out="alone", lr=0.01, dropout=0, hidden="8", epochs=epochs
        )
        finish(workers)
    assert_same_weights("chief/run", "alone", 1e-5)
