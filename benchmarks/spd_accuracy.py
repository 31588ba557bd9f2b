"""`zoo.SPDClassifier()` beside pyRiemann and spd_learn, on the same splits of real sets.

    python benchmarks/spd_accuracy.py FOLDER RESULTS [METHOD...] [--sets NAME...]

FOLDER holds the sets that docs/spd.md lists. Each method's answers are kept in RESULTS, so a
second call only adds what is missing, and prints the table again.
"""

import argparse
import math
import time
from functools import cache
from pathlib import Path

import numpy as np
from pyriemann.estimation import Covariances, Shrinkage
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from spd_sets import DESIGN, UNSEEN, Task


def ours(task: Task) -> np.ndarray:
    import zoo

    return (
        zoo.SPDClassifier(sampling_rate=task.sampling_rate).fit(*task.train).predict(task.test[0])
    )


def pyriemann(task: Task) -> np.ndarray:
    """MOABB's baseline: OAS covariances, the tangent space, and logistic regression."""
    train, test = covariances(task.train[0]), covariances(task.test[0])
    pipeline = make_pipeline(TangentSpace(), LogisticRegression(max_iter=300))
    return pipeline.fit(train, task.train[1]).predict(test)


def pyriemann_with_our_views(task: Task) -> np.ndarray:
    """The same on the views that ours chose, side by side, with a cross-validated penalty."""
    import zoo
    from zoo.spd.tangent import matrices_of

    if is_matrices(task.train[0]):
        return np.empty(0)
    fitted = zoo.SPDClassifier(sampling_rate=task.sampling_rate).fit(*task.train)
    spaces = fitted._fitted.solution.spaces
    sources, train, test = [space.source for space in spaces], [], []
    pairs = zip(*(matrices_of(sources, x) for x, _ in (task.train, task.test)), strict=True)
    for space, (a, b) in zip(spaces, pairs, strict=True):
        # Cosines and volts differ so much in scale that shrinkage needs the sphering first.
        sphered = FunctionTransformer(lambda x, w=space.sphere: w.T @ x @ w)
        tangent = make_pipeline(sphered, Shrinkage(space.source.shrinkage), TangentSpace())
        train.append(tangent.fit_transform(a))
        test.append(tangent.transform(b))
    head = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=StratifiedKFold(4), max_iter=300)
    return head.fit(np.hstack(train), task.train[1]).predict(np.hstack(test))


def spd_learn(task: Task) -> np.ndarray:
    from spd_peer import train_and_predict

    return train_and_predict(*task.train, task.test[0], is_matrices(task.train[0]))


METHODS = {f.__name__: f for f in (ours, pyriemann, pyriemann_with_our_views, spd_learn)}


def is_matrices(x: np.ndarray) -> bool:
    return x.shape[1] == x.shape[2]


def covariances(x: np.ndarray) -> np.ndarray:
    if is_matrices(x):
        # pyRiemann refuses singular matrices, and UAV-Human has a few that are all zero.
        return x + 1e-8 * np.median(np.trace(x, axis1=1, axis2=2)) * np.eye(x.shape[1])
    unpadded = (
        recording[None, :, : np.flatnonzero(recording.any(axis=0))[-1] + 1] for recording in x
    )
    return np.concatenate([Covariances("oas").transform(recording) for recording in unpadded])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--sets", nargs="*", default=list(DESIGN | UNSEEN))
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    tasks = cache(lambda name: (DESIGN | UNSEEN)[name](options.folder))
    for name in options.sets:
        for method in options.methods:
            if not (path := options.results / f"{name}, {method}.npz").exists():
                truth, began = np.concatenate([t.test[1] for t in tasks(name)]), time.process_time()
                answers = np.concatenate([METHODS[method](task) for task in tasks(name)])
                if len(answers):
                    np.savez(path, right=answers == truth, seconds=time.process_time() - began)
        tasks.cache_clear()
    print_table(options.results)


def print_table(results: Path) -> None:
    """Percent right, and our lead over pyRiemann with its 95% margin on the same samples."""
    print("| Set | Test samples |", " | ".join(METHODS), "| Lead | CPU seconds |")
    for title, names in (("design", DESIGN), ("unseen", UNSEEN)):
        rows = []
        for name in names:
            paths = {method: results / f"{name}, {method}.npz" for method in METHODS}
            found = {method: np.load(path) for method, path in paths.items() if path.exists()}
            if not {"ours", "pyriemann"} <= found.keys():
                continue
            # On matrices there is no front end to share, so the plain pyRiemann stands for both.
            found.setdefault("pyriemann_with_our_views", found["pyriemann"])
            rows.append(
                [100 * found[m]["right"].mean() if m in found else math.nan for m in METHODS]
            )
            lead = 100.0 * found["ours"]["right"] - 100.0 * found["pyriemann"]["right"]
            margin = 1.96 * lead.std() / math.sqrt(len(lead))
            seconds = ", ".join(f"{found[m]['seconds']:.1f}" for m in METHODS if m in found)
            scores = " | ".join(f"{score:.1f}" for score in rows[-1])
            ahead = f"{lead.mean():+.1f} ± {margin:.1f}"
            print(f"| {name} | {len(lead):,} | {scores} | {ahead} | {seconds} |")
        if rows:
            print(
                f"| Mean, {title} | |", " | ".join(f"{m:.1f}" for m in np.mean(rows, axis=0)), "|"
            )


if __name__ == "__main__":
    main()
