"""flatout against PyTorch, from the same weights and batches.

Rounding has no fixed size, so float64 is the truth and PyTorch's own fp32 error is the yardstick.
A value within rounding of ReLU's corner can fall on either side, which moves gradients by far more
than rounding does, in either program. So each distance is the least over a few independent trials:
a real fault shows in all of them.
"""

import copy
import json
import subprocess

import pytest
import torch
import torchvision
from conftest import BIN, flatout_json, make_classes, run_flatout
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch_networks import Cnn, Mlp
from torchvision.transforms.functional import pil_to_tensor

# On work this small, PyTorch's threads mostly wait for each other.
torch.set_num_threads(1)

TIMES_PYTORCH_ERROR = 3
ONE_ROUNDING = 2.0**-23
DECAY, SMOOTHING = 1e-2, 0.1
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalised(pixels, dtype):
    mean, deviation = (torch.tensor(values).to(dtype) for values in (MEAN, DEVIATION))
    return ((pixels.to(dtype) / 255 - mean) / deviation).permute(0, 3, 1, 2).contiguous()


def pytorch_results(network, pixels, labels, optimizer_name, rate, dtype):
    network = copy.deepcopy(network).to(dtype)
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": DECAY},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
    ]
    if optimizer_name == "sgd":
        optimizer = torch.optim.SGD(groups, rate, momentum=0.9)
    else:
        optimizer = torch.optim.AdamW(groups, rate)
    with torch.no_grad():
        results = {"inference logits": network.eval()(normalised(pixels[0], dtype))}
    network.train()
    for step, (images, targets) in enumerate(zip(pixels, labels, strict=True)):
        optimizer.zero_grad()
        logits = network(normalised(images, dtype))
        torch.nn.functional.cross_entropy(logits, targets, label_smoothing=SMOOTHING).backward()
        if step == 0:
            results["training logits"] = logits.detach()
            results |= {name: p.grad.clone() for name, p in network.named_parameters()}
        optimizer.step()
    return results | {f"final {name}": value for name, value in network.state_dict().items()}


def flatout_results(network, pixels, labels, optimizer_name, rate, flags):
    save_file(network.state_dict(), "start.safetensors")
    recipe = torch.tensor([rate, DECAY, SMOOTHING])
    save_file({"pixels": pixels.float(), "labels": labels.float(), "recipe": recipe}, "batches")
    probe = [BIN / "step_probe", "start.safetensors", "batches", "end", optimizer_name, *flags]
    subprocess.run(probe, check=True)
    final = {f"final {name}": value for name, value in load_file("end").items()}
    return load_file("end.first") | final


def distance(found, truth):
    assert found.shape == truth.shape
    assert found.isfinite().all()
    return float((found.double() - truth).norm() / truth.double().norm())


def unusual_resnet(name):
    """Batch norms start away from 0 and 1, where mistakes would hide."""
    network = torchvision.models.get_model(name, num_classes=10)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.data.uniform_(0.3, 1)
            layer.bias.data.uniform_(-0.3, 0.3)
            layer.running_mean.uniform_(-0.3, 0.3)
            layer.running_var.uniform_(0.7, 1.5)
    return network


def compare(name, shape, trials, optimizer="sgd", rate=2.0**-9, flags=(), only=""):
    ours, theirs = {}, {}
    for seed in range(trials):
        torch.manual_seed(seed)
        network = unusual_resnet(name)
        pixels = torch.randint(256, (*shape, 3), dtype=torch.uint8)
        job = (network, pixels, torch.randint(10, shape[:2]), optimizer, rate)
        truth = pytorch_results(*job, torch.float64)
        single = pytorch_results(*job, torch.float32)
        found = flatout_results(*job, flags)
        assert found.keys() == truth.keys()
        for key in (key for key in truth if only in key):
            ours.setdefault(key, []).append(distance(found[key], truth[key]))
            theirs.setdefault(key, []).append(distance(single[key], truth[key]))
    ratios = {key: min(ours[key]) / (min(theirs[key]) + ONE_ROUNDING) for key in ours}
    worst = max(ratios, key=ratios.get)
    print(f"{len(ratios)} tensors; worst is {worst}: {ours[worst]} against {theirs[worst]}")
    assert ratios[worst] <= TIMES_PYTORCH_ERROR, (worst, ours[worst], theirs[worst])


@pytest.mark.parametrize("name", ["resnet34", "resnet50"])
def test_logits(name):
    compare(name, (1, 2, 224, 224), trials=1, only="logits")


@pytest.mark.parametrize("flags", [(), ("no-fusion",)])
def test_resnet18_gradients_and_five_steps(flags):
    compare("resnet18", (5, 4, 49, 38), trials=4, flags=flags)


def test_adamw():
    compare("resnet18", (2, 4, 49, 38), trials=4, optimizer="adamw", rate=2.0**-17)


@pytest.mark.parametrize("name", ["mlp", "cnn", "resnet18"])
def test_pytorch_loads_our_model_file_and_predicts_the_same(name, tmp_path):
    data = make_classes(tmp_path / "data")
    path = flatout_json("train", data, "--model", name, "--epochs", 1)["model"]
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
    top = flatout_json("predict", path, image)["predictions"][0]["top"]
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
