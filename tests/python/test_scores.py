"""A score is never higher than the honest one without saying so."""

import csv
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from conftest import BIN, FIXTURES, flatout_json, make_classes, run_flatout, shared_data
from PIL import Image

# It learns the noise by heart, so that it scores 100% on what it has seen and 50% on the rest.
MEMORISE = ("--augment", "none", "--epochs", 30, "-b", 16, "--lr", 0.003)
LEARN_NOTHING = ("--epochs", 1, "--lr", 0)
QUICK = ("--model", "mlp", "--epochs", 2)


def noise(folder, count=50, seed=0, prefix=""):
    random = np.random.default_rng(seed)
    for name in ("a", "b"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            pixels = random.integers(0, 256, (8, 8, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{prefix}{number}.png")
    return folder


def memorise(data, *flags):
    return flatout_json("train", data, "--model", "mlp", *MEMORISE, *flags)


def split_of(run):
    with open(Path(run["run_dir"]) / "split.csv", encoding="utf-8-sig") as file:
        return {Path(row["path"]): row["split"] for row in csv.DictReader(file)}


def held_out(run):
    return {path for path, part in split_of(run).items() if part == "val"}


def top1_by_predict(model, paths):
    found = flatout_json("predict", model, *paths)["predictions"]
    return np.mean([one["top"][0]["class"] == Path(one["path"]).parent.name for one in found])


def double(data):
    for path in list(data.glob("*/*")):
        shutil.copy(path, path.with_stem(f"{path.stem} (1)"))


@pytest.fixture
def run(tmp_path):
    return memorise(noise(tmp_path / "noise"), "--out", tmp_path / "run")


def test_the_run_lists_its_split_and_its_score_is_on_that(run):
    assert sorted(split_of(run).values()) == ["train"] * 80 + ["val"] * 20
    assert run["val_top1"] == top1_by_predict(run["model"], held_out(run))
    assert run["validation"]["images"].startswith("held out from")
    assert run["seen_in_training"] == 0


def test_eval_and_quantize_leave_out_what_was_trained_on(run, tmp_path):
    shutil.copytree("noise", "renamed")
    for path in Path("renamed").glob("*/*"):
        path.rename(path.with_stem(f"x{path.stem}"))
    run_flatout("data", "pack", "noise", "--out", "noise.pack")
    for model, data in [("run", "noise"), (run["model"], "renamed"), ("run", "noise.pack")]:
        found = flatout_json("eval", model, data)
        assert (found["samples"], found["seen_in_training"]) == (20, 80)
        assert (found["top1"], found["training_accuracy"]) == (run["val_top1"], False)
    assert "Left out: 80 images" in run_flatout("eval", "run", "noise").stdout

    on_purpose = flatout_json("eval", "run", "noise", "--score-seen")
    assert (on_purpose["samples"], on_purpose["training_accuracy"]) == (100, True)
    assert on_purpose["top1"] == top1_by_predict("run", ["noise"]) > run["val_top1"]

    for flags in [(), ("--val", "noise")]:
        small = flatout_json("quantize", "run", "noise", "--out", "small", *flags)
        assert (small["before"]["top1"], small["seen_in_training"]) == (run["val_top1"], 80)


def test_with_nothing_else_left_it_is_called_training_accuracy(tmp_path):
    data = noise(tmp_path / "noise")
    memorise(data, "--val-split", 0, "--out", "run")
    for command in [
        ("eval", "run", data),
        ("quantize", "run", data, "--out", "small"),
        ("train", data, "--model", "run", *LEARN_NOTHING),
        ("train", data, "--val", data, *QUICK),
    ]:
        assert "This is training accuracy" in run_flatout(*command).stdout


def test_the_record_is_not_in_the_model_that_people_share(run):
    shutil.copy(run["model"], "shared.safetensors")
    assert "no record" in run_flatout("eval", "shared.safetensors", "noise").stdout
    found = flatout_json("eval", "shared.safetensors", "noise")
    assert (found["samples"], found["seen_in_training"]) == (100, None)


def test_going_on_from_a_run_never_validates_on_what_it_trained_on(run, tmp_path):
    first = held_out(run)
    other_seed = flatout_json("train", "noise", "--model", "run", "--seed", 1, *LEARN_NOTHING)
    assert held_out(other_seed) == first
    assert other_seed["val_top1"] == run["val_top1"]
    assert other_seed["seen_in_training"] > 0

    noise(tmp_path / "noise", count=10, seed=1, prefix="new")
    more = flatout_json("train", "noise", "--model", "run", *LEARN_NOTHING, "--out", "second")
    assert held_out(more) > first
    assert [path.name[:3] for path in held_out(more) - first] == ["new"] * 4

    # The third run sees none of the first one's images, and the others are gone by then.
    flatout_json("train", noise(tmp_path / "other", seed=2), "--model", "second", "--out", "third")
    shutil.rmtree("run")
    shutil.rmtree("second")
    assert flatout_json("eval", "third", "noise")["seen_in_training"] == 96


def test_a_lost_record_is_worked_out_and_a_damaged_one_refused(run):
    record = Path("run/trained-on.bin")
    record.write_bytes(record.read_bytes()[:-3])
    assert "is damaged" in run_flatout("eval", "run", "noise", status=2).stderr
    record.unlink()
    assert flatout_json("eval", "run", "noise")["seen_in_training"] == 80
    Path("run/checkpoint.safetensors").unlink()
    assert flatout_json("eval", "run", "noise")["training_accuracy"]


def test_doubled_images_tell_no_more_than_single_ones(run, tmp_path):
    double(tmp_path / "noise")
    doubled = memorise("noise")
    assert {path.name.replace(" (1)", "") for path in held_out(doubled)} == {
        path.name for path in held_out(run)
    }
    low, high = doubled["validation"]["interval"]
    assert doubled["val_samples"] == 40
    assert low < 0.5 < high and high - low > 0.35


def clips(folder, frames):
    """Each clip is its own noise, which barely changes, and starts with a black frame."""
    for clip in range(40):
        pixels = np.random.default_rng(clip).integers(0, 200, (8, 8, 3), dtype=np.uint8)
        place = folder / "ab"[clip % 2] / f"clip{clip}"
        place.mkdir(parents=True, exist_ok=True)
        for frame in range(frames):
            Image.fromarray((pixels + frame) * (frame > 0)).save(place / f"{frame}.png")
    return folder


def test_frames_of_a_clip_are_never_scored_by_a_model_that_knows_the_clip(tmp_path):
    run = memorise(clips(tmp_path / "clips", 5), "--out", "run")
    sides = {(path.parent, part) for path, part in split_of(run).items()}
    assert len(sides) == 40
    assert (run["val_samples"], run["seen_in_training"]) == (8 * 4, 8)
    low, high = run["validation"]["interval"]
    assert low < 0.5 < high and high - low > 0.4
    assert memorise("clips", "--group-column", "none")["val_top1"] == 1
    assert flatout_json("eval", "run", clips(tmp_path / "clips", 7))["samples"] == 8 * 6


def test_a_patient_with_training_rows_is_not_validated_on(tmp_path):
    paths = sorted(noise(tmp_path / "noise", count=10).glob("*/*"))
    rows = [
        f"{path},{path.parent.name},{int(path.stem) // 2},{'val' if path.stem > '6' else 'train'}"
        for path in paths
    ]
    Path("scans.csv").write_text("\n".join(["path,label,patient,split", *rows]))
    run = flatout_json("train", "scans.csv", *QUICK, "--group-column", "patient")
    assert {path.stem for path in held_out(run)} == {"8", "9"}


def test_a_validation_part_loses_its_copies_of_training_images(tmp_path):
    noise(tmp_path / "data" / "train")
    fresh = list(noise(tmp_path / "data" / "val", count=10, seed=1, prefix="v").glob("*/*"))
    shutil.copytree("data/train", "data/val", dirs_exist_ok=True)
    run = memorise("data")
    assert (run["val_samples"], run["seen_in_training"]) == (20, 100)
    assert run["val_top1"] == top1_by_predict(run["model"], fresh)


def test_a_test_part_copied_from_training_gives_way_to_a_split(tmp_path):
    shutil.copytree(noise(tmp_path / "data" / "train"), "data/test")
    run = memorise("data")
    assert (run["train_samples"], run["val_samples"]) == (80, 20)
    assert run["val_top1"] < 0.85 and run["test"] is None


def test_no_epoch_is_chosen_on_a_lone_test_part(tmp_path):
    noise(tmp_path / "data" / "train")
    noise(tmp_path / "data" / "test", seed=1)
    run = memorise("data", "--out", "run")
    with open("run/metrics.csv") as file:
        curve = [float(row["val_top1"]) for row in csv.DictReader(file)]
    assert run["val_top1"] == curve[-1] < max(curve)
    best, last = (
        safetensors.numpy.load_file(f"run/{name}.safetensors") for name in ("best", "last")
    )
    assert all(np.array_equal(best[name], last[name]) for name in last)
    assert "Test top-1" in run_flatout("train", "--resume", "run").stdout
    assert "test part" in run_flatout("train", "--resume", "run", "--patience", 2, status=2).stderr

    patient = memorise("data", "--patience", 3)
    assert (patient["val_samples"], patient["test"]["samples"]) == (20, 100)


def test_test_data_is_scored_with_the_best_model(tmp_path):
    for seed, part in enumerate(["train", "val", "test"]):
        noise(tmp_path / "data" / part, seed=seed)
    own = memorise("data")
    given = memorise("data/train", "--val", "data/val", "--test", "data/test")
    assert own["test_top1"] == given["test_top1"] == top1_by_predict(own["model"], ["data/test"])
    assert own["val_top1"] == top1_by_predict(own["model"], ["data/val"])
    assert "test part" in own["test"]["images"]


def test_a_resumed_run_scores_its_best_model_on_the_images_as_they_are_now(data):
    before = flatout_json("train", data, "--model", "mlp", "--out", "run")
    assert before["val_top1"] == 1
    for path in held_out(before):
        if path.parent.name == "red":
            Image.new("RGB", (12, 12), (0, 0, 200 + int(path.stem))).save(path)
    after = flatout_json("train", "--resume", "run")
    assert after["val_top1"] == top1_by_predict(after["model"], held_out(before)) == 8 / 12


def test_a_model_that_always_says_good_is_shown_up(tmp_path):
    data = noise(tmp_path / "noise", count=190)
    for number in range(10, 190):
        (data / "b" / f"{number}.png").unlink()
    flags = ("train", data, *QUICK, "--class-weights", "1,0.000001", "--label-smoothing", 0)
    score = flatout_json(*flags)["validation"]
    assert (score["top1"], score["balanced_accuracy"]) == (0.95, 0.5)
    assert score["never_predicted"] == ["b"]
    # Wilson's interval of 38 in 40.
    z = 1.959964
    reach = z * math.sqrt(38 * 2 / 40 + z * z / 4)
    wanted = [(38 + z * z / 2 + sign * reach) / (40 + z * z) for sign in (-1, 1)]
    assert score["interval"] == pytest.approx(wanted, abs=1e-6)
    text = run_flatout(*flags).stdout
    assert "95.0% (95% interval 83.5% to 98.6%) on 40 images" in text
    assert "is 50.0%" in text and "Never predicted: b" in text


def test_a_damaged_checkpoint_gives_way_to_the_one_before(data):
    flags = ("--model", "mlp", "--schedule", "constant", "--checkpoint-every", "0s")
    unbroken = flatout_json("train", data, *flags, "--epochs", 3)
    flatout_json("train", data, *flags, "--epochs", 2, "--out", "run")
    path = Path("run/checkpoint.safetensors")
    path.write_bytes(path.read_bytes()[:-100])
    assert "the checkpoint before" in run_flatout("train", "--resume", "run", "--epochs", 3).stderr
    assert Path("run/best.safetensors").read_bytes() == Path(unbroken["model"]).read_bytes()


def test_what_a_run_writes_grows_no_faster_than_its_length(tmp_path):
    data = make_classes(tmp_path / "tiny", count=5, size=(2, 2))
    Path("net.toml").write_text('version = 1\n[[layer]]\ntype = "linear"\noutputs = "classes"\n')

    def bytes_written(epochs):
        # The counts of a child are added to those of the shell that waited for it.
        script = '"$0" train "$1" --model net.toml --epochs "$2" &>/dev/null && cat /proc/$$/io; :'
        words = ["bash", "-c", script, BIN / "flatout", data, str(epochs)]
        counts = subprocess.run(words, capture_output=True, text=True).stdout.split()
        return int(counts[counts.index("wchar:") + 1])

    assert bytes_written(1000) <= 15 * bytes_written(100)


def test_a_run_replaces_files_only_with_force(data):
    flatout_json("train", data, *QUICK, "--out", "run")
    before = Path("run/best.safetensors").read_bytes()
    assert "--force" in run_flatout("train", data, *QUICK, "--out", "run", status=2).stderr
    for flags in [("--model", "run"), ("--config", "run/config.toml")]:
        done = run_flatout("train", data, *flags, "--out", "run", "--force", status=2)
        assert "the input" in done.stderr
    assert Path("run/best.safetensors").read_bytes() == before
    again = flatout_json("train", data, *QUICK, "--seed", 1, "--out", "run", "--force")
    assert flatout_json("eval", "run", data)["samples"] == len(held_out(again)) == 12


def test_a_run_from_before_records_keeps_its_split_and_gets_a_record():
    shutil.copytree(FIXTURES / "run-v1", "run")
    make_classes(Path("colours"), count=5, size=(4, 4))
    resumed = flatout_json("train", "colours", "--resume", "run", "--time-limit", "1h")
    assert flatout_json("eval", "run", "colours")["seen_in_training"] == resumed["train_samples"]


def test_record_format_1_still_opens():
    shutil.copytree(FIXTURES / "run-v2", "run")
    found = flatout_json("eval", "run/finished.safetensors", "run/colours")
    assert (found["samples"], found["seen_in_training"]) == (11, 4)


def test_scores_on_real_photos_stay_honest(tmp_path):
    photos = shared_data("photos")
    data = tmp_path / "photos"
    for path in sorted(photos.rglob("*.jpg"))[::4]:
        (data / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, data / path.parent.name)
    flags = ("--model", "cnn", "--img-size", 32, "--epochs", 8)
    honest = flatout_json("train", data, *flags, "--out", "run")
    assert flatout_json("eval", "run", data)["top1"] == honest["val_top1"]
    double(data)
    low, high = flatout_json("train", data, *flags)["validation"]["interval"]
    assert low <= honest["val_top1"] <= high
