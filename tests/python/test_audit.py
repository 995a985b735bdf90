"""Wrong labels, near-copies and outliers: in `data audit`, and in a run's split and report."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import flatout_json, full_size, make_classes, run_flatout, shared_data, weights_of
from PIL import Image, ImageOps

NETWORK = """
img-size = 16
[[layer]]
type = "conv"
filters = 16
size = 4
stride = 4
[[layer]]
type = "silu"
[[layer]]
type = "flatten"
[[layer]]
type = "linear"
outputs = "classes"
"""
NAMES = ("<b>blue", "=green", "red")


@pytest.fixture
def backbone(data):
    Path("net.toml").write_text(NETWORK)
    run = flatout_json("train", data, "--model", "net.toml", "--epochs", 1, "--lr", 1e-4)
    return shutil.copy(run["model"], "backbone.safetensors")


@pytest.fixture
def pictures():
    """Smooth ones, which survive resizing."""
    folder = make_classes(Path("d"), NAMES, count=30, size=(5, 5), seed=1)
    for path in folder.glob("*/*"):
        Image.open(path).resize((48, 48), Image.BICUBIC).save(path)
    return folder


def save_again(path):
    copy = path.with_name(f"again-{path.stem}.jpg")
    Image.open(path).resize((40, 40)).save(copy, quality=85)
    return {str(path), str(copy)}


def rows_of(table):
    with open(table, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_planted_faults_are_found_and_the_data_is_left_alone(backbone, pictures, browser):
    wrong = shutil.move(pictures / "red/0.png", pictures / NAMES[0] / "moved.png")
    copies = save_again(pictures / "red/1.png")
    Image.new("RGB", (48, 48)).save(pictures / "red/stray.png")
    (pictures / "red/broken.png").write_bytes(b"no image")
    before = {path: path.read_bytes() for path in pictures.glob("*/*")}

    found = flatout_json("data", "audit", "d", "--model", backbone)
    worst = found["suspects"][0]
    assert (worst["path"], worst["label"], worst["suggested"]) == (str(wrong), NAMES[0], "red")
    assert len(found["suspects"]) <= 2
    assert [{one["path"] for one in group} for group in found["near_copies"]] == [copies]
    assert found["outliers"][0]["path"] == "d/red/stray.png"
    assert (found["samples"], len(found["skipped"])) == (92, 1)
    assert {path: path.read_bytes() for path in pictures.rglob("*.*")} == before
    assert not list(Path().glob(".flatout*"))

    kinds = [row["finding"] for row in rows_of("audit.csv")]
    assert (kinds[0], kinds.count("near-copy"), kinds[-1]) == ("suspect", 2, "outlier")
    browser.open(Path("audit.html"))
    assert browser.texts("#suspects dd")[:2] == [NAMES[0], "red"]
    assert browser.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert not browser.problems

    run_flatout("data", "audit", "d", "--model", backbone)
    Path("audit.csv").write_text("my notes")
    assert "--force" in run_flatout("data", "audit", "d", status=2).stderr
    assert "only read" in run_flatout("data", "audit", "d", "--out", "d/a.html", status=2).stderr


def test_an_audit_covers_every_part_and_several_labels(backbone):
    rows = ["path,labels,split"]
    for part, seed in (("train", 1), ("val", 2), ("test", 3)):
        for path in sorted(make_classes(Path(part), seed=seed).glob("*/*")):
            tags = {"blue": "cool|dark", "green": "cool", "red": "dark"}[path.parent.name]
            rows.append(f"{path},{'cool' if path.match('red/0.png') else tags},{part}")
    Path("t.csv").write_text("\n".join(rows))
    found = flatout_json("data", "audit", "t.csv", "--model", backbone)
    assert found["samples"] == 180
    assert {one["path"] for one in found["suspects"][:3]} == {
        f"{part}/red/0.png" for part in ("train", "val", "test")
    }


def test_small_differences_do_not_chain_into_one_group(backbone):
    for number in range(120):
        image = Image.new("RGB", (32, 32))
        image.paste((100 + number, 150, 150), (4, 4, 28, 28))
        Path("fixed", "ab"[number // 60]).mkdir(parents=True, exist_ok=True)
        image.save(f"fixed/{'ab'[number // 60]}/{number}.png")
    groups = flatout_json("data", "audit", "fixed", "--model", backbone)["near_copies"]
    assert 2 <= max(map(len, groups)) <= 16


def test_a_run_in_stages_keeps_near_copies_on_one_side(backbone, pictures, browser):
    pairs = [save_again(path) for path in sorted(pictures.glob("*/*"))]
    shutil.move(pictures / "red/0.png", pictures / NAMES[0] / "moved.png")
    flags = ["train", "d", "--model", backbone, "--effort", "quick"]
    done = run_flatout(*flags, "--out", "run")
    assert "drawn again" in done.stderr and "may be too high" not in done.stderr
    part = {
        str(Path(row["path"]).relative_to(Path.cwd())): row["split"]
        for row in rows_of("run/split.csv")
    }
    assert all(len({part[path] for path in pair if path in part}) == 1 for pair in pairs)
    assert 30 <= list(part.values()).count("val") <= 42

    browser.open(Path("run/report.html"))
    assert browser.texts("#suspects .path")[0].endswith("moved.png")
    assert len(browser.texts("#near-copies figure")) == 48
    assert not browser.problems
    weights = weights_of({"run_dir": "run"})
    assert weights_of(flatout_json("train", "--resume", "run")) == weights

    leaky = make_classes(Path("given"), NAMES, count=1)
    shutil.copy(pictures / "red/again-1.jpg", leaky / "red")
    Path(pictures / "red/again-1.jpg").unlink()
    assert "may be too high" in run_flatout(*flags, "--val", leaky).stderr


@full_size
def test_changed_labels_of_real_photos_come_first():
    photos = sorted(shared_data("photos").glob("*/*"))
    names = sorted({path.parent.name for path in photos})
    random = np.random.default_rng(0)
    labels = {str(path): path.parent.name for path in photos}
    changed = random.choice(list(labels), 38, replace=False)
    for path in changed:
        labels[path] = random.choice([name for name in names if name != labels[path]])
    copies = []
    for number, path in enumerate(sorted(set(labels) - set(changed))[::90]):
        image = Image.open(path)
        image = image.crop((4, 4, image.width - 4, image.height - 4)).reduce(2)
        (ImageOps.mirror(image) if number % 2 else image).save(f"{number}.jpg", quality=60)
        labels[f"{number}.jpg"] = labels[path]
        copies.append({path, f"{number}.jpg"})
    strays = [str(path) for path in sorted((shared_data("scenes") / "images").iterdir())[::400]]
    labels |= dict.fromkeys(strays, names[0])
    Path("t.csv").write_text("".join(f"{path},{label}\n" for path, label in labels.items()))
    found = flatout_json("data", "audit", "t.csv")
    caught = len({one["path"] for one in found["suspects"][:57]} & set(changed))
    groups = [{one["path"] for one in group} for group in found["near_copies"]]
    joined = sum(any(pair <= group for group in groups) for pair in copies)
    print(f"{caught} of 38 among {len(found['suspects'])} suspects")
    print(f"{joined} of {len(copies)} copies in {len(groups)} groups")
    assert caught >= 35
    assert joined >= len(copies) - 1
    outliers = [one["path"] for one in found["outliers"]]
    print(f"{len(set(strays) & set(outliers))} of {len(strays)} strays in {len(outliers)} outliers")
    assert len(set(strays) - set(outliers)) <= 1
