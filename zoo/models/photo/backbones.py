"""The pretrained backbones, and where their weights come from. Imports no Keras."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.console import note
from zoo.errors import ZooError
from zoo.process import environment, shared

_FILE = "model.safetensors"


@dataclass(frozen=True)
class Backbone:
    """A published network.

    repository: its home on the Hugging Face Hub, of which `revision` is a commit.
    values:     how many numbers its weights hold without a classifier, by which a file is known.
    blocks:     how many blocks, counted from its end, give features and can be fine-tuned.
    stride:     what the side of a picture must be a multiple of.
    """

    name: str
    repository: str
    revision: str
    values: int
    blocks: int
    stride: int


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone(
            "efficientnet",
            "timm/efficientnet_b0.ra_in1k",
            "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
            values=4_049_564,
            blocks=13,
            stride=1,
        ),
        Backbone(
            "dinov2",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            values=22_056_576,
            blocks=10,
            stride=14,
        ),
    )
}


def find_backbone(given: str) -> Backbone:
    """The backbone of this name, or the one whose weights are in this file."""
    from safetensors import SafetensorError, safe_open

    if given in BACKBONES:
        return BACKBONES[given]
    remedy = f"Give {' or '.join(BACKBONES)}, or the {_FILE} of " + " or ".join(
        backbone.repository for backbone in BACKBONES.values()
    )
    if not Path(given).is_file():
        raise ZooError(f"There is no backbone or file {given}. {remedy}.")
    try:
        with safe_open(given, "numpy") as file:
            parts = [file.get_slice(name) for name in file.keys() if _is_used(name)]  # noqa: SIM118
            values = sum(np.prod(part.get_shape()) for part in parts if part.get_dtype() == "F32")
    except (SafetensorError, OSError) as error:
        raise ZooError(f"{given} is damaged or is not a safetensors file. {remedy}.") from error
    for backbone in BACKBONES.values():
        if values == backbone.values:
            return backbone
    raise ZooError(f"{given} holds another network, or is not in float32. {remedy}.")


def read_weights(given: str) -> dict[str, np.ndarray]:
    """The weights in this file, or those of the backbone of this name."""
    from safetensors.numpy import load_file

    path = _download(BACKBONES[given]) if given in BACKBONES else given
    find_backbone(path)  # A cached copy may be damaged too.
    return load_file(path)


def _is_used(name: str) -> bool:
    return not name.startswith("classifier.")


def _download(backbone: Backbone) -> str:
    """The file in Hugging Face's cache. The network is used only if it is not there yet."""
    import huggingface_hub as hub

    repository, revision = backbone.repository, backbone.revision
    if isinstance(cached := hub.try_to_load_from_cache(repository, _FILE, revision=revision), str):
        return cached
    note(f"Downloading {repository} from the Hugging Face Hub. Later runs use the same copy.")
    try:
        with _without_telemetry():
            return hub.hf_hub_download(repository, _FILE, revision=revision, token=False)
    except Exception as error:  # The Hub's HTTP and Xet clients each have errors of their own.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else "no access"
        raise ZooError(
            f"The {backbone.name} backbone is not on this machine, and could not be downloaded "
            f"({cause}). Get {hub.hf_hub_url(repository, _FILE, revision=revision)} elsewhere, "
            f"put it in any folder here, and add --set backbone=FOLDER/{_FILE}."
        ) from error


@shared
def _without_telemetry() -> Iterator[None]:
    """The library reads this switch when it is imported, which the caller may have done already."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        with environment(HF_HUB_DISABLE_TELEMETRY="1"):
            yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
