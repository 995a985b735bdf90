"""Files that hold many images: zips, tar files, Parquet, CIFAR's batches and tables of pixels."""

import gzip
import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from conftest import flatout_json, make_classes, run_flatout, weights_of
from layouts import NAMES, images, png, read, read_both_ways, refusal, samples, stem, table, write

needs_arrow = pytest.mark.skipif(
    os.environ.get("FLATOUT_ARROW") == "off", reason="built without Arrow"
)


def predicted_paths(data):
    model = flatout_json(
        "train", make_classes(Path("c"), count=2), "--model", "mlp", "--epochs", 1
    )["model"]
    return [row["path"] for row in flatout_json("predict", model, data)["predictions"]]


def test_a_zip_gives_the_weights_of_its_folder(data):
    shutil.copy(data / "red/0.png", data / "red/0 (1).png")
    shutil.make_archive("colours", "zip", data.parent, data.name)
    runs = [
        flatout_json("train", form, "--model", "cnn", "--epochs", 1)
        for form in (data, "colours.zip")
    ]
    assert weights_of(runs[0]) == weights_of(runs[1])
    assert len(flatout_json("predict", runs[0]["model"], "colours.zip")["predictions"]) == 61


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("largest", [zipfile.ZIP64_LIMIT, 8])
def test_zips_as_archivers_write_them(method, largest, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", largest)
    members = {
        "set\\a\\1.png": "set/a/1.png",
        "./set/b/no-extension": "set/b/no-extension",
        "set/猫/x/2.JPG": "set/猫/x/2.JPG",
    }
    with zipfile.ZipFile("d.zip", "w", method) as archive:
        archive.comment = b"a comment"
        for name in [*members, "__MACOSX/set/a/._1.png", "set/.cache/a/3.png", "set/a/Thumbs.db"]:
            archive.writestr(name, png(name))
    found = samples("d.zip")[0]["train"]
    assert {name: (found[name].label, found[name].content) for name in found} == {
        name: (name.split("/")[1], png(written)) for written, name in members.items()
    }


def test_damaged_and_unreadable_zips_are_named():
    images("{label}/{i}.png")
    whole = Path(shutil.make_archive("d", "zip", "d")).read_bytes()
    at = whole.index(b"ant/0.png") + 30
    write({"d.zip": whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]}, ".")
    [skipped] = flatout_json("data", "check", "d.zip")["skipped"]
    assert skipped == {"path": "d.zip/ant/0.png", "reason": "its place in the zip is damaged"}
    write({"d.zip": whole[:-30]}, ".")
    assert "its end is missing" in refusal("d.zip")
    entry = whole.index(b"PK\1\2")
    write({"d.zip": whole[: entry + 8] + b"\1" + whole[entry + 9 :]}, ".")
    assert "it has a password" in refusal("d.zip")
    with zipfile.ZipFile("d.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a/1.png", png(1))
    assert "only Deflate" in refusal("d.zip")


def test_zips_within_a_download_are_its_folders():
    named = images("train/x{i}.png")
    images("test/y{i}.png")
    table("train.csv", "id,label", (f"{stem(name)},{label}" for name, label in named.items()))
    for part in ("train", "test"):
        shutil.make_archive(f"d/{part}", "zip", "d", part)
        shutil.rmtree(f"d/{part}")
    assert read_both_ways() == {"train": {f"train.zip/{name}": named[name] for name in named}}


def test_idx_files_and_shards_may_lie_in_a_zip():
    pixels = gzip.compress(b"\0\0\x08\3" + b"\0\0\0\2" * 3 + b"abcdefgh")
    write({"images-idx3-ubyte.gz": pixels, "labels-idx1-ubyte": b"\0\0\x08\1\0\0\0\2\7\3"})
    assert list(read_both_ways()["train"].values()) == ["7", "3"]
    shutil.rmtree("d")
    write({"0.png": png(0), "0.cls": "ant"}, "members")
    shutil.make_archive("d/shard", "tar", "members")
    assert read_both_ways() == {"train": {"shard.tar/0.png": "ant"}}


def test_a_tar_file_keeps_its_order_and_may_hold_any_layout():
    named = images("training_set/{label}/{i}.png")
    with tarfile.open("d.tar", "w") as archive:
        for name in named:
            archive.add(f"d/{name}", name)
    assert list(read("d.tar")["train"].items()) == list(named.items())
    shutil.rmtree("d")
    named = images("images/x{i}.png")
    table("labels.csv", "id,label", (f"{stem(name)},{label}" for name, label in named.items()))
    shutil.make_archive("d", "tar", "d")
    assert read("d.tar") == {"train": named}


def write_parquet(name, labels, names=None, extra=lambda row: {}, **options):
    rows = [
        {"image": {"bytes": png(f"{name}#{row}"), "path": None}, "label": label} | extra(row)
        for row, label in enumerate(labels)
    ]
    features = {"image": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    Path("d", name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(rows, metadata=metadata), Path("d", name), **options
    )


@needs_arrow
@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_parquet_as_the_hub_serves_it(compression):
    names = ["cow", "crane", "ant", "crane"]
    shards = {
        "data/train-00000-of-00002.parquet": [row % 4 for row in range(150)],
        "data/train-00001-of-00002.parquet": [2, 0],
        "data/validation-00000-of-00001.parquet": [2],
        "data/test-00000-of-00001.parquet": [-1, -1],
    }
    for name, labels in shards.items():
        write_parquet(name, labels, names, row_group_size=100, compression=compression)
    classes = ["cow", "crane (1)", "ant", "crane (3)"]
    expected = {"train": {}, "val": {}}
    for name, labels in list(shards.items())[:3]:
        expected["val" if "valid" in name else "train"] |= {
            f"{name}#{row}": classes[label] for row, label in enumerate(labels)
        }
    assert read_both_ways() == expected
    assert all(sample.content == png(name) for name, sample in samples()[0]["train"].items())
    assert predicted_paths("d/data/test-00000-of-00001.parquet")[1].endswith(".parquet#1")
    assert not any(path.is_file() for path in Path("cache").rglob("*"))


@needs_arrow
def test_parquet_columns_are_chosen_by_flags():
    write_parquet(
        "x/train/0.parquet",
        [0, 1, None],
        extra=lambda row: {"kind": NAMES[row], "tags": ["a"], "who": row // 2},
    )
    write_parquet("x/test/0.parquet", [1])
    assert {part: list(named.values()) for part, named in read().items()} == {
        "train": ["0", "1"],
        "test": ["1"],
    }
    found = list(
        samples("d/x/train", "--label-column", "kind", "--group-column", "who")[0]["train"].values()
    )
    assert [sample.label for sample in found] == NAMES
    assert 0 != found[0].group == found[1].group != found[2].group
    assert "holds lists" in refusal("d/x/train", "--label-column", "tags")
    write({"x/train/0.parquet": Path("d/x/train/0.parquet").read_bytes()[:-9]})
    assert "0.parquet is not a readable Parquet file" in refusal()


def test_without_its_module_parquet_says_how_to_get_it():
    write_parquet("train.parquet", [0, 1])
    write({"libflatout_parquet.so": "not a library"}, "modules")
    said = run_flatout(
        "data", "check", "d", status=2, env=os.environ | {"FLATOUT_MODULES": "modules"}
    ).stderr
    assert "Apache Arrow" in said and "scripts/setup" in said


def smooth_pixels(row, side=8, channels=3):
    y, x, channel = np.indices((side, side, channels))
    return (3 * y + 2 * x + 40 * channel + row).astype(np.uint8)


def test_cifar_batches():
    def batch(labels):
        return b"".join(
            bytes(label) + smooth_pixels(row, 32).transpose(2, 0, 1).tobytes()
            for row, label in enumerate(labels)
        )

    write(
        {
            "bin/data_batch_1.bin": batch([[2], [0]]),
            "bin/data_batch_2.bin": batch([[1]]),
            "bin/test_batch.bin": batch([[0]]),
        }
    )
    table("bin/batches.meta.txt", None, [*NAMES, ""])
    assert read_both_ways() == {
        "train": {
            "bin/data_batch_1.bin#0": "cow",
            "bin/data_batch_1.bin#1": "ant",
            "bin/data_batch_2.bin#0": "bee",
        },
        "test": {"bin/test_batch.bin#0": "ant"},
    }
    assert samples()[0]["train"]["bin/data_batch_1.bin#1"].content == smooth_pixels(1, 32).tobytes()
    assert predicted_paths("d") == ["d/bin/test_batch.bin#0"]
    write({"train.bin": batch([[0, 2], [1, 1]]), "coarse_label_names.txt": "x\ny"}, "hundred")
    assert list(read("hundred")["train"].values()) == ["2", "1"]
    assert list(read("hundred", "--label-column", "coarse")["train"].values()) == ["x", "y"]
    write({"bin/test_batch.bin": batch([[3]])})
    assert "names only 3 classes" in refusal()
    write({"bin/test_batch.bin": batch([[0]])[:-1]})
    assert "not a whole number of" in refusal()


@pytest.mark.parametrize(
    "channels, order, header, form",
    [
        (1, (0, 1, 2), "label,{titles}", "{label},{pixels}"),
        (1, (0, 1, 2), "My digits\nlabel,{titles}", "{label:e},{pixels}"),
        (1, (0, 1, 2), ",{titles},character", "{row},{pixels},{label}"),
        (1, (0, 1, 2), None, "{label},{pixels}"),
        (1, (0, 1, 2), None, "{pixels},{label}"),
        (1, (0, 1, 2), "label,{titles}", "{label},{shares}"),
        (3, (0, 1, 2), "{titles},label", "{pixels},{label}"),
        (3, (2, 0, 1), "{titles},label", "{pixels},{label}"),
    ],
)
def test_tables_of_pixels(channels, order, header, form):
    pictures = [smooth_pixels(row, 8, channels) for row in range(9)]
    flat = [picture.transpose(order).ravel() for picture in pictures]
    rows = [
        form.format(
            row=row,
            label=row % 3,
            pixels=",".join(map(str, values)),
            shares=",".join(f"{value / 255:.5f}" for value in values),
        )
        for row, values in enumerate(flat)
    ]
    table(
        "train.csv",
        header and header.format(titles=",".join(f"pixel{n}" for n in range(64 * channels))),
        rows,
    )
    found = samples("d/train.csv")[0]["train"]
    assert [(s.label, s.content) for s in found.values()] == [
        (str(row % 3), pictures[row].tobytes()) for row in range(9)
    ]


def test_a_contest_of_pixels_and_its_faults():
    titles, pixels = ",".join(f"pixel{n}" for n in range(64)), ",".join(["9"] * 64)
    table("train.csv", f"label,{titles}", [f"0,{pixels}", f"1,{pixels}"])
    table("test.csv", titles, [pixels] * 3)
    table("sample_submission.csv", "ImageId,Label", ["1,0"])
    assert read_both_ways() == {"train": {"train.csv#0": "0", "train.csv#1": "1"}}
    assert predicted_paths("d/test.csv") == [f"d/test.csv#{row}" for row in range(3)]
    table("train.csv", f"label,{titles}", [f"0,{pixels}", f"1,{pixels}99"])
    assert 'line 3: "999" is not a pixel' in refusal()
    table("train.csv", f"label,{titles}", [f"0,{pixels}", f"1,{pixels[2:]}"])
    assert "line 3: the row does not have 64 pixels" in refusal()
    table("train.csv", f"label,{titles},pixel64", [f"0,{pixels},9"] * 2)
    assert "make no square image" in refusal()
