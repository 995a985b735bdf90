"""The doctor, bench's studies and the memory plan. Speeds are for bench/doctor_cases.py."""

import csv
import json
import os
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
    speeds = [advice["predicted_images_per_second"] for advice in found["advice"]]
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
