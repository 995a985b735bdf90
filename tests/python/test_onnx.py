"""ONNX Runtime is the judge of what goes out and of what comes in."""

import json
from pathlib import Path

import flatout
import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from agreement import made_unusual
from conftest import FIXTURES, flatout_json, make_classes, run_flatout
from torch import nn
from torch_networks import make_photo_network

import onnx

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def pictures(count, height, width):
    return np.random.default_rng(1).integers(0, 256, (count, height, width, 3), dtype=np.uint8)


def centred(logits):
    return logits - logits.mean(1, keepdims=True)


def our_logits(model, images):
    loaded = flatout.load(model, fit="squash")
    rows = [sorted(one.top, key=lambda guess: guess[1]) for one in loaded.predict(images, 1000)]
    return centred(np.log([[guess.probability for guess in row] for row in rows]))


def their_logits(path, images, mean=MEAN, deviation=DEVIATION):
    settings = onnxruntime.SessionOptions()
    # Without VNNI, its int8 kernels saturate.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, settings)
    inputs = np.float32((images / 255 - mean) / deviation).transpose(0, 3, 1, 2)
    return centred(session.run(None, {session.get_inputs()[0].name: inputs})[0])


def assert_close(found, wanted, share=2e-4):
    """Dozens of layers of fp32 rounding stay below that share of the largest logit."""
    assert np.abs(wanted).max() > 1e-3
    assert np.abs(found - wanted).max() <= share * np.abs(wanted).max()


def check_export(model, share=2e-4, flags=()):
    flatout_json("export", model, "--out", "out.onnx", *flags)
    file = onnx.load("out.onnx")
    onnx.checker.check_model(file, full_check=True)
    metadata = {entry.key: json.loads(entry.value) for entry in file.metadata_props}
    assert metadata["class_names"] == flatout.load(model).classes
    recipe = metadata["preprocessing"]
    for batch in (1, 3):
        images = pictures(batch, *recipe["input_size"][1:])
        theirs = their_logits("out.onnx", images, recipe["mean"], recipe["std"])
        assert_close(our_logits(model, images), theirs, share)
    return images


def trained(data, network, size):
    options = {"epochs": 1, "batch_size": 8, "lr": 1e-4, "optimizer": "sgd", "val_split": 0}
    return flatout.train(data, model=network, img_size=size, **options).model


@pytest.mark.parametrize(
    ("network", "size"),
    [
        *[(name, 40) for name in ("mlp", "cnn", "resnet18", "resnet50", "mobilenet_v2")],
        *[(name, "49x64") for name in ("googlenet-aux", "googlenet-lstm")],
        ("alexnet", "99x131"),
        (FIXTURES / "network-v1.toml", "12x10"),
    ],
)
def test_exports_give_our_logits(tmp_path, network, size):
    model = trained(make_classes(tmp_path / "data", count=3), network, size)
    images = check_export(model)
    if network in ("cnn", "resnet50", "googlenet-aux"):
        assert_close(our_logits("out.onnx", images), our_logits(model, images))
        assert flatout.load("out.onnx").classes == ["blue", "green", "red"]


def activation_grids(path):
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type == "QuantizeLinear"]
    return [(constants[node.input[1]], constants[node.input[2]]) for node in nodes]


def test_an_int8_export_gives_our_logits(data):
    model = flatout.train(data, model="resnet18", img_size=32, epochs=3).model
    flatout_json("quantize", model, data, "--out", "int8.safetensors")
    # Either may round a value on the edge of a step the other way, and one step is 1/255.
    check_export("int8.safetensors", share=0.02)
    assert Path("out.onnx").stat().st_size < 0.3 * Path(model).stat().st_size
    usual = activation_grids("out.onnx")

    # Its steps are up to twice as large.
    check_export("int8.safetensors", share=0.04, flags=["--symmetric"])
    symmetric = activation_grids("out.onnx")
    assert len(symmetric) == len(usual) > 10
    for (scale, zero), (usual_scale, usual_zero) in zip(symmetric, usual, strict=True):
        assert zero.dtype == np.int8 and zero == 0
        reach = max(int(usual_zero) / 128, (255 - int(usual_zero)) / 127)
        assert scale == pytest.approx(usual_scale * reach)
    refusal = run_flatout("export", model, "--out", "out.onnx", "--symmetric", status=2)
    assert "is for int8 models" in refusal.stderr


def export_from_pytorch(network, side, dynamo):
    network = made_unusual(network).eval()
    free = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    example = (torch.zeros(2, 3, side, side),)
    torch.onnx.export(network, example, "net.onnx", input_names=["x"], dynamo=dynamo, **free)


def lively(network):
    """Weights under which the image still shows in the logits."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    return network


@pytest.mark.parametrize(
    ("name", "dynamo"),
    [
        *[(name, False) for name in ("resnet18", "resnet34", "resnet50", "alexnet", "vgg16")],
        *[(name, both) for name in ("googlenet", "mobilenet_v2") for both in (False, True)],
        ("resnet18", True),
        ("alexnet", True),
    ],
)
def test_torchvision_exports_run(name, dynamo):
    torch.manual_seed(0)
    network = make_photo_network(name, 7)
    if name == "googlenet":
        network = torchvision.models.googlenet(
            num_classes=7, aux_logits=False, transform_input=True, init_weights=False
        )
    side = 224 if name in ("alexnet", "vgg16") else 96
    export_from_pytorch(lively(network), side, dynamo)
    images = pictures(2, side, side)
    assert_close(our_logits("net.onnx", images), their_logits("net.onnx", images))


class Handmade(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3)
        self.norm = nn.BatchNorm2d(8)
        self.hidden = nn.Linear(8 * 5 * 5, 9, bias=False)
        self.fc = nn.Linear(9, 4)

    def forward(self, x):
        x = (x - torch.tensor(MEAN)[:, None, None]) / torch.tensor(DEVIATION)[:, None, None]
        x = nn.functional.avg_pool2d(self.norm(self.conv(x).relu()), 2)
        return self.fc(self.hidden(x.view(x.size(0), -1)).relu())


@pytest.mark.parametrize("dynamo", [False, True])
def test_an_import_is_fine_tuned_and_then_stands_alone(data, dynamo):
    torch.manual_seed(0)
    export_from_pytorch(Handmade(), 12, dynamo)
    images = pictures(3, 12, 12)
    assert_close(our_logits("net.onnx", images), their_logits("net.onnx", images, 0, 1))
    done = run_flatout(
        "train", data, "--model", "net.onnx", "--out", "run", "--epochs", 40, "--json"
    )
    assert "new head" in done.stderr and "does not describe itself" in done.stderr
    assert json.loads(done.stdout)["val_top1"] > 0.9
    for file in Path().glob("net.onnx*"):
        file.unlink()
    assert flatout_json("eval", "run", data)["top1"] > 0.9
    run_flatout("train", "--resume", "run", "--epochs", 12)


def test_all_unsupported_ops_are_named_at_once(data):
    layers = [nn.Conv2d(3, 4, 1), nn.Sigmoid(), nn.Tanh(), nn.LeakyReLU(), nn.Flatten()]
    export_from_pytorch(nn.Sequential(*layers), 8, dynamo=False)
    assert "LeakyRelu, Tanh" in run_flatout("predict", "net.onnx", data, status=2).stderr
    export_from_pytorch(nn.Sequential(nn.Conv2d(3, 4, 3, dilation=2), nn.Flatten()), 8, False)
    assert "Conv with dilation" in run_flatout("predict", "net.onnx", data, status=2).stderr


def test_damaged_files_are_refused_by_name(data):
    export_from_pytorch(Handmade(), 12, dynamo=False)
    whole = Path("net.onnx").read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for trial in range(300):
        content = bytearray(whole[: len(whole) // 2] if trial == 0 else whole)
        content[random.integers(3, 2500)] = random.integers(256)
        Path("bad.onnx").write_bytes(content)
        try:
            flatout.load("bad.onnx").predict(pictures(1, 12, 12))
        except flatout.InputError as error:
            refused += 1
            assert "bad.onnx" in str(error)
    assert refused > 50

    onnx.save(onnx.load("net.onnx"), "split.onnx", save_as_external_data=True, location="weights")
    Path("weights").unlink()
    assert "put that file beside it" in run_flatout("predict", "split.onnx", data, status=2).stderr
    split = onnx.load("split.onnx", load_external_data=False)
    for entry in (entry for tensor in split.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = "../net.onnx"
    Path("split.onnx").write_bytes(split.SerializeToString())
    assert "outside" in run_flatout("predict", "split.onnx", data, status=2).stderr
