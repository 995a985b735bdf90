"""Other programs' models give what those programs give, or are refused by name."""

import json
import re
import shutil
from pathlib import Path

import flatout
import numpy as np
import onnxruntime
import pytest
import timm
import torch
import torchvision
from agreement import made_unusual
from conftest import FIXTURES, flatout_json, make_classes, run_flatout
from foreign import close_to, noise_image, predicted, save_timm_folder
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn
from torchvision import transforms

import onnx

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FLAGS = ["--mean", "0.2,0.3,0.4", "--std", 0.5, "--crop-pct", 0.5]


@pytest.fixture(autouse=True)
def image(scratch_home):
    return noise_image(70, 50)


@pytest.fixture(scope="module")
def twelve():
    return resnet(num_classes=12)


def resnet(**arguments):
    torch.manual_seed(0)
    return made_unusual(timm.create_model("resnet18", **arguments)).eval()


def save_as_timm_does(network, recipe=None, **config):
    save_timm_folder(network, "net", {"img_size": 32} | (recipe or {}))
    edit_config(**config)


def edit_config(**changes):
    path = Path("net/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def scores_in_timm(network, image, size=32, mean=MEAN, std=DEVIATION, crop_pct=0.95):
    transform = timm.data.create_transform(
        size, interpolation="bicubic", mean=mean, std=std, crop_pct=crop_pct
    )
    with torch.no_grad():
        return network(transform(image)[None])[0].double()


def recipe_in(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["flatout"])["preprocessing"]


def assert_has_the_flags(recipe):
    assert recipe["mean"] == pytest.approx([0.2, 0.3, 0.4]) and recipe["std"] == [0.5] * 3
    assert (recipe["crop_mode"], recipe["crop_pct"]) == ("center", 0.5)


def test_timm_settings_that_change_the_network_are_refused_by_name(twelve):
    save_as_timm_does(resnet(global_pool="max", act_layer="silu", output_stride=16))
    message = run_flatout("predict", "net", "image.png", status=2).stderr
    assert 'act_layer="silu", global_pool="max", output_stride=16' in message
    # The description also counts for weights of another name.
    Path("net/model.safetensors").rename("net/epoch-3.safetensors")
    assert "silu" in run_flatout("predict", "net/epoch-3.safetensors", "image.png", status=2).stderr
    torch.save(twelve.state_dict(), "net/pytorch_model.bin")
    assert "silu" in run_flatout("predict", "net/pytorch_model.bin", "image.png", status=2).stderr

    save_as_timm_does(twelve)
    plain = json.loads(Path("net/config.json").read_text())
    for named, change in {
        "future=1": {"model_args": {"future": 1}},
        'aa_layer="blur"': {"model_args": {"aa_layer": "blur"}},
        'global_pool="avgmax"': {"global_pool": "avgmax"},
        "label_offset=1": {"pretrained_cfg": plain["pretrained_cfg"] | {"label_offset": 1}},
        '"border"': {"pretrained_cfg": plain["pretrained_cfg"] | {"crop_mode": "border"}},
        'key "cat"': {"label_names": {"cat": 0}},
    }.items():
        edit_config(**plain | change)
        assert named in run_flatout("predict", "net", "image.png", status=2).stderr


def test_harmless_timm_settings_and_one_channel_are_honoured(image):
    network = resnet(num_classes=4, in_chans=1, output_stride=32, act_layer="relu", drop_rate=0.3)
    save_as_timm_does(network, {"mean": (0.4,), "std": (0.2,)})
    wanted = scores_in_timm(network, image.convert("L"), mean=(0.4,), std=(0.2,))
    image.convert("L").save("image.png")
    assert predicted("net")[1] == close_to(wanted.softmax(0))


def test_label_names_go_by_the_number_of_the_output(twelve, image):
    names = [f"kind {letter}" for letter in "abcdefghijkl"]
    save_as_timm_does(twelve, label_names=dict(enumerate(names)))
    assert predicted("net")[:2] == (names, close_to(scores_in_timm(twelve, image).softmax(0)))
    edit_config(label_names={10: "ten", 2: "two"})
    assert predicted("net")[0] == ["0", "1", "two", *map(str, range(3, 10)), "ten", "11"]
    edit_config(label_names=names[:5])
    found, _, messages = predicted("net")
    assert found == [*map(str, range(12))] and "run from 0 to 4" in messages
    edit_config(label_names=["twin", *names[1:11], "twin"])
    make_classes(Path("data"), ["twin"], count=1)
    assert 'several classes named "twin"' in run_flatout("eval", "net", "data", status=2).stderr


def test_one_logit_is_a_sigmoid(image):
    data = make_classes(Path("data"), ["no", "yes"], count=8, size=(32, 32))
    paths = sorted(data.glob("*/*.png"))
    network = resnet(num_classes=1)
    logits = torch.cat([scores_in_timm(network, Image.open(path)) for path in paths])
    # Five of those get "no", and the other image has a logit of 1 or -1.
    border = float(logits.sort().values[4:6].mean())
    gain = 1 / abs(float(scores_in_timm(network, image)) - border)
    network.fc.bias.data = (network.fc.bias.data - border) * gain
    network.fc.weight.data *= gain
    wanted = float(scores_in_timm(network, image).sigmoid())

    save_as_timm_does(network)
    assert predicted("net")[:2] == (["0", "1"], close_to([1 - wanted, wanted]))
    edit_config(label_names=["cat"])
    assert predicted("net")[:2] == (["not cat", "cat"], close_to([1 - wanted, wanted]))
    edit_config(label_names=["no", "yes"])
    right = (logits > border) == torch.tensor([path.parent.name == "yes" for path in paths])
    assert flatout_json("eval", "net", data)["top1"] == float(right.double().mean())

    run_flatout("export", "net", "--out", "two.onnx")
    assert predicted("two.onnx")[:2] == (["no", "yes"], close_to([1 - wanted, wanted]))
    still = ["--epochs", 1, "--lr", 0, "--freeze", "backbone", "--fit", "crop"]
    run = flatout_json("train", data, "--model", "net", *still)
    assert predicted(run["model"])[:2] == (["no", "yes"], close_to([1 - wanted, wanted]))


class Small(nn.Module):
    def __init__(self, first=lambda x: x, last=lambda x: x, outputs=3, gain=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = first, last
        self.conv, self.fc = nn.Conv2d(3, 4, 3, stride=4), nn.Linear(4 * 3 * 3, outputs)
        self.conv.weight.data *= gain
        self.fc.bias.data += 2

    def forward(self, x):
        return self.last(self.fc(self.conv(self.first(x)).relu().flatten(1)))


def in_onnx_runtime(network, pixels):
    torch.onnx.export(network, (pixels[None],), "net.onnx", input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession("net.onnx")
    return torch.tensor(session.run(None, {"x": pixels[None].numpy()})[0][0])


def per_channel(*values):
    return torch.tensor(values)[:, None, None]


@pytest.fixture
def pixels(image):
    small = image.resize((12, 12))
    small.save("image.png")
    return transforms.ToTensor()(small)


@pytest.mark.parametrize(
    ("white", "first", "gain"),
    [
        (1, lambda x: x - per_channel(*MEAN), 1),
        (1, lambda x: x * 255 - per_channel(124.0, 116.0, 104.0), 0.01),
        (1, lambda x: (x - 0.5) / per_channel(1.0, 0.5, 0.5), 1),
        (255, lambda x: x - per_channel(124.0, 116.0, 104.0), 0.01),
        (255, lambda x: x / 127.5 - 1, 1),
    ],
)
def test_a_graph_that_normalises_gets_plain_pixels(pixels, white, first, gain):
    wanted = in_onnx_runtime(Small(first, gain=gain), pixels * white).softmax(0)
    _, found, messages = predicted("net.onnx")
    assert found == close_to(wanted)
    assert f"mean 0,0,0 (--mean), deviation {1 / white:.3g}," in messages


def test_the_flags_describe_the_input_of_a_graph(pixels):
    wanted = in_onnx_runtime(Small(lambda x: x - 0.25), (pixels - 0.5) / 0.5).softmax(0)
    _, found, messages = predicted("net.onnx", "--mean", 0.5, "--std", 0.5)
    assert found == close_to(wanted)
    assert "--mean" not in messages and "no crop (--crop-pct)" in messages


def test_one_logit_in_onnx_and_quantized(pixels):
    normal = transforms.Normalize(MEAN, DEVIATION)(pixels)
    wanted = float(in_onnx_runtime(Small(outputs=1), normal).sigmoid())
    assert predicted("net.onnx")[1] == close_to([1 - wanted, wanted])
    Path("images").mkdir()
    for name in ("a.png", "b.png"):
        Image.open("image.png").save(f"images/{name}")
    run_flatout("quantize", "net.onnx", "images", "--out", "small")
    assert abs(wanted - 0.5) > 0.1
    assert predicted("small")[1] == pytest.approx([1 - wanted, wanted], abs=0.01)
    in_onnx_runtime(Small(last=torch.sigmoid, outputs=1), normal)
    assert predicted("net.onnx")[1] == close_to([1 - wanted, wanted])
    for cause, network in {
        "Sigmoid over several classes": Small(last=torch.sigmoid),
        "Softmax along another axis": Small(last=lambda x: x.softmax(0)),
        "gives one score": Small(last=torch.relu, outputs=1),
    }.items():
        in_onnx_runtime(network, normal)
        assert cause in run_flatout("predict", "net.onnx", "image.png", status=2).stderr


def test_a_network_whose_batch_norm_was_folded_away_is_fine_tuned_gently(data):
    layers = [layer for _ in range(8) for layer in (nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3))]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(3 * 12 * 12, 3)).eval()
    in_onnx_runtime(network, torch.zeros(3, 12, 12))

    one_step = ["--epochs", 1, "-b", 64]

    def first_layer(*flags):
        run = flatout_json("train", data, "--model", "net.onnx", *one_step, *flags)
        with safe_open(run["model"], "np") as file:
            return file.get_tensor("conv1.weight")

    start = first_layer("--lr", 0)
    gentle = np.abs(first_layer() - start).max()
    usual = np.abs(first_layer("--lr-factor", "backbone=1") - start).max()
    assert usual > 1e-4 and gentle == pytest.approx(usual / 100, rel=0.05)


def test_a_guess_is_told_and_the_flags_replace_it(twelve, image):
    torch.save(twelve.state_dict(), "bare.pth")
    _, found, messages = predicted("bare.pth", "--img-size", 32)
    assert found == close_to(scores_in_timm(twelve, image).softmax(0))
    for guess in ("resnet18", "0.485,0.456,0.406 (--mean)", "0.95 (--crop-pct)", "bicubic"):
        assert guess in messages
    wanted = scores_in_timm(twelve, image, 32, (0.2, 0.3, 0.4), (0.5,) * 3, 0.5).softmax(0)
    _, found, messages = predicted("bare.pth", "--img-size", 32, *FLAGS)
    assert found == close_to(wanted) and "--mean" not in messages
    model = flatout.load("bare.pth", img_size=32, mean=(0.2, 0.3, 0.4), std=0.5, crop_pct=0.5)
    top = sorted(model.predict("image.png", 12)[0].top, key=lambda guess: guess.class_index)
    assert [guess.probability for guess in top] == close_to(wanted)


def test_the_flags_are_stored_in_what_is_saved(data):
    model = FIXTURES / "model-v1-checksum.safetensors"
    run_flatout("export", model, "--out", "out.onnx", *FLAGS)
    metadata = {entry.key: entry.value for entry in onnx.load("out.onnx").metadata_props}
    assert_has_the_flags(json.loads(metadata["preprocessing"]))
    run_flatout("quantize", model, data, "--out", "small", *FLAGS)
    assert_has_the_flags(recipe_in("small"))
    assert "calibrated" in run_flatout("eval", "small", data, "--mean", 0, status=2).stderr
    assert flatout_json("eval", model, data)["top1"] == 1
    assert flatout_json("eval", model, data, "--mean", "[1, -1, -1]")["top1"] < 0.7
    for start in (model, "mlp"):
        run = flatout_json("train", data, "--model", start, "--epochs", 1, *FLAGS)
        assert_has_the_flags(recipe_in(run["model"]))
    resume = ["train", "--resume", run["run_dir"], "--epochs", 2]
    for flag, value in (("--mean", 0.1), ("--std", 0.1), ("--crop-pct", 0.9)):
        assert f"leave out {flag}" in run_flatout(*resume, flag, value, status=2).stderr
    assert_has_the_flags(recipe_in(flatout_json(*resume, "--std", "0.5,0.5,0.5")["model"]))


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--mean", "123.7,116.3,103.5"], "divide each number by 255"),
        (["--mean", "0,485"], "decimal points"),
        (["--mean", "nan"], "one number or three"),
        (["--std", "0"], "from 1e-06 to 1"),
        (["--crop-pct", "87.5"], "such as 0.875"),
        (["--crop-pct", "0.9", "--fit", "squash"], "--fit squash"),
    ],
)
def test_values_that_cannot_be_meant_are_refused(flags, advice):
    model = FIXTURES / "model-v1-checksum.safetensors"
    assert advice in run_flatout("predict", model, "image.png", *flags, status=2).stderr


def test_the_choice_among_state_dicts_is_told(twelve, image):
    weights = twelve.state_dict()
    average = {name: tensor.clone() if "fc" in name else tensor for name, tensor in weights.items()}
    average["fc.bias"][0] += 5
    torch.save({"model_ema": average, "model": weights, "rng": torch.get_rng_state()}, "both.pth")
    _, found, messages = predicted("both.pth", "--img-size", 32)
    assert found == close_to(scores_in_timm(twelve, image).softmax(0))
    assert 'using checkpoint["model"], not checkpoint["model_ema"];' in messages


def test_a_misfit_is_measured_against_the_network_that_was_named(data):
    torch.save(timm.create_model("mnasnet_050").state_dict(), "x.pth")
    flags = ["--model", "mobilenet_v2", "--pretrained", "x.pth"]
    message = run_flatout("train", data, *flags, status=2).stderr
    assert re.search(r"x.pth does not fit mobilenet_v2: features\.0\.0\.weight is missing", message)
    torch.save(Small().state_dict(), "x.pth")
    message = run_flatout("predict", "x.pth", "image.png", status=2).stderr
    assert "none of the built-in networks" in message and "resnet" not in message


@pytest.mark.parametrize("prefix", ["net.", "_orig_mod.", "model._orig_mod.module."])
def test_wrappers_and_a_loss_are_passed_over(twelve, image, prefix):
    weights = {prefix + name: tensor for name, tensor in twelve.state_dict().items()}
    torch.save({"state_dict": weights | {"criterion.weight": torch.ones(12)}}, "x.ckpt")
    wanted = scores_in_timm(twelve, image).softmax(0)
    assert predicted("x.ckpt", "--img-size", 32)[1] == close_to(wanted)
    if prefix == "net.":
        torch.save(weights | {"temperature": torch.ones(1)}, "x.ckpt")
        message = run_flatout("predict", "x.ckpt", "image.png", status=2).stderr
        assert "temperature is unexpected" in message


def test_a_head_after_dropout_predicts(twelve, image):
    weights = twelve.state_dict().items()
    torch.save({re.sub(r"^fc", "fc.1", name): tensor for name, tensor in weights}, "x.pth")
    _, found, messages = predicted("x.pth", "--img-size", 32)
    assert found == close_to(scores_in_timm(twelve, image).softmax(0)) and "dropout" in messages


@pytest.mark.parametrize("deep", [False, True])
def test_an_absent_or_deeper_head_is_only_for_fine_tuning(deep):
    network = torchvision.models.mobilenet_v2()
    # The first of these lies where the network's own head does.
    layers = [nn.Dropout(), nn.Linear(1280, 3), nn.ReLU(), nn.Linear(3, 3)]
    network.classifier = nn.Sequential(*layers) if deep else nn.Identity()
    torch.save(network.state_dict(), "x.pth")
    message = run_flatout("predict", "x.pth", "image.png", status=2).stderr
    assert ("classifier.3.weight" if deep else "has no head") in message
    data = make_classes(Path("data"), "012", count=2)
    still = ["--epochs", 1, "--lr", 0, "--img-size", 32, "--val-split", 0]
    done = run_flatout("train", data, "--model", "x.pth", *still, "--json")
    assert "new head (classifier.1)" in done.stderr
    trained = load_file(json.loads(done.stdout)["model"])
    assert torch.equal(trained["features.0.0.weight"], network.features[0][0].weight)


def test_a_repository_with_only_a_pickle(twelve, image, hub):
    folder = hub.repository("owner/net")
    save_timm_folder(twelve, folder, {"img_size": 32})
    (folder / "model.safetensors").unlink()
    assert "has neither" in run_flatout("predict", "hf:owner/net", "image.png", status=2).stderr
    shutil.rmtree("hub")
    torch.save(twelve.state_dict(), folder / "pytorch_model.bin")
    wanted = close_to(scores_in_timm(twelve, image).softmax(0))
    assert predicted(folder)[1] == wanted
    assert predicted("hf-hub:owner/net")[1] == wanted
    hub.asked.clear()
    assert predicted("hf:owner/net")[1] == wanted and hub.asked == []


def test_a_transformer_is_known_by_its_description_or_its_tensors(image):
    torch.manual_seed(0)
    settings = {"num_classes": 4, "img_size": (48, 32), "global_pool": "avg"}
    network = made_unusual(timm.create_model("vit_tiny_patch16_224", **settings)).eval()
    halves = (0.5,) * 3
    wanted = close_to(scores_in_timm(network, image, (48, 32), halves, halves, 0.9).softmax(0))
    save_timm_folder(network, "net")
    _, found, messages = predicted("net")
    assert found == wanted and "assumed" not in messages
    edit_config(model_args=settings | {"fc_norm": False, "num_heads": 6})
    message = run_flatout("predict", "net", "image.png", status=2).stderr
    assert "fc_norm=false, num_heads=6" in message
    edit_config(architecture="swin_tiny_patch4_window7_224")
    assert "swin_tiny" in run_flatout("predict", "net", "image.png", status=2).stderr

    Path("net/model.safetensors").rename("bare")
    assert "--img-size" in run_flatout("predict", "bare", "image.png", status=2).stderr
    _, found, messages = predicted("bare", "--img-size", "48x32")
    assert found == wanted and "vit_tiny_patch16_224 with its head on the mean patch" in messages


def test_a_transformer_at_another_size_resamples_its_positions_as_timm_does(image):
    torch.manual_seed(0)
    network = timm.create_model("vit_small_patch14_dinov2", num_classes=4, dynamic_img_size=True)
    made_unusual(network).eval().pos_embed.data.normal_()
    save_timm_folder(network, "net")
    wanted = scores_in_timm(network, image, (42, 56), crop_pct=1).softmax(0)
    assert predicted("net", "--img-size", "42x56")[1] == close_to(wanted)


def test_a_network_with_the_same_tensors_is_named():
    torch.save(timm.create_model("tf_efficientnet_b0", num_classes=2).state_dict(), "x.pth")
    messages = predicted("x.pth", "--img-size", 32)[2]
    assert "the network efficientnet_b0," in messages and "fits tf_efficientnet_b0" in messages


def test_numbered_folders_need_the_order_of_unnamed_outputs(tmp_path):
    names = sorted(map(str, range(12)))
    data = make_classes(tmp_path / "data", names, count=1)
    network = torchvision.models.resnet18(num_classes=12)
    network.fc.weight.data.zero_()
    network.fc.bias.data = torch.eye(12)[2]
    torch.save(network.state_dict(), "model.pth")
    assert "0, 1, 10, ..., 2" in run_flatout("eval", "model.pth", data, status=2).stderr

    Path("classes.txt").write_text("\n".join(names))
    scores = flatout_json("eval", "model.pth", data, "--classes", "classes.txt")["per_class"]
    assert [score["class"] for score in scores if score["top1"] == 1] == ["10"]
