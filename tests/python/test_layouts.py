"""Folders as people download them: parts, wrappers, masks and labels in names."""

import shutil

import pytest
from layouts import NAMES, advice, images, read, read_both_ways, refusal, samples, table, write


@pytest.mark.parametrize(
    "train, held_out, part",
    [
        ("archive/training_set/training_set", "archive/test_set/test_set", "test"),
        ("TrainImages", "ValImages", "val"),
        ("trainset", "testset", "test"),
        ("cars_train/cars_train", "cars_test", "test"),
        ("Train Data", "dev", "val"),
        ("training", "evaluation", "test"),
        ("train_test_split/train", "train_test_split/test1", "test"),
        ("flowers-train", "holiday-validation", "val"),
        ("data", "test", "test"),
        ("", "test", "test"),
    ],
)
def test_parts_go_by_their_words(train, held_out, part):
    expected = {"train": images(f"{train}/{{label}}/{{i}}.jpg".lstrip("/"))}
    expected[part] = images(held_out + "/{label}/t{i}.jpg", 3)
    assert read_both_ways() == expected


@pytest.mark.parametrize(
    "classes",
    [
        ["bullet_train", "test_tube", "cat"],
        ["train", "car", "bus"],
        ["valid", "invalid", "other"],
        ["mask", "no_mask", "face"],
        ["part_1", "part_2", "part_3"],
        ["test", "control", "control"],
    ],
)
def test_classes_may_sound_like_parts_or_masks(classes):
    write([f"{name}/{number}.png" for name in classes for number in range(2)])
    assert set(read()["train"].values()) == set(classes)


@pytest.mark.parametrize("rest", ["test/", "test/unknown/", "test_images/", "unlabeled/"])
@pytest.mark.parametrize("train", ["train/", ""])
def test_an_unlabelled_part_is_no_class(train, rest):
    expected = images(train + "{label}/{i}.png")
    write([f"{rest}{number}.png" for number in range(3)])
    parts, said = samples()
    assert {name: sample.label for name, sample in parts.pop("train").items()} == expected
    assert not parts and f"d/{rest.split('/')[0]}/" in said


def test_parts_may_lie_within_the_classes_or_in_pieces():
    expected = {"train": images("{label}/train/{i}.png"), "test": images("{label}/test/{i}.png")}
    assert read_both_ways() == expected
    shutil.rmtree("d")
    pieces = images("fold_0/{label}/a{i}.png") | images("fold_1/{label}/b{i}.png")
    assert read() == {"train": pieces}


def test_doubtful_folders_are_refused_with_a_flag_that_works():
    images("train/{label}/{i}.png")
    write(["car/1.png"])
    message = refusal()
    assert "d/train/ may be the training data or a class" in message
    assert set(read("d", *advice(message, "--label-pattern"))["train"].values()) == {"train", "car"}
    shutil.rmtree("d")
    for size in ("small", "large"):
        images(size + "/train/{label}/{i}.png")
        images(size + "/test/{label}/{i}.png")
    assert "several data sets with parts of their own: d/large/, d/small/" in refusal()


def test_held_out_images_never_stand_in_for_unlabelled_training_images():
    images("train/{i}.png")
    held_out = images("test/{label}/{i}.png")
    assert "d/train/0.png" in refusal()
    assert read("d/test") == {"train": held_out}


@pytest.mark.parametrize(
    "image, mask",
    [
        ("{label}/images/{i}.png", "{label}/masks/{i}.png"),
        ("{label}/{i}.jpg", "{label}/masks/{i}.png"),
        ("{label}/scans/{i}.jpg", "{label}/ground_truth/{i}_mask.png"),
        ("{label}/x ({i}).png", "{label}/x ({i})_mask_1.png"),
        ("images/{label}/{i}.jpg", "segmentations/{label}/{i}.png"),
    ],
)
def test_masks_are_no_samples(image, mask):
    expected = images(image)
    images(mask)
    assert read_both_ways() == {"train": expected}
    assert "mask" in samples()[1]


def test_images_and_masks_are_no_classes():
    images("images/{i}.png")
    images("masks/{i}.png")
    assert "no class folders" in refusal()


def test_names_of_a_word_and_a_number_are_labels():
    expected = {"train": images("train/{label}.{i}.jpg", 9)}
    images("test1/{i}.jpg")
    table("sampleSubmission.csv", "id,label", (f"{i},0" for i in range(6)))
    assert read_both_ways() == expected
    assert read("d/train") == expected


@pytest.mark.parametrize("labels", [["IMG", "DSC", "PXL"], ["a1f", "b2e", "c3d"]])
def test_other_names_need_a_pattern(labels):
    expected = images("{label}_{i}.jpg", 9, labels)
    message = refusal()
    assert "--label-pattern" in message and f"d/{min(expected)}" in message
    assert read("d", "--label-pattern", "^(.+)_") == {"train": expected}
    assert "matches no image" in refusal("d", "--label-pattern", "^x(.)")
    assert "not a regular expression" in refusal("d", "--label-pattern", "(")


def test_a_pattern_with_a_slash_sees_the_path():
    expected = images("patient0/{label}/1.png") | images("patient1/{label}/1.png")
    assert read("d", *advice(samples()[1], "--label-pattern")) == {"train": expected}


@pytest.mark.parametrize("flag", ["--images", "--label-column", "--group-column"])
def test_flags_for_tables_are_not_ignored_without_one(flag):
    images("{label}/{i}.png")
    assert f"{flag} needs a table" in refusal("d", flag, "d")
    assert sorted(set(read("d", "--group-column", "none")["train"].values())) == NAMES
