"""The layers give TensorFlow's values, gradients and steps on JAX and PyTorch."""

import importlib.util
import os
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("on_any_back_end.py")
WITH_FLOAT64 = {"KERAS_X64_MODE": "explicit_x64", "JAX_ENABLE_X64": "1"}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return runpy.run_path(SCRIPT)["results"](tmp_path_factory.mktemp("tensorflow"))


@pytest.mark.parametrize(
    ("backend", "settings", "rtol", "atol"),
    [("torch", {}, 2e-3, 2e-4), ("jax", {}, 2e-3, 2e-4), ("jax", WITH_FLOAT64, 1e-8, 1e-10)],
    ids=["torch", "jax", "jax in 64-bit mode"],
)
def test_another_back_end_agrees(backend, settings, rtol, atol, expected, tmp_path):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    if settings and keras.__version__ < "3.16":
        pytest.skip("the manual asks for Keras 3.16 for float64 on this back end")
    without_tensorflow = (
        "import runpy, sys; sys.modules['tensorflow'] = None; "
        f"runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    )
    subprocess.run(
        [sys.executable, "-c", without_tensorflow, tmp_path / "results.npz"],
        env=os.environ | settings | {"KERAS_BACKEND": backend},
        check=True,
    )
    for theirs, ours in zip(np.load(tmp_path / "results.npz").values(), expected, strict=True):
        np.testing.assert_allclose(theirs, ours, rtol=rtol, atol=atol)
