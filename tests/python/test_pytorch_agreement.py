"""Networks, optimizers and schedules against PyTorch's."""

import json
from functools import partial

import pytest
import torch
import torchvision
from agreement import CLASSES, compare
from conftest import FIXTURES, flatout_json, make_classes, run_flatout
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from torch_networks import Cnn, Mlp, make_photo_network
from torchvision.transforms.functional import pil_to_tensor


def compare_built_in(name, shape, **settings):
    compare(name, partial(make_photo_network, name, CLASSES), shape, **settings)


class EveryLayer(nn.Module):
    """The twin of fixtures/network-v1.toml."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 6, 3, padding=1)
        self.grouped = nn.Conv2d(6, 4, 2, stride=2, groups=2, bias=False)
        self.bn = nn.BatchNorm2d(4, eps=1e-3)
        self.deep = nn.Conv2d(10, 10, 3, padding=1, groups=10)
        self.side = nn.Linear(10, CLASSES)
        self.rows = nn.LSTM(50, 5, batch_first=True)
        self.stacked = nn.LSTM(5, 3, batch_first=True)
        self.positions = nn.LSTM(10, 4, batch_first=True)
        self.fc = nn.Linear(47, CLASSES)

    def forward(self, images):
        norm = functional.local_response_norm(self.stem(images).relu(), 4, 0.5, 0.6, 2)
        left = functional.relu6(self.bn(self.grouped(norm)))
        both = torch.cat([left, functional.max_pool2d(norm, 3, 2, ceil_mode=True)], 1)
        total = both + self.deep(both) + functional.avg_pool2d(both, 3, 1, 1)
        pixels = total.permute(0, 2, 3, 1)
        features = [
            self.stacked(self.rows(pixels.flatten(2))[0])[0][:, -1],
            self.positions(pixels.flatten(1, 2))[0][:, -1],
            functional.adaptive_avg_pool2d(total, 2).flatten(1),
        ]
        logits = self.fc(torch.cat(features, 1))
        return (logits, self.side(total.mean((2, 3)))) if self.training else logits


def compare_every_layer(**settings):
    compare(FIXTURES / "network-v1.toml", EveryLayer, (6, 6, 12, 10), **settings)


@pytest.mark.parametrize(
    "name",
    [
        *("resnet18", "resnet34", "resnet50", "alexnet", "vgg16", "mobilenet_v2"),
        *("googlenet", "googlenet-aux", "googlenet-lstm"),
    ],
)
def test_parameter_counts(name):
    with torch.device("meta"):
        wanted = sum(p.numel() for p in make_photo_network(name, 1000).parameters())
    assert flatout_json("summary", name)["parameters"] == wanted


@pytest.mark.parametrize("name", ["resnet34", "resnet50"])
def test_logits(name):
    compare_built_in(name, (1, 2, 224, 224), trials=1, only="logits")


@pytest.mark.parametrize("fusion", [True, False])
def test_resnet18_gradients_and_five_steps(fusion, device):
    compare_built_in("resnet18", (5, 4, 49, 38), fusion=fusion, device=device)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("alexnet", (1, 2, 99, 131)),
        ("vgg16", (1, 2, 33, 40)),
        ("mobilenet_v2", (1, 4, 49, 38)),
        ("googlenet", (1, 4, 49, 64)),
        ("googlenet-aux", (1, 4, 49, 64)),
        ("googlenet-lstm", (1, 4, 49, 64)),
    ],
)
def test_logits_gradients_and_a_step(name, shape, device):
    compare_built_in(name, shape, device=device)


@pytest.mark.parametrize(
    ("name", "shape", "only"),
    [
        ("resnet50", (1, 2, 224, 224), "logits"),
        ("resnet18", (5, 4, 49, 38), ""),
        ("alexnet", (1, 4, 163, 195), ""),
    ],
)
def test_with_winograd(name, shape, only):
    compare_built_in(name, shape, only=only, winograd=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fusion": False},
        {"device": "reference"},
        {"optimizer": "nesterov", "momentum": 0.8},
        {"optimizer": "adam"},
        {"optimizer": "adam", "beta2": 0.9, "opt_eps": 1e-3},
        {"optimizer": "adamw"},
        {"schedule": "cosine"},
        {"schedule": "cosine", "warmup_epochs": 3},
        {"schedule": "step", "decay_epochs": 2, "decay_rate": 0.25},
        {"lr_factor": {"fc": 5, "rows": 0.5}},
        {"freeze": ["stem", "bn", "rows"]},
        {"freeze": ["grouped", "bn"]},
        {"clip_grad": 0.05},
        {"ema": 0.8},
        {"class_weights": [1, 2, 0.5, 0, 1, 3, 1, 1, 0.25, 1]},
        {"micro_batch": 2, "freeze": ["bn"], "only": "final"},
    ],
    ids=str,
)
def test_every_layer_and_setting(settings, device):
    compare_every_layer(lr=2.0**-5, **{"device": device} | settings)


@pytest.mark.parametrize("name", ["mlp", "cnn", "resnet18"])
def test_pytorch_loads_our_model_file_and_predicts_the_same(name, tmp_path, device):
    data = make_classes(tmp_path / "data")
    path = flatout_json("train", data, "--model", name, "--epochs", 1, "--device", device)["model"]
    if name == "resnet18":
        network = torchvision.models.resnet18(num_classes=3)
    else:
        network = {"mlp": Mlp, "cnn": Cnn}[name](classes=3, channels=3, size=12)
    network.load_state_dict(load_file(path), strict=True)

    with safe_open(path, "pt") as file:
        recipe = json.loads(file.metadata()["flatout"])["preprocessing"]
    image = data / "red" / "0.png"
    pixels = pil_to_tensor(Image.open(image)) / 255
    inputs = torchvision.transforms.Normalize(recipe["mean"], recipe["std"])(pixels)
    wanted = network.eval()(inputs[None])[0].detach().softmax(0)
    compute = ["--device", device, "--precision", "fp32"]
    top = flatout_json("predict", path, image, *compute)["predictions"][0]["top"]
    assert len(top) == 3
    for guess in top:
        assert guess["probability"] == pytest.approx(float(wanted[guess["index"]]), abs=1e-5)


def test_foreign_weights_are_imported_strictly(tmp_path):
    image = make_classes(tmp_path / "data", count=1) / "red" / "0.png"
    weights = torchvision.models.resnet18(num_classes=4).state_dict()
    save_file({f"module.{name}": value for name, value in weights.items()}, "wrapped.safetensors")
    assert len(flatout_json("predict", "wrapped.safetensors", image)["predictions"][0]["top"]) == 4

    del weights["layer2.0.bn1.bias"]
    weights["conv1.weight"] = torch.zeros(64, 3, 3, 3)
    save_file(weights | {"extra": torch.zeros(2)}, "odd.safetensors")
    message = run_flatout("predict", "odd.safetensors", image, status=2).stderr
    assert "layer2.0.bn1.bias is missing" in message
    assert "conv1.weight is [64,3,3,3], not [64,3,7,7]" in message
    assert "extra is unexpected" in message
