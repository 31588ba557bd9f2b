"""The short texts that describe a network's shape, such as `6c5-2s-12c5-2s` and `300-100`."""

import re
from typing import NamedTuple

from zoo.errors import UsageError

_NUMBER = "([1-9][0-9]{0,3})"


class Convolution(NamedTuple):
    maps: int
    size: int


class Pool(NamedTuple):
    size: int


def parse_layers(spec: str) -> list[Convolution | Pool]:
    layers: list[Convolution | Pool] = []
    for part in spec.split("-"):
        if match := re.fullmatch(f"{_NUMBER}c{_NUMBER}", part):
            layers.append(Convolution(int(match[1]), int(match[2])))
        elif match := re.fullmatch(f"{_NUMBER}s", part):
            layers.append(Pool(int(match[1])))
        else:
            raise UsageError(
                f"layers={spec} has '{part}', which is neither a convolution such as 6c5 (six 5x5 "
                "kernels) nor a pool such as 2s, with numbers from 1 to 9999."
            )
    return layers


def parse_hidden(spec: str) -> list[int]:
    if not re.fullmatch(f"({_NUMBER}(-{_NUMBER})*)?", spec):
        raise UsageError(f"hidden={spec} is not a list of sizes from 1 to 9999, such as 300-100.")
    return [int(size) for size in spec.split("-") if size]
