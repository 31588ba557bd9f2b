"""`zoo.SPDClassifier()` beside pyRiemann's tangent space and logistic regression, in wall time.

Both are imported and have run once. They then take turns, and each gets its median.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import zoo


def samples(count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Covariances of mixed sources, in four classes that each make one source a little louder."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 4
    sources = rng.standard_normal((count, size, 4 * size)) * (
        1 + 0.2 * np.eye(size)[labels, :, None]
    )
    signals = rng.standard_normal((size, size)) @ sources
    return signals @ signals.mT / (4 * size), labels


def compare(work: str, calls: list[Callable[[], object]], repeats: int) -> None:
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, times in zip(calls, seconds, strict=True):
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
    ours, theirs = (1000 * statistics.median(times) for times in seconds)
    print(f"| {work} | {ours:,.2f} ms | {theirs:,.2f} ms | {theirs / ours:.1f}x |", flush=True)


def main() -> None:
    models = [zoo.SPDClassifier(), make_pipeline(TangentSpace(), LogisticRegression())]
    print("| Work | Ours | pyRiemann | Speed |")
    for count, size, repeats in ((200, 16, 9), (2000, 64, 3)):
        x, y = samples(count + 1000, size)
        for model in models:
            model.fit(x[:50], y[:50])
        fits = [partial(model.fit, x[:count], y[:count]) for model in models]
        compare(f"Fitting {count:,} of {size} x {size}", fits, repeats)
        compare("Predicting 1,000", [partial(model.predict, x[count:]) for model in models], 7)
        compare("Predicting one", [partial(model.predict, x[-1:]) for model in models], 101)
        print("Right:", *(f"{model.score(x[count:], y[count:]):.1%}" for model in models))


if __name__ == "__main__":
    main()
