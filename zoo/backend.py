"""Starting Keras, which takes seconds and so is left until something needs it."""

import os
import sys


def start_keras() -> None:
    """Import Keras without TensorFlow's start-up noise. Unless told otherwise, on TensorFlow."""
    if "keras" in sys.modules:
        return
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Some lines are written from C++ before any log level applies.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        import keras  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
