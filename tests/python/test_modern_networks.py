"""Transformers, ConvNeXt, EfficientNet and MobileNetV3 against timm's."""

import json
from functools import partial
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from agreement import CLASSES, compare, made_unusual
from conftest import flatout_json, make_classes, run_flatout
from foreign import close_to, noise_image, predicted, save_timm_folder
from safetensors import safe_open
from safetensors.torch import load_file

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


def train_briefly(*flags):
    data = make_classes(Path("data"), count=2, size=(70, 70))
    small = ["--epochs", 1, "--val-split", 0, "-b", 6, "--optimizer", "sgd"]
    return flatout_json("train", data, *small, *flags)


def probabilities_by_recipe(network, path):
    """What the network gives for a new image.png, prepared as the model file says."""
    with safe_open(path, "pt") as file:
        recipe = json.loads(file.metadata()["flatout"])["preprocessing"]
    keys = ("input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std")
    transform = timm.data.create_transform(**{key: recipe[key] for key in keys})
    with torch.no_grad():
        return network.eval()(transform(noise_image(71, 40))[None])[0].softmax(0)


@pytest.mark.parametrize(
    ("name", "size", "flags"),
    [
        ("vit_small_patch14_dinov2", 42, ["--pretrained"]),
        ("convnext_tiny", 32, []),
        ("efficientnet_b0", 64, []),
        ("mobilenetv3_small_100", 64, []),
    ],
)
def test_a_run_resumes_and_loads_in_timm(name, size, flags):
    first = train_briefly("--model", name, "--img-size", size, *flags)
    run = flatout_json("train", "--resume", first["run_dir"], "--epochs", 2)
    assert (first["steps"], run["steps"]) == (1, 2)
    sized = {"img_size": size} if name.startswith("vit") else {}
    with torch.device("meta"):
        network = timm.create_model(name, num_classes=3, **sized)
    network.load_state_dict(load_file(run["model"]), strict=True, assign=True)
    wanted = probabilities_by_recipe(network, run["model"])
    assert predicted(run["model"])[1] == close_to(wanted)


def test_mobilenet_v2_starts_from_the_hub_and_loads_in_torchvision(hub):
    torch.manual_seed(0)
    published = made_unusual(timm.create_model("mobilenetv2_100", num_classes=3))
    folder = hub.repository("timm/mobilenetv2_100.ra_in1k")
    save_timm_folder(published, folder)
    config = json.loads((folder / "config.json").read_text())
    # With the data's own classes, the head is kept too.
    config["label_names"] = ["blue", "green", "red"]
    (folder / "config.json").write_text(json.dumps(config))
    still = ["--img-size", 64, "--lr", 0, "--freeze", "backbone"]
    model = train_briefly("--model", "mobilenet_v2", "--pretrained", *still)["model"]
    twin = torchvision.models.mobilenet_v2(num_classes=3)
    twin.load_state_dict(load_file(model), strict=True)
    wanted = close_to(probabilities_by_recipe(published, model))
    assert probabilities_by_recipe(twin, model).tolist() == wanted
    assert predicted(model)[1] == wanted


def test_the_list_of_networks():
    networks = {one["name"]: one for one in flatout_json("models")["networks"]}
    summary = flatout_json("summary", "efficientnet_b2")
    assert networks["efficientnet_b2"] == {
        "name": "efficientnet_b2",
        "weights": "hf:timm/efficientnet_b2.ra_in1k",
        "licence": "Apache 2.0",
        **{key: summary[key] for key in ("input_shape", "parameters", "flops")},
    }
    assert networks["cnn"]["weights"] is None and networks["vgg16"]["licence"] is None
    rows = {line.split()[0]: line for line in run_flatout("models").stdout.splitlines()}
    assert "138.4 M" in rows["vgg16"] and "none stated" in rows["vgg16"]
    for network in networks.values():
        if (network["weights"] or "").startswith("hf:timm/"):
            published = timm.get_pretrained_cfg(network["weights"].removeprefix("hf:timm/"))
            assert published.input_size[1:] == tuple(network["input_shape"][:2])
            assert published.license in (None, "apache-2.0")
