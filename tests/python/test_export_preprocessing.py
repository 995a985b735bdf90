"""Exports that take uint8 images of any size."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import flatout_json, full_size, run_flatout, shared_data
from PIL import Image, ImageOps

import onnx


def probabilities_of(model, paths):
    session = onnxruntime.InferenceSession(model)
    images = (
        np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")) for path in paths
    )
    logits = np.concatenate([session.run(None, {"images": image[None]})[0] for image in images])
    return torch.from_numpy(logits).softmax(1).numpy()


@pytest.mark.parametrize(
    ("network", "flags"),
    [
        ("mlp", ["--img-size", 16, "--fit", "squash"]),
        ("mlp", ["--img-size", 16, "--fit", "crop", "--crop-pct", 0.8]),
        ("mlp", ["--img-size", "12x20", "--fit", "crop", "--crop-pct", 0.9]),
        ("convnext_tiny", ["--img-size", 32, "--no-pretrained"]),
    ],
)
def test_the_graph_resizes_as_predict_does(data, network, flags):
    run_flatout(
        "train", data, "--model", network, "--epochs", 1, "--lr", 1e-5, "--out", "run", *flags
    )
    assert flatout_json("export", "run", "--preprocess")["model"] == "run.onnx"
    onnx.checker.check_model("run.onnx", full_check=True)
    random = np.random.default_rng(0)
    paths = []
    for height, width in ((16, 16), (9, 7), (101, 37), (40, 333), (21, 22)):
        paths.append(f"{height}x{width}.png")
        coarse = random.integers(0, 2, (height // 3, width // 3, 3), np.uint8) * 255
        Image.fromarray(coarse).resize((width, height), Image.NEAREST).save(paths[-1])
    found = flatout_json("predict", "run", *paths)["predictions"]
    wanted = [
        [g["probability"] for g in sorted(one["top"], key=lambda g: g["index"])] for one in found
    ]
    assert np.abs(probabilities_of("run.onnx", paths) - wanted).max() < 5e-4


def test_the_metadata_spells_out_the_recipe(data):
    run_flatout("train", data, "--model", "cnn", "--epochs", 1, "--mean", 0.5, "--out", "runs/mine")
    for model in ("runs/mine/", "runs/mine/best.safetensors"):
        assert flatout_json("export", model)["model"] == "mine.onnx"
    recipe = json.loads(
        {entry.key: entry.value for entry in onnx.load("mine.onnx").metadata_props}["recipe"]
    )
    assert "height of 12" in recipe and "Pillow" in recipe and "[0.5, 0.5, 0.5]" in recipe
    Path("mine.onnx").write_text("my own")
    assert "--force" in run_flatout("export", "runs/mine", status=2).stderr


@full_size
def test_a_published_model_gives_predicts_class_on_real_photos():
    model = "hf:timm/resnet18.a1_in1k"
    found = flatout_json("predict", model, shared_data("imagenet-sample"))["predictions"]
    exported = flatout_json("export", model, "--preprocess")["model"]
    classes = probabilities_of(exported, [one["path"] for one in found]).argmax(1)
    same = (classes == [one["top"][0]["index"] for one in found]).sum()
    print(f"{same} of {len(found)}")
    assert len(found) - same <= 3
