"""Handwritten graphs: the forms of other exporters, and near misses that must be refused."""

import numpy as np
import onnxruntime
import pytest
from conftest import run_flatout
from test_onnx import DEVIATION, MEAN, assert_close, centred, our_logits, pictures

import onnx

HEIGHT, WIDTH = 20, 17
SHAPES = {"w": (4, 3, 3, 3), "fc": (4, 5), "wide": (4 * 6 * 5, 5), "row": (15,)}
CONV = "c = Conv(x, w)"
HEAD = "g = GlobalAveragePool(m) f = Flatten(g) y = MatMul(f, fc)"


def graph(nodes, shape=f"n, 3, {HEIGHT}, {WIDTH}"):
    header = '<ir_version: 8, opset_import: ["": 11]>'
    model = onnx.parser.parse_model(
        f"{header} net (float[{shape}] x) => (float[n, 5] y) {{ {nodes} }}"
    )
    random = np.random.default_rng(0)
    for name, extents in SHAPES.items():
        if any(name in node.input for node in model.graph.node):
            values = np.float32(random.normal(0, 0.2, extents))
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, "net.onnx")
    return model


def number(name, value):
    return f"{name} = Constant<value = float {{{value}}}>()"


def check(order=(0, 3, 1, 2), judged_by="net.onnx"):
    images = pictures(2, HEIGHT, WIDTH)
    inputs = np.float32((images / 255 - MEAN) / DEVIATION).transpose(order)
    theirs = onnxruntime.InferenceSession(judged_by).run(None, {"x": inputs})[0]
    assert_close(our_logits("net.onnx", images), centred(theirs))


@pytest.mark.parametrize(
    "nodes",
    [
        f'm = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w) {HEAD}',
        f'm = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w) {HEAD}',
        f"m = Conv<pads = [0, 1, 2, 3]>(x, w) {HEAD}",
        f"""{CONV} r = Relu(c)
            m = MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER">(r)
            {HEAD}""",
        f"""{CONV}
            m = AveragePool<kernel_shape = [3, 3], pads = [0, 1, 2, 0], count_include_pad = 1>(c)
            {HEAD}""",
        f"""{CONV} g = GlobalMaxPool(c)
            s = Squeeze<axes = [3]>(g) f = Squeeze<axes = [2]>(s) y = MatMul(f, fc)""",
        f"{CONV} f = ReduceMax<axes = [2, 3], keepdims = 0>(c) y = MatMul(f, fc)",
        f"""{CONV} {number("zero", 0)} {number("three", 3)} {number("six", 6)}
            a = Add(c, three) b = Clip(a, zero, six) p = Mul(b, c) m = Div(p, six) {HEAD}""",
    ],
)
def test_ordinary_forms_are_imported(nodes):
    graph(nodes)
    check()


def test_channels_come_last_as_in_keras():
    graph(
        """t = Transpose<perm = [0, 3, 1, 2]>(x) c = Conv<strides = [3, 3]>(t, w)
           b = Transpose<perm = [0, 2, 3, 1]>(c) f = Flatten(b) y = MatMul(f, wide)""",
        f"n, {HEIGHT}, {WIDTH}, 3",
    )
    check(order=(0, 1, 2, 3))


def test_halves_may_be_stored_as_integers():
    model = graph(f"m = Conv(x, w) {HEAD}")
    halves = [np.float16(onnx.numpy_helper.to_array(one)) for one in model.graph.initializer]
    for tensor, values in zip(model.graph.initializer, halves, strict=True):
        tensor.raw_data = np.float32(values).tobytes()
    onnx.save(model, "floats.onnx")
    for tensor, values in zip(model.graph.initializer, halves, strict=True):
        tensor.ClearField("raw_data")
        tensor.data_type = onnx.TensorProto.FLOAT16
        tensor.int32_data.extend(values.view(np.uint16).ravel().tolist())
    onnx.save(model, "net.onnx")
    check(judged_by="floats.onnx")


def test_padding_that_depends_on_a_free_size_is_mentioned():
    graph(f'm = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w) {HEAD}', "n, 3, h, w")
    assert "padding was worked out for 224x224" in run_flatout("summary", "net.onnx").stderr


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("m = HardSigmoid(c)", "unknown activation that ends in HardSigmoid"),
        (f"{number('a', 0)} {number('b', 1000)} m = Clip(c, a, b)", "that ends in Clip"),
        (f"{number('k', 1.702)} a = Mul(c, k) s = Sigmoid(a) m = Mul(c, s)", "that ends in Mul"),
        ("m = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(c)", "with uneven padding"),
        ("m = Mul(c, row)", "not one number for each channel"),
        ("m = Transpose<perm = [0, 2, 1, 3]>(c)", "over other axes than height and width"),
        ("t = Transpose<perm = [0, 1, 3, 2]>(c) m = Conv(t, w)", "Conv on a rearranged tensor"),
    ],
)
def test_near_misses_are_refused_by_name(nodes, cause):
    graph(f"{CONV} {nodes} {HEAD}")
    assert cause in run_flatout("summary", "net.onnx", status=2).stderr
