"""Runs that are broken off in every way, and go on to the same bits."""

import csv
import json
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, FIXTURES, flatout_json, make_classes, run_flatout, weights_of
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

# Everything that a step depends on: dropout, batch norm, mixing, parts, averages and a bad file.
RECIPE = [
    *("--model", FIXTURES / "network-v1.toml", "-b", 10, "--micro-batch", 4, "--ema", 0.9),
    *("--augment", "strong", "--clip-grad", 2, "--val-every", 37, "--threads", 2),
]
TIMELESS = ("epoch", "steps", "lr", "train_loss", "train_top1", "val_loss", "val_top1")


@pytest.fixture
def data(tmp_path):
    folder = make_classes(tmp_path / "colours", count=90)
    (folder / "red" / "7.png").write_bytes(b"")
    return folder


def start(*words):
    command = [BIN / "flatout", "train", *map(str, words), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until_training(process):
    assert any(line.startswith("Training:") for line in process.stderr)


def saved_steps(run):
    path = Path(run) / "last.safetensors"
    return int(load_file(path)["bn.num_batches_tracked"]) if path.exists() else 0


def wait_for_steps(run, steps):
    deadline = time.monotonic() + 120
    while saved_steps(run) < steps:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def outcome(run):
    folder = Path(run["run_dir"])
    with open(folder / "metrics.csv") as file:
        rows = [[row[key] for key in TIMELESS] for row in csv.DictReader(file)]
    results = [run[key] for key in ("steps", "val_top1", "skipped", "ended")]
    return weights_of(run), (folder / "best.safetensors").read_bytes(), rows, results


def fill_the_disk(run):
    """Resumes a copy of the run on a small file system, which fills up; and copies it back."""
    size = sum(path.stat().st_size + 4096 for path in Path(run).iterdir())
    script = f"""mount -t tmpfs -o size={size} none small || exit 77
        cp -a {run} small/ && ! cat /dev/zero >small/ballast || exit 77
        "$0" train --resume small/{run}; status=$?
        rm -r {run} && cp -a small/{run} . && exit $status"""
    Path("small").mkdir()
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, BIN / "flatout"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        print("no file system can be mounted here, so only the size limit stands for a full disk")
        return
    assert done.returncode == 1
    assert "No space left on device" in done.stderr


def cut_off_a_checkpoint(run):
    limit = (Path(run) / "checkpoint.safetensors").stat().st_size // 2
    done = run_flatout(
        *("train", "--resume", run),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "free some space" in done.stderr
    assert f"--resume {run}" in done.stderr


def test_kills_signals_and_a_full_disk_change_nothing(data):
    flags = [data, *RECIPE, "--epochs", 60]
    unbroken = flatout_json("train", *flags)
    assert len(unbroken["skipped"]) == 1

    chance = random.Random(0)
    words = [*flags, "--out", "run"]
    for number in [signal.SIGKILL] * 20 + [signal.SIGTERM, signal.SIGINT]:
        before = saved_steps("run")
        with start(*words, "--checkpoint-every", chance.choice(["0s", "0.002s"])) as process:
            wait_until_training(process)
            wait_for_steps("run", before + 1)
            time.sleep(chance.uniform(0, 0.01))
            process.send_signal(number)
            output, _ = process.communicate(timeout=120)
        assert process.returncode == -number
        if number != signal.SIGKILL:
            assert json.loads(output)["ended"] == "interrupted"
            assert json.loads(output)["steps"] == saved_steps("run")
        words = ["--resume", "run"]
    fill_the_disk("run")
    cut_off_a_checkpoint("run")
    assert 22 <= saved_steps("run") < unbroken["steps"]

    resumed = flatout_json("train", "--resume", "run", "--checkpoint-every", "5m")
    assert outcome(resumed) == outcome(unbroken)
    assert not list(Path("run").glob(".*"))
    assert outcome(flatout_json("train", *flags, "--resume", "run")) == outcome(unbroken)


def test_a_signal_just_as_training_is_announced_stops_it_in_order(data):
    with start(data, *RECIPE, "--epochs", 60) as process:
        wait_until_training(process)
        process.terminate()
        output, _ = process.communicate(timeout=120)
    assert process.returncode == -signal.SIGTERM
    assert json.loads(output)["ended"] == "interrupted"


def test_a_time_limit_leaves_a_model_and_a_way_on(data):
    flags = [data, *RECIPE, "--epochs", 9, "--patience", 2, "--lr", 0.03]
    unbroken = flatout_json("train", *flags)
    done = run_flatout("train", *flags, "--out", "my run", "--time-limit", "0s")
    assert "flatout train --resume 'my run'" in done.stdout
    stopped = flatout_json("train", "--resume", "my run")
    assert (stopped["steps"], stopped["ended"]) == (2, "time-limit")
    assert flatout_json("eval", stopped["model"], data)["samples"] == 269 - 2 * 10
    resumed = flatout_json("train", "--resume", "my run", "--time-limit", "1h")
    assert weights_of(resumed) == weights_of(unbroken)


def test_a_run_goes_on_for_more_epochs_after_its_data_moved(data):
    flags = ["--schedule", "constant", "--model", "cnn"]
    longer = flatout_json("train", data, *flags, "--epochs", 3)
    flatout_json("train", data, *flags, "--epochs", 1, "--out", "run")
    moved = data.rename("elsewhere")
    resumed = flatout_json("train", moved, "--resume", "run", "--epochs", 3)
    assert weights_of(resumed) == weights_of(longer)


def test_a_run_killed_before_its_first_checkpoint_starts_over(data):
    unbroken = flatout_json("train", data, "--epochs", 1)
    Path("run").mkdir()
    shutil.copy(Path(unbroken["run_dir"]) / "config.toml", "run")
    assert weights_of(flatout_json("train", "--resume", "run")) == weights_of(unbroken)


def test_models_are_restored_from_the_checkpoint(data):
    run = flatout_json("train", data, "--epochs", 1)
    before = outcome(run)
    for name in ("best.safetensors", "last.safetensors", "metrics.csv"):
        (Path(run["run_dir"]) / name).unlink()
    assert outcome(flatout_json("train", "--resume", run["run_dir"])) == before


def test_what_would_make_it_another_run_is_refused(data):
    run = flatout_json("train", data, "--epochs", 1, "--out", "run")
    before = weights_of(run), Path("run/config.toml").read_text()
    for change in (
        *("--seed 4", "--batch-size 5", "--optimizer sgd", "--model mlp", "--img-size 20"),
        *("--ema 0.9", "--freeze conv1", "--out other"),
    ):
        message = run_flatout("train", "--resume", "run", *change.split(), status=2).stderr
        assert change.split()[0] in message
    (data / "blue" / "3.png").rename(data / "blue" / "three.png")
    assert "the data now has" in run_flatout("train", "--resume", "run", status=2).stderr
    assert (weights_of(run), Path("run/config.toml").read_text()) == before


def test_two_processes_cannot_train_one_run(data):
    with start(data, "--epochs", 100000, "--out", "run") as process:
        try:
            wait_until_training(process)
            assert "another flatout" in run_flatout("train", "--resume", "run", status=2).stderr
        finally:
            process.kill()


def test_damaged_and_newer_checkpoints_are_refused(data):
    flatout_json("train", data, "--epochs", 1, "--out", "run")
    path = Path("run/checkpoint.safetensors")
    whole = path.read_bytes()
    with safe_open(path, "np") as file:
        metadata = file.metadata() | {"flatout_checkpoint": "99"}
    save_file(load_file(path), "newer", metadata)
    middle = len(whole) // 2
    for content, cause in (
        (Path("newer").read_bytes(), "version 99"),
        (whole[:middle], "cut off"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "checksum"),
        (Path("run/last.safetensors").read_bytes(), "not a checkpoint"),
    ):
        path.write_bytes(content)
        assert cause in run_flatout("train", "--resume", "run", status=2).stderr
    path.unlink()
    assert "--model run" in run_flatout("train", "--resume", "run", status=2).stderr


def test_divergence_never_replaces_a_good_checkpoint(data):
    flags = ["--optimizer", "sgd", "--schedule", "constant", "--val-split", 0]
    good = flatout_json("train", data, *flags, "--epochs", 1, "--out", "run")
    before = weights_of(good)
    run_flatout("train", "--resume", "run", "--epochs", 3, "--lr", 1e20, status=1)
    assert weights_of(good) == before == Path(good["model"]).read_bytes()
    assert flatout_json("train", "--resume", "run", "--lr", 0.01)["steps"] == 3 * good["steps"]


@pytest.mark.parametrize("version", [1, 2])
def test_every_checkpoint_format_still_opens(version):
    shutil.copytree(FIXTURES / f"run-v{version}", "run")
    make_classes(Path("colours"), count=5, size=(4, 4))
    done = flatout_json("train", "colours", "--resume", "run", "--time-limit", "1h")
    assert done["steps"] == 6
    found = load_file("run/last.safetensors")
    for name, wanted in load_file("run/finished.safetensors").items():
        assert found[name] == pytest.approx(wanted, abs=1e-5), name
