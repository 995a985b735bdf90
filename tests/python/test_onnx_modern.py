"""Transformers, ConvNeXt and the networks with squeeze-and-excite, through ONNX in both ways."""

import json
from collections import Counter
from functools import partial
from pathlib import Path

import flatout
import numpy as np
import pytest
import timm
import torch
from agreement import made_unusual
from conftest import flatout_json, run_flatout
from safetensors import safe_open
from safetensors.numpy import save_file
from test_onnx import assert_close, check_export, our_logits, pictures, their_logits, trained
from timm.models._efficientnet_blocks import SqueezeExcite
from timm.models._efficientnet_builder import decode_arch_def
from torch import nn

import onnx

SIZE = (32, 24)

TRANSFORMER = """
    {type = "conv", filters = 16, size = 8, stride = 8},
    {name = "tokens", type = "tokens"},
    {type = "layer_norm"},
    {name = "qkv", type = "linear", outputs = 48, per-position = true},
    {type = "attention", heads = 2},
    {type = "linear", outputs = 16, per-position = true, bias = false},
    {type = "layer_scale"},
    {name = "branch", type = "drop_path"},
    {type = "add", inputs = ["branch", "tokens"]},
    {name = "norm", type = "layer_norm"},
    {name = "first", type = "class_token"},
    {name = "mean", type = "patch_mean", inputs = ["norm"]},
    {type = "concat", inputs = ["first", "mean"]},
    {type = "layer_norm"},
"""
CONVOLUTIONAL = """
    {type = "pad", top = 1, bottom = 2, right = 3},
    {type = "conv", filters = 8, size = 3, stride = 2},
    {name = "stem", type = "layer_scale"},
    {type = "conv", groups = "depthwise", size = 7, padding = 3},
    {type = "layer_norm"},
    {type = "linear", outputs = 8, per-position = true},
    {name = "branch", type = "gelu"},
    {name = "sum", type = "add", inputs = ["branch", "stem"]},
    {type = "adaptive_avg_pool", size = 1},
    {type = "conv", filters = 8, size = 1},
    {name = "gate", type = "hard_sigmoid"},
    {type = "multiply", inputs = ["sum", "gate"]},
    {name = "map", type = "conv", filters = 6, size = 3},
    {type = "global_avg_pool"},
    {name = "list", type = "linear", outputs = 6},
    {type = "multiply", inputs = ["map", "list"]},
    {type = "adaptive_avg_pool", size = 1},
    {type = "flatten"},
"""


def random_model(data, layers, grid=None):
    """All its tensors are far from 0 and 1. Its table of positions may have another grid."""
    Path("net.toml").write_text(f'layer = [{layers} {{type = "linear", outputs = "classes"}}]')
    with safe_open(trained(data, "net.toml", "32x24"), "np") as file:
        description = json.loads(file.metadata()["flatout"])
        tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    if grid:
        description["variant"]["grid"] = grid
        tensors["pos_embed"] = np.zeros((1, 1 + grid[0] * grid[1], 16), np.float32)
    random = np.random.default_rng(0)
    for name, tensor in tensors.items():
        if tensor.dtype == np.float32:
            spread = tensor[0].size ** -0.5 if tensor.ndim in (2, 4) else 0.7
            tensors[name] = np.float32(random.normal(0, spread, tensor.shape))
    save_file(tensors, "random.safetensors", {"flatout": json.dumps(description)})
    return "random.safetensors"


def layer_counts(model):
    return Counter(layer["type"] for layer in flatout_json("summary", model)["layers"])


@pytest.mark.parametrize(
    ("layers", "grid", "transposes"),
    [(TRANSFORMER, None, 5), (TRANSFORMER, [5, 6], 5), (CONVOLUTIONAL, None, 3)],
    ids=["transformer", "resampled", "convolutional"],
)
def test_an_export_gives_our_logits_and_comes_back(data, layers, grid, transposes):
    model = random_model(data, layers, grid)
    images = check_export(model)
    assert_close(our_logits("out.onnx", images), our_logits(model, images))
    nodes = onnx.load("out.onnx").graph.node
    assert sum(node.op_type == "Transpose" for node in nodes) == transposes
    before, after = layer_counts(model), layer_counts("out.onnx")
    for kind in ("attention", "layer_norm", "tokens", "layer_scale", "linear", "multiply", "pad"):
        assert after[kind] == before[kind]


def test_an_int8_transformer_gives_our_logits(data):
    flatout_json("quantize", random_model(data, TRANSFORMER), data, "--out", "int8.safetensors")
    # Either may round a value on the edge of a step the other way, and one step is 1/255.
    check_export("int8.safetensors", share=0.02)
    stored = {tensor.name: tensor for tensor in onnx.load("out.onnx").graph.initializer}
    assert stored["qkv.weight"].data_type == onnx.TensorProto.INT8


def test_the_opset_rises_only_for_layer_norm(data):
    for layers, opset in (
        (CONVOLUTIONAL, 17),
        (CONVOLUTIONAL.replace('{type = "layer_norm"},', ""), 13),
    ):
        flatout_json("export", random_model(data, layers), "--out", "out.onnx")
        assert onnx.load("out.onnx").opset_import[0].version == opset


def vit(**changes):
    design = {"img_size": SIZE, "patch_size": 8, "embed_dim": 32, "depth": 1, "num_heads": 2}
    return timm.models.VisionTransformer(num_classes=5, init_values=1, **design | changes)


def plain_vit(scale=0.25):
    """Attention is spelled out, and the mean patch is classified."""
    network = vit(global_pool="avg")
    network.blocks[0].attn.fused_attn = False
    network.blocks[0].attn.scale = scale
    return network


def convnext():
    return timm.models.ConvNeXt(depths=(1,) * 4, dims=(4, 6, 8, 10), patch_size=1, num_classes=5)


def efficientnet():
    blocks = decode_arch_def([["ir_r1_k5_s2_e2_c8_se0.25"]])
    return timm.models.EfficientNet(blocks, 5, 16, stem_size=8, pad_type="same", act_layer=nn.SiLU)


def mobilenet():
    blocks = decode_arch_def([["ir_r1_k3_s1_e2_c8_se0.25"]])
    gate = partial(SqueezeExcite, gate_layer="hard_sigmoid")
    return timm.models.MobileNetV3(
        blocks, 5, stem_size=8, num_features=16, act_layer=nn.Hardswish, se_layer=gate
    )


class Dinov2(nn.Module):
    """transformers' has separate queries, keys and values, and resizes its positions."""

    def __init__(self):
        super().__init__()
        import transformers

        design = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Dinov2Config(image_size=40, patch_size=8, num_labels=5, **design)
        self.model = transformers.Dinov2ForImageClassification(config)

    def forward(self, x):
        return self.model(x).logits


def export(make, batch=None, dynamo=False, **options):
    """Without a `batch`, that is left free."""
    torch.manual_seed(0)
    network = made_unusual(make()).eval()
    for weight in network.parameters():
        if weight.ndim > 1:
            nn.init.normal_(weight, std=weight[0].numel() ** -0.5 if weight.ndim != 3 else 0.5)
    if not batch:
        free = {0: "batch"}
        options |= {"dynamic_shapes": (free,)} if dynamo else {"dynamic_axes": {"x": free}}
    example = (torch.zeros(batch or 2, 3, *SIZE),)
    torch.onnx.export(network, example, "net.onnx", input_names=["x"], dynamo=dynamo, **options)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        *((make, {}) for make in (vit, plain_vit, convnext, efficientnet, mobilenet, Dinov2)),
        *((make, {"batch": 3}) for make in (vit, convnext, efficientnet)),
        # These spell layer norm, GELU and hard-swish in several nodes.
        *((make, {"opset_version": 13}) for make in (plain_vit, convnext, mobilenet)),
        (partial(plain_vit, scale=0.6), {}),
        (Dinov2, {"dynamo": True}),
    ],
)
def test_pytorchs_export_is_imported(make, options):
    export(make, **options)
    images = pictures(3, *SIZE)
    assert_close(our_logits("net.onnx", images), their_logits("net.onnx", images))


def test_an_imported_transformer_is_fine_tuned_at_another_size(data):
    export(vit)
    assert layer_counts("net.onnx")["attention"] == 1
    assert flatout.train(data, model="net.onnx", img_size=40, epochs=5).validation.top1 > 0.9


def causal_vit():
    network = vit()
    attention = network.blocks[0].attn
    attention.forward = lambda x, **_: type(attention).forward(
        attention, x, attn_mask=torch.ones(13, 13).tril().log()
    )
    return network


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (partial(vit, act_layer=partial(nn.GELU, "tanh")), "Gelu in its tanh form"),
        (partial(vit, reg_tokens=2), "Concat with a constant that is not one class token"),
        (partial(vit, qk_norm=True), "LayerNormalization along another axis"),
        (causal_vit, "Add that masks"),
    ],
)
def test_other_transformers_are_refused_by_name(data, make, cause):
    export(make)
    assert cause in run_flatout("predict", "net.onnx", data, status=2).stderr
