"""ONNX copies of image models, and their cache, which spares prediction TensorFlow's import."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from platformdirs import user_cache_path

from zoo.backend import keras_defaults
from zoo.console import note
from zoo.files import atomic_write, file_hash
from zoo.inference.locate import SHIPPED
from zoo.process import environment, no_logging

if TYPE_CHECKING:
    import keras

Scorer = Callable[[np.ndarray], np.ndarray]
Runner = Callable[[np.ndarray], list[np.ndarray]]
"""From a batch to all of a graph's outputs, of which the scores are the first."""

SHIPPED_COPIES = SHIPPED / "onnx"
_CACHED_COPIES = 64


def to_onnx(model: keras.Model) -> bytes:
    """The model as a serialised ONNX graph that takes a batch of any size."""
    import keras

    _teach_erfc()
    signature = [keras.InputSpec("float32", model.input_shape, name="pixels")]
    with TemporaryDirectory() as folder, keras_defaults(), no_logging():
        path = Path(folder, "model.onnx")
        model.export(str(path), format="onnx", verbose=False, input_signature=signature)
        return path.read_bytes()


def _teach_erfc() -> None:
    """TensorFlow computes GELU with erfc, which ONNX lacks and tf2onnx does not rewrite."""
    from tf2onnx.handler import tf_op

    @tf_op("Erfc")
    class Erfc:
        @classmethod
        def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
            erf = graph.make_node("Erf", node.input)
            one = graph.make_const(f"{node.name}_one", np.float32(1))
            node.type = "Sub"
            graph.replace_inputs(node, [one.output[0], erf.output[0]])


def start_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. It would store a device id, and upload events."""
    with environment(ORT_DISABLE_TELEMETRY="1"):
        import onnxruntime
    onnxruntime.disable_telemetry_events()  # All that can be done if it was imported before.
    return onnxruntime


def onnx_scorer(graph: bytes) -> Scorer:
    run = onnx_runner(graph)
    return lambda x: run(x)[0]


def onnx_runner(graph: bytes) -> Runner:
    onnxruntime = start_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Idle threads would otherwise spin on the cores that are decoding the next photos.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x.astype(np.float32)})


def cached_copy(path: Path, part: str = "") -> bytes | None:
    """The cached graph of a `.keras` file: empty if none could be made, None if not yet tried.

    part: which of the file's networks, if they are run one by one.
    """
    entry = _entry(path, part)
    if (shipped := SHIPPED_COPIES / entry.name).is_file():
        return zipfile.Path(shipped, entry.stem).read_bytes()
    # The zip's checksum finds damage, and its member's name finds a copy of another model.
    with suppress(Exception), zipfile.ZipFile(entry) as archive:
        with suppress(OSError):
            entry.touch()  # The last used are kept, and most systems do not record each read.
        return archive.read(entry.stem)
    return None


def checked_copy(
    model: keras.Model, reference: Scorer, probe: np.ndarray, features: bool = False
) -> bytes:
    """`model` as an ONNX graph that agrees with `reference` on `probe`; empty if there is none.

    With `features`, the graph gives the model's features as its second output.
    """
    from zoo.models.features import with_features

    try:
        model = _with_exact_sigmoid(model)
        graph = to_onnx(with_features(model) if features else model)
        scores = onnx_scorer(graph)(probe)
        np.testing.assert_allclose(scores, reference(probe), rtol=1e-3, atol=1e-4)
    except Exception as error:  # Whatever keeps a model from converting costs only speed.
        note(f"This model has no ONNX copy ({type(error).__name__}), so it starts more slowly.")
        return b""
    return graph


def cache(path: Path, graph: bytes, part: str = "") -> None:
    """Keep `graph` as the copy of the `.keras` file at `path`, if the cache can be written."""
    entry = _entry(path, part)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic_write(entry) as partial, zipfile.ZipFile(partial, "w") as archive:
            archive.writestr(entry.stem, graph)
        copies = sorted(entry.parent.glob("*.zip"), key=lambda copy: copy.stat().st_mtime_ns)
        for unused in copies[:-_CACHED_COPIES]:
            unused.unlink()


def _with_exact_sigmoid(model: keras.Model) -> keras.Model:
    """ONNX Runtime's sigmoid rounds small scores to 0, which would tie the unlikely classes."""
    import keras

    last = model.layers[-1]
    if isinstance(last, keras.layers.Activation) and last.activation is keras.activations.sigmoid:
        return keras.Model(model.inputs[0], 1 / (1 + keras.ops.exp(-last.input)))
    return model


def _entry(path: Path, part: str) -> Path:
    return user_cache_path("keras-classics-zoo") / f"{file_hash(path)}{part}.zip"
