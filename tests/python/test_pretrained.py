"""Published weights on real photos. FLATOUT_FULL=1 uses all 500 ImageNet samples, not 50."""

import os

import pytest
import timm
import torch
from conftest import flatout_json, make_classes, run_flatout, shared_data
from PIL import Image

RESNET50 = "timm/resnet50.a1_in1k"


def test_resnet50_picks_the_classes_that_timm_picks(tmp_path):
    paths = sorted(shared_data("imagenet-sample").glob("*/*.JPEG"))
    paths = paths if os.environ.get("FLATOUT_FULL") else paths[::10]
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
