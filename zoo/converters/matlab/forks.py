"""Which functions a toolbox `cnn` computes. Forks keep the original's fields and change its maths.

A struct usually holds each layer's outputs for its last batch, which show what the layer does.
Otherwise a field may name the function. A stored function is read as text, and is never run.
"""

import re
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax

from zoo.matfile.values import Struct, Unsupported, field, floats, integers

_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigm": expit,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "tanh_opt": lambda z: 1.7159 * np.tanh(2 / 3 * z),
    "linear": lambda z: z,
    "softmax": lambda z: softmax(z, axis=0),
}
_SPELLINGS = {
    "sigm": r"sigm(oid)?(\(x\))?|logsig(\(x\))?|1\./\(1\+exp\(-x\)\)",
    "relu": r"relu(\(x\))?|max\((0,x|x,0)\)|x\.\*\(x>=?0\)|\(x>=?0\)\.\*x",
    "tanh": r"(tanh|tansig)(\(x\))?",
    "tanh_opt": r"tanh_opt(\(x\))?",
    "linear": r"linear|x",
    "softmax": "softmax",
}
_DRIFT = 0.25
"""How far stored outputs may be from a function's: the weights have taken one more step since."""
_SAMPLES = 16


def function_named(text: object) -> str:
    """Our name for a function that a struct spells as a word or as a handle."""
    spelled = re.sub(r"\s", "", str(text).lower())
    if handle := re.fullmatch(r"@\((\w+)\)(.*)", spelled):
        spelled = re.sub(rf"\b{handle[1]}\b", "x", handle[2])
    for name, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, spelled.lstrip("@")):
            return name
    raise Unsupported(
        f"uses the activation '{str(text)[:80]}', which cannot be converted. "
        f"Those that can are {', '.join(_FUNCTIONS)}."
    )


def kernel_of(layer: Struct) -> np.ndarray:
    """A conv layer's (h, w, in, out) kernel. The toolbox convolves where Keras correlates."""
    kernel = np.array([[floats(k) for k in row] for row in layer["k"]])  # (in, out, h, w)
    return kernel[..., ::-1, ::-1].transpose(2, 3, 0, 1)


def conv_function(cnn: Struct, number: int) -> str:
    """The activation of the conv layer `number`, counted from 1."""
    before, layer = cnn["layers"][number - 2 : number]
    stated = _stated(layer) + _stated(cnn)
    x, y = _maps(before), _maps(layer)
    if x is not None and y is not None:
        kernel = kernel_of(layer)
        patches = sliding_window_view(x, kernel.shape[:2], axis=(0, 1))  # (H, W, N, in, h, w)
        z = np.tensordot(patches, kernel, ((4, 5, 3), (0, 1, 2))) + floats(layer["b"]).ravel()
        return _shown_by(z, y, f"layer {number}", stated)
    return function_named(stated[0]) if stated else "sigm"


def output_function(cnn: Struct, hidden: list[str]) -> str:
    """The activation of the output layer, given those of the conv layers."""
    if field(cnn, "fv") is not None and field(cnn, "o") is not None:
        z = floats(cnn["ffW"]) @ floats(cnn["fv"]) + floats(cnn["ffb"]).reshape(-1, 1)
        return _shown_by(z, floats(cnn["o"]), "the last layer", [])
    # Whichever function a fork ends in, the scores before it rank the classes in the same way.
    return "sigm" if set(hidden) <= {"sigm"} else "linear"


def pool_method(cnn: Struct, number: int) -> str:
    """Whether the pool layer `number`, counted from 1, takes the "mean" or the "max"."""
    before, layer = cnn["layers"][number - 2 : number]
    x, y = _maps(before), _maps(layer)
    if x is None or y is None:
        words = [value.lower() for value in layer.values() if isinstance(value, str)]
        return "max" if any("max" in word for word in words) else "mean"
    size = integers(layer["scale"]).item()
    blocks = sliding_window_view(x, (size, size), axis=(0, 1))[::size, ::size]
    for method in ("mean", "max"):
        if np.allclose(getattr(blocks, method)(axis=(4, 5)), y, rtol=1e-4, atol=1e-7):
            return method
    raise Unsupported(
        f"comes from a changed DeepLearnToolbox: the stored outputs of layer {number} are neither "
        "means nor maxima, which are the pools that can be converted."
    )


def _stated(struct: Struct) -> list[object]:
    """The values of the fields that name an activation, such as `act_fun`."""
    return [value for key, value in struct.items() if key.lower().startswith(("act", "function"))]


def _maps(layer: Struct) -> np.ndarray | None:
    """A layer's stored outputs for a few images, as (H, W, N, maps)."""
    if field(layer, "a") is None:
        return None
    return np.stack([floats(part, 3)[..., :_SAMPLES] for part in layer["a"]], axis=3)


def _shown_by(z: np.ndarray, stored: np.ndarray, place: str, stated: list[object]) -> str:
    """The function that makes the `stored` outputs of `z`."""
    lowest, highest = stored.min(), stored.max()
    is_possible = {
        "sigm": lowest >= 0 and highest <= 1,
        "relu": lowest == 0 or (lowest > 0 and z.min() > 0),
        "tanh": lowest >= -1 and highest <= 1,
        "tanh_opt": lowest >= -1.7159 and highest <= 1.7159,
        "linear": True,
        "softmax": stored.ndim == 2 and np.allclose(stored.sum(axis=0), 1, atol=1e-4),
    }
    kept = stored != 0  # Dropout leaves zeros, whatever the function.
    errors = {
        name: np.linalg.norm((function(z) - stored)[kept])
        for name, function in _FUNCTIONS.items()
        if is_possible[name]
    }
    best = min(errors, key=errors.__getitem__)
    if errors[best] < _DRIFT * np.linalg.norm(stored):
        return best
    if stated:
        return function_named(stated[0])
    if is_possible["sigm"] and kept.mean() > 0.8:  # Early in training, one step changes much.
        return "sigm"
    raise Unsupported(
        f"comes from a changed DeepLearnToolbox: the stored outputs of {place} are not those of "
        f"a function that can be converted ({', '.join(_FUNCTIONS)})."
    )
