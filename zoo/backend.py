"""Starting Keras, which takes seconds, and keeping our results free of its global settings."""

import os
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from zoo.errors import ZooError
from zoo.process import environment, shared

_importing = threading.RLock()
_seeding = threading.RLock()


def start_keras() -> None:
    """Import Keras, on the back end that the user has chosen, without TensorFlow's noise."""
    with _importing:
        if "keras" in sys.modules:
            return
        # Without AVX-512, TensorFlow leaves oneDNN off, and convolutions take nearly twice as long.
        settings = environment(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="1")
        with settings, _no_stderr(), warnings.catch_warnings(action="ignore"):
            import keras  # noqa: F401


def require_tensorflow(work: str) -> None:
    """Start Keras, and refuse `work`, such as "Training", on any other back end."""
    start_keras()
    import keras

    if (backend := keras.backend.backend()) != "tensorflow":
        raise ZooError(
            f"{work} needs Keras's TensorFlow back end, and this process uses {backend}. "
            "Set the environment variable KERAS_BACKEND=tensorflow before Keras is imported."
        )


@shared
def channels_last() -> Iterator[None]:
    """Make new layers take (N, H, W, C), whatever `keras.json` says. Also a decorator."""
    import keras

    config = keras.config
    with _set_for_now(config.image_data_format, config.set_image_data_format, "channels_last"):
        yield


@contextmanager
def keras_defaults() -> Iterator[None]:
    """Start Keras, and use channels-last float32 for now, whatever the caller has configured."""
    start_keras()
    import keras

    # Each thread has its own policy. An unset one follows floatx, so it is read first.
    policy = _set_for_now(keras.config.dtype_policy, keras.config.set_dtype_policy, "float32")
    with policy, channels_last(), _float32():
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the layers that are built now start from the same weights every time.

    Keras takes an initialiser's seed from Python's `random`, which is then put back as it was.
    """
    with _seeding:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)


@shared
def _float32() -> Iterator[None]:
    import keras

    with _set_for_now(keras.config.floatx, keras.config.set_floatx, "float32"):
        yield


@contextmanager
def _set_for_now(get: Callable[[], Any], put: Callable[[Any], None], value: str) -> Iterator[None]:
    before = get()
    put(value)
    try:
        yield
    finally:
        put(before)


@contextmanager
def _no_stderr() -> Iterator[None]:
    """Drop what C++ code writes to stderr. TensorFlow does so before any log level applies."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
