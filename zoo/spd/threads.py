"""Work on many small matrices, spread over the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from zoo.process import shared

_VALUES_AT_ONCE = 2**17
"""A part of this size stays in the processor's cache."""


def in_parts(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """`function(x)`, for a function that treats each row alone.

    LAPACK gains nothing from threads on one small matrix, so its threads each take a part of the
    rows instead. That obeys `OMP_NUM_THREADS`, and the limit that joblib gives its workers.
    """
    if x.size <= _VALUES_AT_ONCE:
        return function(x)
    first = function(x[:1])
    result = np.empty((len(x), *first.shape[1:]), first.dtype)
    result[:1], rows = first, max(_VALUES_AT_ONCE // x[0].size, 1)

    def fill(start: int) -> None:
        result[start : start + rows] = function(x[start : start + rows])

    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with _one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(1, len(x), rows)))
    return result


@shared
def _one_blas_thread() -> Iterator[None]:
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
