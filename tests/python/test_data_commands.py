"""`flatout data` as a user runs it, on folders and on archives written by Python's tarfile."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

FLATOUT = Path(__file__).parents[2] / os.environ.get("FLATOUT_BUILD", "build") / "bin/flatout"


@pytest.fixture
def flatout(tmp_path):
    def run(*words, status=0, as_json=True):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "LC_ALL": "C"}
        command = [FLATOUT, *map(str, words), *(["--json"] if as_json else [])]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if as_json else done.stdout + done.stderr

    return run


def png(shade, size=(8, 6)):
    content = io.BytesIO()
    Image.new("RGB", size, (shade, 0, 9)).save(content, "png")
    return content.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_tar(path, files, layout=tarfile.PAX_FORMAT):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w", format=layout) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def counts(report):
    return {entry["name"]: (entry["count"], entry["val_count"]) for entry in report["classes"]}


def reasons(files):
    return {Path(file["path"]).name: file["reason"] for file in files}


def test_check_reports_counts_sizes_faults_and_leaks(flatout, tmp_path):
    files = {
        "train/cat/1.png": png(1),
        "train/cat/2.png": png(2, (40, 3)),
        "train/cat/empty.jpg": b"",
        "train/dog/3.png": png(3),
        "train/dog/scan.dcm": bytes(128) + b"DICM",
        "val/dog/copy.png": png(3),
        "LICENSE": b"free",
    }
    write_files(tmp_path / "data", files)
    before = sorted(tmp_path.rglob("*"))
    report = flatout("data", "check", "data")
    assert counts(report) == {"cat": (2, 0), "dog": (2, 1)}
    assert (report["samples"], report["val_samples"]) == (4, 1)
    assert report["width"] == {"min": 8, "median": 8, "max": 40}
    assert reasons(report["skipped"]) == {
        "empty.jpg": "the file is empty",
        "scan.dcm": "DICOM is not supported; convert it to PNG, TIFF or JPEG",
    }
    assert report["unsupported"] == {"DICOM": 1}
    assert reasons(report["ignored"]) == {"LICENSE": "not an image"}
    assert report["duplicates"] == [
        {"path": "data/val/dog/copy.png", "original": "data/train/dog/3.png"}
    ]
    assert sorted(tmp_path.rglob("*")) == before
    assert "absent" in flatout("data", "check", "absent", status=2)["error"]


def test_odd_names_stay_text(flatout, tmp_path):
    names = ['a, "b"', "<b>", "=1+1", "猫", os.fsdecode(b"bad\xff"), "esc\x1b[2J"]
    write_files(tmp_path / "data", {f"{name}/{name}.png": png(7) for name in names})
    flatout("data", "pack", "data", "--out", "all.pack")
    for data in ("data", "all.pack"):
        assert set(counts(flatout("data", "check", data))) == {*names[:4], "bad\\xff", names[5]}
        assert b"\x1b" not in flatout("data", "check", data, as_json=False)


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar_members_are_paired_wherever_they_lie(flatout, tmp_path, layout):
    deep = "long" * 20 + "/" + "name" * 20
    shard = {
        "./v1.2.png": png(1),
        "v1.3.png": png(2),
        f"{deep}.input.png": png(3),
        "alone.png": png(4),
        "__MACOSX/._v1.2.png": b"resource fork",
        "v1.3.cls": b"dog\n",
        "orphan.cls": b"bird",
        f"{deep}.cls": b"dog",
        "v1.2.cls": b"cat",
    }
    write_tar(tmp_path / "shards/set-train-0.tar", shard, layout)
    write_tar(tmp_path / "shards/set-val-0.tar", {"x.png": png(5), "x.cls": b"cat"}, layout)
    report = flatout("data", "check", "shards")
    assert counts(report) == {"cat": (2, 1), "dog": (2, 0)}
    assert reasons(report["ignored"]) == {
        "alone.png": "image without a label",
        "orphan.cls": "label without an image",
        "._v1.2.png": "hidden or system file",
    }


def test_a_tar_of_class_folders_and_damaged_ones(flatout, tmp_path):
    names = ["set/train/a/1.png", "set/train/b/deep/2.png", "set/val/b/3.png"]
    write_tar(tmp_path / "set.tar", {name: png(1) for name in names}, tarfile.USTAR_FORMAT)
    assert counts(flatout("data", "check", "set.tar")) == {"a": (1, 0), "b": (2, 1)}
    for number, name in enumerate(names):
        write_tar(tmp_path / f"pieces/{number}.tar", {name: png(1)})
    assert counts(flatout("data", "check", "pieces")) == {"a": (1, 0), "b": (2, 1)}
    (tmp_path / "cut.tar").write_bytes((tmp_path / "set.tar").read_bytes()[:2570])
    report = flatout("data", "check", "cut.tar")
    assert report["samples"] == 2
    assert "cut off" in report["ignored"][0]["reason"]
    (tmp_path / "text.tar").write_text("not an archive " * 100)
    assert "not a readable tar" in flatout("data", "check", "text.tar", status=2)["error"]


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_gnu_tar_with_long_names_links_holes_and_a_second_archive(flatout, tmp_path, form):
    long_name = "caf\u00e9 e\u0301" + "x" * 120 + ".png"
    for name, shade in ((f"a/{long_name}", 10), ("b/1.png", 20), ("b/holes.png", 30)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(png(shade))
    os.truncate("b/holes.png", 1 << 20)
    os.link("b/1.png", "b/hard.png")
    os.symlink("1.png", "b/soft.png")
    command = ["tar", "--create", "--sparse", f"--format={form}"]
    archives = [subprocess.check_output([*command, folder]) for folder in "ab"]
    (tmp_path / "set.tar").write_bytes(b"".join(archives))

    report = flatout("data", "check", "set.tar")
    assert [entry["count"] for entry in report["classes"]] == [1, 3]
    assert [(file["path"], file["reason"][:13]) for file in report["ignored"]] == [
        ("set.tar/b/holes.png", "sparse member")
    ]
    assert f"set.tar/a/{long_name}" in report["blank"]


def test_preview_shows_shards_sorted_by_class_shuffled_and_rightly_labelled(flatout, tmp_path):
    for shade in (50, 200):
        shard = {f"{index}.png": png(shade) for index in range(40)}
        shard |= {f"{index}.cls": str(shade).encode() for index in range(40)}
        write_tar(tmp_path / f"shards/{shade}.tar", shard)
    report = flatout("data", "preview", "shards", "--augment", "none", "--count", 16)
    labels = [int(tile["class"]) for tile in report["tiles"]]
    assert 3 <= labels.count(50) <= 13
    sheet = np.asarray(Image.open(tmp_path / "preview.png"))
    height, width = sheet.shape[0] // 4, sheet.shape[1] // 4
    assert sheet[height // 2 :: height, width // 2 :: width, 0].flatten().tolist() == labels
