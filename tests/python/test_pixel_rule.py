"""Data sets of deep, multi-band, transparent and unsupported images, through the commands."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import BIN, FIXTURES, emulated_gpu, flatout_json, make_classes, run_flatout
from image_files import ALPHA, GREY, RGB, UNNAMED, shape, tiff, write_classes
from PIL import Image
from safetensors import safe_open

import onnx

DICOM = bytes(128) + b"DICM"


def shapes(black, step, kind):
    """The same pictures for every type of sample."""

    def draw(k, random):
        values = (shape(k, random) + random.normal(0, 0.1, (32, 32))) * step + black
        return values.astype(kind)

    return draw


def band_four(bands, kind, top, extra=UNNAMED):
    def draw(k, random):
        values = random.integers(0, top, (32, 32, bands))
        values[..., 3] = shape(k, random) * top
        colours = 3 if kind == "u1" else 1
        extras = [extra] * (bands - colours)
        return tiff(values.astype(kind), photometric=RGB if colours == 3 else GREY, extra=extras)

    return draw


def drawing(*inks):
    def draw(k, random):
        ink = np.full((32, 32, 3), random.choice(inks))
        return np.dstack([ink, 255 * shape(k, random)]).astype(np.uint8)

    return draw


def quick(data, *flags, **options):
    return flatout_json("train", data, "--model", "mlp", "--epochs", 1, *flags, **options)


def description(model):
    with safe_open(model, "np") as file:
        return json.loads(file.metadata()["flatout"])


def rule_of(model):
    return description(model)["preprocessing"]["pixels"]


def probabilities(model, *words):
    found = flatout_json("predict", model, *words)["predictions"]
    return np.array([sorted((g["index"], g["probability"]) for g in one["top"]) for one in found])


def sheet(data, *flags):
    flatout_json("data", "preview", data, "--out", "sheet.png", "--augment", "none", *flags)
    return np.asarray(Image.open("sheet.png").convert("L"), float)


@pytest.mark.parametrize(
    ("draw", "suffix", "flags"),
    [
        (shapes(1000, 2000, "u2"), "png", []),
        (shapes(40, 60, "u2"), "tif", []),
        (band_four(4, "u1", 200), "tif", ["--bands", 4]),
        (band_four(13, "u2", 3000), "tif", ["--bands", 4]),
        (drawing(0), "png", []),
    ],
    ids=["12 bits", "dim", "four bands", "13 bands", "drawings"],
)
def test_hard_images_are_learnt_and_read_alike_afterwards(tmp_path, draw, suffix, flags):
    data = write_classes(tmp_path / "data", draw, suffix, 40)
    run = flatout_json("train", data, "--epochs", 4, *flags)
    assert run["val_top1"] > 0.9
    found = flatout_json("predict", run["model"], data)["predictions"]
    assert len(found) == 120
    assert np.mean([one["top"][0]["class"] == one["path"].split("/")[-2] for one in found]) > 0.9
    # The version that 0.1 refuses.
    assert description(run["model"])["version"] == 3


@pytest.mark.parametrize(
    ("black", "step", "kind"),
    [(1000, 2000, "u2"), (40, 60, "u2"), (29500, 300, "u2"), (-800, 900, "i2"), (2e-5, 1e-5, "f4")],
)
def test_deep_images_look_like_their_8_bit_twins(tmp_path, black, step, kind):
    def spoilt(k, random):
        values = shapes(black, step, kind)(k, random)
        values[3, 5] = 65535 if kind == "u2" else 30000  # a hot pixel
        values[-1, :] = 0 if kind == "u2" else -9999  # no data
        return tiff(values)

    twin = sheet(write_classes(tmp_path / "twin", shapes(60, 120, "u1"), "tif", 12))
    deep = sheet(write_classes(tmp_path / "deep", spoilt, "tif", 12))
    inside = (twin < 255) & (deep > 0) & (deep < 255)
    assert inside.mean() > 0.85
    assert np.corrcoef(twin[inside], deep[inside])[0, 1] > 0.999
    assert deep[inside].std() > 0.6 * twin[inside].std()


def test_the_range_comes_from_the_training_images_alone(tmp_path):
    write_classes(tmp_path / "data/train", shapes(1000, 2000, "u2"), "png", 6)
    write_classes(tmp_path / "data/val", shapes(4000, 9000, "u2"), "png", 2)
    run = quick("data")
    assert rule_of(run["model"]) == {"range": [0, 4095]}
    assert 'pixel-range = "0,4095"' in (tmp_path / run["run_dir"] / "config.toml").read_text()
    given = quick("data", "--pixel-range", "-5,9000")
    assert rule_of(given["model"]) == {"range": [-5, 9000]}
    assert "--pixel-range" in run_flatout("train", "data", "--pixel-range", "9,1", status=2).stderr


@pytest.mark.parametrize(
    "draw", [band_four(4, "u1", 200), band_four(4, "u1", 200, ALPHA), band_four(13, "u2", 3000)]
)
def test_further_bands_stop_training_until_some_are_chosen(tmp_path, draw):
    data = write_classes(tmp_path / "data", draw, "tif", 4)
    assert "--bands 4" in run_flatout("train", data, status=2).stderr
    assert not (tmp_path / "runs").exists()
    assert flatout_json("data", "check", data, "--bands", "4,3,2")["samples"] == 12


def test_the_rule_follows_the_model_and_the_pack(tmp_path):
    data = write_classes(tmp_path / "data", band_four(13, "u2", 3000), "tif", 8)
    run = quick(data, "--bands", 4, "--epochs", 2)
    model, rule = run["model"], {"bands": [4], "range": [0, 4095]}
    assert rule_of(model) == rule
    expected = probabilities(model, data)

    # The chosen band, as an ordinary image.
    random = np.random.default_rng(1)
    band = shape(1, random) * 3000
    many = np.dstack([random.integers(0, 3000, (32, 32, 3)), band, band + 1]).astype("u2")
    (tmp_path / "many.tif").write_bytes(tiff(many, extra=[UNNAMED] * 4))
    Image.fromarray(np.round(band / 4095 * 255).astype("u1")).save("plain.png")
    assert (
        probabilities(model, "many.tif") == probabilities(model, "plain.png", "--bands", 1)
    ).all()

    flatout_json("export", model, "--out", "model.onnx")
    assert np.abs(probabilities("model.onnx", data) - expected).max() < 1e-5
    stored = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    # A reader that knows nothing of the rule fails to find the rest.
    assert set(json.loads(stored["preprocessing"])) == {"pixels", "then"}
    flatout_json("quantize", model, data, "--out", "small.safetensors")
    assert rule_of("small.safetensors") == rule
    assert len(probabilities("small.safetensors", data)) == 24
    assert rule_of(flatout_json("train", data, "--model", model, "--epochs", 1)["model"]) == rule

    resume = ["train", "--resume", run["run_dir"], "--epochs", 3]
    assert "--bands 4" in run_flatout(*resume, "--bands", 2, status=2).stderr
    assert rule_of(flatout_json(*resume)["model"]) == rule

    flatout_json("data", "pack", data, "--out", "files.pack")
    flatout_json("data", "pack", data, "--out", "four.pack", "--shrink", 32, "--bands", 4)
    flatout_json("data", "pack", data, "--out", "two.pack", "--shrink", 32, "--bands", 2)
    expected = probabilities(model, data)
    for pack in ("files.pack", "four.pack"):
        assert (probabilities(model, pack) == expected).all()
    assert (
        "pack them again with --bands 4" in run_flatout("eval", model, "two.pack", status=2).stderr
    )
    assert rule_of(quick("four.pack")["model"]) == rule


def test_caches_and_the_gpu_give_the_chosen_bands(tmp_path):
    def draw(_, random):
        return random.integers(0, 256, (12, 12, 3), np.uint8)

    write_classes(tmp_path / "data", draw, "jpg", 6)
    for path in tmp_path.glob("data/*/*"):
        swapped = tmp_path / "swapped" / path.parent.name / path.name
        swapped.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(Image.open(path))[..., ::-1]).save(swapped, "png")

    def weights(data, *flags, **options):
        run = quick(data, "--epochs", 2, "--val-split", 0, "--augment", "none", *flags, **options)
        with safe_open(run["model"], "np") as file:
            return b"".join(file.get_tensor(name).tobytes() for name in file.keys())  # noqa: SIM118

    expected = weights("swapped")
    assert weights("data") != expected
    for flags in (["--cache", "off"], ["--cache-form", "encoded"], ["--cache-form", "pixels"]):
        assert weights("data", "--bands", "3,2,1", *flags) == expected
    gpu = {"env": emulated_gpu()}
    for flags in (["--gpu-cache", "on"], ["--cache", "off", "--gpu-decode", 1]):
        flags += ["--device", "cuda", "--precision", "fp32"]
        assert weights("data", "--bands", "3,2,1", *flags, **gpu) == weights(
            "swapped", *flags, **gpu
        )


def test_a_model_of_the_first_release_keeps_its_rule(tmp_path):
    old = FIXTURES / "model-v1.safetensors"
    random = np.random.default_rng(0)
    image = random.integers(0, 256, (8, 8, 4), np.uint8)
    deep = random.integers(0, 4096, (8, 8)).astype("u2")
    Image.fromarray(image).save("clear.png")
    Image.fromarray(image[..., :3]).save("opaque.png")
    Image.fromarray(deep).save("deep.png")
    Image.fromarray(np.round(deep / 257).astype("u1")).save("dark.png")
    (tmp_path / "bands.tif").write_bytes(tiff(image, extra=[UNNAMED] * 3))
    Image.fromarray(image[..., 0]).save("first.png")
    expected = probabilities(old, "opaque.png", "dark.png", "first.png")
    assert (probabilities(old, "clear.png", "deep.png", "bands.tif") == expected).all()
    assert (probabilities(old, "clear.png", "--alpha", "white") != expected[0]).any()
    assert "further bands" in run_flatout("predict", old, "bands.tif").stderr
    flatout_json("export", old, "--out", "old.onnx")
    exported = probabilities("old.onnx", "clear.png", "deep.png", "bands.tif")
    assert np.abs(exported - expected).max() < 1e-5


def test_a_stored_rule_is_read(tmp_path):
    stored = FIXTURES / "model-v3.safetensors"
    values = np.random.default_rng(0).integers(0, 256, (4, 4, 5))
    (tmp_path / "bands.tif").write_bytes(tiff((4 * values + 100).astype("u2"), extra=[UNNAMED] * 4))
    Image.fromarray(values[..., 3].astype("u1")).save("plain.png")
    assert (
        probabilities(stored, "bands.tif") == probabilities(stored, "plain.png", "--bands", 1)
    ).all()


def test_a_model_of_ordinary_images_shows_drawings_and_refuses_to_guess_a_range(tmp_path):
    model = quick(make_classes(tmp_path / "data", count=4))["model"]
    assert description(model)["version"] == 1
    image = drawing(0)(0, np.random.default_rng(0))
    Image.fromarray(image).save("clear.png")
    Image.fromarray(255 - image[..., 3]).save("on-white.png")
    assert (probabilities(model, "clear.png") == probabilities(model, "on-white.png")).all()
    Image.fromarray(image[..., 3].astype("u2") * 16).save("deep.png")
    assert "--pixel-range" in run_flatout("predict", model, "deep.png", status=2).stderr


def test_the_python_loader_reads_as_training_does(tmp_path):
    flatout = pytest.importorskip("flatout")
    data = write_classes(tmp_path / "data", band_four(13, "u2", 3000), "tif", 4)
    with pytest.raises(flatout.InputError, match="--bands"):
        flatout.Loader(data)
    images, _ = next(iter(flatout.Loader(data, train=False, bands="4")))
    assert set(np.unique(np.asarray(images))) == {0, 187}


def test_phone_web_and_netpbm_files_are_samples(tmp_path):
    data = make_classes(tmp_path / "data", ("ant", "cow"), 4)
    for number, kind in enumerate(["avif", "webp", "ppm"]):
        Image.open(data / f"ant/{number}.png").save(data / f"ant/{kind}.jpg", kind)
    Image.open(data / "cow/0.png").save(data / "cow/colour.ppm")
    Image.open(data / "cow/0.png").convert("L").save(data / "cow/grey.PGM")
    (data / "bee").mkdir()
    shutil.copy(FIXTURES / "quarters.heic", data / "bee/IMG_1.HEIC")
    shutil.copy(FIXTURES / "quarters-10-bit-turned.heic", data / "bee/IMG_2.HEIC")
    run = quick(data)
    assert (run["train_samples"] + run["val_samples"], run["skipped"]) == (15, [])
    assert len(run["classes"]) == 3

    def loads_libheif(path):
        traced = os.environ | {"LD_DEBUG": "files"}
        return "libheif" in run_flatout("predict", run["model"], path, env=traced).stderr

    assert loads_libheif(data / "bee") and not loads_libheif(data / "cow")


def test_unsupported_types_are_counted_and_never_cost_a_class(tmp_path):
    data = make_classes(tmp_path / "data", count=8)
    for number in range(8):
        (data / f"red/{number}.CR2").write_bytes(b"the original of a PNG")
    for name in ("red/a.dcm", "blue/b.dcm", "blue/c.nef"):
        (data / name).write_bytes(DICOM if name.endswith("dcm") else b"MM\0*" + bytes(8))
    done = run_flatout("train", data, "--model", "mlp", "--epochs", 1, "--val-split", 0, "--json")
    assert "3 of the 27 images" in done.stderr and "2 DICOM, 1 RAW" in done.stderr
    run = json.loads(done.stdout)
    assert len(run["skipped"]) == 3
    assert "--strict" in run_flatout("train", data, "--strict", status=2).stderr

    (data / "scans").mkdir()
    (data / "scans/1.dcm").write_bytes(DICOM)
    assert "class scans (DICOM)" in run_flatout("train", data, status=2).stderr
    # Without an extension, only the content tells.
    (data / "scans/1.dcm").rename(data / "scans/IM0001")
    assert "class scans" in run_flatout("train", data, "--model", "mlp", status=2).stderr
    shutil.rmtree(data / "scans")

    for number in range(30):
        (data / f"green/x{number}.dcm").write_bytes(DICOM)
    for command in (["train", data], ["eval", run["model"], data], ["predict", run["model"], data]):
        assert "--max-skipped" in run_flatout(*command, status=2).stderr


def test_check_finds_blanks_conflicts_and_a_narrow_range_in_every_part(tmp_path):
    for part, black in (("train", 1000), ("val", 1001), ("test", 1002)):
        write_classes(tmp_path / "data" / part, shapes(black, 2000, "u2"), "png", 1)
    for path in tmp_path.glob("data/*/*/*"):
        values = np.array(Image.open(path))
        values[0, ["train", "val", "test"].index(path.parts[-3])] = 4000
        Image.fromarray(values).save(path)
    Image.open("data/train/ant/0.png").save("data/test/bee/again.tif")
    shutil.copy("data/val/cow/0.png", "data/test/cow/copy.png")
    Image.fromarray(np.full((9, 9), 700, "u2")).save("data/test/ant/blank.png")
    (tmp_path / "data/test/ant/empty.png").touch()
    report = flatout_json("data", "check", "data")
    assert (report["samples"], report["val_samples"], report["test_samples"]) == (12, 3, 6)
    assert [entry["test_count"] for entry in report["classes"]] == [2, 2, 2]
    assert report["blank"] == ["data/test/ant/blank.png"]
    assert [file["path"] for file in report["skipped"]] == ["data/test/ant/empty.png"]
    assert report["conflicts"] == [
        {"path": "data/test/bee/again.tif", "class": "bee"}
        | {"other_path": "data/train/ant/0.png", "other_class": "ant"}
    ]
    assert report["duplicates"] == [
        {"path": "data/test/cow/copy.png", "original": "data/val/cow/0.png"}
    ]
    (values,) = report["values"]
    assert (values["max"], values["type_max"], values["barely_used"]) == (4000, 65535, True)
    assert report["pixel_flags"] == "--pixel-range 0,4095"
    text = run_flatout("data", "check", "data").stdout
    assert "two labels" in text and "Blank" in text and "barely" in text

    plain = flatout_json("data", "check", make_classes(tmp_path / "plain", count=2))
    assert (plain["blank"], plain["conflicts"], plain["pixel_flags"]) == ([], [], "")
    assert not plain["values"][0]["barely_used"]


def test_check_fails_if_no_image_can_be_read(tmp_path):
    data = write_classes(tmp_path / "data", lambda *_: b"<html>", "jpg", 2)
    error = run_flatout("data", "check", data, status=2).stderr
    assert "none of the 6 images" in error and "the content is not JPEG" in error


def peak_megabytes(*words):
    # A fresh interpreter, because a child's peak starts at its parent's size.
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", script, BIN / "flatout", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stderr, done.stderr
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def test_huge_images_are_decoded_within_the_memory_limit(tmp_path):
    # A fifth of 100 megapixels under a fifth of a gigabyte.
    image = Image.new("RGB", (5000, 4000), (200, 90, 30))
    for name in ("a", "b"):
        (tmp_path / "data" / name).mkdir(parents=True)
    image.save("data/a/1.png", compress_level=1)
    image.save("data/b/1.jpg", progressive=True, subsampling=0)
    image.save("data/a/2.tif")
    shutil.copy("data/a/2.tif", "data/b/2.tif")
    limit = ["--memory-limit", "200MB", "--threads", 4]
    train = ["train", "data", "--model", "mlp", "--img-size", 16, "--val-split", 0, "--epochs", 1]
    assert peak_megabytes(*train, "--out", "run", *limit) < 200
    assert peak_megabytes("predict", "run", "data", *limit) < 200
