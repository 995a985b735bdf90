"""Precisions and devices from the command line. The GPU here is the emulated one."""

import json
from pathlib import Path

import pytest
from conftest import emulated_gpu, flatout_json, full_size, make_classes, run_flatout, weights_of
from PIL import Image

FASHION = Path("/usr/share/datasets/fashion-mnist")


def test_without_a_gpu_auto_says_nothing_of_one_and_cuda_refuses(data):
    assert "GPU" not in run_flatout("train", data, "--epochs", 1).stderr
    assert "no GPU can be used" in run_flatout("train", data, "--device", "cuda", status=2).stderr
    assert "No GPU can be used" in run_flatout("devices").stderr


@pytest.mark.parametrize("library", ["cudnn", "cublas"])
def test_a_missing_library_is_named(data, library):
    done = run_flatout(
        "train", data, "--device", "cuda", env=emulated_gpu(f"no_{library}"), status=2
    )
    assert f"a library is missing (lib{library})" in done.stderr


def test_devices_shows_the_topology():
    devices = flatout_json("devices", env=emulated_gpu("cards=3"))["devices"]
    assert [device["name"] for device in devices] == [
        "cpu",
        "reference",
        "cuda:0",
        "cuda:1",
        "cuda:2",
    ]
    assert devices[2]["links"] == ["cuda:1: NVLink x2, peer access", "cuda:2: PCIe, peer access"]


def test_selftest_prints_a_table_and_fails_with_the_device():
    table = run_flatout("selftest", "--quick", "--device", "cpu").stdout
    assert all(
        word in table for word in ("conv_weight_grad", "training steps", "bf16", "All passed")
    )
    broken = run_flatout(
        "selftest", "--quick", "--precision", "fp32", env=emulated_gpu("no_barriers"), status=1
    )
    assert "FAILED" in broken.stdout


@pytest.mark.parametrize("flags", [[], ["--cache", "off"], ["--memory-limit", "1MB"]])
def test_the_gpu_trains_evaluates_and_records_its_choices(tmp_path, flags):
    data = make_classes(tmp_path / "photos", size=(20, 20), count=10)
    for file in data.glob("*/*.png"):
        Image.open(file).save(file.with_suffix(".jpg"))
        file.unlink()
    gpu = emulated_gpu()
    done = run_flatout(
        "train",
        data,
        "--model",
        "mlp",
        "--epochs",
        3,
        "--json",
        *flags,
        env=gpu,
        status=2 * ("1MB" in flags),
    )
    if "1MB" in flags:
        assert "even one 20x20 image needs" in done.stderr
        return
    assert (
        "Emulated GPU" in done.stderr and ", bf16," in done.stderr and "warning" not in done.stderr
    )
    run = json.loads(done.stdout)
    config = (Path(run["run_dir"]) / "config.toml").read_text()
    assert f'gpu-cache = "{"off" if flags else "on"}"' in config and "gpu-decode = " in config
    assert run["val_top1"] == 1
    assert (
        flatout_json("eval", run["model"], data, env=gpu)["top1"]
        == flatout_json("eval", run["model"], data)["top1"]
    )


def test_an_fp16_run_resumes_with_its_loss_scale(data):
    words = ["train", data, "--precision", "fp16", "--schedule", "constant"]
    done = run_flatout(*words, "--epochs", 4, "--json")
    assert "not faster than fp32" in done.stderr
    half = flatout_json(*words, "--epochs", 2)["run_dir"]
    assert weights_of(flatout_json("train", "--resume", half, "--epochs", 4)) == weights_of(
        json.loads(done.stdout)
    )


@full_size
def test_half_precisions_reach_the_accuracy_of_fp32():
    words = ["train", FASHION, "--model", "cnn", "--epochs", 3, "--precision"]
    top1 = {name: flatout_json(*words, name)["val_top1"] for name in ("fp32", "fp16", "bf16")}
    print(top1)
    assert all(abs(value - top1["fp32"]) <= 0.005 for value in top1.values())
