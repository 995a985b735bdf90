"""Several labels an image: tables, training, scores and predictions."""

import csv
import json
from pathlib import Path

import flatout
import numpy as np
import pytest
import torch
from conftest import FIXTURES, flatout_json, make_classes, run_flatout, weights_of
from layouts import read, refusal, table, write
from PIL import Image
from safetensors import safe_open
from sklearn import metrics

NAMES = ["blue", "green", "red"]
SETS = [["blue"], ["blue", "red"], ["green"], ["blue", "green", "red"], ["red"], ["green", "red"]]
FORMS = {
    "columns": ("file,blue,green,red", lambda tags: ",".join(str(int(n in tags)) for n in NAMES)),
    "commas": ("file,labels", lambda tags: '"' + ",".join(tags) + '"'),
    "commas and spaces": ("file,labels", lambda tags: '"' + ", ".join(tags[::-1]) + '"'),
    "bars": ("file,tags", "|".join),
    "semicolons": ("file,tags", "; ".join),
    "python": ("file,tags", lambda tags: f'"{tags}"'),
}


def sets_in(*arguments):
    return [label.strip("\x1f").split("\x1f") for label in read(*arguments)["train"].values()]


@pytest.fixture
def files():
    write([f"{number}.png" for number in range(len(SETS))])


@pytest.mark.parametrize("form", FORMS)
def test_clear_tables_are_recognised(files, form):
    header, cell = FORMS[form]
    table("t.csv", header, (f"{at}.png,{cell(tags)}" for at, tags in enumerate(SETS)))
    assert sets_in("d") == sets_in("d/t.csv") == SETS
    assert flatout_json("data", "check", "seen.pack")["classes"][2]["count"] == 4


def test_a_row_for_each_label_and_json_lists_are_recognised(files):
    rows = [f"{at}.png,{tag}" for tag in NAMES for at, tags in enumerate(SETS) if tag in tags]
    table("t.csv", "file,label", sorted(rows))
    assert sets_in("d/t.csv") == SETS
    assert "listed as both" in refusal("d/t.csv", "--no-multi-label")
    lines = [json.dumps({"file": f"{at}.png", "labels": t}) for at, t in enumerate(SETS[:5] + [[]])]
    table("t.jsonl", None, lines)
    assert sets_in("d/t.jsonl") == [*SETS[:5], [""]]


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        ([" ".join(tags) for tags in SETS], ["blue", "red"]),
        (["red|coat", "blue|shirt", "red|shirt"] * 2, ["blue", "shirt"]),
        (["dog", "cat, dog", "bird"] * 2, ["cat", "dog"]),
    ],
)
def test_doubtful_cells_need_the_flag(files, cells, second):
    table("t.csv", "file,label", (f'{at}.png,"{cell}"' for at, cell in enumerate(cells)))
    assert "--multi-label if it is several" in refusal("d/t.csv")
    assert sets_in("d/t.csv", "--multi-label")[1] == second
    assert list(read("d/t.csv", "--no-multi-label")["train"].values()) == cells


def test_a_stored_pack_keeps_its_labels():
    found = flatout_json("data", "check", FIXTURES / "pack-v3.pack")
    assert [(one["name"], one["count"]) for one in found["classes"]] == [
        *zip(NAMES, (3, 3, 4), strict=True)
    ]


def make_tagged(folder, count, seed=0, rare=0):
    """Noise that is a little brighter in the channels that it is tagged with."""
    random = np.random.default_rng(seed)
    Path(folder).mkdir()
    marks = random.random((count, 3)) < (0.5, 0.3, 0.15)
    rows = ["file,blue,green,red" + ",rare" * (rare > 0)]
    for number, own in enumerate(marks):
        levels = 40 * own[::-1] + random.normal(60, 13, 3).clip(0, 110)
        pixels = random.integers(0, 90, (12, 12, 3)) + levels
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{number}.png")
        cells = [*own, number < rare][: 3 + (rare > 0)]
        rows.append(f"{number}.png," + ",".join(str(int(cell)) for cell in cells))
    Path(folder, "tags.csv").write_text("\n".join(rows))
    return marks


def thresholds_of(model):
    with safe_open(model, "np") as file:
        return json.loads(file.metadata()["flatout"])["thresholds"]


def predictions_for(model, folder):
    found = flatout_json("predict", model, folder)["predictions"]
    found.sort(key=lambda one: int(Path(one["path"]).stem))
    shares = [{guess["class"]: guess["probability"] for guess in one["top"]} for one in found]
    chosen = [[name in one["labels"] for name in NAMES] for one in found]
    return np.array([[own[name] for name in NAMES] for own in shares]), np.array(chosen)


@pytest.fixture
def backbone(data):
    return flatout_json("train", data, "--model", "cnn", "--epochs", 3, "--out", "start")["model"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--epochs", 6, "--mixup", 0.2],
        ["--epochs", 6, "--ranks", 2],
        ["--effort", "quick"],
        ["--effort", "best"],
    ],
    ids=str,
)
def test_scores_agree_with_scikit_learn_and_pytorch(backbone, flags):
    make_tagged("train", 400)
    marks = make_tagged("new", 150, seed=1)
    run = flatout_json(
        "train", "train", "--val", "new", "--model", backbone, *flags, "--out", "run"
    )
    shares, chosen = predictions_for("run", "new")
    assert (chosen == (shares >= thresholds_of(run["model"]))).all()
    scored = flatout_json("eval", "run", "new")
    wanted = (
        metrics.average_precision_score(marks, shares),
        metrics.f1_score(marks, chosen, average="micro"),
    )
    assert wanted[0] > 0.8
    assert (scored["map"], scored["micro_f1"]) == pytest.approx(wanted, abs=1e-9)
    assert (run["val_map"], run["val_micro_f1"]) == pytest.approx(wanted, abs=1e-9)
    assert run["val_top1"] is None
    assert scored["exact_match"] == pytest.approx(metrics.accuracy_score(marks, chosen))
    by_label = [
        [one[key] for one in scored["per_class"]]
        for key in ("precision", "recall", "f1", "samples")
    ]
    assert np.allclose(by_label, metrics.precision_recall_fscore_support(marks, chosen))
    loss = torch.nn.functional.binary_cross_entropy(torch.tensor(shares), torch.tensor(marks * 1.0))
    with open("run/metrics.csv") as file:
        rows = list(csv.DictReader(file))
    if "--epochs" in flags or len(rows) == 1:
        best = max(rows, key=lambda row: float(row["val_map"]))
        assert float(best["val_loss"]) == pytest.approx(float(loss), rel=1e-4)


@pytest.mark.parametrize("flags", [["--epochs", 1], ["--effort", "quick"]], ids=str)
def test_the_reported_images_play_no_part_in_the_thresholds(backbone, flags):
    make_tagged("train", 300)
    found = []
    for seed in (1, 2):
        make_tagged(f"val{seed}", 60, seed)
        run = flatout_json("train", "train", "--val", f"val{seed}", "--model", backbone, *flags)
        found.append(thresholds_of(run["model"]))
    assert found[0] == found[1] != [0.5] * 3


def test_the_split_spreads_a_rare_label_and_a_run_resumes_exactly():
    make_tagged("d", 200, rare=5)
    flags = ["train", "d", "--model", "cnn", "--epochs", 2]
    for seed in range(3):
        whole = flatout_json(*flags, "--seed", seed)
        with open(Path(whole["run_dir"], "split.csv"), encoding="utf-8-sig") as file:
            parts = [row["split"] for row in csv.DictReader(file) if "rare" in row["label"]]
        assert sorted(parts) == ["train"] * 4 + ["val"]
    run_flatout(*flags, "--seed", 2, "--out", "cut", "--time-limit", 0)
    resumed = flatout_json("train", "--resume", "cut", "--time-limit", "1h")
    assert weights_of(resumed) == weights_of(whole)


def test_exports_tables_python_and_the_report_follow(backbone, browser):
    marks = make_tagged("d", 200)
    run = flatout.train("d", model=backbone, effort="quick", folds=3, out="run")
    assert run.val_map > 0.8 and run.val_micro_f1 > 0.7
    _, chosen = predictions_for("run", "d")
    run_flatout("export", "run", "--out", "m.onnx")
    assert (predictions_for("m.onnx", "d")[1] == chosen).mean() > 0.995
    small = flatout_json("quantize", "run", "d", "--out", "small")
    assert small["after"]["score"]["map"] > small["before"]["score"]["map"] - 0.02
    assert thresholds_of("small") == thresholds_of(run.model)

    number = int(np.flatnonzero(chosen.sum(1) == 2)[0])
    (one,) = flatout.load("run").predict(f"d/{number}.png")
    for _ in range(2):
        run_flatout("predict", "run", one.path, "--csv", "out.csv")
    with open("out.csv", encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["labels"].split("|") == one.labels
    assert np.array_equal(next(iter(flatout.Loader("d", 200, train=False)))[1], marks)

    browser.open(Path("run/report.html").resolve())
    assert f"{run.val_map:.3f}" in browser.texts("#figures strong")
    assert [row[0] for row in browser.rows("#classes tbody")] == NAMES
    assert {"Missed", "Added"} <= set(browser.texts("#mistakes dt"))

    assert flatout_json("eval", "run", make_classes(Path("single"), seed=9))["samples"] == 60
    assert "several labels" in run_flatout("eval", backbone, "d", status=2).stderr
