"""One tiny network with every layer of the modern families, through all that a run can do."""

from pathlib import Path

import numpy as np
import pytest
import torch
from agreement import CLASSES, compare
from conftest import emulated_gpu, flatout_json, run_flatout
from safetensors.numpy import load_file
from torch import nn
from torch.nn import functional

NETWORK = """layer = [
    {name = "stem", type = "conv", filters = 8, size = 3, stride = 2},
    {name = "bn", type = "batch_norm"},
    {type = "hard_swish"},
    {name = "deep", type = "conv", size = 5, padding = 2, groups = "depthwise"},
    {name = "map", type = "silu"},
    {type = "adaptive_avg_pool", size = 1},
    {name = "excite", type = "conv", filters = 8, size = 1},
    {name = "gate", type = "hard_sigmoid"},
    {type = "multiply", inputs = ["map", "gate"]},
    {name = "project", type = "conv", filters = 16, size = 1},
    {name = "tokens", type = "tokens"},
    {name = "norm", type = "layer_norm"},
    {name = "qkv", type = "linear", outputs = 48, per-position = true},
    {type = "attention", heads = 2},
    {name = "wide", type = "linear", outputs = 24, per-position = true},
    {type = "gelu"},
    {name = "narrow", type = "linear", outputs = 16, per-position = true},
    {name = "scale", type = "layer_scale", initial = 0.5},
    {name = "branch", type = "drop_path"},
    {type = "add", inputs = ["branch", "tokens"]},
    {type = "class_token"},
    {name = "fc", type = "linear", outputs = "classes"},
]"""
RECIPE = ["--model", "net.toml", "--optimizer", "sgd", "--lr", 0.05, "--threads", 1, "-b", 12]


class Twin(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.bn = nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8)
        self.deep = nn.Conv2d(8, 8, 5, padding=2, groups=8)
        self.excite, self.project = nn.Conv2d(8, 8, 1), nn.Conv2d(8, 16, 1)
        self.cls_token = nn.Parameter(torch.randn(1, 1, 16))
        self.pos_embed = nn.Parameter(torch.randn(1, 13, 16))
        self.norm, self.qkv = nn.LayerNorm(16), nn.Linear(16, 48)
        self.wide, self.narrow = nn.Linear(16, 24), nn.Linear(24, 16)
        self.scale = nn.ParameterDict({"gamma": torch.ones(16)})
        self.fc = nn.Linear(16, CLASSES)

    def forward(self, images):
        x = functional.silu(self.deep(functional.hardswish(self.bn(self.stem(images)))))
        x = self.project(x * functional.hardsigmoid(self.excite(x.mean((2, 3), keepdim=True))))
        x = torch.cat([self.cls_token.expand(len(x), 1, -1), x.flatten(2).mT], 1) + self.pos_embed
        parts = self.qkv(self.norm(x)).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        x = x + self.narrow(functional.gelu(self.wide(mixed))) * self.scale.gamma
        return self.fc(x[:, 0])


@pytest.fixture(autouse=True)
def network_file(scratch_home):
    Path("net.toml").write_text(NETWORK)


def train(data, *flags, epochs=2, **options):
    run = flatout_json("train", data, *RECIPE, "--epochs", epochs, *flags, **options)
    return load_file(Path(run["run_dir"]) / "last.safetensors")


def distance(found, wanted):
    return np.max([np.abs(found[name] - wanted[name]).max() for name in wanted])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fusion": False},
        {"device": "reference"},
        {"freeze": ["stem", "bn", "deep", "narrow", "scale"]},
    ],
    ids=str,
)
def test_it_trains_as_in_pytorch(settings, device):
    compare("net.toml", Twin, (3, 4, 7, 9), lr=2.0**-5, **{"device": device} | settings)


def test_ranks_give_the_weights_of_one_process_and_drop_the_same_paths(data):
    flags = ["--drop-path", 0.4, "--sync-batch-norm"]
    wanted = train(data, *flags)
    for comm in ("allreduce", "sharded"):
        assert distance(train(data, *flags, "--ranks", 2, "--comm", comm), wanted) < 1e-5
    assert distance(train(data), wanted) > 1e-3


@pytest.mark.parametrize(("precision", "rounding"), [("bf16", 2**-8), ("fp16", 2**-11)])
@pytest.mark.parametrize("emulated", [False, True])
def test_mixed_precision_changes_only_the_rounding(data, precision, rounding, emulated):
    flags = ["--micro-batch", 12, "-b", 48, "--augment", "none"]
    start, wanted = train(data, *flags, "--lr", 0), train(data, *flags)
    gpu = {"env": emulated_gpu()} if emulated else {}
    device = ["--device", "cuda" if emulated else "cpu"]
    found = train(data, *flags, *device, "--precision", precision, **gpu)
    for name in wanted:
        if "running" in name or "tracked" in name or name == "stem.bias":
            continue
        step = np.linalg.norm(wanted[name] - start[name])
        # Each of twenty layers rounds once in either direction.
        assert np.linalg.norm(found[name] - wanted[name]) < 40 * rounding * step, name


def test_layer_decay_scales_each_blocks_step(data):
    flags = ["-b", 48, "--weight-decay", 0, "--lr", 1, "--schedule", "constant"]
    start, plain, decayed = (
        train(data, *flags, *more, epochs=1) for more in (["--lr", 0], [], ["--layer-decay", 0.5])
    )
    for name, blocks in {"fc.weight": 0, "narrow.weight": 1, "qkv.bias": 3, "deep.bias": 6}.items():
        ratio = np.linalg.norm(decayed[name] - start[name]) / np.linalg.norm(
            plain[name] - start[name]
        )
        assert ratio == pytest.approx(0.5**blocks, rel=1e-2), name


def test_drop_path_is_refused_where_it_would_do_nothing(data):
    words = ["train", data, "--model", "cnn", "--drop-path", 0.1]
    assert "has no effect" in run_flatout(*words, status=2).stderr


@pytest.mark.parametrize("bits", [8, 4])
def test_it_is_quantized(data, bits):
    model = flatout_json("train", data, "--model", "net.toml", "--epochs", 30)["model"]
    result = flatout_json("quantize", model, data, "--bits", bits, "--out", "small")
    assert result["before"]["top1"] == result["after"]["top1"] == 1
    assert flatout_json("eval", "small", data)["top1"] == 1
