"""Classic MATLAB networks in Keras 3: train them, evaluate them, and predict with them.

Importing this does not import Keras. Each name below is loaded when it is first used.
"""

from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook

_API = {
    "train": "zoo.training.start",
    "evaluate": "zoo.inference.evaluation",
    "predict": "zoo.inference.prediction",
    "convert": "zoo.conversion",
    "load": "zoo.inference.saving",
    "save": "zoo.inference.saving",
    "card": "zoo.inference.locate",
    "toolbox_cnn": "zoo.models.toolbox",
    "toolbox_nn": "zoo.models.toolbox",
    "lenet": "zoo.models.lenet",
    "fast_cnn": "zoo.models.fast",
    "palm_cnn": "zoo.models.palm",
    "spdnet": "zoo.models.spdnet",
    "u_spdnet": "zoo.models.spdnet",
    "spdnet_bn": "zoo.models.spdnet",
    "adapt": "zoo.models.spdnet",
    "ZooError": "zoo.errors",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name == "layers":
        return import_module("zoo.layers")
    if name not in _API:
        raise AttributeError(f"module 'zoo' has no attribute '{name}'")
    return getattr(import_module(_API[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "layers"]


def _register_with_keras(keras: object) -> None:
    import_module("zoo.layers")
    import_module("zoo.training.stiefel")


register_post_import_hook(_register_with_keras, "keras")
