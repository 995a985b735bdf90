"""The functions of the unary table: as layers against PyTorch, and through ONNX in both ways."""

from functools import partial
from pathlib import Path

import pytest
import torch
from agreement import CLASSES, compare
from conftest import run_flatout
from test_onnx import (
    assert_close,
    check_export,
    export_from_pytorch,
    our_logits,
    pictures,
    their_logits,
    trained,
)
from torch import nn

FUNCTIONS = {
    "sigmoid": torch.sigmoid,
    "silu": nn.functional.silu,
    "gelu": nn.functional.gelu,
    "hard_sigmoid": nn.functional.hardsigmoid,
    "hard_swish": nn.functional.hardswish,
}


class Twin(nn.Module):
    """Has the function twice in a row, in a residual branch, and on a list of features."""

    def __init__(self, name):
        super().__init__()
        self.function = FUNCTIONS[name]
        self.conv = nn.Conv2d(3, 5, 3)
        self.hidden = nn.Linear(5, 7)
        self.fc = nn.Linear(7, CLASSES)

    def forward(self, images):
        x = self.conv(images)
        x = self.function(self.function(x)) + x
        return self.fc(self.function(self.hidden(x.mean((2, 3)))))


def network_file(name):
    Path("net.toml").write_text(f"""layer = [
        {{name = "conv", type = "conv", filters = 5, size = 3}},
        {{type = "{name}"}},
        {{name = "twice", type = "{name}"}},
        {{type = "add", inputs = ["twice", "conv"]}},
        {{type = "global_avg_pool"}},
        {{name = "hidden", type = "linear", outputs = 7}},
        {{type = "{name}"}},
        {{name = "fc", type = "linear", outputs = "classes"}},
    ]""")
    return Path("net.toml")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_layer_trains_as_in_pytorch(name, device):
    for chosen in (device, "reference"):
        compare(network_file(name), partial(Twin, name), (3, 4, 7, 9), lr=2.0**-5, device=chosen)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_export_gives_our_logits_and_comes_back(name, data):
    model = trained(data, network_file(name), 12)
    images = check_export(model)
    assert_close(our_logits("out.onnx", images), our_logits(model, images))


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_pytorchs_export_is_imported(name, dynamo):
    export_from_pytorch(Twin(name), 12, dynamo)
    images = pictures(2, 12, 12)
    assert_close(our_logits("net.onnx", images), their_logits("net.onnx", images))
    assert run_flatout("summary", "net.onnx").stdout.count(f" {name} ") == 3


def test_probabilities_are_not_taken_for_logits(data):
    layers = [nn.Conv2d(3, 3, 1), nn.AdaptiveAvgPool2d(1), nn.Sigmoid(), nn.Flatten()]
    export_from_pytorch(nn.Sequential(*layers), 8, dynamo=False)
    assert "not a score for each class" in run_flatout("predict", "net.onnx", data, status=2).stderr
