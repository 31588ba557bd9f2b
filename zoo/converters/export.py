"""Models for other runtimes: ONNX, LiteRT and SavedModel, each run before it is kept."""

import errno
import json
import os
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from zoo.cards import Card
from zoo.console import printable
from zoo.errors import ZooError
from zoo.files import PARTIAL_PREFIX
from zoo.inference.classifier import Classifier
from zoo.inference.onnx import Scorer, onnx_scorer, to_onnx
from zoo.process import no_logging

TOLERANCE = 1e-3
"""The most that an export's scores may differ from Keras's, relative to the largest if above 1."""


def export(classifier: Classifier, dest: Path, kind: str) -> float:
    """Write a model as one of `FORMATS`, and return how far its scores are from Keras's.

    `dest` is touched only once the export has been run and has agreed.
    """
    if kind not in classifier.formats:
        raise ZooError(
            f"This model cannot be exported to {kind}, which lacks operations that it needs. "
            f"Export it as a SavedModel instead, by naming a folder such as {dest.with_suffix('')}."
        )
    _check_replaceable(dest, kind)
    with (
        no_logging(),
        tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=dest.parent) as folder,
    ):
        new, old = Path(folder, "new"), Path(folder, "old")
        try:
            FORMATS[kind].write(classifier.network, _about(classifier.card), new)
            difference = _difference(classifier, FORMATS[kind].open(new))
        except Exception as error:  # Each converter and runtime has exceptions of its own.
            if (full := os.strerror(errno.ENOSPC)) in str(error):
                raise OSError(errno.ENOSPC, full, str(dest)) from error
            if isinstance(error, OSError | ZooError):
                raise
            cause = str(error).strip().partition("\n")[0][:200]
            raise ZooError(
                f"{dest} was not written: the model does not convert to {kind} ({cause}). "
                "Try another format."
            ) from error
        if not difference <= TOLERANCE:
            raise ZooError(
                f"{dest} was not written: as {kind}, the model's scores differ from Keras's by "
                f"{difference:.2g}. Try another format."
            )
        try:
            if dest.is_dir():  # A folder cannot be replaced in one step.
                dest.rename(old)
            new.replace(dest)
        finally:
            if old.exists() and not dest.exists():
                old.rename(dest)
    return difference


def _check_replaceable(dest: Path, kind: str) -> None:
    if not dest.exists() or (kind != "SavedModel" and dest.is_file()):
        return
    parts = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}
    if kind == "SavedModel" and dest.is_dir():
        names = {path.name for path in dest.iterdir()}
        if not names or ("saved_model.pb" in names and names <= parts):
            return
    raise ZooError(f"{dest} exists and is not an earlier {kind} export. Choose another name.")


def _about(card: Card) -> dict[str, str]:
    """The text files that go with an export."""
    keys = ("classes", "form", "scores", "calibration", "unsure_below", "caveat")
    facts = {key: value for key, value in asdict(card).items() if key in keys}
    return {
        "labels.txt": "".join(f"{printable(name)}\n" for name in card.classes),
        "model.json": json.dumps(facts, indent=2),
    }


def _difference(classifier: Classifier, run: Scorer) -> float:
    """The largest disagreement on made-up inputs, in batches of two sizes."""
    inputs = classifier.probes()
    with tf.device("CPU"):  # A GPU may round to fewer bits than the runtimes do.
        expected = classifier.keras_scores(inputs)
        actual = np.concatenate([run(inputs[:1]), run(inputs[1:])]).reshape(expected.shape)
    return float(np.abs(actual - expected).max() / max(1, np.abs(expected).max()))


def _write_onnx(model: keras.Model, about: dict[str, str], path: Path) -> None:
    import onnx

    graph = onnx.load_from_string(to_onnx(model))
    facts = json.loads(about["model.json"])
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    path.write_bytes(graph.SerializeToString())


def _open_onnx(path: Path) -> Scorer:
    return onnx_scorer(path.read_bytes())


def _write_saved_model(model: keras.Model, about: dict[str, str], path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    spec = tf.TensorSpec((None, *model.input_shape[1:]), model.inputs[0].dtype, "inputs")
    archive.add_endpoint("serve", lambda inputs: model(inputs, training=False), [spec])
    archive.write_out(str(path), verbose=False)
    (path / "assets.extra").mkdir()
    for name, text in about.items():
        (path / "assets.extra" / name).write_text(text, encoding="utf-8")


def _open_saved_model(path: Path) -> Scorer:
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: loaded.serve(inputs).numpy()


def _write_litert(model: keras.Model, about: dict[str, str], path: Path) -> None:
    # Keras's own exporter allows TensorFlow ops, which a plain LiteRT runtime lacks.
    saved = path.with_name("saved")
    _write_saved_model(model, {}, saved)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved), ["serving_default"])
    path.write_bytes(converter.convert())
    # LiteRT models carry their label files as a zip after the flatbuffer.
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in about.items():
            archive.writestr(name, text)


def _open_litert(path: Path) -> Scorer:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # The default delegate announces itself on stderr, whatever the log level.
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runtime = Interpreter(model_content=path.read_bytes(), experimental_op_resolver_type=kernels)
    run = runtime.get_signature_runner()
    return lambda inputs: run(inputs=inputs)["output_0"]


class _Format(NamedTuple):
    write: Callable[[keras.Model, dict[str, str], Path], None]
    open: Callable[[Path], Scorer]


FORMATS = {
    "ONNX": _Format(_write_onnx, _open_onnx),
    "LiteRT": _Format(_write_litert, _open_litert),
    "SavedModel": _Format(_write_saved_model, _open_saved_model),
}
