"""Tables of labels beside or inside the folders, as contests and hubs ship them."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import flatout_json, run_flatout
from layouts import (
    NAMES,
    advice,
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


def rows_of(named, form="{stem},{label}"):
    return [
        form.format(path=name, name=Path(name).name, stem=stem(name), label=label, i=i)
        for i, (name, label) in enumerate(named.items())
    ]


@pytest.mark.parametrize(
    "header, form",
    [
        ("id_code,diagnosis", "{stem},{label}"),
        ("image_id,label", "{name},{label}"),
        ("kind\tpicture", "{label}\t{path}"),
        (None, "{name} {label}"),
        ("path,width,height,animal", "C:\\data\\train_images\\{name},8,8,{label}"),
        (",file,animal", "{i},/content/drive/{name},{label}"),
    ],
)
def test_cells_are_matched_to_the_names_of_images(header, form):
    expected = images("train_images/x{i}.png")
    images("test_images/y{i}.png")
    table("train.csv", header, rows_of(expected, form))
    table("sample_submission.csv", "id,label", (f"y{i},ant" for i in range(6)))
    assert read_both_ways() == read("d/train.csv") == read("d.zip/train.csv") == {"train": expected}


def test_ids_that_repeat_across_parts_never_borrow_an_image():
    expected = images("train/{i}.png", 9)
    for other in ("test", "masks"):
        images(other + "/{i}.png", 9)
    table("trainLabels.csv", "id,label", rows_of(expected))
    table("test.csv", "id", range(9))
    for gone in ("train/0.png", "train/4.png"):
        Path("d", gone).unlink()
        del expected[gone]
    assert read() == read("d/trainLabels.csv") == {"train": expected}
    assert "line 2 (0), d/trainLabels.csv, line 6 (4)" in samples()[1]


def test_ids_survive_a_spreadsheet():
    expected = images("images/00{i}.JPG")
    table("labels.csv", "id,label", (f"{i}.0,{NAMES[i % 3]}" for i in range(6)))
    assert read() == {"train": expected}


def test_images_of_one_name_need_the_flag():
    expected = images("raw/x{i}.png")
    images("cropped/x{i}.png")
    table("labels.csv", "id,label", rows_of(expected))
    message = refusal("d/labels.csv")
    assert "could be d/raw/x0.png or d/cropped/x0.png" in message and "--images" in message
    assert "--images" in refusal()
    for data, folder in (("d", "d/raw"), ("d/labels.csv", "d/raw"), ("d/labels.csv", "raw")):
        assert read(data, "--images", folder) == {"train": expected}
    shutil.make_archive("raw", "zip", "d/raw")
    shutil.rmtree("d/raw")
    shutil.rmtree("d/cropped")
    message = refusal("d/labels.csv")
    assert "as paths and as names in d/;" in message and "--images" in message
    assert len(read("d/labels.csv", "--images", "raw.zip")["train"]) == 6


@pytest.mark.parametrize("form", ["{}", "{}.0", "{:.18e}"])
def test_a_column_for_each_class(form):
    expected = images("images/Train_{i}.jpg")
    rows = [f"{stem(name)},{one_hot(label, form)}" for name, label in expected.items()]
    table("train.csv", "image_id,ant,bee,cow", rows)
    assert read() == read("d/train.csv") == {"train": expected}
    table(
        "train.csv",
        "image_id,ant,bee,cow,sex",
        (f"{row},{'fm'[i % 2]}" for i, row in enumerate(rows)),
    )
    assert read("d", *advice(refusal(), "--label-column")) == {"train": expected}
    table("train.csv", "image_id,ant,bee,cow", [*rows[1:], "Train_0,1,1,0"])
    assert "several labels" in refusal("d/train.csv", "--no-multi-label")
    assert set(read("d", "--label-column", "bee")["train"].values()) == {"0", "1"}


@pytest.mark.parametrize("both", ["ant,bee", "ant|bee", "ant bee", "ant; bee", "['ant', 'bee']"])
def test_a_pattern_makes_each_combination_a_class(both):
    named = images("{i}.png") | {"0.png": both}
    table("labels.csv", "file,tags", rows_of(named, '{name},"{label}"'))
    assert read("d", "--label-column", "tags", "--label-pattern", ".+") == {"train": named}


def test_names_of_several_words_are_no_tags():
    labels = ["demented", "mild demented", "very mild demented"]
    for names in (
        labels,
        ["Lee, Ann", "Lee, Bo", "Wu, Ann"],
        ["maillot", "maillot, tank suit", "x"],
    ):
        named = images("{i}.png", 6, names)
        table("labels.csv", "file,label", rows_of(named, '{name},"{label}"'))
        assert read() == {"train": named}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_each_part_may_hold_its_own_table(kind):
    expected = {part: images(part + "/{i:04}.png") for part in ("train", "test")}
    expected["test"] = dict(zip(expected["test"], reversed(NAMES * 2), strict=True))
    for part, named in expected.items():
        rows = [json.dumps({"file_name": Path(n).name, "label": named[n]}) for n in named]
        if kind == "csv":
            rows = ["file_name,label", *rows_of(named, "{name},{label}")]
        table(f"{part}/metadata.{kind}", None, rows)
    assert read_both_ways() == expected


def test_json_lines_keep_their_line_numbers():
    images("{i}.png")
    lines = ['{"image": "0.png", "label": 7}', "", '{"label": null, "image": "1.png"}']
    table("a.jsonl", None, [*lines, '{"image": "2.png", "label": ["say \\"b\\""], "x": {"y": 1}}'])
    assert read("d/a.jsonl") == {"train": {"0.png": "7", "2.png": 'say "b"'}}
    assert "a.jsonl, line 3 (1.png)" in samples("d/a.jsonl")[1]
    for bad in ('{"image": ', "[" * 100_000):
        table("a.jsonl", None, [*lines, bad])
        assert "a.jsonl, line 4" in refusal("d/a.jsonl")


def test_lists_in_a_folder_of_their_own_start_at_their_parts():
    numbers = ["0", "1", "2"]
    train, val = images("train/n{k}/{i}.jpg", 6, numbers), images("val/v{i}.jpg", 6, numbers)
    for part, named in (("train", train), ("val", val)):
        table(
            f"meta/{part}.txt", None, (f"{name.split('/', 1)[1]} {named[name]}" for name in named)
        )
    assert read("d/meta/train.txt") == {"train": train}
    report = flatout_json("data", "check", "d/meta/train.txt", "--val", "d/meta/val.txt")
    assert (report["samples"], report["val_samples"]) == (12, 6)
    assert read()["val"] == {name: f"n{label}" for name, label in val.items()}


def test_a_table_labels_the_flat_part_beside_class_folders():
    train = images("train/{label}/images/{label}_{i}.JPEG")
    for name in NAMES:
        own = [file for file in train if train[file] == name]
        table(f"train/{name}/{name}_boxes.txt", None, (f"{Path(f).name}\t0\t0\t7\t7" for f in own))
    val = images("val/images/val_{i}.JPEG")
    table("val/val_annotations.txt", None, rows_of(val, "{name}\t{label}\t0\t{i}\t7\t7"))
    images("test/images/test_{i}.JPEG")
    table("wnids.txt", None, NAMES)
    assert read_both_ways() == {"train": train, "val": val}


def test_a_test_table_without_the_labels_is_not_scored_on_another_column():
    train = images("train/a{i}.png", 6, ["0", "1", "0"])
    table("train.csv", "id,sex,target", rows_of(train, "{stem},1,{label}"))
    test = images("test/b{i}.png", 6, ["0", "1", "0"])
    for header, form in (("id,sex", "{stem},{label}"), ("id,target", "{stem},0")):
        table("test.csv", header, rows_of(test, form))
        assert read() == {"train": train}
    table("test.csv", "id,target", rows_of(test))
    assert read() == {"train": train, "test": test}


def test_a_table_that_contradicts_the_folders_needs_a_choice():
    named = images("patient{i}/scan{i}.png")
    table("labels.csv", "file,grade", rows_of(named, "{name},{label}"))
    message = refusal()
    assert "--label-column grade" in message and "--label-column none" in message
    assert read("d", "--label-column", "grade") == {"train": named}
    assert len(set(read("d", "--label-column", "none")["train"].values())) == 6
    assert "give --label-column one of: file, grade" in refusal("d", "--label-column", "dx")


def test_a_table_beside_class_folders_gives_groups_and_credits_do_no_harm():
    named = images("{label}/{i}.png")
    table("credits.csv", "file,author", rows_of(named, "{path},person {i}"))
    table("visits.csv", "img,patient", (f"{stem(name)},p{i // 2}" for i, name in enumerate(named)))
    assert read() == {"train": named}
    found = samples("d", "--group-column", "patient")[0]["train"]
    groups = [found[name].group for name in named]
    assert groups[::2] == groups[1::2] and len({0, *groups}) == 4


def test_a_list_of_the_classes_is_no_label_table():
    write([f"{number}/{name}.png" for number in range(3) for name in range(4)])
    table("names.csv", "id,label", (f"{number},{name}" for number, name in enumerate(NAMES)))
    assert set(read()["train"].values()) == {"0", "1", "2"}


def test_held_out_images_may_be_listed_or_lie_in_class_folders():
    train, test = images("train/{i}.png"), images("test/{label}/{i}.png")
    val = {name: train.pop(name) for name in ("train/1.png", "train/5.png")}
    table("train.csv", "id,label", rows_of(train))
    table("val.csv", "id,label", rows_of(val))
    assert read() == {"train": train, "val": val, "test": test}


def test_captions_are_not_taken_for_classes():
    named = images("{i}.png", 20)
    table("metadata.csv", "file_name,prompt", rows_of(named, "{name},photo {i}"))
    for data in ("d", "d/metadata.csv"):
        assert "prompt does not look like classes" in refusal(data)


def test_rival_tables_are_listed_and_copies_are_one():
    named = images("images/{i}.png")
    for name in ("a.csv", "b.csv"):
        table(name, "id,label", rows_of(named))
    assert read() == {"train": named}
    table("b.csv", "id,label", rows_of(named | {"images/1.png": "cow"}))
    assert 'd/a.csv lists images/1.png as "bee", and d/b.csv as "cow"' in refusal()


def test_missing_labels_are_named_and_numbers_have_one_spelling():
    named = images("{i}.jpg", 9, ["0", "1", "2"])
    cells = named | {"0.jpg": "#N/A", "1.jpg": "NA", "2.jpg": "nan", "3.jpg": "0.0"}
    table("labels.csv", "image,label", rows_of(cells, "{name},{label}"))
    for data in ("d", "d/labels.csv"):
        assert read(data) == {"train": dict(list(named.items())[3:])}
        said = samples(data)[1]
        assert "3 (row without a label)" in said and "line 4 (2.jpg)" in said
    table("labels.csv", "image,label", rows_of(images("{i}.jpg", 9, ["EU", "NA", "None"])))
    assert set(read()["train"].values()) == {"EU", "None"}
    write({"classes.txt": "EU\nNA\nNone"}, ".")
    run = flatout_json("train", "d", "--classes", "classes.txt", "--model", "mlp", "--epochs", 1)
    assert run["train_samples"] + run["val_samples"] == 9


def test_every_command_takes_the_flags():
    named = images("pictures/x{i}.png", 12)
    write({"t.csv": "\n".join(["id,a,b", *rows_of(named, "{stem},{i},{label}")])}, "tables/mine")
    data, flags = "tables/mine/t.csv", ["--images", "d/pictures", "--label-column", "b"]
    run = flatout_json("train", data, "--model", "mlp", "--epochs", 1, *flags)
    assert run["classes"] == NAMES
    assert flatout_json("eval", run["model"], data, "--score-seen", *flags)["samples"] == 12
    predicted = flatout_json("predict", run["model"], data, *flags[:2])["predictions"]
    assert [row["path"] for row in predicted] == [f"d/{name}" for name in named]
    run_flatout("data", "preview", data, *flags)
