"""A whole classifier in closed form: views, tangent spaces, and a head that suits the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from zoo.spd.candidates import Candidate
from zoo.spd.ridge import PENALTIES, Ridge, best_ridge, blend, calibration, centred_targets, ridge
from zoo.spd.tangent import Source, TangentSpace, matrices_of

_SAMPLES_TO_CHOOSE_ON = 768
_SAMPLES_TO_WHITEN = 4096
_SAMPLES_FOR_A_HIDDEN_LAYER = 100


class Samples(NamedTuple):
    """Training data.

    labels:   (N,) indices below `classes`.
    groups:   (N,) subjects or sessions. Cross-validation holds each out whole.
    sessions: (N,) likewise, if each is to be centred on its own mean.
    """

    x: np.ndarray
    labels: np.ndarray
    classes: int
    groups: np.ndarray | None = None
    sessions: np.ndarray | None = None

    @property
    def targets(self) -> np.ndarray:
        return centred_targets(self.labels, self.classes)

    @property
    def blocks(self) -> np.ndarray | None:
        """The groups, unless holding one out would take a whole class with it."""
        if self.groups is None:
            return None
        spread = (len(set(self.groups[self.labels == label])) for label in set(self.labels))
        return self.groups if min(spread) > 1 else None

    def some(self, count: int) -> "Samples":
        rows = np.sort(np.random.default_rng(0).permutation(len(self.x))[:count])
        groups, sessions = (None if v is None else v[rows] for v in (self.groups, self.sessions))
        return Samples(self.x[rows], self.labels[rows], self.classes, groups, sessions)


class Hidden(NamedTuple):
    """A Gaussian kernel as a hidden layer, with one unit for each training sample.

    inputs:  which of the solution's spaces it reads.
    centres: (units, width), the training samples' vectors there, of length 1.
    """

    inputs: tuple[int, ...]
    centres: np.ndarray

    def __call__(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        return _gaussian(_directions(np.hstack([vectors[i] for i in self.inputs])), self.centres)


@dataclass(frozen=True, eq=False)
class Solution:
    """The logits are the spaces' vectors and the hidden units, side by side, times `kernel`."""

    spaces: tuple[TangentSpace, ...]
    hidden: Hidden | None
    kernel: np.ndarray
    bias: np.ndarray

    def vectors(self, x: np.ndarray, sessions: np.ndarray | None = None) -> list[np.ndarray]:
        return [space.vectors(matrices, sessions) for space, matrices in self._matrices(x)]

    def logits(self, x: np.ndarray, sessions: np.ndarray | None = None) -> np.ndarray:
        features = self.vectors(x, sessions)
        if self.hidden:
            features.append(self.hidden(features))
        return np.hstack(features) @ self.kernel + self.bias

    def centred_on(self, x: np.ndarray) -> Self:
        return replace(self, spaces=tuple(s.centred_on(m) for s, m in self._matrices(x)))

    def _matrices(self, x: np.ndarray) -> list[tuple[TangentSpace, np.ndarray]]:
        sources = [space.source for space in self.spaces]
        return list(zip(self.spaces, matrices_of(sources, x), strict=True))


class _Member(NamedTuple):
    """One regression of the blend, on a candidate's vectors or on a Gaussian kernel of them."""

    sources: Candidate
    is_gaussian: bool
    fit: Ridge


_Vectors = dict[Source, np.ndarray]


def solve(samples: Samples, candidates: Sequence[Candidate]) -> Solution:
    """Fit a ridge regression to each candidate, blend those that help, and calibrate the blend."""
    few = samples.some(_SAMPLES_TO_CHOOSE_ON)
    spaces, vectors = _embed(few, candidates)
    members = _search(few, candidates, vectors)
    if len(few.x) < len(samples.x):
        spaces, vectors = _embed(samples, [member.sources for member in members])
        members = [_refitted(member, samples, vectors) for member in members]
    weighted, scores = _blended([member for member in members if not member.is_gaussian], samples)
    with_hidden = _blended(members, samples)
    if _mends(with_hidden[1], scores, samples.labels):
        weighted, scores = with_hidden
    mixing, shift = calibration(scores, samples.labels, tried=len(candidates))
    return _assembled(weighted, spaces, vectors, mixing, shift)


def chosen_spaces(samples: Samples, candidates: Sequence[Candidate]) -> tuple[TangentSpace, ...]:
    """The tangent spaces alone, for a head that is then trained by gradient descent."""
    few = samples.some(_SAMPLES_TO_CHOOSE_ON)
    members = _search(few, candidates, _embed(few, candidates)[1])
    spaces, _ = _embed(samples.some(_SAMPLES_TO_WHITEN), [member.sources for member in members])
    return tuple(spaces.values())


def _embed(
    samples: Samples, candidates: Sequence[Candidate]
) -> tuple[dict[Source, TangentSpace], _Vectors]:
    sources = list(dict.fromkeys(source for candidate in candidates for source in candidate))
    spaces, vectors = {}, {}
    for source, matrices in zip(sources, matrices_of(sources, samples.x), strict=True):
        spaces[source], vectors[source] = TangentSpace.fit(source, matrices, samples.sessions)
    return spaces, vectors


def _search(samples: Samples, candidates: Sequence[Candidate], vectors: _Vectors) -> list[_Member]:
    """The linear members that the blend uses, and a Gaussian one on the best of them."""
    targets, blocks = samples.targets, samples.blocks

    def member(sources: Candidate, is_gaussian: bool) -> _Member:
        gram = _gram(vectors, sources, is_gaussian)
        return _Member(sources, is_gaussian, best_ridge(gram, targets, blocks))

    weighted, _ = _blended([member(sources, False) for sources in candidates], samples)
    members = [kept for kept, _ in weighted]
    if len(targets) >= _SAMPLES_FOR_A_HIDDEN_LAYER:
        members.append(member(min(members, key=lambda kept: kept.fit.error).sources, True))
    return members


def _refitted(member: _Member, samples: Samples, vectors: _Vectors) -> _Member:
    """`member` on all samples, starting from the penalty that suited a few."""

    def fit(penalty: float) -> Ridge:
        gram = _gram(vectors, member.sources, member.is_gaussian)
        return ridge(gram, samples.targets, samples.blocks, penalty)

    best = fit(member.fit.penalty)
    # A linear fit needs far more penalty once it has about as many samples as features.
    width = sum(vectors[source].shape[1] for source in member.sources)
    if not member.is_gaussian and len(samples.x) < 4 * width:
        for penalty in PENALTIES[best.penalty < PENALTIES]:
            if (stronger := fit(penalty)).error >= best.error:
                break
            best = stronger
    return member._replace(fit=best)


def _blended(
    members: Sequence[_Member], samples: Samples
) -> tuple[list[tuple[_Member, float]], np.ndarray]:
    """The members that get a weight, each with it, and the blend's held-out scores."""
    weights = blend([member.fit for member in members], samples.targets)
    weighted = [pair for pair in zip(members, weights.tolist(), strict=True) if pair[1] > 0]
    return weighted, np.sum([weight * member.fit.held_out for member, weight in weighted], axis=0)


def _mends(new: np.ndarray, old: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a hidden layer's scores are right more often, as McNemar's test judges it.

    The layer costs memory and time for each sample, so more samples need surer evidence.
    """
    changes = (new.argmax(axis=1) == labels).astype(int) - (old.argmax(axis=1) == labels)
    return changes.sum() > min(len(labels) / 1000, 2) * np.sqrt(np.count_nonzero(changes))


def _assembled(
    weighted: Sequence[tuple[_Member, float]],
    spaces: dict[Source, TangentSpace],
    vectors: _Vectors,
    mixing: np.ndarray,
    shift: np.ndarray,
) -> Solution:
    """Members, blend and calibration are all linear, so they fold into one dense layer."""
    sources = list(dict.fromkeys(source for member, _ in weighted for source in member.sources))
    rows = {source: np.zeros((spaces[source].width, len(shift))) for source in sources}
    hidden, hidden_rows = None, []
    for member, weight in weighted:
        if member.is_gaussian:
            centres = _directions(np.hstack([vectors[source] for source in member.sources]))
            hidden = Hidden(tuple(map(sources.index, member.sources)), centres)
            hidden_rows.append(weight * member.fit.dual)
        else:
            for source in member.sources:
                rows[source] += weight * vectors[source].T @ member.fit.dual
    kernel = np.vstack([*rows.values(), *hidden_rows]) @ mixing
    bias = sum(weight * member.fit.bias for member, weight in weighted) @ mixing + shift
    kept = tuple(spaces[source] for source in sources)
    return Solution(kept, hidden, kernel.astype(np.float32), bias.astype(np.float32))


def _gram(vectors: _Vectors, sources: Candidate, is_gaussian: bool) -> np.ndarray:
    x = np.hstack([vectors[source] for source in sources])
    if not is_gaussian:
        return x @ x.T
    x = _directions(x)
    return _gaussian(x, x)


def _directions(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-7)


def _gaussian(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(-|x - c|² / 2), which for vectors of length 1 is a dense layer: exp(x·c - 1)."""
    products = x @ centres.T
    products -= 1
    return np.exp(products, out=products)
