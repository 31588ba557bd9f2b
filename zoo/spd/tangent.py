"""From samples to vectors: one tangent space for each view that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from zoo.errors import ZooError
from zoo.spd.geometry import (
    Whitening,
    inverse_root,
    riemannian_mean,
    shrunk,
    sphering,
    triangle,
)
from zoo.spd.series import quick_logarithm
from zoo.spd.threads import in_parts
from zoo.spd.views import Bands, View

CEILING = 10.0
"""An axis of the tangent vectors is damped from about this many times the mean variance."""

LEAST_TRIALS_IN_A_SESSION = 8


class Source(NamedTuple):
    """Where a tangent space gets its matrices, and how it tames them.

    view:      makes them from recordings. Without one, the samples are the matrices.
    band:      which of several, if the view or the samples have an axis of bands.
    size:      how many of their strongest axes are kept.
    shrinkage: how far each moves towards the identity, once the typical one is the identity.
    damping:   how little the sphering raises weak axes, which shrinkage then quietens.
    floor:     the least eigenvalue that the logarithm sees. It is for all-zero matrices.
    """

    view: View | None
    band: int | None
    size: int
    shrinkage: float
    damping: float
    floor: float


@dataclass(frozen=True, eq=False)
class TangentSpace:
    """The layers Sphering, Shrinkage, RiemannianBatchNorm, LogEig and TangentWhitening, fitted."""

    source: Source
    sphere: np.ndarray
    centre: np.ndarray
    whitening: Whitening | None = None

    @classmethod
    def fit(
        cls, source: Source, matrices: np.ndarray, sessions: np.ndarray | None
    ) -> tuple[Self, np.ndarray]:
        """The space, and the vectors of `matrices` in it. Each of `sessions` is centred alone."""
        sphere = sphering(matrices, source.size, source.damping)
        space = cls(source, sphere, np.eye(source.size)).centred_on(matrices)
        vectors = space.vectors(matrices, sessions)
        whitening = Whitening.fit(vectors, int(np.clip(len(vectors) // 16, 1, 128)), CEILING)
        return replace(space, whitening=whitening), whitening(vectors)

    def centred_on(self, matrices: np.ndarray) -> Self:
        return replace(self, centre=riemannian_mean(in_parts(self._tamed, matrices)))

    def vectors(self, matrices: np.ndarray, sessions: np.ndarray | None = None) -> np.ndarray:
        """(N, n, n) -> (N, size(size + 1)/2), in float32."""
        if sessions is None:
            return in_parts(self._vectors, matrices)
        vectors = np.empty((len(matrices), self.width), np.float32)
        for session in np.unique(sessions):
            own = matrices[sessions == session]
            vectors[sessions == session] = self.centred_on(own).vectors(own)
        return vectors

    @property
    def width(self) -> int:
        return self.source.size * (self.source.size + 1) // 2

    def _tamed(self, x: np.ndarray) -> np.ndarray:
        return shrunk(self.sphere.T @ x @ self.sphere, self.source.shrinkage)

    @cached_property
    def _folded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sphering, shrinkage and centring are linear. Together they are WᵀXW + ⟨X, A⟩ B."""
        amount, size = self.source.shrinkage, self.source.size
        w = self.sphere @ inverse_root(self.centre) * (1 - amount) ** 0.5
        return w, (self.sphere @ self.sphere.T).ravel() * amount / size, np.linalg.inv(self.centre)

    def _vectors(self, x: np.ndarray) -> np.ndarray:
        w, a, b = self._folded
        x = w.T @ x @ w + (x.reshape(len(x), -1) @ a)[:, None, None] * b
        vectors = triangle(quick_logarithm(x, self.source.floor))
        return self.whitening(vectors) if self.whitening else vectors


def require_session(trials: int) -> None:
    """Refuse to centre so few trials on their own mean that it would take their classes away."""
    if trials < LEAST_TRIALS_IN_A_SESSION:
        raise ZooError(
            f"Re-centring needs at least {LEAST_TRIALS_IN_A_SESSION} trials of each subject or "
            f"session together, and one has {trials}. Give more at once, or do without recenter."
        )


def matrices_of(sources: Sequence[Source], x: np.ndarray) -> list[np.ndarray]:
    """Each source's (N, n, n) matrices. A view that several share is computed once."""
    found: dict[Source, np.ndarray] = {}
    for view in {source.view for source in sources}:
        own = [source for source in sources if source.view == view]
        if isinstance(view, Bands):  # Only the bands that were kept are worth their memory.
            kept = replace(view, bands=tuple(view.bands[source.band or 0] for source in own))
            found |= dict(zip(own, in_parts(kept, x).swapaxes(0, 1), strict=True))
        else:
            whole = in_parts(view, x) if view else x
            found |= {s: whole if s.band is None else whole[:, s.band] for s in own}
    return [found[source] for source in sources]
