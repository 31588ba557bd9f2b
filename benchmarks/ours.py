"""Our side, through the Python API. Usage: ours.py TASK ARGUMENT... Prints the task's seconds."""

import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import zoo
from zoo.data.sources import load_dataset
from zoo.recipes import RECIPES


def epoch(name: str, epochs: str) -> float:
    """A warm epoch."""
    with TemporaryDirectory() as out:
        return statistics.median(zoo.train(name, out=out, epochs=int(epochs)).epoch_seconds[1:])


def to_99() -> float:
    with TemporaryDirectory() as out:
        return zoo.train("mnist_fast", out=out).train_seconds


def spd_step(name: str, sizes: str) -> float:
    """A warm step of 30, on matrices like the peer's."""
    side, _, hidden = sizes.partition("-")
    steps = 60
    signals = np.random.default_rng(0).standard_normal((30 * steps, int(side), 2 * int(side)))
    x, y = signals @ signals.swapaxes(1, 2) / (2 * int(side)), np.arange(30 * steps) % 155
    with TemporaryDirectory() as folder:
        data = Path(folder, "data.npz")
        np.savez(data, x_train=x, y_train=y, x_test=x[:30], y_test=y[:30])
        run = zoo.train(name, data=data, out=Path(folder, "run"), epochs=4, sizes=hidden)
    return statistics.median(run.epoch_seconds[1:]) / steps


def load(folder: str) -> float:
    began = time.perf_counter()
    load_dataset(Path(folder), RECIPES["mnist_lenet"].form)
    return time.perf_counter() - began


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (epoch, to_99, spd_step, load)}
    print(tasks[sys.argv[1]](*sys.argv[2:]))
