"""report.html in Chromium, the event files in TensorBoard's reader, and predict --csv."""

import csv
import json
import math
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import BIN, flatout_json, make_classes, run_flatout
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

# Each name's bytes, and how it must read.
HOSTILE_NAMES = {
    b"<b>": "<b>",
    b"=1+1": "=1+1",
    b"</script><script>throw 1</script>": "</script><script>throw 1</script>",
    b"<!--<script>": "<!--<script>",
    b"<img src=x onerror=alert(1)>": "<img src=x onerror=alert(1)>",
    b'"it\'s" \\ &amp; {}': '"it\'s" \\ &amp; {}',
    "猫 קטן\u2028".encode(): "猫 קטן\u2028",
    b"caf\xe9\x00\n\x1b": r"caf\xe9\x00\x0a\x1b",
}


@pytest.fixture
def page(browser):
    """Fails the test if its last page complained, or asked for anything but itself."""
    yield browser
    assert browser.problems == []
    assert len({url for url in browser.requests if not url.startswith("data:")}) == 1


def write_run(**fields):
    """Writes report.html and an event file in the working folder. See report_probe.cpp."""
    report = {"title": "run", "status": "Finished", "running": False, "best_step": None}
    report |= {"planned_steps": 0, "epoch_steps": 1}
    lists = ("facts", "training", "validation", "classes", "confusion", "mistakes")
    report |= {name: [] for name in lists} | fields
    Path("run.json").write_text(json.dumps(report, default=lambda name: name.decode("latin-1")))
    subprocess.run([BIN / "report_probe", "run.json", "."], check=True)
    return Path("report.html")


def plausible_run(classes, points=1000):
    """Ten epochs of a model that confuses mostly neighbouring classes."""
    random = np.random.default_rng(0)
    count = len(classes)
    steps = np.linspace(0, 5000, points + 1, dtype=int)[1:]
    loss = (2.3 * np.exp(-steps / 1200) + 0.2) * random.normal(1, 0.04, points)
    rate = 0.05 * (1 + np.cos(np.pi * steps / 5000))
    columns = [
        loss,
        np.exp(-loss),
        rate,
        random.normal(5200, 90, points),
        random.random(points) / 50,
    ]
    validation = [
        [500 * n, 0.6 + 0.02 * (n - 8) ** 2, 0.8 - 0.01 * (n - 8) ** 2] for n in range(11)
    ]
    actual = np.repeat(np.arange(count), 50 if count <= 1000 else 5)
    offsets = [0, 1, -2, *range(3, 43)]
    offset = random.choice(offsets, actual.size, p=[0.8, 0.08, 0.04] + [0.002] * 40)
    far = random.integers(0, count, actual.size)
    predicted = np.where(offset > 30, far, (actual + offset) % count)
    cells = Counter(zip(actual.tolist(), predicted.tolist(), strict=True))
    wrong = [pair for pair in cells if pair[0] != pair[1]][:16]
    return {
        "title": "photos-resnet18",
        "facts": [["Model", "resnet18"], ["Data", "/home/user/data/photos"], ["Batch", "128"]],
        "planned_steps": 5000,
        "epoch_steps": 500,
        "training": [[int(step), *row] for step, *row in zip(steps, *columns, strict=True)],
        "validation": validation[1:],
        "best_step": 4000,
        "classes": classes,
        "confusion": [[*pair, images] for pair, images in cells.items()],
        "mistakes": [
            [
                f"val/{classes[a]}/{n}.jpg",
                a,
                p,
                0.99 - n / 50,
                4,
                6,
                random.integers(0, 256, 72).tolist(),
            ]
            for n, (a, p) in enumerate(wrong)
        ],
    }


def numbered(count, suffix=""):
    return [f"class {index}{suffix}" for index in range(count)]


def diverged_run():
    losses = [2.3, 1.9, "nan", 1.7, 3e12, "inf", 0]
    return {
        "training": [
            [step, loss, "nan" if loss == "nan" else 0.1, 0.1, 900, 0]
            for step, loss in enumerate(losses, 1)
        ],
        "validation": [[4, "inf", 0.5], [7, "nan", 0]],
        "best_step": 4,
        "classes": ["cat", "dog"],
        "confusion": [[0, -1, 3], [1, -1, 2]],
        "mistakes": [["gone.png", 0, -1, "nan", 0, 0, []]],
    }


# Each with the number of charts it has.
RUNS = {
    "two_classes": (lambda: plausible_run(["cat", "dog"], points=25), 5),
    "ten_classes": (lambda: plausible_run(numbered(10)), 5),
    "long_names": (lambda: plausible_run(numbered(20, ", great white shark" * 9)), 5),
    "thousand_classes": (lambda: plausible_run(numbered(1000)), 5),
    "twenty_thousand_classes": (lambda: plausible_run(numbered(20_000)), 5),
    "no_points": (lambda: {"title": "x" * 300, "planned_steps": 9}, 0),
    "one_point": (lambda: {"training": [[1, 0, 1, 0, 0, 0]]}, 5),
    "only_validation": (lambda: {"validation": [[0, "nan", 0]]}, 2),
    "diverged": (diverged_run, 5),
}


@pytest.mark.parametrize("name", RUNS)
def test_any_run_fits_a_wide_and_a_narrow_window(page, name):
    make, charts = RUNS[name]
    report = write_run(**make())
    assert report.stat().st_size < 2_000_000
    for width, scheme in ((1280, "light"), (380, "dark")):
        page.open(report, width, scheme)
        assert page.problems == []
        assert len(page.texts(".plot svg")) == charts
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("document.querySelectorAll('*').length") < 2500
        assert "NaN" not in "".join(page.texts("#best, svg"))
        if folder := os.environ.get("FLATOUT_SCREENSHOTS"):
            page.screenshot(Path(folder) / f"{name}-{scheme}.png")


def test_names_stay_text(page):
    names, shown = list(HOSTILE_NAMES), list(HOSTILE_NAMES.values())
    indices = range(len(names))
    report = write_run(
        title=names[2],
        status=names[4],
        facts=[[name, name] for name in names],
        classes=names,
        confusion=[[index, (index + 1) % len(names), 20 - index] for index in indices],
        mistakes=[[names[index], index, 0, 0.875, 1, 2, [255, 0, 0] * 2] for index in indices],
    )
    page.open(report)
    assert page.texts("h1, #status") == [shown[2], shown[4]]
    for place in (
        "#facts dt",
        "#facts dd",
        ".matrix thead .name",
        ".matrix tbody th",
        "#pairs td:first-child",
        "#classes tbody td:first-child",
        "#mistakes dl > :first-child dd",
        "#mistakes .path",
    ):
        assert page.texts(place) == shown, place
    assert page.texts("#mistakes figure:nth-child(2) dd") == ["=1+1", "<b>", "87.5%"]
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [2] * 8
    assert (len(page.texts("b")), len(page.texts("script"))) == (0, 2)


def test_the_policy_refuses_other_scripts(browser):
    browser.open(write_run())
    add = "document.body.appendChild(document.createElement('script')).text = 'window.ran = true'"
    browser.evaluate(add)
    assert browser.evaluate("window.ran") is None
    assert "Content Security Policy" in str(browser.problems)


def test_scores_by_class(page):
    classes = ["a", "b", "never predicted", "no images", "neither"]
    confusion = [[0, 0, 6], [0, 1, 2], [0, 3, 1], [0, -1, 1], [1, 1, 5], [2, 0, 3], [2, 1, 1]]
    page.open(write_run(classes=classes, confusion=confusion))
    assert page.rows("#classes")[1:] == [
        ["a", "66.7%", "60.0%", "63.2%", "10"],
        ["b", "62.5%", "100.0%", "76.9%", "5"],
        ["never predicted", "–", "0.0%", "0.0%", "4"],
        ["no images", "0.0%", "–", "0.0%", "0"],
        ["neither", "–", "–", "–", "0"],
        ["Macro average", "43.1%", "53.3%", "35.0%", "19"],
    ]
    assert "precision covers 3, recall 3 and F1 4" in page.texts("#classes .note")[0]
    assert page.rows(".matrix")[1:3] == [
        ["True class", *classes, "(not finite)"],
        ["a", "6", "2", "", "1", "", "1"],
    ]
    assert page.rows("#pairs tbody")[:2] == [
        ["never predicted", "a", "3", "75.0%"],
        ["a", "b", "2", "20.0%"],
    ]
    for order in ([3, 1, 0, 2, 4], [0, 1, 3, 2, 4]):
        page.click("#sort-precision")
        assert page.texts("#classes tbody .name") == [classes[index] for index in order]


def test_rounding_does_not_hide_a_mistake(page):
    confusion = [[0, 0, 99_999], [0, 1, 1], [1, 1, 1], [1, 0, 99_999]]
    page.open(write_run(classes=["a", "b"], confusion=confusion))
    assert [row[2] for row in page.rows("#classes tbody")] == [">99.9%", "<0.1%"]


def test_curves_show_their_values_and_gaps(page):
    page.open(write_run(**diverged_run()))
    assert page.texts("#loss strong") == ["0", "NaN"]
    assert page.texts("#loss .note") == ["× marks 4 points with no finite value."]
    assert page.texts("#loss .up") == ["0", "1", "1,000", "1e6", "1e9", "1e12", "1e15"]
    assert page.texts(".best") == ["best"]
    best, forty, sixty = (
        page.evaluate(f"document.querySelector('#accuracy {shape}').getPointAtLength(0).y")
        for shape in (".best circle", ".grid:nth-of-type(3)", ".grid:nth-of-type(4)")
    )
    assert page.texts("#accuracy .up") == ["0%", "20%", "40%", "60%"]
    assert best == pytest.approx((forty + sixty) / 2, abs=0.2)
    page.point_at("#loss .training .dot:nth-of-type(3)")
    assert page.texts(".legend strong") == [
        *("1.700", "∞", "10.00%", "50.00%"),
        *("0.1000", "900.0", "0.0%"),
    ]
    page.click("#log-loss")
    assert page.texts("#loss .up") == ["0", "1e12", "2e12", "3e12"]


def test_any_of_a_thousand_classes_can_be_looked_into(page):
    confusion = [[index, index, 40] for index in range(1000)]
    confusion += [[700, 20, 9], [20, 999, 1], [5, 20, 2], [300, 301, 5]]
    page.open(write_run(classes=numbered(1000), confusion=confusion))
    assert page.texts(".matrix tbody th")[:4] == [f"class {n}" for n in (700, 20, 300, 301)]
    page.click("#filter")
    page.type("SS 999")
    page.click("#classes tbody button")
    assert page.rows(".matrix")[1:] == [
        ["True class", "class 999", "class 20", "(all others)"],
        ["class 999", "40", "", ""],
        ["class 20", "1", "40", ""],
    ]
    page.click("canvas", across=0.02, down=0.7)
    assert page.texts(".readout") == ["9 mistakes: class 700→class 20"]
    assert page.rows(".matrix tbody") == [["class 700", "40", "9", ""], ["class 20", "", "40", "1"]]


def test_a_running_report_reloads_and_keeps_the_readers_place(page):
    run = plausible_run(numbered(300), points=20)
    # At first the page is still, so that a slow machine's clicks cannot meet a reload.
    page.open(write_run(**run))
    for control in ("#log-loss", "#sort-recall", "#sort-recall", "#filter"):
        page.click(control)
    page.type("class 1")
    for control in ("#next", "#classes tbody button", "#filter"):
        page.click(control)

    def place():
        state = "[scrollY, document.activeElement.id, document.activeElement.value]"
        return page.evaluate(state), page.texts("#classes, #matrix, #loss .up")

    before = place()
    assert before[0][0] > 500 and "21–40 of 111" in before[1][-1]
    write_run(**run | {"status": "Training", "running": True})
    page.evaluate("setTimeout(() => location.reload())")
    page.wait_for_load()
    assert page.texts("#status") == ["Training"]
    write_run(**run)
    while page.texts("#status") != ["Finished"]:
        page.wait_for_load()
    assert place() == before


def read_scalars(reader):
    reader.Reload()
    tags = reader.Tags()["scalars"]
    return {tag: [(event.step, event.value) for event in reader.Scalars(tag)] for tag in tags}


def test_tensorboard_reads_the_event_file():
    write_run(
        training=[[1, 2.5, 0.25, 0.5, 900, 0.125], [2**40, 1.5, 0.75, 0.0625, 1100, 0]],
        validation=[[1, "inf", 0.375]],
    )
    assert read_scalars(EventAccumulator(".")) == {
        "train/loss": [(1, 2.5), (2**40, 1.5)],
        "train/top1": [(1, 0.25), (2**40, 0.75)],
        "train/learning_rate": [(1, 0.5), (2**40, 0.0625)],
        "train/images_per_second": [(1, 900), (2**40, 1100)],
        "train/data_wait": [(1, 0.125), (2**40, 0)],
        "val/loss": [(1, math.inf)],
        "val/top1": [(1, 0.375)],
    }


def test_a_live_tensorboard_forgets_the_steps_that_a_resume_lost():
    reader = EventAccumulator(".")
    write_run(validation=[[1, 3, 0], [2, 2, 0], [3, 1, 0]])
    assert len(read_scalars(reader)["val/loss"]) == 3
    # Unlike the tensorboard program, this reader opens the earlier file again before it moves on.
    (earlier,) = Path().glob("events.*")
    write_run(validation=[[1, 3, 0], [2, 2.5, 0]])
    earlier.touch(exist_ok=False)
    assert read_scalars(reader)["val/loss"] == [(1, 3), (2, 2.5)]


@pytest.fixture
def trained(tmp_path):
    """A run whose validation images of <b> include two that look like =1+1."""
    names = ("<b>", "=1+1", "猫")
    make_classes(tmp_path / "data" / "train", names)
    val = make_classes(tmp_path / "data" / "val", names, count=5, seed=1)
    for number in range(2):
        (val / "=1+1" / f"{number}.png").rename(val / "<b>" / f"misfiled-{number}.png")
    return flatout_json("train", val.parent, "--model", "mlp", "--epochs", 8)


def test_a_real_runs_report_agrees_with_predict(page, trained):
    predictions = flatout_json("predict", trained["model"], "data/val")["predictions"]
    guesses = {Path(entry["path"]): entry["top"][0] for entry in predictions}
    cells = Counter((path.parent.name, guess["class"]) for path, guess in guesses.items())
    wrong = {path: guess for path, guess in guesses.items() if guess["class"] != path.parent.name}
    assert len(wrong) >= 2
    names = trained["classes"]

    page.open(Path(trained["run_dir"]) / "report.html")
    assert page.texts(".running") == []
    assert (len(page.texts(".plot svg")), len(page.texts(".best"))) == (5, 2)
    assert page.texts("#figures strong")[0] == f"{trained['val_top1']:.1%}"
    assert page.rows(".matrix tbody") == [
        [actual, *(str(cells[actual, guess] or "") for guess in names)] for actual in names
    ]
    for name, row in zip(names, page.rows("#classes tbody"), strict=True):
        precision = cells[name, name] / sum(cells[actual, name] for actual in names)
        recall = cells[name, name] / sum(cells[name, guess] for guess in names)
        assert row[:3] == [name, f"{precision:.1%}", f"{recall:.1%}"]
    assert len(page.texts("#mistakes .heat")) == len(wrong)
    for place, shown in enumerate(page.texts("#mistakes .path"), 1):
        (path,) = (path for path in wrong if path.match(shown.split("val/")[-1]))
        actual, guess, probability = page.texts(f"#mistakes figure:nth-child({place}) dd")
        assert (actual, guess) == (path.parent.name, wrong[path]["class"])
        percent = float(probability.strip(">%"))
        assert percent == pytest.approx(100 * wrong[path]["probability"], abs=0.11)


def test_tensorboard_reads_a_real_run(trained):
    scalars = read_scalars(EventAccumulator(trained["run_dir"]))
    assert len(scalars) == 7
    for tag, points in scalars.items():
        steps = [step for step, _ in points]
        assert steps == sorted(set(steps)) and steps[-1] == trained["steps"], tag
    assert max(value for _, value in scalars["val/top1"]) == pytest.approx(trained["val_top1"])
    assert scalars["train/loss"][-1][1] < scalars["train/loss"][0][1]


def test_predict_writes_csv(tmp_path):
    data = make_classes(tmp_path / "data", names=("<b>", "=1+1", '猫, "cat"'))
    model = flatout_json("train", data, "--model", "mlp", "--epochs", 1)["model"]
    result = flatout_json("predict", model, data, "--top", 2, "--csv", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, strict=True)
    assert header == ["path", "class_1", "probability_1", "class_2", "probability_2", "unknown"]
    assert len(rows) == 60
    for row, prediction in zip(rows, result["predictions"], strict=True):
        top = prediction["top"]
        assert row[0] == prediction["path"]
        assert row[1:-1:2] == [guess["class"].replace("=", "'=") for guess in top]
        probabilities = [guess["probability"] for guess in top]
        assert list(map(float, row[2::2])) == pytest.approx(probabilities, rel=1e-5)

    for precious, images, cause in (
        (Path(model), data, "would write to the input"),
        (data / "<b>" / "0.png", data, "would write to the input"),
        (Path("out.csv"), "absent.png", "cannot open absent.png"),
    ):
        before = precious.read_bytes()
        refusal = run_flatout("predict", Path(model).parent, images, "--csv", precious, status=2)
        assert cause in refusal.stderr
        assert precious.read_bytes() == before


def test_an_unwritable_csv_is_refused_before_the_model_is_opened():
    refusal = run_flatout("predict", "absent", "a.png", "--csv", "nowhere/out.csv", status=2)
    assert "cannot write nowhere/out.csv" in refusal.stderr
