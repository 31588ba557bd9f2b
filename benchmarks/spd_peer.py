"""SPDNet and U-SPDNet from spd_learn's layers, in float64. `sizes` starts with the input's."""

import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from spd_learn.models import SPDNet, TSMNet
from spd_learn.modules import BiMap, ExpEig, LogEig, ReEig
from torch import nn

BATCH = 30
CLASSES = 155


def samples(size: int, count: int = BATCH) -> tuple[np.ndarray, np.ndarray]:
    """Seeded covariance matrices of full rank, and labels. Both sides train on these."""
    rng = np.random.default_rng(0)
    signals = rng.standard_normal((count, size, 2 * size))
    return signals @ signals.swapaxes(1, 2) / (2 * size), np.arange(count) % CLASSES


def spdnet_step_seconds(
    sizes: Sequence[int], clock: Callable[[], float] = time.perf_counter
) -> float:
    return _step_seconds(_Network(sizes, 1e-4, decodes=False), sizes[0], clock)


def u_spdnet_step_seconds(
    sizes: Sequence[int], clock: Callable[[], float] = time.perf_counter
) -> float:
    return _step_seconds(_Network(sizes, 1e-5, decodes=True), sizes[0], clock)


def train_and_predict(
    x: np.ndarray, y: np.ndarray, test: np.ndarray, are_matrices: bool
) -> np.ndarray:
    """spd_learn's model for such data: TSMNet for recordings, and SPDNet for matrices.

    Both keep their default sizes, see data of unit power, and get Adam for 30 epochs, but for
    no fewer than 300 steps and no more than 2,000.
    """
    torch.manual_seed(0)
    classes, labels = np.unique(y, return_inverse=True)
    if are_matrices:
        unit, size = np.median(np.trace(x, axis1=1, axis2=2)) / x.shape[1], x.shape[1]
        network = SPDNet("cov", subspacedim=size, n_chans=size, n_outputs=len(classes))
        x, test = x / unit, test / unit
    else:
        network = TSMNet(n_chans=x.shape[1], n_outputs=len(classes))
        mean, deviation = x.mean(axis=(0, 2))[:, None], x.std(axis=(0, 2))[:, None]
        x, test = (x - mean) / deviation, (test - mean) / deviation
    inputs, targets = torch.from_numpy(x).float(), torch.from_numpy(labels)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)
    batches = math.ceil(len(x) / 32)
    for _ in range(min(max(math.ceil(300 / batches), 30), math.ceil(2000 / batches))):
        for rows in torch.randperm(len(x)).tensor_split(batches):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), targets[rows]).backward()
            optimizer.step()
    with torch.no_grad():
        return classes[network.eval()(torch.from_numpy(test).float()).argmax(dim=1).numpy()]


class _Network(nn.Module):
    def __init__(self, sizes: Sequence[int], epsilon: float, decodes: bool) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(BiMap(*pair) for pair in pairwise(sizes))
        self.decoder = nn.ModuleList(BiMap(*pair) for pair in pairwise(sizes[::-1]) if decodes)
        self.rectify = ReEig(epsilon)
        self.log, self.exp = LogEig(upper=False, flatten=False), ExpEig()
        self.head = nn.Linear(sizes[-1] ** 2, CLASSES, bias=False)

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """The loss."""
        skips, y = [], x
        for shrink in self.encoder[:-1]:
            skips.append(y := self.rectify(shrink(y)))
        y = self.encoder[-1](y)
        loss = nn.functional.cross_entropy(self.head(self.log(y).flatten(1)), labels)
        if not self.decoder:
            return loss
        for grow in self.decoder[:-1]:
            y = self.exp((self.log(self.rectify(grow(y))) + self.log(skips.pop())) / 2)
        return loss + 0.01 * (self.decoder[-1](y) - x).square().sum() / len(x)


def _step_seconds(network: nn.Module, size: int, clock: Callable[[], float]) -> float:
    """The median of 40 steps, after five to warm up."""
    network.double()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01)
    x, labels = map(torch.from_numpy, samples(size))
    x = x[:, None]  # spd_learn's BiMap has a channel axis.
    seconds = []
    for _ in range(45):
        began = clock()
        optimizer.zero_grad()
        network(x, labels).backward()
        optimizer.step()
        seconds.append(clock() - began)
    return statistics.median(seconds[5:])


if __name__ == "__main__":
    step_seconds = {"spdnet": spdnet_step_seconds, "u_spdnet": u_spdnet_step_seconds}[sys.argv[1]]
    print(step_seconds([int(size) for size in sys.argv[2].split("-")]))
