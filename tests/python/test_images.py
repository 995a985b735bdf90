"""The decoders, the evaluation resize and the augmentations, against Pillow and torchvision."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from timm.data.transforms_factory import transforms_imagenet_eval

ROOT = Path(__file__).parents[2]
PROBE = ROOT / os.environ.get("FLATOUT_BUILD", "build") / "bin/loader_probe"
SHARED = ROOT.parent / "shared/data"
needs_real_images = pytest.mark.skipif(not SHARED.is_dir(), reason=f"{SHARED} is absent")


def probe(*words):
    command = [PROBE, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def decode(paths, folder):
    """RGB pixels for each file, or the reason why it was refused."""
    for index, line in enumerate(
        probe("decode", folder, *paths, "--alpha=drop", "--pixel-range=0,65535")
    ):
        if line.startswith("refused"):
            yield line
            continue
        height, width, channels = map(int, line.split())
        pixels = np.fromfile(folder / f"{index}.raw", np.uint8).reshape(height, width, channels)
        yield np.broadcast_to(pixels, (height, width, 3))


def upright(path):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):
        # Pillow's own conversion would clip 16-bit grey.
        image = Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8))
    image.info.pop("transparency", None)
    return image.convert("RGB")


def distance(ours, theirs):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(int) - theirs).max()


def noise(height, width, channels=3):
    values = np.random.default_rng(height * width).integers(0, 256, (height, width, channels))
    return Image.fromarray(values.astype(np.uint8))


@needs_real_images
def test_every_public_test_image_decodes_as_in_pillow(tmp_path):
    suffixes = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"}
    paths = sorted(path for path in (SHARED / "formats").rglob("*") if path.suffix in suffixes)
    assert len(paths) == 462
    faults = {}
    for path, ours in zip(paths, decode(paths, tmp_path), strict=True):
        # Pillow cannot read this one, which has the same picture as its neighbour.
        reference = path.with_name("rgb32.bmp") if path.name == "rgb32bf.bmp" else path
        if "x12_" in path.name or path.name.endswith("_dnl.jpg"):
            assert ("12-bit" if "x12_" in path.name else "DNL") in ours, path
        elif isinstance(ours, str):
            faults[path.name] = ours
        # Samples of other than 8 bits are rounded here, and truncated in Pillow.
        elif (found := distance(ours, upright(reference))) > 1:
            faults[path.name] = found
    assert faults == {}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
def test_orientation_is_applied(tmp_path, suffix):
    stored = noise(20, 35)
    paths = [tmp_path / f"{value}.{suffix}" for value in range(1, 9)]
    for value, path in enumerate(paths, 1):
        exif = Image.Exif()
        exif[0x112] = value
        stored.save(path, exif=exif, lossless=True)
    plain, *others = decode(paths, tmp_path)
    for value, ours in enumerate(others, 2):
        expected = Image.fromarray(plain)
        expected.getexif()[0x112] = value
        assert distance(ours, ImageOps.exif_transpose(expected)) == 0, value


@pytest.mark.parametrize("kind", ["png", "webp", "tiff", "bmp"])
def test_alpha_can_be_dropped_and_the_content_chooses_the_decoder(tmp_path, kind):
    image = noise(9, 14, 4)
    image.save(tmp_path / "wrong.JPG", kind, lossless=True, exact=True)
    (ours,) = decode([tmp_path / "wrong.JPG"], tmp_path)
    assert distance(ours, np.asarray(image)[..., :3]) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "bmp", "gif"])
def test_a_cut_off_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    noise(64, 64).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    (reason,) = decode([path], tmp_path)
    assert "cut off" in reason.replace("-", " ")


def evaluate(data, folder, size, mode, interpolation, fraction, path="exact"):
    out = folder / "inputs.raw"
    shape = f"{size[0]}x{size[1]}"
    names = probe("evaluate", out, data, shape, len(mode), interpolation, fraction, path)
    return zip(names, np.fromfile(out, np.uint8).reshape(len(names), *size, -1), strict=True)


def timm_input(name, size, mode, interpolation, fraction):
    squash = fraction == "squash"
    transform = transforms_imagenet_eval(
        img_size=size,
        crop_pct=1 if squash else fraction,
        crop_mode="squash" if squash else None,
        interpolation=interpolation,
        use_prefetcher=True,
    )
    return transform(upright(name).convert(mode)).numpy().transpose(1, 2, 0)


@pytest.mark.parametrize(
    "recipe",
    [
        ((224, 224), "RGB", "bicubic", 0.95),
        ((33, 33), "RGB", "bilinear", 0.875),
        ((30, 45), "RGB", "bicubic", 0.9),
        ((28, 50), "L", "bicubic", "squash"),
    ],
)
def test_evaluation_input_is_timms_bit_for_bit(tmp_path, recipe):
    (data := tmp_path / "data").mkdir()
    sizes = [(1, 1), (10, 500), (500, 10), (601, 3), (235, 236), (235, 238), (333, 500), (37, 37)]
    for height, width in sizes:
        noise(height, width).save(data / f"{height}x{width}.png")
    noise(90, 70).convert("L").save(data / "grey.jpg")
    inputs = list(evaluate(data, tmp_path, *recipe))
    assert len(inputs) == len(sizes) + 1
    for name, ours in inputs:
        assert distance(ours, timm_input(name, *recipe)) == 0, name


@needs_real_images
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_photos_match_timm_exactly_and_the_fast_path_closely(tmp_path, interpolation):
    (data := tmp_path / "data").mkdir()
    photos = sorted((SHARED / "imagenet-sample").glob("*/*"))[::10]
    for path in [*photos, *(SHARED / "formats/exif-orientation").glob("*.jpg")]:
        (data / path.name).symlink_to(path)
    recipe = ((224, 224), "RGB", interpolation, 0.95)
    exact = dict(evaluate(data, tmp_path, *recipe))
    assert len(exact) == 58
    for name, fast in evaluate(data, tmp_path, *recipe, "fast"):
        assert distance(exact[name], timm_input(name, *recipe)) == 0, name
        # Reduced decoding filters a little differently: up to 1% of the range on average.
        assert np.abs(fast.astype(int) - exact[name]).mean() < 2.5, name


def test_a_hundred_megapixels(tmp_path):
    Image.new("L", (12_500, 8_000), 77).save(tmp_path / "huge.jpg")
    for path in ("exact", "fast"):
        ((_, ours),) = evaluate(tmp_path / "huge.jpg", tmp_path, (8, 8), "RGB", "bicubic", 1, path)
        assert (ours == 77).all()


def shear(image, amount):
    matrix = (1, -amount, amount * image.height / 2, 0, 1, 0)
    return image.transform(image.size, Image.AFFINE, matrix, Image.BILINEAR)


# Blends are rounded here and truncated in Pillow. Warps also weigh neighbours in 256ths.
@pytest.mark.parametrize(
    ("name", "amount", "expected", "tolerance"),
    [
        ("brightness", 1.4, lambda image, x: ImageEnhance.Brightness(image).enhance(x), 1),
        ("contrast", 0.3, lambda image, x: ImageEnhance.Contrast(image).enhance(x), 1),
        ("saturation", 1.9, lambda image, x: ImageEnhance.Color(image).enhance(x), 1),
        ("sharpness", 1.7, lambda image, x: ImageEnhance.Sharpness(image).enhance(x), 1),
        ("posterize", 3, ImageOps.posterize, 0),
        ("solarize", 100, ImageOps.solarize, 0),
        ("autocontrast", 0, ImageOps.autocontrast, 1),
        ("equalize", 0, lambda image, _: ImageOps.equalize(image), 0),
        ("rotate", 25, lambda image, x: image.rotate(x, Image.BILINEAR), 2),
        ("shear", 0.3, shear, 2),
    ],
)
def test_augmentations_mean_what_they_do_in_pillow(tmp_path, name, amount, expected, tolerance):
    image = noise(40, 50).point(lambda value: 30 + value * value // 400)
    image.save(tmp_path / "in.png")
    probe("change", tmp_path / "out.raw", tmp_path / "in.png", name, amount)
    ours = np.fromfile(tmp_path / "out.raw", np.uint8).reshape(40, 50, 3)
    # Pillow's warps have a hard edge, and ours fade to black.
    kept = np.s_[10:-10, 10:-10] if name in ("rotate", "shear") else np.s_[:]
    assert distance(ours[kept], np.asarray(expected(image, amount))[kept]) <= tolerance
