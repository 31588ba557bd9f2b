"""Classic MATLAB networks in Keras 3: train them, evaluate them, and predict with them.

Importing this does not import Keras. Each name below is loaded when it is first used.
"""

from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook

from zoo.backend import start_keras

_API = {
    "train": "zoo.training.train",
    "evaluate": "zoo.inference.evaluation",
    "predict": "zoo.inference.prediction",
    "heat_map": "zoo.inference.heat",
    "open_model": "zoo.inference.opening",
    "palm_region": "zoo.inference.regions",
    "match": "zoo.palmprint.matching",
    "convert": "zoo.converters.convert",
    "load": "zoo.inference.saving",
    "save": "zoo.inference.saving",
    "card": "zoo.inference.locate",
    "toolbox_cnn": "zoo.models.classic.toolbox",
    "toolbox_nn": "zoo.models.classic.toolbox",
    "lenet": "zoo.models.classic.lenet",
    "fast_cnn": "zoo.models.classic.fast",
    "palm_cnn": "zoo.models.palm.network",
    "spdnet": "zoo.models.spd.networks",
    "u_spdnet": "zoo.models.spd.networks",
    "spdnet_bn": "zoo.models.spd.networks",
    "adapt": "zoo.models.spd.networks",
    "recenter": "zoo.models.spd.networks",
    "SPDClassifier": "zoo.estimator",
    "Recipe": "zoo.recipes.base",
    "InputForm": "zoo.data.form",
    "Plan": "zoo.models.plan",
    "register": "zoo.recipes",
    "ZooError": "zoo.errors",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name not in __dir__():
        raise AttributeError(f"module 'zoo' has no attribute '{name}'")
    module = _API.get(name, "zoo.layers")
    if module.startswith(("zoo.layers", "zoo.models")):  # These import Keras.
        start_keras()
    return import_module(module) if name == "layers" else getattr(import_module(module), name)


def __dir__() -> list[str]:
    return [*__all__, "layers"]


def _register_with_keras(keras: object) -> None:
    import_module("zoo.layers")
    import_module("zoo.training.stiefel")


register_post_import_hook(_register_with_keras, "keras")
