"""Folders that transformers saves give what it gives, or are refused by name."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from agreement import made_unusual
from conftest import flatout_json, make_classes, run_flatout
from foreign import close_to, noise_image, predicted
from safetensors.torch import load_file

NAMES = ["ant", "bee", "cat"]
TINY_VIT = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}
RESNET18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
SMALL_DINO = {"hidden_size": 384, "num_attention_heads": 6}


@pytest.fixture(autouse=True)
def image(scratch_home):
    # Each crop below leaves a margin whose half transformers and torchvision round differently.
    return noise_image(71, 40)


def saved(kind, settings, processor, head="ForImageClassification"):
    torch.manual_seed(0)
    config = getattr(transformers, f"{kind}Config")(id2label=dict(enumerate(NAMES)), **settings)
    network = made_unusual(getattr(transformers, kind + head)(config)).eval()
    network.save_pretrained("net")
    Path("net/preprocessor_config.json").write_text(json.dumps(processor))
    return network


def probabilities_in_transformers(network, image):
    processor = transformers.AutoImageProcessor.from_pretrained("net", backend="pil")
    with torch.no_grad():
        return network(**processor(image, return_tensors="pt")).logits[0].softmax(0)


@pytest.mark.parametrize(
    ("kind", "settings", "processor"),
    [
        ("ViT", TINY_VIT | {"image_size": [32, 48]}, {"size": {"height": 32, "width": 48}}),
        ("Dinov2", SMALL_DINO | {"image_size": 70}, {"size": 40, "crop_size": 28}),
        ("ResNet", RESNET18, {"size": 32, "crop_pct": 0.8, "do_normalize": False}),
        ("ConvNext", {"layer_scale_init_value": 0.5}, {"size": 32, "crop_pct": 0.8}),
    ],
)
def test_classifiers(image, kind, settings, processor):
    name = {"ViT": "ViT", "Dinov2": "Bit"}.get(kind, "ConvNext") + "ImageProcessor"
    # An epsilon that shows in the result.
    epsilon = {} if kind == "ResNet" else {"layer_norm_eps": 0.05}
    network = saved(kind, settings | epsilon, processor | {"image_processor_type": name})
    wanted = close_to(probabilities_in_transformers(network, image))
    names, found, messages = predicted("net")
    assert (names, found) == (NAMES, wanted) and "assumed" not in messages
    if kind == "ViT":
        # In memory the tensors have other names.
        Path("net/model.safetensors").unlink()
        torch.save(network.state_dict(), "net/pytorch_model.bin")
        assert predicted("net")[:2] == (NAMES, wanted)
    if kind == "ResNet":
        run_flatout("export", "net", "--out", "net.onnx")
        assert predicted("net.onnx")[1] == wanted
        Path("net/preprocessor_config.json").unlink()
        assert "no preprocessor_config.json beside it, so this is assumed" in predicted("net")[2]


def test_a_model_without_a_head_trains_but_does_not_predict():
    network = saved("ViT", TINY_VIT | {"image_size": 32}, {"size": 32}, head="Model")
    data = make_classes(Path("data"), count=2)
    for words in (
        ["predict", "net", "image.png"],
        ["eval", "net", data],
        ["export", "net", "--out", "net.onnx"],
        ["quantize", "net", data, "--out", "small"],
    ):
        message = run_flatout(*words, status=2).stderr
        assert "has no head" in message and "flatout train DATA --model" in message
    assert flatout_json("summary", "net")["network"] == "vit_tiny_patch16_224"
    once = ["--steps", 1, "--rounds", 1, "-b", 1, "--mode", "infer"]
    assert "has no head" in run_flatout("bench", "--model", "net", *once).stderr
    run = flatout_json("train", data, "--model", "net", "--epochs", 1, "--lr", 0, "--val-split", 0)
    assert torch.equal(load_file(run["model"])["norm.weight"], network.layernorm.weight)


@pytest.mark.parametrize(
    ("config", "processor", "named"),
    [
        ({"model_type": "swin"}, {}, 'model_type is "swin"'),
        ({"hidden_act": "gelu_new"}, {}, 'sets hidden_act="gelu_new", which'),
        ({"num_attention_heads": 8}, {}, "sets num_attention_heads=8, which"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, {}, "use_swiglu_ffn=true"),
        ({"model_type": "resnet", "downsample_in_bottleneck": True}, {}, "in_bottleneck=true"),
        ({"problem_type": "multi_label_classification"}, {}, "multi_label_classification"),
        ({"architectures": ["ViTForMaskedImageModeling"]}, {}, "ViTForMaskedImageModeling"),
        ({"id2label": {"cat": 0}}, {}, 'id2label has the key "cat"'),
        ({"rope_theta": 100}, {}, "rope_theta=100"),
        ({}, {"resample": 1, "do_flip_channels": True}, "do_flip_channels=true, resample=1"),
        ({}, {"image_processor_type": "CLIPImageProcessor"}, "CLIPImageProcessor"),
        ({}, {"size": 256, "do_center_crop": True, "crop_size": 224}, "size=256 with a crop_size"),
    ],
)
def test_what_we_lack_is_refused_before_the_weights_are_fetched(hub, config, processor, named):
    folder = hub.repository("owner/net")
    (folder / "config.json").write_text(json.dumps({"model_type": "vit"} | config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    assert named in run_flatout("predict", "hf:owner/net", "image.png", status=2).stderr
    assert all(file.endswith(".json") for file in hub.asked)
