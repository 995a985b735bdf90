"""Transformers, ConvNeXt, EfficientNet and MobileNetV3 against timm's."""

from functools import partial

import pytest
import timm
import torch
from agreement import CLASSES, compare
from conftest import flatout_json

SIZED = {"img_size": 224}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((f"vit_{size}_patch16_224", {}) for size in ("tiny", "small", "base")),
        *((f"vit_{size}_patch14_dinov2", SIZED) for size in ("small", "base")),
        *((f"convnext_{size}", {}) for size in ("tiny", "small")),
        *((f"efficientnet_{size}", {}) for size in ("b0", "b2", "b3")),
        *((f"mobilenetv{kind}_100", {}) for kind in ("2", "3_small", "3_large")),
    ],
)
def test_parameter_counts(name, arguments):
    with torch.device("meta"):
        network = timm.create_model(name, num_classes=1000, **arguments)
    wanted = sum(parameter.numel() for parameter in network.parameters())
    assert flatout_json("summary", name)["parameters"] == wanted


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("vit_tiny_patch16_224", (2, 3, 48, 32)),
        ("vit_small_patch14_dinov2", (1, 2, 28, 42)),
        ("convnext_tiny", (1, 2, 49, 38)),
        ("efficientnet_b0", (1, 4, 49, 38)),
        ("tf_efficientnet_b0", (1, 4, 49, 38)),
        ("mobilenetv3_small_100", (2, 4, 49, 38)),
        ("mobilenetv3_large_100", (1, 4, 49, 38)),
    ],
)
def test_logits_gradients_and_steps(name, shape, device):
    sized = {"img_size": shape[2:]} if name.startswith("vit") else {}
    make = partial(timm.create_model, name, num_classes=CLASSES, **sized)
    compare(name, make, shape, device=device)
