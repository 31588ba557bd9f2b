"""ONNX copies of image models, and their cache, which spares prediction TensorFlow's import."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from platformdirs import user_cache_path

from zoo.files import file_hash, written_aside

if TYPE_CHECKING:
    import keras

Scorer = Callable[[np.ndarray], np.ndarray]

_CACHED_COPIES = 64


def to_onnx(model: keras.Model) -> bytes:
    """The model as a serialised ONNX graph that takes a batch of any size."""
    import keras

    signature = [keras.InputSpec("float32", model.input_shape, name="pixels")]
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        path = Path(folder, "model.onnx")
        model.export(str(path), format="onnx", verbose=False, input_signature=signature)
        return path.read_bytes()


def onnx_scorer(graph: bytes) -> Scorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Idle threads would otherwise spin on the cores that are decoding the next photos.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x.astype(np.float32)})[0]


def cached_scorer(path: Path) -> Scorer | None:
    """The cached copy of a `.keras` file, unless it is missing or in any way unusable."""
    entry = _entry(path)
    # The zip's checksum finds damage, and its member's name finds a copy of another model.
    with suppress(Exception), zipfile.ZipFile(entry) as archive:
        with suppress(OSError):
            entry.touch()  # The last used are kept, and most systems do not record each read.
        return onnx_scorer(archive.read(entry.stem))
    return None


def checked_copy(model: keras.Model, reference: Scorer, probe: np.ndarray) -> bytes | None:
    """`model` as an ONNX graph, if one can be made that agrees with `reference` on `probe`."""
    try:
        graph = to_onnx(_with_exact_sigmoid(model))
        scores = onnx_scorer(graph)(probe)
        np.testing.assert_allclose(scores, reference(probe), rtol=1e-3, atol=1e-4)
    except Exception:  # Whatever keeps a model from converting costs only speed.
        return None
    return graph


def cache(path: Path, graph: bytes) -> None:
    """Keep `graph` as the copy of the `.keras` file at `path`, if the cache can be written."""
    entry = _entry(path)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with written_aside(entry) as aside, zipfile.ZipFile(aside, "w") as archive:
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


def _entry(path: Path) -> Path:
    return user_cache_path("keras-classics-zoo") / f"{file_hash(path)}.zip"
