"""Calibrated probabilities, unknown images, and sorting into folders."""

import csv
import json
import shutil
from pathlib import Path

import flatout
import numpy as np
import pytest
from conftest import (
    FIXTURES,
    emulated_gpu,
    flatout_json,
    full_size,
    make_classes,
    run_flatout,
    shared_data,
)
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def make_strangers(folder, count=20):
    """Grey checkerboards, which have nothing of the classes' colours."""
    Path(folder).mkdir()
    for number in range(count):
        squares = np.indices((12, 12)).sum(0) % 2 * (255 - number)
        Image.fromarray(squares.astype(np.uint8)).save(f"{folder}/{number}.png")
    return folder


def unknown_share(model, path, *flags, **where):
    found = flatout_json("predict", model, path, *flags, **where)["predictions"]
    return np.mean([one["unknown"] for one in found])


@pytest.fixture
def run():
    data = make_classes(Path("d"), count=100)
    return flatout_json("train", data, "--model", "cnn", "--epochs", 3, "--out", "run")


@pytest.mark.parametrize("effort", [None, "quick"])
def test_strangers_are_unknown_and_new_images_of_the_classes_are_not(run, effort):
    if effort:
        run = flatout_json("train", "d", "--model", run["model"], "--effort", effort)
    model = shutil.copy(run["model"], "alone.safetensors")
    new, strangers = make_classes(Path("new"), count=100, seed=1), make_strangers("strangers")
    run_flatout("quantize", model, "d", "--out", "small")
    for each in (model, "small"):
        assert unknown_share(each, strangers) == 1
        assert unknown_share(each, new) < 0.1
    assert flatout.load(model).predict("strangers/0.png")[0].unknown
    assert ": unknown;" in run_flatout("predict", model, "strangers/0.png").stdout
    # The threshold holds only for the input that it was found with.
    assert unknown_share(model, strangers, "--mean", 0.1) == 0


def test_a_gpu_in_half_precision_finds_the_same_strangers(run):
    flags = ["--device", "cuda", "--precision", "fp16"]
    assert unknown_share("run", make_strangers("strangers", 3), *flags, env=emulated_gpu()) == 1
    assert unknown_share("run", "d/red/0.png", *flags, env=emulated_gpu()) == 0


def test_an_older_model_knows_no_strangers_and_a_damaged_rule_is_refused(run):
    assert unknown_share(FIXTURES / "model-v1.safetensors", make_strangers("strangers")) == 0
    with safe_open(run["model"], "np") as file:
        metadata = {key: text for key, text in file.metadata().items() if "checksum" not in key}
    rule = json.loads(metadata["flatout_unknown"])
    for change in ({"centres": rule["centres"][1:]}, {"threshold": 7}):
        save_file(
            load_file(run["model"]),
            "bad",
            metadata | {"flatout_unknown": json.dumps(rule | change)},
        )
        assert "rule for unknown images" in run_flatout("predict", "bad", "d", status=2).stderr


def test_a_plain_run_is_calibrated_without_a_change_of_class():
    flags = ["--model", "cnn", "--epochs", 4, "--label-smoothing", 0.4, "--out", "run"]
    run_flatout("train", make_classes(Path("d"), count=100), *flags)
    new = make_classes(Path("new"), seed=1)
    best, last = (flatout_json("eval", f"run/{name}.safetensors", new) for name in ("best", "last"))
    assert best["top1"] == last["top1"] == 1
    assert best["calibration_error"] < 0.05 and last["calibration_error"] > 0.15
    found = flatout_json("predict", "run", new)["predictions"]
    doubt = np.mean([1 - one["top"][0]["probability"] for one in found])
    assert best["calibration_error"] == pytest.approx(doubt, rel=1e-3)
    before = Path("run/best.safetensors").read_bytes()
    run_flatout("train", "--resume", "run")
    assert Path("run/best.safetensors").read_bytes() == before


def test_sorting_moves_and_replaces_nothing(run):
    new = make_classes(Path("new"), count=2, seed=1)
    make_strangers("new/strangers", 2)
    Path("names.txt").write_text("../up\nunknown\nred\n")
    Path("sorted/red").mkdir(parents=True)
    Path("sorted/red/0.png").write_text("mine")
    before = {path: path.read_bytes() for path in new.glob("*/*")}
    flags = ["predict", "run", new, "--classes", "names.txt", "--csv", "out.csv", "--sort"]
    for _ in range(2):
        run_flatout(*flags, "sorted")
    assert {path: path.read_bytes() for path in new.glob("*/*")} == before
    assert Path("sorted/red/0.png").read_text() == "mine"
    assert Path("sorted/red/0-2.png").read_bytes() == before[new / "red/0.png"]
    counts = {folder.name: len(list(folder.iterdir())) for folder in Path("sorted").iterdir()}
    assert counts == {"_.._up": 2, "unknown": 2, "red": 3, "unknown_": 2}
    with open("out.csv", encoding="utf-8-sig") as file:
        assert [row["unknown"] for row in csv.DictReader(file)] == ["false"] * 6 + ["true"] * 2

    run_flatout(*flags, "linked", "--link")
    assert Path("linked/red/1.png").readlink() == (new / "red/1.png").resolve()
    assert "only read" in run_flatout(*flags, "new/sorted", status=2).stderr
    archive = shutil.make_archive("d", "zip", "d")
    assert "needs files" in run_flatout("predict", "run", archive, "--sort", "s", status=2).stderr


@full_size
def test_the_default_model_of_flowers_is_calibrated_and_knows_no_scenes():
    run = flatout_json("train", shared_data("photos"), "--out", "run")
    with open("run/split.csv", encoding="utf-8-sig") as file:
        held_out = [row["path"] for row in csv.DictReader(file) if row["split"] == "val"]
    flowers = unknown_share("run", *held_out)
    scenes = unknown_share("run", shared_data("scenes") / "images")
    error = run["validation"]["calibration_error"]
    print(
        f"unknown: {scenes:.3f} of scenes, {flowers:.3f} of flowers; calibration error {error:.3f}"
    )
    assert scenes >= 0.95 and flowers <= 0.07 and error < 0.05
