"""The layouts of well-known data sets, in miniature."""

from pathlib import Path

from layouts import (
    NAMES,
    images,
    one_hot,
    read,
    read_both_ways,
    refusal,
    samples,
    stem,
    table,
    write,
)


def test_intel_scenes():
    parts = {
        part: images(f"seg_{part}/seg_{part}/{{label}}/{{i}}.jpg") for part in ("train", "test")
    }
    images("seg_pred/seg_pred/{i}.jpg")
    assert read_both_ways() == parts


def test_ham10000():
    named = images("HAM10000_images_part_1/ISIC_1{i}.jpg") | images(
        "HAM10000_images_part_2/ISIC_2{i}.jpg"
    )
    # The download has both folders twice.
    write({name.lower().replace("isic", "ISIC"): Path("d", name).read_bytes() for name in named})
    rows = (
        f"HAM_{i // 2},{stem(name)},{named[name]},histo,{40 + i}.0,male,scalp"
        for i, name in enumerate(named)
    )
    table("HAM10000_metadata.csv", "lesion_id,image_id,dx,dx_type,age,sex,localization", rows)
    message = refusal()
    assert "dx, dx_type" in message and "--label-column" in message
    flags = ["--label-column", "dx", "--group-column", "lesion_id"]
    assert read_both_ways(*flags) == {"train": named}
    assert len({sample.group for sample in samples("d", *flags)[0]["train"].values()}) == 6


def test_gtsrb():
    numbers = ["0", "1", "2"]
    parts = {
        "train": images("Train/{k}/0000{k}_{i}.png", 6, numbers),
        "test": images("Test/0000{i}.png", 6, numbers),
    }
    for part, named in parts.items():
        rows = (f"8,8,1,1,7,7,{label},{name}" for name, label in named.items())
        table(f"{part.title()}.csv", "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path", rows)
    icons = images("Meta/{k}.png", 3, numbers)
    table(
        "Meta.csv", "Path,ClassId,ShapeId", (f"{name},{label},1" for name, label in icons.items())
    )
    assert read_both_ways() == parts


def test_food_101():
    parts = {
        "train": images("food-101/images/{label}/10{i}.jpg"),
        "test": images("food-101/images/{label}/20{i}.jpg"),
    }
    for part, named in parts.items():
        table(f"food-101/meta/{part}.txt", None, (f"{named[name]}/{stem(name)}" for name in named))
    table("food-101/meta/classes.txt", None, NAMES)
    assert read_both_ways() == parts


def test_oxford_pets():
    parts = {"train": images("images/{label}_1{i}.jpg"), "test": images("images/{label}_2{i}.jpg")}
    everything = parts["train"] | parts["test"]
    write([f"annotations/trimaps/{stem(name)}.png" for name in everything])
    numbered = {
        part: {name: str(NAMES.index(named[name]) + 1) for name in named}
        for part, named in parts.items()
    }
    lists = {
        "trainval": numbered["train"],
        "test": numbered["test"],
        "list": numbered["train"] | numbered["test"],
    }
    for title, named in lists.items():
        table(
            f"annotations/{title}.txt", None, (f"{stem(name)} {named[name]} 1 1" for name in named)
        )
    assert "choose one of 2, 3, 4 with --label-column" in refusal()
    assert read_both_ways("--label-column", "2") == numbered
    assert read("d/images") == {"train": everything}


def test_roboflow_export():
    folders = {"train": "train", "val": "valid", "test": "test"}
    parts = {
        part: images(f"{folder}/{part}{{i}}_jpg.rf.9e5e{{i}}.jpg")
        for part, folder in folders.items()
    }
    for part, named in parts.items():
        rows = (f"{Path(name).name},{one_hot(label)}" for name, label in named.items())
        table(f"{folders[part]}/_classes.csv", "filename, ant, bee, cow", rows)
    write({"README.roboflow.txt": "Exported"})
    assert read_both_ways() == parts


def test_fer2013():
    usages = ["Training", "Training", "PublicTest", "PrivateTest"]
    rows = (f"{i % 2},{' '.join([str(i + 2)] * 48 * 48)},{usage}" for i, usage in enumerate(usages))
    table("fer2013/fer2013.csv", "emotion,pixels,Usage", rows)
    name = "fer2013/fer2013.csv#"
    assert read_both_ways() == {
        "train": {name + "0": "0", name + "1": "1"},
        "val": {name + "2": "0"},
        "test": {name + "3": "1"},
    }
    assert samples()[0]["val"][name + "2"].content == b"\4" * 48 * 48
