"""The build for 64-bit Arm beside this machine's. scripts/check-aarch64 makes it and runs these."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, ROOT, flatout_json, make_classes, run_flatout

SYSROOT = os.environ.get("FLATOUT_AARCH64_SYSROOT")
BUILD = ROOT / "build-aarch64"
MODELS = sorted(FIXTURES.glob("model-v[12]*.safetensors"))
pytestmark = pytest.mark.skipif(not SYSROOT, reason="scripts/check-aarch64 runs these")


def on_arm(*words):
    emulator = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", SYSROOT]
    command = [*emulator, BUILD / "bin/flatout", *map(str, words), "--json"]
    return json.loads(subprocess.check_output(command))


def probabilities(answer):
    rows = [sorted(one["top"], key=lambda top: top["index"]) for one in answer["predictions"]]
    return np.array([[top["probability"] for top in row] for row in rows])


def assert_same_predictions(model):
    images = make_classes(Path.cwd() / "new", count=1, size=(50, 60), seed=1)
    here = probabilities(flatout_json("predict", model, images))
    assert len(here) == 3
    # Logarithms, so that a confident model's small probabilities count too.
    there = probabilities(on_arm("predict", model, images))
    np.testing.assert_allclose(np.log(there), np.log(here), atol=2e-3, equal_nan=False)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_released_model_files_predict_the_same(model):
    assert_same_predictions(model)


@pytest.mark.parametrize(
    "flags",
    [
        "--effort quick --img-size 56",
        "--model resnet18 --pretrained --epochs 1 --img-size 64",
        "--model mobilenetv3_small_100 --pretrained --epochs 1 --img-size 64",
    ],
)
def test_models_trained_here_predict_the_same(data, flags):
    run_flatout("train", data, *flags.split(), "--out", "run")
    assert_same_predictions("run")


def test_a_model_trained_there_learns_and_predicts_the_same(data):
    run = on_arm("train", data, "--model", "cnn", "--epochs", 4, "--img-size", 12, "-b", 8)
    assert run["val_top1"] > 0.9
    assert_same_predictions(run["model"])


def test_neon_is_used_and_nothing_needs_aes():
    assert "NEON" in json.dumps(on_arm("devices"))
    # qemu has no core without AES. So: no such instruction, and no choice made at run time.
    command = [
        "aarch64-linux-gnu-objdump",
        "-dC",
        "--no-show-raw-insn",
        BUILD / "lib/libflatout.so",
    ]
    code = subprocess.check_output(command, text=True)
    assert re.search(r"\tfmla\tv", code)
    assert not re.search(r"\t(aes|sha|pmull)\w*\t|hwy::(SupportedTargets|GetChosenTarget)", code)
