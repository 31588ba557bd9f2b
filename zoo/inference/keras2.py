"""Files that Keras 2 wrote, as `.h5` or `.keras`, made fit for Keras 3's own loader.

Keras 3 refuses or misreads many of them over small changes in the layers' settings. Only the JSON
that describes the layers and the names of the weights are rewritten, and only in a copy.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

import h5py

from zoo.errors import ZooError
from zoo.inference.portable import portable_object

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"
_OLD_LAYERS = "_layer_checkpoint_dependencies"
_DROPPED_SETTINGS = {
    "Conv2DTranspose": {"groups"},
    "DepthwiseConv2D": {"groups", "kernel_regularizer", "kernel_constraint"},
    "SeparableConv2D": {"groups", "kernel_regularizer", "kernel_constraint"},
    "BatchNormalization": {"fused", "renorm"},
    "SpatialDropout2D": {"trainable", "noise_shape"},
    "GRU": {"time_major"},
    "LSTM": {"time_major"},
    "SimpleRNN": {"time_major"},
}


def copy_h5(source: Path, dest: Path) -> None:
    """Copy an HDF5 model, of any release of Keras."""
    shutil.copyfile(source, dest)
    with h5py.File(dest, "r+") as file:
        if "model_config" not in file.attrs:
            raise ZooError(
                f"{source} holds no Keras model, and perhaps only weights. Build the network in "
                "Keras, call load_weights, and save the whole model with model.save."
            )
        file.attrs["model_config"] = _upgraded(file.attrs["model_config"])


def is_keras2_zip(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("metadata.json"))["keras_version"].startswith("2.")


def copy_keras2_zip(source: Path, dest: Path) -> None:
    """Copy a `.keras` file of Keras 2.12 to 2.15."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(dest, "w") as new:
        new.writestr("metadata.json", old.read("metadata.json"))
        new.writestr(_CONFIG, _upgraded(old.read(_CONFIG)))
        with h5py.File(weights := io.BytesIO(old.read(_WEIGHTS)), "r+") as file:
            _rename_groups(file)
        new.writestr(_WEIGHTS, weights.getvalue())


def _rename_groups(file: h5py.File) -> None:
    """Before 2.15 the layers' group had another name, and on Windows names held backslashes."""
    names: list[str] = []
    file.visititems(lambda name, item: names.append(name) if hasattr(item, "shape") else None)
    for name in names:
        file.move(name, name.replace("\\", "/").replace(_OLD_LAYERS, "layers"))
    file.pop(_OLD_LAYERS, None)


def _upgraded(config: str | bytes) -> str:
    upgraded = json.dumps(json.loads(config, object_hook=_upgraded_object))
    return upgraded.replace("/", "_")  # Layers' names may no longer hold slashes.


def _upgraded_object(entry: dict[str, Any]) -> dict[str, Any]:
    """One object of the JSON. Those inside it have been through here already."""
    kind, config = entry.get("class_name"), entry.get("config", {})
    if kind == "Sequential":
        config = {"name": "sequential", "layers": config} if isinstance(config, list) else config
        return {**entry, "config": {**config, "layers": _with_input_layer(config["layers"])}}
    if kind in ("Functional", "Model"):
        if "module" in entry:
            entry |= {"module": "keras.src.models.functional"}
        _renumber_calls(config)
        return {**entry, "config": {**config, "layers": _without_shapes(config["layers"])}}
    if not kind or not isinstance(config, dict):
        return portable_object(entry)
    # The weights are loaded, so it does not matter how they started.
    dropped = {key for key in config if key.endswith("_initializer")}
    dropped |= {"rng_type", *_DROPPED_SETTINGS.get(kind, ())}
    config = {key: value for key, value in config.items() if key not in dropped}
    if config.get("activation") == "softmax_v2":  # What tf.nn.softmax was saved as.
        config["activation"] = "softmax"
    if kind == "BatchNormalization" and isinstance(config.get("axis"), list):
        (config["axis"],) = config["axis"]
    if kind == "LeakyReLU" and "alpha" in config:
        config["negative_slope"] = config.pop("alpha")
    if kind == "InputLayer" and "batch_input_shape" in config:
        config["batch_shape"] = config.pop("batch_input_shape")
    return {**entry, "config": config}


def _renumber_calls(config: dict[str, Any]) -> None:
    """Keras 2 counted the calls of a nested model from 1, and Keras 3 counts them from 0."""
    kinds = {layer["name"]: layer["class_name"] for layer in config["layers"]}
    calls = [call for layer in config["layers"] for call in layer["inbound_nodes"]]
    # Each is [layer's name, call, ...]. Keras 3's own files have a dict for each call.
    sources = [source for call in calls if isinstance(call, list) for source in call]
    end = config["output_layers"]
    if sources and kinds.get(str(end[0])) == "Sequential":  # Keras allows for a functional one.
        sources.append(end)
    for source in sources:
        if kinds[source[0]] in ("Functional", "Model", "Sequential"):
            source[1] = max(source[1] - 1, 0)


def _with_input_layer(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keras 2 let a Sequential's first layer hold the input's shape."""
    if shape := layers[0]["config"].get("batch_input_shape"):
        layers = [{"class_name": "InputLayer", "config": {"batch_shape": shape}}, *layers]
    return _without_shapes(layers)


def _without_shapes(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for layer in layers:
        layer["config"].pop("batch_input_shape", None)
    return layers
