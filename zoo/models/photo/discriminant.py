"""The head of a photo model: linear discriminant analysis, which is fitted in closed form.

Features come as `levels`: one (N, width) array for each depth of the backbone, the deepest last.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

_DEEPEST_SHARES = (0.3, 0.8)
_SHRINKAGES = (0.05, 0.3, 2.0)
_FOLDS = 5
# Cross-validation looks at about this many pictures, spread evenly over the classes.
_PICTURES_TO_CHOOSE_ON = 1000


@dataclass(frozen=True)
class Regularisation:
    """What cross-validation chooses. The defaults serve where there are too few pictures for it.

    deepest_share: the deepest level's share of the features' variance; the others split the rest.
                   Deep features tell what a thing is, and shallow ones its colour and texture.
    shrinkage:     what is added to the diagonal of the scatter within the classes.
    sharpness:     the factor that turns the scores into the logits of honest probabilities.
    """

    deepest_share: float = 0.8
    shrinkage: float = 2.0
    sharpness: float = 5.0


def fit_head(
    levels: Sequence[np.ndarray], labels: np.ndarray, classes: int, chosen: Regularisation
) -> list[np.ndarray]:
    """The kernel and bias of a dense layer on the joined `levels`, for equally likely classes."""
    x, mean, scale = _standardised(levels, chosen.deepest_share)
    ((kernel, bias),) = _discriminants(x, labels, classes, [chosen.shrinkage])
    kernel = chosen.sharpness * scale[:, None] * kernel
    return [kernel, chosen.sharpness * bias - mean @ kernel]


def choose_regularisation(
    levels: Sequence[np.ndarray], labels: np.ndarray, classes: int
) -> Regularisation:
    """The candidate with the least cross-validated loss, in which every class counts the same."""
    rows, folds = _folds(labels, max(_PICTURES_TO_CHOOSE_ON // classes, _FOLDS))
    levels, labels, tested = [level[rows] for level in levels], labels[rows], folds >= 0
    if len(np.unique(labels[tested])) < 2:
        return Regularisation()
    results = []
    for share in _DEEPEST_SHARES:
        x, *_ = _standardised(levels, share)
        scores = np.zeros((len(_SHRINKAGES), len(x), classes))
        for fold in np.unique(folds[tested]):
            held = folds == fold
            heads = _discriminants(x[~held], labels[~held], classes, _SHRINKAGES)
            scores[:, held] = [x[held] @ kernel + bias for kernel, bias in heads]
        for shrinkage, own_scores in zip(_SHRINKAGES, scores, strict=True):
            loss, sharpness = _least_loss(own_scores[tested], labels[tested])
            results.append((loss, Regularisation(share, shrinkage, sharpness)))
    return min(results, key=lambda result: result[0])[1]


def _folds(labels: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` rows of each class, and the fold of each. A class's only picture has fold -1.

    Neighbouring files are often shots of one scene, so a fold is a run of them.
    """
    rows, folds = [], []
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        count = min(len(own), most)
        rows.append(own[np.arange(count) * len(own) // count])
        folds.append(np.arange(count) * _FOLDS // count if count > 1 else np.array([-1]))
    return np.concatenate(rows), np.concatenate(folds)


def _standardised(
    levels: Sequence[np.ndarray], deepest_share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The joined levels with a total variance of 1, and the mean and scale that make it so."""
    shares = [(1 - deepest_share) / (len(levels) - 1)] * (len(levels) - 1) + [deepest_share]
    variances = np.array([level.var(axis=0).sum() for level in levels])
    scales = np.sqrt(shares / np.maximum(variances, 1e-6)).astype(np.float32)
    scale = np.repeat(scales, [level.shape[1] for level in levels])
    x = np.concatenate(levels, axis=1, dtype=np.float32)
    mean = x.mean(axis=0, dtype=np.float64)
    x -= mean
    x *= scale
    return x, mean, scale


def _discriminants(
    x: np.ndarray, labels: np.ndarray, classes: int, shrinkages: Sequence[float]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each shrinkage, the kernel and bias that rank the classes by Mahalanobis distance."""
    counts = np.bincount(labels, minlength=classes)
    present = np.flatnonzero(counts)
    means = np.zeros((x.shape[1], classes), np.float32)  # (D, classes)
    means[:, present] = np.stack([x[labels == label].mean(axis=0) for label in present], axis=1)
    within = np.concatenate([_contrasts(x[labels == label]) for label in present])  # (M, D)

    # The Woodbury identity lets us invert the smaller of the two products.
    is_wide = len(within) < within.shape[1]
    product = within @ within.T if is_wide else within.T @ within
    heads = []
    for shrinkage in shrinkages:
        shrunk = product + shrinkage * np.eye(len(product), dtype=np.float32)
        inverse = linalg.inv(shrunk, overwrite_a=True)
        if is_wide:
            kernel = (means - within.T @ (inverse @ (within @ means))) / shrinkage
            leverages = 1 - shrinkage * inverse.diagonal()
        else:
            kernel = inverse @ means
            leverages = np.einsum("md,md->m", within @ inverse, within)
        # The mean of a few pictures is noisy, and noise in thousands of dimensions puts it far from
        # everything. Left alone, a rare class would never be the answer. The excess is the squared
        # distance of an unseen picture from its class, over the count; leaving one out gives that.
        unseen = np.sum(leverages / (1 - leverages)) / max(len(within), 1)
        bias = (unseen / np.maximum(counts, 1) - np.sum(means * kernel, axis=0)) / 2
        # In units of that distance, scores mean about the same for any number of pictures.
        unit = max(unseen, 1e-3) if len(within) else 1 / shrinkage
        heads.append((kernel / unit, np.where(counts, bias / unit, -1e4)))
    return heads


def _contrasts(x: np.ndarray) -> np.ndarray:
    """Helmert's N - 1 contrasts of (N, D) rows. They are independent, with the same scatter."""
    before = np.arange(1, len(x), dtype=np.float32)[:, None]
    return (x[1:] - x[:-1].cumsum(axis=0) / before) * np.sqrt(before / (before + 1))


def _least_loss(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The least class-balanced cross-entropy of any multiple of `scores`, and that multiple."""
    weights = 1 / np.bincount(labels)[labels]
    rows = np.arange(len(labels))
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    # No mistake among N pictures does not show that there will be none. As in Platt's scaling, a
    # little of each target goes to the runner-up, which keeps the multiple finite.
    doubt, runner_up = 1 / (len(labels) + 2), rivals.argmax(axis=1)

    def loss(log_factor: float) -> float:
        logs = special.log_softmax(np.exp(log_factor) * scores, axis=1)
        likelihoods = (1 - doubt) * logs[rows, labels] + doubt * logs[rows, runner_up]
        return -np.average(likelihoods, weights=weights)

    best = optimize.minimize_scalar(loss, bounds=(-3, 9), method="bounded")
    return float(best.fun), float(np.exp(best.x))
