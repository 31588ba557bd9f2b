"""The image models in PyTorch: channels-last tensors held in memory, and fused optimisers.

Usage: torch_peer.py MODEL eager|compiled. Prints the seconds of a warm epoch, or for to_99 of the
whole training.
"""

import sys
import time
from collections.abc import Callable
from importlib.resources import files

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

MNIST = np.load(str(files("zoo.bundled_mnist") / "mnist.npz"))


class TanhOpt(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return 1.7159 * torch.tanh(x * (2 / 3))


def half_squared_error(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return (scores - one_hot(labels, 10)).square().sum() / (2 * len(labels))


def load(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.from_numpy(MNIST[f"x_{split}"][..., None]).permute(0, 3, 1, 2).float()
    return x, torch.from_numpy(MNIST[f"y_{split}"]).long()


def train(
    loss: Callable[[torch.Tensor], torch.Tensor],
    optimizer: torch.optim.Optimizer,
    batches: list[torch.Tensor],
    after_step: Callable[[], None] = lambda: None,
) -> float:
    began = time.perf_counter()
    for rows in batches:
        optimizer.zero_grad()
        loss(rows).backward()
        optimizer.step()
        after_step()
    return time.perf_counter() - began


def prepared(
    layers: list[nn.Module], criterion: Callable, compiled: bool
) -> tuple[nn.Module, Callable]:
    model = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def loss(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return criterion(model(x), labels)

    return model, torch.compile(loss) if compiled else loss


def warm_epoch(name: str, compiled: bool) -> float:
    x, y = load("train")
    if name == "mnist_cnn":
        x, batch, criterion, options = x / 255, 50, half_squared_error, {"lr": 1.0}
        layers = [nn.Conv2d(1, 6, 5), nn.Sigmoid(), nn.AvgPool2d(2), nn.Conv2d(6, 12, 5)]
        layers += [nn.Sigmoid(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(192, 10), nn.Sigmoid()]
    elif name == "mnist_nn":
        x = ((x - x.mean(0)) / x.std(0)).nan_to_num().flatten(1)
        batch, criterion, options = 100, half_squared_error, {"lr": 2.0, "momentum": 0.5}
        layers = [nn.Linear(784, 100), TanhOpt(), nn.Dropout(), nn.Linear(100, 10), nn.Sigmoid()]
    else:
        x, batch, criterion = x - x.mean(0), 100, cross_entropy
        options = {"lr": 0.001, "momentum": 0.9, "weight_decay": 0.0005}
        layers = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)]
        layers += [nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10)]
    model, loss = prepared(layers, criterion, compiled)
    if name == "mnist_lenet":
        for weight in model.parameters():
            nn.init.normal_(weight, std=0.01)
    optimizer = torch.optim.SGD(model.parameters(), **options, fused=True)
    batches = list(torch.randperm(len(x)).split(batch))
    train(lambda rows: loss(x[rows], y[rows]), optimizer, batches[:50])
    return train(lambda rows: loss(x[rows], y[rows]), optimizer, batches)


def to_99(compiled: bool) -> float:
    """The recipe of tuomaso/train_mnist_fast: one epoch of Adam on one cycle, at batch 256."""
    (x, y), (test_x, test_y) = load("train"), load("test")
    x, test_x = ((images / 255 - 0.1307) / 0.3081 for images in (x, test_x))
    layers = [nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(24, 32, 3)]
    layers += [nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(800, 256), nn.ReLU()]
    model, loss = prepared([*layers, nn.Linear(256, 10)], cross_entropy, compiled)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.7, 0.9), fused=True)
    batches = list(torch.arange(len(x)).split(256))
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, len(batches), cycle_momentum=False)
    seconds = train(lambda rows: loss(x[rows], y[rows]), optimizer, batches, cycle.step)
    with torch.no_grad():
        predicted = torch.cat([model(part).argmax(1) for part in test_x.split(500)])
    print(f"accuracy {(predicted == test_y).float().mean():.4f}", file=sys.stderr)
    return seconds


if __name__ == "__main__":
    name, compiled = sys.argv[1], sys.argv[2] == "compiled"
    print(to_99(compiled) if name == "to_99" else warm_epoch(name, compiled))
