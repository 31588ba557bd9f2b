"""The Python API in someone else's process: it leaves no trace, and ignores their settings."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo

WHOLE_API = """
import json, logging, os, random, sys, threading, warnings
import numpy as np
from PIL import Image

connections = []
sys.addaudithook(lambda event, args: event == "socket.connect" and connections.append(args[1]))
import zoo
zoo.layers  # Starts Keras, as the first call that needs it would.
import keras

keras.config.set_dtype_policy("mixed_float16")

def state():
    return list(map(repr, [
        random.getstate(), np.random.get_state()[1].tolist(), Image.MAX_IMAGE_PIXELS,
        [rule for rule in warnings.filters if "PIL" in str(rule)], sys.stdout, sys.stderr,
        logging.root.handlers, keras.config.dtype_policy(), keras.config.image_data_format(),
        keras.config.floatx(), [key for key in os.environ if key[:3] in ("KER", "XLA", "ORT")],
    ]))

before = state()
run = zoo.train(
    "mnist_nn", data=sys.argv[1], out="run", epochs=np.int64(3), hidden="30",
    dropout=np.float32(0), lr=np.float64(2), seed=np.int64(0),
)
for dest in ("copy.keras", "out.onnx", "out.tflite"):
    zoo.convert(run.model, dest)
zoo.evaluate(run.model)
models = ("run", "mnist_cnn") * 2
threads = [threading.Thread(target=zoo.predict, args=(model, "a.png")) for model in models]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(json.dumps({
    "changed": [(a, b) for a, b in zip(before, state()) if a != b],
    "connections": connections,
}))
"""


def clean_environment(home, **keras_json):
    """That of a new user: no variable of ours, and an empty home but for `keras.json`."""
    (home / ".keras").mkdir(parents=True)
    (home / ".keras" / "keras.json").write_text(json.dumps(keras_json))
    ours = ("KERAS_", "TF_", "ORT_", "XDG_", "XLA_", "CI")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    return kept | {"HOME": str(home)}


@pytest.fixture(scope="module")
def used(digits_npz, tmp_path_factory):
    """The folder, output and notes of a process with odd settings that has used the whole API."""
    folder = tmp_path_factory.mktemp("private-name")
    Image.new("L", (40, 40)).save(folder / "a.png")
    odd = {"image_data_format": "channels_first", "floatx": "float64"}
    done = subprocess.run(
        [sys.executable, "-c", WHOLE_API, digits_npz],
        cwd=folder,
        env=clean_environment(folder / "home", **odd),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout), done.stderr


def test_random_generators_streams_and_settings_stay_as_they_were(used):
    assert used[1]["changed"] == []


def test_the_callers_settings_change_no_weight_and_reach_no_file(used, small_run):
    theirs, ours = zoo.load(used[0] / "copy.keras"), zoo.load(small_run)
    for one, other in zip(theirs.get_weights(), ours.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)
    config = zipfile.Path(used[0] / "copy.keras", "config.json").read_text()
    assert "float16" not in config
    assert "channels_first" not in config


def test_no_dependency_connects_anywhere_or_leaves_a_file_in_the_home_folder(used):
    folder, printed, _ = used
    assert printed["connections"] == []
    files = [
        path.relative_to(folder / "home") for path in (folder / "home").rglob("*") if path.is_file()
    ]
    owners = {path.parts[1] for path in files}
    assert owners <= {"keras.json", "keras-classics-zoo", "matplotlib", "fontconfig"}


def test_a_shared_file_names_nothing_of_the_users(used, digits_npz):
    for name in ("run/model.keras", "copy.keras", "out.onnx", "out.tflite"):
        content = (used[0] / name).read_bytes()
        for private in ("private-name", digits_npz.name, str(digits_npz.parent), sys.prefix):
            assert private.encode() not in content, (name, private)
    assert json.loads((used[0] / "run/settings.json").read_text())["data"] == str(digits_npz)


def test_the_run_names_its_device_and_tensorflow_says_nothing(used):
    assert "with the CPU" in used[2]
    assert not [
        line for line in used[2].splitlines() if line.startswith(("WARNING", "I0", "W0", "E0"))
    ]


def test_onednn_is_on_whatever_the_processor(tmp_path):
    """TensorFlow decides as it is imported, so a stand-in for Keras reports what it would see."""
    stand_in = "import os; print(os.environ['TF_ENABLE_ONEDNN_OPTS'], flush=True); os._exit(0)"
    (tmp_path / "keras.py").write_text(stand_in)
    program = "import zoo.backend; zoo.backend.start_keras()"
    environment = clean_environment(tmp_path / "home")
    for choice, expected in (({}, "1"), ({"TF_ENABLE_ONEDNN_OPTS": "0"}, "0")):
        command = [sys.executable, "-c", program]
        printed = subprocess.check_output(
            command, cwd=tmp_path, env=environment | choice, text=True
        )
        assert printed.strip() == expected


def test_the_back_end_in_keras_json_is_kept(tmp_path):
    program = """
import zoo
zoo.load("mnist_cnn")
import keras
print(keras.backend.backend())
try:
    zoo.train("mnist_nn")
except zoo.ZooError as error:
    print(error)
"""
    environment = clean_environment(tmp_path, backend="jax")
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.startswith("jax\n")
    assert "KERAS_BACKEND=tensorflow" in printed
    assert not Path(tmp_path, "runs").exists()
