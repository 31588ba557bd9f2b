import os
from pathlib import Path

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from zoo.errors import ZooError
from zoo.models.photo.backbones import find_backbone, read_weights
from zoo.models.photo.dinov2 import dinov2
from zoo.models.photo.efficientnet import efficientnet
from zoo.models.photo.network import divide, photo_model, standardised

GOLDEN = np.load(Path(__file__).parents[1] / "golden" / "backbones.npz")
PICTURE = GOLDEN["squares"].repeat(8, 0).repeat(8, 1)[None].astype(np.float32)


def deepest_level(build, name):
    pixels = keras.Input((224, 224, 3))
    *_, level = build(standardised(pixels), read_weights(name)).values()
    return [x.numpy()[0] for x in keras.tree.flatten(keras.Model(pixels, level)(PICTURE))]


def test_efficientnet_matches_timm():
    (maps,) = deepest_level(efficientnet, "efficientnet")
    np.testing.assert_allclose(maps[..., ::32], GOLDEN["efficientnet_map"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(maps.mean((0, 1)), GOLDEN["efficientnet_mean"], atol=1e-4, rtol=0)


def test_dinov2_matches_transformers():
    class_token, maps = deepest_level(dinov2, "dinov2")
    np.testing.assert_allclose(class_token, GOLDEN["dinov2_class_token"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(maps[..., ::48], GOLDEN["dinov2_map"], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("build", "name"), [(efficientnet, "efficientnet"), (dinov2, "dinov2")])
def test_a_model_divides_at_any_block_that_may_be_tuned(build, name):
    weights, x = read_weights(name), PICTURE[:, :56, :56]
    model = photo_model(lambda images: build(images, weights), 56, 3)
    assert all(type(layer).__module__.startswith("keras.src.layers") for layer in model.layers)
    kernel = model.get_layer("head").kernel
    kernel.assign(np.random.default_rng(0).normal(0, 0.003, kernel.shape))
    expected = model(x)
    for blocks in (0, 1, find_backbone(name).blocks):
        parts = divide(model, blocks)
        np.testing.assert_allclose(parts.rest(parts.front(x)), expected, atol=1e-5)
        assert bool(parts.levels.weights) == bool(blocks)
        assert not set(map(id, parts.front.weights)) & set(map(id, parts.rest.weights))


def test_a_file_is_known_by_what_it_holds(tmp_path):
    weights, path = read_weights("efficientnet"), str(tmp_path / "mine.safetensors")
    save_file(weights, path)
    assert find_backbone(path).name == "efficientnet"
    save_file(weights | {"blocks.6.1.conv_pw.weight": np.ones(9, np.float32)}, path)
    with pytest.raises(ZooError, match="holds another network"):
        find_backbone(path)
    Path(path).write_text("<html>")
    with pytest.raises(ZooError, match="damaged or is not a safetensors file"):
        find_backbone(path)
    with pytest.raises(ZooError, match="no backbone or file resnet"):
        find_backbone("resnet")


def test_offline_the_error_says_what_to_get_and_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    before = dict(os.environ)
    with pytest.raises(ZooError, match=r"dinov2-small/resolve/ed25f3a\w+/model.*--set backbone="):
        read_weights("dinov2")
    assert os.environ == before
