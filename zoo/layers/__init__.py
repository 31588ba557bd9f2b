"""Layers for any Keras model that works on symmetric positive definite (SPD) matrices."""

from zoo.layers.batch_norm import RiemannianBatchNorm
from zoo.layers.recordings import FilterBank, LaggedCovariance, WaveMoments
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
    Shrinkage,
    Sphering,
)
from zoo.layers.units import UnitCheck, UnitScale
from zoo.layers.whitening import TangentWhitening

__all__ = [
    "BiMap",
    "CovariancePooling",
    "EntrywiseRectifier",
    "ExpEig",
    "FilterBank",
    "LaggedCovariance",
    "LogEig",
    "LogEuclideanAverage",
    "Orthonormal",
    "ReEig",
    "ReconstructionLoss",
    "RiemannianBatchNorm",
    "Shrinkage",
    "Sphering",
    "TangentWhitening",
    "UnitCheck",
    "UnitScale",
    "WaveMoments",
]
