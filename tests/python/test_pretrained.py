"""Published weights on real photos. FLATOUT_FULL=1 uses all 500 ImageNet samples and networks."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import timm
import torch
import transformers
from conftest import FULL, flatout_json, full_size, make_classes, run_flatout, shared_data
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file, save_file

RESNET50 = "timm/resnet50.a1_in1k"


def only_in_full(name):
    return pytest.param(name, marks=full_size)


@pytest.fixture
def photos():
    paths = sorted(shared_data("imagenet-sample").glob("*/*.JPEG"))
    return paths if FULL else paths[::170]


def side_by_side(model, photos, prepare, network, top=1):
    """For each photo, flatout's guesses, and the output of the other program's network."""
    with ThreadPoolExecutor(1) as pool, torch.no_grad():
        ours = pool.submit(flatout_json, "predict", model, *photos, "--top", top)
        theirs = [network(prepare(Image.open(path).convert("RGB"))) for path in photos]
    guesses = {one["path"]: one["top"] for one in ours.result()["predictions"]}
    return [guesses[str(path)] for path in photos], torch.cat(theirs)


def assert_same_classes(model, photos, prepare, network):
    guesses, logits = side_by_side(model, photos, prepare, network)
    wanted, names = logits.softmax(1), timm.data.ImageNetInfo()
    same, gaps = 0, []
    for (guess,), row in zip(guesses, wanted, strict=True):
        same += guess["index"] == int(row.argmax())
        gaps.append(abs(guess["probability"] - float(row[guess["index"]])))
        assert guess["id"] == names.index_to_label_name(guess["index"])
    classes = len(wanted.argmax(1).unique())
    print(f"{same} of {len(photos)} agree, in {classes} classes; largest gap {max(gaps):.1e}")
    assert same >= len(photos) * 497 / 500
    assert all(gap < 1e-4 for gap in gaps)
    assert classes > max(1, len(photos) / 10)


def published_by_timm(name):
    try:
        hf_hub_download(f"timm/{name}", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the hub does not give {name}: {error}")
    return timm.create_model(f"hf-hub:timm/{name}", pretrained=True).eval()


def timm_input(network):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return lambda image: transform(image)[None]


def transformers_input(name):
    # Its other backend only comes near to Pillow's resizing, with which the weights were made.
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    return lambda image: processor(image, return_tensors="pt").pixel_values


@pytest.mark.parametrize(
    "name", ["microsoft/resnet-50", only_in_full("google/vit-base-patch16-224")]
)
def test_classifiers_of_transformers(photos, name):
    network = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    assert_same_classes(f"hf:{name}", photos, transformers_input(name), lambda x: network(x).logits)


@pytest.mark.parametrize(
    "name",
    [
        "vit_small_patch16_224.augreg_in21k_ft_in1k",
        only_in_full("vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
        only_in_full("convnext_tiny.in12k_ft_in1k"),
        only_in_full("efficientnet_b0.ra_in1k"),
        "mobilenetv3_small_100.lamb_in1k",
        only_in_full("mobilenetv3_large_100.ra_in1k"),
        only_in_full("mobilenetv2_100.ra_in1k"),
    ],
)
def test_classifiers_of_timm(photos, name):
    network = published_by_timm(name)
    assert_same_classes(f"hf-hub:timm/{name}", photos, timm_input(network), network)


def assert_same_features(name, configs, head_name, photos, prepare, network):
    Path("net").mkdir()
    for file in configs:
        shutil.copy(hf_hub_download(name, file), Path("net", file))
    # A head that copies the features, and adds a score of 0 against which to read them.
    head = {f"{head_name}.weight": torch.eye(385, 384), f"{head_name}.bias": torch.zeros(385)}
    save_file(load_file(hf_hub_download(name, "model.safetensors")) | head, "net/model.safetensors")
    guesses, wanted = side_by_side("net", photos, prepare, network, top=385)
    in_order = [sorted(top, key=lambda guess: guess["index"]) for top in guesses]
    scores = torch.tensor([[guess["probability"] for guess in top] for top in in_order]).log()
    least = float(torch.cosine_similarity(scores[:, :-1] - scores[:, -1:], wanted).min())
    print(f"the least cosine of {len(photos)} is {least:.7f}")
    assert least >= 0.9999


def test_dinov2_features(photos):
    name = "facebook/dinov2-small"
    network = transformers.AutoModel.from_pretrained(name).eval()
    configs = ["config.json", "preprocessor_config.json"]
    prepare = transformers_input(name)
    assert_same_features(
        name, configs, "classifier", photos, prepare, lambda x: network(x).pooler_output
    )


@full_size
def test_dinov2_features_of_timm(photos):
    name = "vit_small_patch14_dinov2.lvd142m"
    network = published_by_timm(name)
    # At its 518 pixels, each photo takes seconds.
    some = photos[::25]
    assert_same_features(
        f"timm/{name}", ["config.json"], "head", some, timm_input(network), network
    )


def test_resnet50_picks_the_classes_that_timm_picks(tmp_path):
    paths = sorted(shared_data("imagenet-sample").glob("*/*.JPEG"))
    paths = paths if FULL else paths[::10]
    (tmp_path / "data").mkdir()
    for path in paths:
        (tmp_path / "data" / path.parent.name).symlink_to(path.parent)
    predictions = flatout_json("predict", f"hf:{RESNET50}", *paths)["predictions"]
    found = {prediction["path"]: prediction["top"][0] for prediction in predictions}

    network = timm.create_model(f"hf-hub:{RESNET50}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    names = timm.data.ImageNetInfo()
    correct = 0
    for path in paths:
        with torch.no_grad():
            wanted = network(transform(Image.open(path).convert("RGB"))[None])[0].softmax(0)
        guess = found[str(path)]
        assert guess["index"] == int(wanted.argmax()), path
        assert guess["probability"] == pytest.approx(float(wanted.max()), abs=1e-4), path
        assert guess["id"] == names.index_to_label_name(guess["index"])
        correct += guess["id"] == path.parent.name

    scored = flatout_json("eval", f"hf:{RESNET50}", tmp_path / "data")
    assert scored["samples"] == len(paths)
    assert scored["top1"] == correct / len(paths)


def test_photos_are_fine_tuned_by_default():
    done = run_flatout("train", shared_data("photos"), "--epochs", 1, "--img-size", 128)
    assert "pretrained resnet18" in done.stderr
    assert "new head" in done.stderr
    # Chance is 20%.
    assert float(done.stdout.split("top-1: ")[1].split("%")[0]) > 55


def test_without_a_network_the_way_out_is_named(tmp_path, monkeypatch):
    data = make_classes(tmp_path / "data", count=3, size=(80, 90))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "--no-pretrained" in run_flatout("train", data, status=2).stderr
    assert not (tmp_path / "runs").exists()
    for flags in (["--no-pretrained"], ["--model", "resnet18"]):
        done = run_flatout("train", data, "--epochs", 1, "--img-size", 32, *flags)
        assert "resnet18 at 32x32, from random weights" in done.stderr
