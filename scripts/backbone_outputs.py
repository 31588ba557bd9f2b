"""Store what the publishers' own code makes of one picture, for tests/models/test_backbones.py.

Usage: python scripts/backbone_outputs.py    It needs PyTorch, timm and transformers.
"""

from pathlib import Path

import numpy as np
import timm
import torch
from transformers import AutoModel

GOLDEN = Path(__file__).resolve().parents[1] / "tests" / "golden" / "backbones.npz"

# Coloured squares, which compress well. The test repeats them in the same way.
squares = np.random.default_rng(0).integers(0, 256, (28, 28, 3), np.uint8)
pixels = torch.tensor(squares.repeat(8, 0).repeat(8, 1)).permute(2, 0, 1)[None] / 255

efficientnet = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True).eval()
dinov2 = AutoModel.from_pretrained("facebook/dinov2-small").eval()
mean, std = (torch.tensor(efficientnet.pretrained_cfg[key]) for key in ("mean", "std"))
images = (pixels - mean[:, None, None]) / std[:, None, None]

with torch.no_grad():
    maps = efficientnet.forward_features(images)[0].permute(1, 2, 0)  # (7, 7, 1280)
    tokens = dinov2(images).last_hidden_state[0]  # (1 + 16 * 16, 384)
np.savez_compressed(
    GOLDEN,
    squares=squares,
    efficientnet_map=maps[..., ::32],
    efficientnet_mean=maps.mean((0, 1)),
    dinov2_class_token=tokens[0],
    dinov2_map=tokens[1:].reshape(16, 16, -1)[..., ::48],
)
