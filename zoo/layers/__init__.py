"""Layers for any Keras model that works on symmetric positive definite (SPD) matrices."""

from zoo.layers.batch_norm import RiemannianBatchNorm
from zoo.layers.spd import (
    BiMap,
    CovariancePooling,
    EntrywiseRectifier,
    ExpEig,
    LogEig,
    LogEuclideanAverage,
    Orthonormal,
    ReconstructionLoss,
    ReEig,
    UnitScale,
)
from zoo.layers.whitening import TangentWhitening

__all__ = [
    "BiMap",
    "CovariancePooling",
    "EntrywiseRectifier",
    "ExpEig",
    "LogEig",
    "LogEuclideanAverage",
    "Orthonormal",
    "ReEig",
    "ReconstructionLoss",
    "RiemannianBatchNorm",
    "TangentWhitening",
    "UnitScale",
]
