"""Training in stages, folds, and the parts of the recipe that look at the data."""

import csv
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import timm
import tomllib
import torch
from conftest import BIN, emulated_gpu, flatout_json, make_classes, run_flatout, weights_of
from PIL import Image, ImageDraw
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_tensors

NETWORK = """
img-size = 16
[[layer]]
type = "conv"
filters = 48
size = 5
[[layer]]
type = "batch_norm"
[[layer]]
type = "relu"
[[layer]]
type = "conv"
filters = 32
size = 5
[[layer]]
type = "relu"
[[layer]]
name = "pool"
type = "global_avg_pool"
[[layer]]
name = "fc"
type = "linear"
outputs = "classes"
"""


@pytest.fixture
def backbone(tmp_path):
    """A small model that stands for published weights."""
    Path("net.toml").write_text(NETWORK)
    other = make_classes(tmp_path / "other", ("x", "y", "z"), seed=9)
    run = flatout_json("train", other, "--model", "net.toml", "--epochs", 3)
    return shutil.copy(run["model"], tmp_path / "backbone.safetensors")


@pytest.fixture
def dinov2():
    from huggingface_hub import hf_hub_download

    try:
        for name in ("config.json", "preprocessor_config.json", "model.safetensors"):
            hf_hub_download("facebook/dinov2-small", name)
    except OSError as error:
        pytest.skip(f"DINOv2 cannot be downloaded: {error}")


def draw_classes(folder, counts, draw, size=(32, 32)):
    """draw(pen, class number, random) works on grey noise."""
    random = np.random.default_rng(0)
    for number, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            image = Image.fromarray(random.integers(120, 160, (*size, 3), dtype=np.uint8))
            draw(ImageDraw.Draw(image), number, random)
            image.save(folder / name / f"{index}.png")
    return folder


def faint_tints(folder, count=40):
    def draw(pen, number, random):
        colour = np.clip(random.normal([150 + 25 * number, 150, 150], 20), 0, 255)
        pen.rectangle([4, 4, 28, 28], tuple(colour.astype(int)))

    return draw_classes(folder, {"dull": count, "rosy": count}, draw)


def staged(data, backbone, *flags, effort="quick", **options):
    return flatout_json("train", data, "--model", backbone, "--effort", effort, *flags, **options)


def config_of(run):
    return tomllib.loads((Path(run["run_dir"]) / "config.toml").read_text())


def stored_bytes(run):
    return sum(path.stat().st_size for path in Path(run["run_dir"], "features").iterdir())


def test_the_default_on_photos_is_dinov2_that_eval_and_timm_agree_with(tmp_path, dinov2):
    data = make_classes(tmp_path / "photos", count=5, size=(70, 90))
    run = flatout_json("train", data)
    assert run["run_dir"] == "runs/photos-dinov2"
    assert run["stages"][0]["description"] == "a head on frozen features at 168x168"
    assert run["val_top1"] == flatout_json("eval", run["run_dir"], data)["top1"] == 1

    tensors = load_tensors(run["model"])
    side = 14 * round((tensors["pos_embed"].shape[1] - 1) ** 0.5)
    twin = timm.create_model("vit_small_patch14_dinov2", img_size=side, num_classes=3).eval()
    twin.load_state_dict(tensors)
    photo = data / "red" / "0.png"
    pixels = np.array(Image.open(photo).resize((side, side), Image.BICUBIC)) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    wanted = twin(torch.tensor(pixels).float().permute(2, 0, 1)[None]).softmax(1)[0, 2].item()
    top = flatout_json("predict", run["model"], photo)["predictions"][0]["top"][0]
    assert (top["class"], top["probability"]) == ("red", pytest.approx(wanted, abs=1e-4))


def test_without_the_hub_photos_get_advice_and_tiny_images_a_small_network(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    photos = make_classes(tmp_path / "photos", count=3, size=(70, 70))
    error = run_flatout("train", photos, status=2, env=offline).stderr
    assert "facebook/dinov2-small" in error and "--no-pretrained" in error
    assert not Path("runs").exists()
    tiny = make_classes(tmp_path / "tiny", size=(32, 32))
    assert config_of(flatout_json("train", tiny, env=offline))["model"] == "cnn"


def test_only_the_head_changes_and_the_config_repeats_the_run(data, backbone, device):
    run = staged(data, backbone, "--device", device)
    before, after = load_file(backbone), load_file(run["model"])
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert {name for name in changed if "num_batches" not in name} == {"fc.weight", "fc.bias"}
    assert run["val_top1"] == 1
    again = flatout_json("train", "--config", Path(run["run_dir"], "config.toml"))
    assert weights_of(again) == weights_of(run)
    frozen = flatout_json("train", data, "--model", backbone, "--freeze", "backbone")
    assert len(frozen["stages"]) == 1


def test_the_validation_labels_choose_nothing(tmp_path, backbone):
    data, right = faint_tints(tmp_path / "tints"), faint_tints(tmp_path / "right", 41)
    wrong = tmp_path / "wrong"
    shutil.copytree(right / "dull", wrong / "rosy")
    shutil.copytree(right / "rosy", wrong / "dull")
    runs = [staged(data, backbone, "--val", val, effort="best") for val in (right, wrong)]
    assert len(runs[0]["stages"]) == 2
    assert runs[0]["val_top1"] == pytest.approx(1 - runs[1]["val_top1"])
    assert Path(runs[0]["model"]).read_bytes() == Path(runs[1]["model"]).read_bytes()


def test_fine_tuning_that_harms_is_not_kept(data, backbone):
    quick = staged(data, backbone)
    run = staged(data, backbone, "--epochs", 1, "--lr", 30)
    assert [stage["kept"] for stage in run["stages"]] == [True, False]
    assert Path(run["model"]).read_bytes() == weights_of(quick) != weights_of(run)
    assert run["val_top1"] == quick["val_top1"]


def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(tmp_path, backbone):
    data = faint_tints(tmp_path / "tints", 300)
    (data / "dull" / "broken.png").write_bytes(b"no image")
    flags = ["--epochs", 4, "--img-size", 48, "--threads", 1]
    unbroken = staged(data, backbone, *flags)
    words = ["train", data, "--model", backbone, "--effort", "quick", *flags, "--out", "broken"]
    stops = 0
    for turn in range(12):
        process = subprocess.Popen(
            [BIN / "flatout", *map(str, words)], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        assert any(line.startswith(b"Training") for line in process.stderr)
        time.sleep(0.03 * 1.5**turn)
        process.send_signal(signal.SIGKILL if turn % 2 else signal.SIGTERM)
        process.communicate()
        stops += process.returncode != 0
        words = ["train", "--resume", "broken"]
    run = flatout_json(*words)
    assert stops > 2
    assert weights_of(run) == weights_of(unbroken)
    assert Path(run["model"]).read_bytes() == Path(unbroken["model"]).read_bytes()
    assert (run["val_top1"], run["skipped"]) == (unbroken["val_top1"], unbroken["skipped"])
    assert len(run["skipped"]) == 1


def test_a_resumed_run_may_go_further_but_not_change_its_ground(tmp_path, backbone):
    data = faint_tints(tmp_path / "tints")
    folder = staged(data, backbone)["run_dir"]
    further = flatout_json("train", "--resume", folder, "--effort", "best")
    assert weights_of(further) == weights_of(staged(data, backbone, effort="best"))
    for flags, cause in [(["--effort", "quick"], "less"), (["--seed", 1], "--seed")]:
        assert cause in run_flatout("train", "--resume", folder, *flags, status=2).stderr
    replaced = staged(data, backbone, "--out", folder, "--force", "--epochs", 1)
    assert replaced["stages"][1]["description"].endswith("for 1 epoch")


def test_a_time_limit_leaves_a_model_from_part_of_the_images(tmp_path, backbone):
    data = faint_tints(tmp_path / "tints", 100)
    # Only a whole first pass can find near-copies and draw the split again.
    cut = staged(data, backbone, "--val-split", 0, "--time-limit", 0, effort="best")
    assert cut["ended"] == "time-limit"
    assert [stage["description"][-28:] for stage in cut["stages"]] == [
        "om 32 of the training images"
    ]
    assert flatout_json("eval", cut["run_dir"], data)["seen_in_training"] == 32
    whole = flatout_json("train", "--resume", cut["run_dir"], "--time-limit", "1h")
    assert weights_of(whole) == weights_of(staged(data, backbone, "--val-split", 0, effort="best"))


def test_going_on_from_a_run_computes_only_the_new_images(tmp_path, data, backbone):
    first = staged(data, backbone)
    shutil.move(draw_classes(tmp_path / "new", {"grey": 20}, lambda *_: None) / "grey", data)
    second = flatout_json("train", data, "--model", first["run_dir"])
    assert (second["val_top1"], second["val_samples"]) == (1, 16)
    assert stored_bytes(second) == stored_bytes(first) * 80 / 60
    with Path(second["run_dir"], "metrics.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 1
    names = [sorted(os.listdir(Path(run["run_dir"], "features"))) for run in (first, second)]
    assert names[0] == names[1]


def test_a_head_keeps_what_it_knew_of_classes_that_stay(tmp_path, data):
    first = flatout_json("train", data, "--model", "cnn", "--epochs", 3)
    more = make_classes(tmp_path / "more", ("amber", "blue", "red"), seed=1)
    second = flatout_json("train", more, "--model", first["run_dir"], "--epochs", 1, "--lr", 0)
    old, new = (load_file(run["model"])["fc.weight"] for run in (first, second))
    assert np.array_equal(new, [0 * old[0], old[0], old[2]])


@pytest.mark.parametrize("in_stages", [True, False])
def test_folds_score_each_image_by_a_model_that_never_saw_its_group(tmp_path, backbone, in_stages):
    """Each group has a colour of its own and a random label, so only a leak beats chance."""
    random = np.random.default_rng(0)
    rows = ["path,label,scene"]
    for scene in range(60):
        colour = random.integers(0, 250, 3)
        for frame in range(3):
            pixels = (colour + random.integers(0, 3, (16, 16, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / f"{scene}-{frame}.png")
            rows.append(f"{scene}-{frame}.png,{'ab'[scene % 2]},{scene}")
    Path("table.csv").write_text("\n".join(rows))
    flags = ["--model", backbone, "--effort", "quick"] if in_stages else ["--model", "mlp"]
    run = flatout_json("train", "table.csv", "--group-column", "scene", "--folds", 3, *flags)
    assert run["train_samples"] == run["cross_validation"]["samples"] == 180
    assert run["validation"] == run["cross_validation"]
    assert run["val_top1"] < 0.7
    easy = flatout_json("train", make_classes(tmp_path / "easy"), "--folds", 3, *flags)
    assert easy["val_top1"] > 0.9


def test_a_class_that_looks_like_another_is_named(tmp_path, backbone):
    data = draw_classes(tmp_path / "alike", {"good": 190, "bad": 10}, lambda *_: None)
    done = run_flatout("train", data, "--model", backbone, "--effort", "quick", "--json")
    assert 'warning: "bad" cannot be told apart' in done.stderr
    assert json.loads(done.stdout)["validation"]["never_predicted"] == ["bad"]


def test_a_small_class_is_not_ignored(tmp_path, backbone):
    data, even = faint_tints(tmp_path / "tints", 400), faint_tints(tmp_path / "even", 401)
    for index in range(16, 400):
        (data / "rosy" / f"{index}.png").unlink()

    def found(*flags):
        run = staged(data, backbone, "--val-split", 0, *flags)
        return flatout_json("eval", run["model"], even, "--score-seen")["per_class"][1]["top1"]

    assert found() > found("--class-weights", "none") + 0.1


def test_flips_and_crops_are_left_out_where_they_lose_the_label(tmp_path, data):
    def side(pen, number, random):
        left = 9 + 8 * number + random.integers(-1, 2)
        pen.rectangle([left, 8, left + 6, 24], "white")

    def edge(pen, number, random):
        left, top = random.choice([2, 56]), random.integers(2, 22)
        if number:
            pen.rectangle([left, top, left + 6, top + 8], "darkred")

    def settled(folder):
        config = config_of(flatout_json("train", folder, "--epochs", 1))
        return config["hflip"], config["pad"]

    assert settled(data) == (0.5, 1)
    assert settled(draw_classes(tmp_path / "sides", {"a": 40, "b": 40}, side)) == (0, 4)
    assert settled(draw_classes(tmp_path / "edges", {"a": 40, "b": 40}, edge, (32, 64))) == (0.5, 0)


@pytest.mark.parametrize("freeze", ["backbone", "..relu2"])
def test_frozen_layers_that_run_once_give_the_same_weights(data, backbone, freeze, device):
    words = ["train", data, "--model", backbone, "--freeze", freeze, "--augment", "none"]
    words += ["--epochs", 3, "--cache-form", "encoded", "--precision", "fp32", "--device", device]
    once = run_flatout(*words, "--out", "once").stderr
    always = run_flatout(*words, "--out", "always", "--cache", "off").stderr
    assert "run once for each image" in once and "run once" not in always
    found, wanted = (load_file(f"{name}/last.safetensors") for name in ("once", "always"))
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], atol=1e-5)


def test_stages_run_on_the_emulated_gpu(tmp_path, backbone):
    data = make_classes(tmp_path / "few", count=10)
    run = staged(data, backbone, "--device", "cuda", "--epochs", 1, "-b", 8, env=emulated_gpu())
    assert [stage["val_top1"] for stage in run["stages"]][0] == 1
    assert len(run["stages"]) == 2


def test_images_grow_from_scratch_unless_the_size_is_given(tmp_path):
    data = make_classes(tmp_path / "photos", count=3, size=(70, 70))
    words = ["train", data, "--model", "mobilenetv3_small_100", "--epochs", 5]
    grown = "112x112 from epoch 1, 168x168 from epoch 3, 224x224 from epoch 4"
    assert grown in run_flatout(*words).stderr
    assert "images grow" not in run_flatout(*words, "--img-size", 128).stderr
    error = run_flatout("train", data, "--model", "mlp", "--progressive", status=2).stderr
    assert "leave out --progressive" in error


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--effort", "most"], "quick, normal or best"),
        (["--effort", "best", "--no-pretrained"], "pretrained weights"),
        (["--effort", "best", "--ranks", 2], "one device"),
        (["--effort", "best", "--folds", 3, "--epochs", 2], "--epochs asks for fine-tuning"),
        (["--folds", 1], "from 2 to 100"),
    ],
)
def test_contradictions_are_refused(data, flags, cause):
    assert cause in run_flatout("train", data, *flags, status=2).stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ([(90, 120), (90, 120), (100, 200), (200, 200), (200, 200)], "168x168"),
        ([(70, 140)], "112x238"),
    ],
)
def test_only_oblong_images_get_an_oblong_input(dinov2, sizes, shape):
    """In the first set the median width is twice the median height, but few images are oblong."""
    for number, size in enumerate(sizes):
        for path in make_classes(
            Path(f"part{number}"), ("a", "b"), 5 // len(sizes), size, number
        ).glob("*/*"):
            Path("photos", path.parent.name).mkdir(parents=True, exist_ok=True)
            path.rename(f"photos/{path.parent.name}/{number}-{path.name}")
    said = run_flatout("train", "photos", "--effort", "quick", "--val-split", 0).stderr
    assert f"features at {shape}" in said
