"""The doctor, bench's studies and the memory plan. Speeds are for bench/doctor_cases.py."""

import csv
import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import (
    BIN,
    FIXTURES,
    emulated_gpu,
    flatout_json,
    make_classes,
    run_flatout,
    weights_of,
)

pytestmark = pytest.mark.alone


def test_slow_storage_is_named_and_its_advice_runs(tmp_path, browser):
    data = make_classes(tmp_path / "slow-storage <b>", count=24)
    slow = os.environ | {"LD_PRELOAD": str(BIN.parent / "bench" / "libslow_storage.so")}
    words = [data, "--model", "mlp", "--cache", "off", "--epochs", 6]
    found = flatout_json("doctor", *words, "--verify", "--html", "doctor.html", env=slow)
    assert found["bottleneck"] == "fetch"
    assert sum(found["shares"].values()) == pytest.approx(1)
    assert {"fetch, cold", "forward", "update", "together", "checkpoint"} <= {
        stage["name"] for stage in found["stages"]
    }
    speeds = [one["predicted_images_per_second"] for one in found["advice"] if one["helps"]]
    assert speeds == sorted(speeds, reverse=True)
    assert found["advice"][0]["trial"]["measured_images_per_second"] > 0
    assert any(advice["why"].startswith("Will not help") for advice in found["advice"])
    assert sorted(path.name for path in Path().iterdir() if path.name != "cache") == [
        "doctor.html",
        data.name,
    ]
    for advice in found["advice"]:
        if advice["before"]:
            run_flatout(*advice["before"][1:])
            Path(advice["flags"][1]).rename("made.pack")
            advice["flags"][1] = "made.pack"
        run_flatout("train", *words, *advice["flags"], "--epochs", 1)
    browser.open(Path("doctor.html").resolve())
    assert browser.texts("h1") == ["The bottleneck is fetch"]
    assert "slow-storage <b>" in browser.texts("header p")[0]
    assert browser.texts("summary") == ["What will not help"]


def assert_consistent(found):
    predictions = [(found, "")] + [
        (one, "predicted_") for one in found["advice"] + found["what_if"]
    ]
    for one, prefix in predictions:
        for figure in ("images_per_second", "minutes"):
            least, most = one[f"{prefix}{figure}_range"]
            assert 0 < least < one[prefix + figure] < most
    for rate in ("flops_per_second", "bytes_per_second"):
        assert 0 < found[rate] <= found[f"peak_{rate}"]


def test_a_run_folder_gets_changes_of_model_that_run(tmp_path):
    data = make_classes(tmp_path / "photos", count=10, size=(72, 72))
    size = ["--img-size", 96, "--epochs", 1]
    first = flatout_json("train", data, "--model", "resnet18", *size)
    run = flatout_json("train", data, "--pretrained", first["model"], *size)
    before = {path: path.read_bytes() for path in Path(run["run_dir"]).glob("*.*")}
    found = flatout_json("doctor", run["run_dir"], "--epochs", 3)
    assert before == {path: path.read_bytes() for path in Path(run["run_dir"]).glob("*.*")}
    assert_consistent(found)
    seconds = {stage["name"]: stage["seconds"] for stage in found["stages"]}
    parts = seconds["forward"] + seconds["backward"] + seconds["update"]
    assert parts == pytest.approx(seconds["whole step"])

    changes = {one["flags"][0]: one for one in found["advice"] if one["changes_model"]}
    assert set(changes) == {"--freeze", "--img-size", "--model"}
    assert all("changes the model" in one["why"] for one in changes.values())
    for flag in ("--freeze", "--img-size"):
        config = Path(run["run_dir"]) / "config.toml"
        run_flatout("train", "--config", config, *changes[flag]["flags"])


def test_stages_are_forecast(data):
    start = flatout_json("train", data, "--model", "resnet18", "--epochs", 1)["model"]
    other = make_classes(Path("other"), seed=1)
    found = flatout_json("doctor", other, "--model", start, "--effort", "best", "--verify")
    assert_consistent(found)
    kinds = [(stage["description"].split(" at ")[0], stage["certain"]) for stage in found["plan"]]
    assert kinds == [("a head on frozen features", True), ("fine-tuning", False)]
    assert found["minutes"] == pytest.approx(sum(stage["minutes"] for stage in found["plan"]))
    assert found["minutes_range"][0] < found["plan"][0]["minutes"]
    assert found["advice"][0]["flags"] == ["--effort", "quick"]
    assert found["advice"][0]["trial"]["measured_images_per_second"] > 0


def test_other_processes_are_named_first(data):
    # On one core, so that the test needs one busy loop on any machine.
    on_one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with ExitStack() as stack:
        loop = stack.enter_context(
            subprocess.Popen([*on_one_core, "sh", "-c", "while :; do :; done"])
        )
        stack.callback(loop.kill)
        command = [*on_one_core, BIN / "flatout", "doctor", data, "--model", "mlp"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert text.startswith("Other processes took")
    assert "Bottleneck: other processes" in text


def test_the_doctor_works_on_ranks_and_predicts_many_devices(data):
    words = [
        "doctor",
        data,
        "--model",
        "mlp",
        "--ranks",
        2,
        "--comm",
        "allreduce",
        "--devices",
        300,
        "--link",
        "25GB",
    ]
    found = flatout_json(*words)
    assert "--comm" in [advice["flags"][0] for advice in found["advice"]]
    assert [one["change"] for one in found["what_if"]] == ["300 devices by all-reduce at 25GB/s"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("doctor colours --link 1Gbit", "--devices"),
        ("doctor colours --html colours/page.html", "only read"),
        ("doctor colours --html mine.txt", "--force"),
        ("train colours --trace mine.txt", "--force"),
        ("train colours --memory-limit lots", "--memory-limit"),
        ("bench --sweep loader", "needs --data"),
        ("bench -b 4,x", "whole numbers"),
        ("bench --compare mine.txt", "not a file of bench's results"),
    ],
)
def test_bad_usage_names_the_remedy(data, words, message):
    Path("mine.txt").write_text("precious")
    assert message in run_flatout(*words.split(), status=2).stderr
    assert Path("mine.txt").read_text() == "precious"


def test_a_study_sweeps_writes_and_compares(data, browser):
    words = ["--model", "mlp,cnn", "-b", "4,8", "--sweep", "fusion", "--steps", 2, "--rounds", 1]
    results = flatout_json("bench", *words, "--out", "study")["results"]
    assert len({(one["model"], one["batch_size"], one["fusion"]) for one in results}) == 8
    assert json.loads(Path("study/bench.json").read_text())["results"] == results
    with open("study/bench.csv") as file:
        assert [row["model"] for row in csv.DictReader(file)] == [one["model"] for one in results]
    both = flatout_json(
        "bench", "--compare", f"study,{FIXTURES / 'bench-v1.json'}", "--out", "both"
    )["results"]
    assert both[:8] == results
    assert both[8:] == json.loads((FIXTURES / "bench-v1.json").read_text())["results"]
    browser.open(Path("both/bench.html").resolve())
    assert browser.texts("h2") == ["mlp, train", "cnn, train"]
    assert len(browser.texts("header p")) == 2


def test_the_classic_table_has_its_four_rows(data):
    text = run_flatout(
        "bench", "--classic", "--model", "cnn", "--data", data, "--steps", 2, "--rounds", 1
    ).stdout
    rows = [line[:24].strip() for line in text.splitlines()[-4:]]
    assert rows == ["baseline", "mixed precision alone", "fast loader alone", "both"]


def test_traces_have_the_ops_and_the_stages(data):
    ops = flatout_json("bench", "--model", "cnn", "--steps", 1, "--per-op", "--trace", "ops.json")[
        "results"
    ][0]["ops"]
    assert all(op["bytes"] > 0 for op in ops)
    assert [event["name"] for event in json.loads(Path("ops.json").read_text())["traceEvents"]] == [
        op["op"] for op in ops
    ]
    run_flatout("train", data, "--epochs", 1, "--trace", "ops.json")
    names = {event["name"] for event in json.loads(Path("ops.json").read_text())["traceEvents"]}
    assert names == {"wait for data", "step", "validation", "checkpoint"}


def test_ops_are_timed_on_a_ranks_own_rows():
    words = ["--model", "alexnet", "-b", 32, "--ranks", 2, "--comm", "allreduce", "--steps", 1]
    ops = flatout_json("bench", *words, "--device", "cpu", "--per-op")["results"][0]["ops"]
    assert {"conv", "optimize"} <= {op["op"] for op in ops if op["seconds"] > 0}


def test_a_gpu_is_timed_by_events_and_reports_its_utilisation():
    words = ["--model", "mlp", "--img-size", 4, "-b", 2, "--per-op"]
    result = flatout_json("bench", *words, env=emulated_gpu())["results"][0]
    assert result["utilization"] == pytest.approx(0.97)
    assert sum(op["seconds"] for op in result["ops"]) > 0


def test_a_batch_that_does_not_fit_is_recomputed_then_split_then_refused(data):
    words = ["train", data, "--model", "resnet18", "--img-size", 160, "--optimizer", "sgd"]
    words += ["--epochs", 1, "-b", 48]
    done = run_flatout(*words, "--memory-limit", "400MB", "--json")
    assert "recomputation" in done.stderr and "--micro-batch" not in done.stderr
    unlimited = flatout_json(*words)
    assert weights_of(json.loads(done.stdout)) == weights_of(unlimited)

    done = run_flatout(*words, "--memory-limit", "280MB", "--json")
    assert "--micro-batch" in done.stderr and "batch norm then sees" in done.stderr
    run = json.loads(done.stdout)
    assert (
        run["batch_size"] == 48
        and "micro-batch = " in (Path(run["run_dir"]) / "config.toml").read_text()
    )
    refusal = run_flatout(*words, "--img-size", 2000, "--memory-limit", "400MB", status=2).stderr
    assert "even one 2000x2000 image" in refusal and "would fit" in refusal


def test_train_names_its_own_slowness(data):
    words = [
        "train",
        data,
        "--model",
        "mlp",
        "-b",
        1,
        "--epochs",
        10**6,
        "--val-split",
        0,
        "--time-limit",
        "3.5s",
    ]
    assert run_flatout(*words).stderr.count("raise --batch-size") == 1
