"""Heat maps, nearest images, features, pages of scores, and comparisons of runs."""

import json
import shutil
from itertools import chain, cycle
from pathlib import Path

import flatout
import numpy as np
import pytest
import torch
import torchvision
from conftest import emulated_gpu, flatout_json, full_size, make_classes, run_flatout, shared_data
from PIL import Image, ImageOps
from safetensors import safe_open
from safetensors.torch import save_file
from scipy import stats

SQUASH = ["--fit", "squash", "--mean", 0.5, "--std", 0.25]


@pytest.fixture
def resnet():
    """With random weights, and images for it."""
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=4).eval()
    save_file(network.state_dict(), "resnet.safetensors")
    coarse = np.random.default_rng(0).integers(0, 256, (3, 4, 5, 3), np.uint8)
    Path("images").mkdir()
    images = [Image.fromarray(pixels).resize((160, 128), Image.NEAREST) for pixels in coarse]
    for number, image in enumerate(images):
        image.save(f"images/{number}.png")
    batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
    return (
        network,
        (batch - 0.5) / 0.25,
        ["resnet.safetensors", "images", "--img-size", "128x160", *SQUASH],
    )


@pytest.mark.parametrize("asked", [None, 2])
def test_heat_maps_are_grad_cam_for_a_resnet(resnet, asked):
    network, batch, flags = resnet
    found = flatout_json("explain", *flags, *(["--class", asked] if asked else []))["explanations"]
    maps = []
    network.layer4.register_forward_hook(lambda _layer, _input, output: maps.append(output))
    logits = network(batch)
    classes = [asked or int(row.argmax()) for row in logits]
    (gradients,) = torch.autograd.grad(logits[range(3), classes].sum(), maps)
    wanted = (gradients.mean((2, 3), keepdim=True) * maps[0]).sum(1).relu().detach()
    assert wanted.max() > 0
    wanted /= wanted.amax((1, 2), keepdim=True).clamp(min=1e-30)
    assert [one["index"] for one in found] == classes
    assert (torch.tensor([one["heat"] for one in found]) - wanted).abs().max() < 1e-3


def test_features_are_pytorchs_in_both_formats_and_from_python(resnet):
    network, batch, flags = resnet
    network.fc = torch.nn.Identity()
    wanted = network(batch).detach().numpy()
    paths = [f"images/{number}.png" for number in range(3)]
    for _ in range(2):
        run_flatout("embed", *flags, "--out", "f.npy")
        run_flatout("embed", *flags, "--out", "f.safetensors")
    assert np.abs(np.load("f.npy") - wanted).max() < 1e-4 * wanted.max()
    assert json.loads(Path("f.paths.json").read_text())["paths"] == paths
    with safe_open("f.safetensors", "np") as file:
        assert np.array_equal(file.get_tensor("features"), np.load("f.npy"))
        assert json.loads(file.metadata()["paths"]) == paths

    save_file(network.state_dict(), "headless.safetensors")
    options = {"img_size": "128x160", "fit": "squash", "mean": 0.5, "std": 0.25}
    found = flatout.embed("headless.safetensors", "images", **options)
    assert found.paths == paths and np.array_equal(found.features, np.load("f.npy"))
    in_memory = flatout.load("resnet.safetensors", **options).embed(
        [Image.open(path) for path in paths]
    )
    assert np.array_equal(in_memory.features, found.features)

    np.save("mine.npy", wanted)
    for name in ("mine.npy", "headless.safetensors"):
        assert "--force" in run_flatout("embed", *flags, "--out", name, status=2).stderr


def plant_patches(folder, pairs, side):
    """Puts each patch on its background, for two classes in turn. Returns the patches' middles."""
    random, size, middles = np.random.default_rng(len(folder)), side // 3, {}
    for number, (background, patch) in enumerate(pairs):
        image = background.convert("RGB").resize((side, side))
        top, left = random.integers(0, side - size + 1, 2).tolist()
        image.paste(ImageOps.fit(patch, (size, size)), (left, top))
        path = Path(folder, "ab"[number % 2], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
        middles[str(path)] = (np.array([top, left]) + size / 2) / side
    return middles


def patterns_on_noise(count):
    noise = np.random.default_rng(0).integers(60, 160, (count, 32, 32, 3), np.uint8)
    y, x = np.mgrid[:64, :64, :1][:2]
    stripes, checks = y // 8 % 2 * (255, 0, 255), (y // 16 + x // 16) % 2 * (0, 255, 255)
    patches = [Image.fromarray(np.uint8(pattern)) for pattern in (stripes, checks)]
    return list(zip(map(Image.fromarray, noise), cycle(patches)))


def flowers_on_scenes():
    kinds = [sorted(shared_data("photos").glob(f"{kind}*/*"))[:150] for kind in ("dais", "sunfl")]
    flowers = chain.from_iterable(zip(*kinds, strict=True))
    scenes = sorted((shared_data("scenes") / "images").iterdir())[:1800:6]
    return list(zip(map(Image.open, scenes), map(Image.open, flowers), strict=True))


def share_on_the_patch(pairs, side, *flags):
    plant_patches("train", pairs[20:], side)
    # Without this class, a model could know one of the others by its lack of a patch.
    Path("train/plain").mkdir()
    for number, (background, _) in enumerate(pairs[20::2]):
        background.convert("RGB").resize((side, side)).save(f"train/plain/{number}.png")
    middles = plant_patches("new", pairs[:20], side)
    run = flatout_json("train", "train", "--img-size", side, "--fit", "squash", *flags)
    hits = []
    for one in flatout_json("explain", run["model"], "new", "--nearest", 0)["explanations"]:
        heat = np.array(one["heat"])
        peak = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
        # The hottest cell overlaps the patch.
        hits.append((np.abs(peak - middles[one["path"]]) < 1 / 6 + 0.5 / len(heat)).all())
    print(flags[1], f"top-1 {run['val_top1']:.2f}, on the patch {np.mean(hits):.2f}")
    assert run["val_top1"] >= 0.85, "the patch does not decide the class for this model"
    return np.mean(hits)


@pytest.mark.parametrize("network", ["mlp", "cnn", "cnn_bn"])
def test_heat_falls_on_the_patch_that_decides_the_class(network):
    flags = ["--model", network, "--epochs", 8, "--augment", "none"]
    assert share_on_the_patch(patterns_on_noise(400), 32, *flags) >= 0.8


@full_size
@pytest.mark.parametrize(
    "network",
    [
        "vit_small_patch14_dinov2",
        "vit_tiny_patch16_224",
        "convnext_tiny",
        "efficientnet_b0",
        "mobilenet_v2",
        "mobilenetv3_small_100",
    ],
)
def test_the_same_for_pretrained_families(network):
    flags = ["--model", network, "--effort", "quick"]
    assert share_on_the_patch(patterns_on_noise(80), 224, *flags) >= 0.8


# Frozen, the smaller networks learn this too poorly for the flower to decide their answer.
@full_size
@pytest.mark.parametrize("network", ["vit_small_patch14_dinov2", "convnext_tiny"])
def test_the_same_for_a_flower_on_a_landscape(network):
    flags = ["--model", network, "--effort", "quick"]
    assert share_on_the_patch(flowers_on_scenes(), 224, *flags) >= 0.8


@full_size
@pytest.mark.parametrize("network", ["resnet18", "alexnet", "googlenet"])
def test_the_same_for_families_that_are_trained_whole(network):
    flags = ["--model", network, "--pretrained" if network == "resnet18" else "--no-pretrained"]
    flags += ["--epochs", 5, "-b", 8, "--lr", 1e-3 if network == "resnet18" else 1e-4]
    assert share_on_the_patch(patterns_on_noise(100), 160, *flags, "--augment", "none") >= 0.8


@full_size
def test_the_same_for_vgg_under_a_solved_head():
    torch.manual_seed(0)
    save_file(torchvision.models.vgg16(num_classes=3).state_dict(), "vgg16.safetensors")
    flags = ["--model", "vgg16.safetensors", "--effort", "quick"]
    assert share_on_the_patch(patterns_on_noise(100), 224, *flags) >= 0.8


def test_an_explanation_shows_the_nearest_training_images_while_they_are_there(browser):
    data = make_classes(Path("d"), ("<i>a", "b", "c"))
    run_flatout("train", data, "--model", "cnn", "--epochs", 3, "--val-split", 0, "--out", "run")
    query = shutil.copy(data / "<i>a/3.png", "query.png")
    (found,) = flatout_json("explain", "run", query)["explanations"]
    assert found["nearest"][0]["path"].endswith("<i>a/3.png")
    assert [one["label"] for one in found["nearest"]] == ["<i>a"] * 4
    browser.open(Path("explanation.html"))
    assert browser.texts("#image-1 dd")[0] == "<i>a"
    assert (
        browser.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 6
    )
    assert not browser.problems
    for _ in range(2):
        run_flatout("explain", "run", query, query, "--out", "why.png", "--nearest", 2)
    assert Image.open("why.png").size == (4 * 196 + 4, 2 * 196 + 4)
    assert "--force" in run_flatout("explain", "run", "d/b/0.png", "--out", query, status=2).stderr

    (on_gpu,) = flatout_json(
        "explain", "run", query, "--nearest", 0, "--device", "cuda", env=emulated_gpu()
    )["explanations"]
    assert np.abs(np.array(on_gpu["heat"]) - found["heat"]).max() < 0.02
    data.rename("elsewhere")
    assert "left out" in run_flatout("explain", "run", query).stderr
    assert flatout_json("explain", "run", query, "--data", "elsewhere")["explanations"][0][
        "nearest"
    ]


def test_eval_writes_the_scores_and_the_mistakes_with_heat_maps(data, browser):
    run_flatout("train", data, "--model", "cnn", "--epochs", 3, "--out", "run")
    new = make_classes(Path("new"), seed=1)
    shutil.move(new / "red/0.png", new / "blue/moved.png")
    for _ in range(2):
        scored = flatout_json("eval", "run", new, "--html", "scores.html")
    browser.open(Path("scores.html"))
    assert browser.texts("#figures strong")[0] == f"{100 * scored['top1']:.1f}%"
    assert browser.texts("#mistakes .path") == ["new/blue/moved.png"]
    assert (
        browser.evaluate("document.querySelector('#best > :first-child .heat').naturalWidth") == 12
    )
    assert len(browser.rows("#classes tbody")) == 3
    assert not browser.texts("#curves") and not browser.problems
    run_flatout("eval", "run", new, "--html", "run/report.html", status=2)


def test_a_comparison_tells_a_real_gap_from_noise(browser):
    data = make_classes(Path("d"), count=100)
    for name, flags in (("<a>", []), ("same", ["--weight-decay", 0.02]), ("poor", ["--lr", 1e-7])):
        run_flatout("train", data, "--model", "cnn", "--epochs", 3, "--out", name, *flags)
    found = flatout_json("compare", "<a>", "same", "poor")
    assert found["best"] == "<a>" and found["differences"].keys() == {"lr", "weight-decay"}
    _, same, poor = (run["gap"] for run in found["runs"])
    assert not same["more_than_noise"] and poor["more_than_noise"]
    # All of the good run's answers are right, so the test is that of one proportion.
    reach = stats.norm.isf(0.025 / 3) * np.sqrt(poor["size"] * (1 - poor["size"]) / 60) + 1 / 60
    assert (poor["shared_images"], poor["interval"][0]) == (60, pytest.approx(poor["size"] - reach))
    browser.open(Path("comparison.html"))
    assert browser.texts(".legend span") == ["<a>", "same", "poor"] * 3
    assert len(browser.texts("circle")) == 27 and not browser.problems

    data.rename("elsewhere")
    assert "is not scored" in run_flatout("compare", "same", "poor").stderr
    assert flatout_json("compare", "same", "poor", "--val", "elsewhere")["runs"][1]["gap"][
        "more_than_noise"
    ]
    assert "not a run folder" in run_flatout("compare", "same", "elsewhere", status=2).stderr
