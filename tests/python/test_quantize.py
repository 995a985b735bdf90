"""FLATOUT_FULL=1 adds ResNet-50 on ImageNet."""

import json
from pathlib import Path

import pytest
from conftest import FIXTURES, emulated_gpu, flatout_json, full_size, run_flatout, shared_data
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file


@pytest.fixture
def model(data):
    return flatout_json("train", data, "--model", "cnn")["model"]


def probabilities(model, data, *flags, **options):
    found = flatout_json("predict", model, data, *flags, **options)["predictions"]
    return [sorted(one["top"], key=lambda guess: guess["index"])[0]["probability"] for one in found]


@pytest.mark.parametrize(("bits", "size", "error"), [(8, 0.3, 0.03), (4, 0.2, 0.15)])
def test_a_quantized_model_is_small_and_answers_alike(data, model, bits, size, error):
    result = flatout_json("quantize", model, data, "--bits", bits, "--out", "small")
    assert result["samples"] == 12 and result["agreement"] == 1
    assert result["after"]["top1"] == result["before"]["top1"] == 1
    assert result["after"]["bytes"] == Path("small").stat().st_size
    assert result["after"]["bytes"] < size * Path(model).stat().st_size
    found, wanted = probabilities("small", data), probabilities(model, data)
    assert found != wanted and found == pytest.approx(wanted, abs=error)

    tuned = flatout_json("train", data, "--model", "small", "--epochs", 1)["model"]
    with safe_open(tuned, "pt") as file:
        assert "quantization" not in json.loads(file.metadata()["flatout"])
    again = run_flatout("quantize", "small", data, "--out", "smaller", status=2)
    assert "quantized already" in again.stderr


def test_every_back_end_computes_int8_alike(data):
    model = FIXTURES / "model-v2-int8.safetensors"
    wanted = probabilities(model, data, "--device", "reference")
    assert probabilities(model, data, "--device", "cpu") == pytest.approx(wanted, abs=2e-3)
    on_gpu = probabilities(model, data, "--device", "cuda", env=emulated_gpu("float_seconds=100"))
    assert on_gpu == pytest.approx(wanted, abs=2e-3)


@pytest.mark.parametrize(("slow", "fast"), [("int8", "bf16"), ("float", "int8")])
def test_on_a_gpu_a_quantized_model_computes_in_the_faster_form(data, slow, fast):
    model = FIXTURES / "model-v2-int8.safetensors"
    gpu = emulated_gpu(f"{slow}_seconds=100")
    done = run_flatout("eval", model, data, "--json", env=gpu)
    assert f"computes in {fast}" in done.stderr and json.loads(done.stdout)["top1"] == 1
    words = ["--mode", "infer", "--model", model, "-b", 2, "--steps", 1, "--per-op"]
    result = flatout_json("bench", *words, env=gpu)["results"][0]
    assert result["precision"] == fast
    assert any(op["op"] == "int8_conv" for op in result["ops"]) == (fast == "int8")


@pytest.mark.parametrize("bits", [8, 4])
def test_files_of_version_2_still_open(data, bits):
    assert flatout_json("eval", FIXTURES / f"model-v2-int{bits}.safetensors", data)["top1"] == 1


def test_a_sensitive_layer_stays_in_float(data):
    model = flatout_json("train", data, "--model", "mlp")["model"]
    with safe_open(model, "pt") as file:
        metadata = {"flatout": file.metadata()["flatout"]}
    weights = load_file(model)
    # One unit dwarfs the others, and the next layer ignores it.
    weights["fc1.bias"][0] = 1e5
    weights["fc2.weight"][:, 0] = 0
    save_file(weights, "odd", metadata)
    result = flatout_json("quantize", "odd", data, "--out", "small")
    assert result["spared_layers"] == ["fc2"] and result["agreement"] == 1


def test_a_residual_stream_that_only_float_layers_read_is_not_rounded(data):
    layers = [
        'name="stream"\ntype="conv"\nfilters=16\nsize=1',
        'name="norm"\ntype="layer_norm"',
        'name="branch"\ntype="conv"\nfilters=16\nsize=1',
        'type="add"\ninputs=["branch", "stream"]',
        'type="global_avg_pool"',
        'type="linear"\noutputs="classes"',
    ]
    Path("net.toml").write_text("".join(f"[[layer]]\n{keys}\n" for keys in layers))
    model = flatout_json("train", data, "--model", "net.toml", "--epochs", 3)["model"]
    assert flatout_json("quantize", model, data, "--out", "small")["spared_layers"] == []
    with safe_open("small", "pt") as file:
        quantization = json.dumps(json.loads(file.metadata()["flatout"])["quantization"])
    # Each name is there once: as an int8 layer, or as a rounded output.
    assert [quantization.count(f'"{name}"') for name in ("stream", "norm")] == [1, 1]


def test_it_warns_of_lost_accuracy_and_of_no_gain(tmp_path, data, model):
    (tmp_path / "blank").mkdir()
    Image.new("RGB", (12, 12), (95, 95, 95)).save(tmp_path / "blank" / "grey.png")
    done = run_flatout("quantize", model, "blank", "--val", data, "--out", "small")
    assert "accuracy drops" in done.stderr
    # Depthwise layers stay in float.
    Path("net.toml").write_text(
        "".join(
            f"[[layer]]\n{keys}\n"
            for keys in ['type="conv"\nfilters=96\nsize=3\ngroups=3']
            + ['type="conv"\nsize=7\npadding="same"\ngroups=96\nfilters=192']
            + ['type="global_avg_pool"', 'type="linear"\noutputs="classes"']
        )
    )
    grouped = flatout_json("train", data, "--model", "net.toml", "--epochs", 1)["model"]
    result = run_flatout("quantize", grouped, data / "red", "--out", "other", "--json")
    before, after = (json.loads(result.stdout)[key] for key in ("before", "after"))
    assert after["top1"] is None
    slow = after["images_per_second"] < 1.1 * before["images_per_second"]
    assert ("gains no speed" in result.stderr) == slow


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--out mine", "--force"),
        ("--out colours/x", "only read"),
        ("--out nowhere/x", "cannot write"),
        ("--out x --bits 5", "use 8 or 4"),
        ("", "--out"),
    ],
)
def test_bad_usage_loses_nothing(data, words, message):
    Path("mine").write_text("precious")
    model = FIXTURES / "model-v1.safetensors"
    assert message in run_flatout("quantize", model, data, *words.split(), status=2).stderr
    assert Path("mine").read_text() == "precious"


@full_size
@pytest.mark.parametrize(("bits", "points", "size"), [(8, 1, 0.3), (4, 3, 0.2)])
def test_resnet50_keeps_its_accuracy(bits, points, size):
    words = ["hf:timm/resnet50.a1_in1k", shared_data("photos"), "--bits", bits, "--out", "small"]
    result = flatout_json("quantize", *words, "--val", shared_data("imagenet-sample"))
    print(result)
    top1 = flatout_json("eval", "small", shared_data("imagenet-sample"))["top1"]
    assert top1 >= result["before"]["top1"] - points / 100
    assert result["after"]["bytes"] < size * result["before"]["bytes"]


@full_size
@pytest.mark.parametrize(
    "name",
    ["convnext_tiny.in12k_ft_in1k", "efficientnet_b0.ra_in1k", "mobilenetv3_small_100.lamb_in1k"],
)
def test_newer_networks_keep_their_accuracy_in_int8(name):
    words = [f"hf:timm/{name}", shared_data("photos"), "--out", "small"]
    result = flatout_json("quantize", *words, "--val", shared_data("imagenet-sample"))
    for form in ("before", "after"):
        print(
            name, form, {key: result[form][key] for key in ("top1", "bytes", "images_per_second")}
        )
    assert result["after"]["top1"] >= result["before"]["top1"] - 0.015
