"""An image in memory gets the prediction that its file gets."""

import flatout
import numpy as np
import pytest
import torch
from conftest import FIXTURES
from PIL import Image

BLOCKS = np.random.default_rng(0).integers(0, 256, (3, 4, 4), dtype=np.uint8)
RGBA = BLOCKS.repeat(6, 0).repeat(5, 1)
RGB = np.ascontiguousarray(RGBA[..., :3])


@pytest.fixture(scope="module")
def model():
    return flatout.load(FIXTURES / "model-v1-checksum.safetensors")


def answers(model, images):
    return [prediction.top for prediction in model.predict(images)]


def answers_for_file(model, image, name="image.png", **options):
    image.save(name, **options)
    return answers(model, name)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBX", "CMYK", "YCbCr", "HSV", "LAB"])
def test_opaque_modes(model, mode):
    image = Image.fromarray(RGB).convert(mode)
    wanted = answers_for_file(model, image.convert("RGB"))
    assert answers(model, image) == wanted
    assert answers(model, [image, image])[1][0].name == wanted[0][0].name


def test_transparent_modes(model):
    colour = Image.fromarray(RGBA)
    grey, palette = colour.convert("LA"), colour.quantize(8)
    for image in (colour, grey, palette):
        assert answers(model, image) == answers_for_file(model, image)
    for image, plain in (
        (colour.convert("RGBa"), "RGBA"),
        (grey.convert("La"), "LA"),
        (palette.convert("PA"), "RGBA"),
    ):
        assert answers(model, image) == answers_for_file(model, image.convert(plain))
    for mode in ("P", "L", "RGB"):
        image = Image.fromarray(RGB).convert(mode)
        wanted = answers_for_file(model, image, transparency=image.getpixel((0, 0)))
        assert answers(model, Image.open("image.png")) == wanted


def test_deep_modes(model):
    deep = RGB[..., 0].astype(np.uint16) * 257
    wanted = answers_for_file(model, Image.fromarray(deep))
    Image.fromarray(deep).save("image.pgm")
    swapped = Image.frombytes("I;16B", deep.shape[::-1], deep.astype(">u2").tobytes())
    for image in (Image.open("image.png"), Image.open("image.pgm"), swapped):
        assert answers(model, image) == wanted


@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation(model, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for pixels, name in ((RGB, "image.png"), (RGBA, "image.png"), (RGB, "image.tif")):
        wanted = answers_for_file(model, Image.fromarray(pixels), name, exif=exif)
        assert wanted != answers(model, Image.fromarray(pixels))
        assert answers(model, Image.open(name)) == wanted


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_channels_may_come_first_or_last(model, kind):
    for pixels in (RGB, RGB[..., :1]):
        wanted = answers_for_file(model, Image.fromarray(pixels.squeeze()))
        for one in (pixels, pixels.transpose(2, 0, 1)):
            assert answers(model, kind(one)) == answers(model, [kind(one)]) == wanted
            assert answers(model, kind(np.stack([one] * 3))) == answers(model, [pixels] * 3)
    assert answers(model, kind(RGB[..., 0])) == wanted
    assert answers(model, kind(RGB[:1, :1])) == answers(model, Image.fromarray(RGB[:1, :1]))


@pytest.mark.parametrize(
    ("image", "advice"),
    [
        (torch.rand(3, 8, 8), "uint8 pixels from 0 to 255"),
        (torch.rand(3, 8, 8, dtype=torch.bfloat16, requires_grad=True), "uint8 pixels"),
        (np.zeros((8, 8), np.uint16), "uint8 pixels"),
        (np.zeros((3, 8, 3), np.uint8), "first or last"),
        (torch.zeros(5, 8, 8, dtype=torch.uint8), "several images as a list"),
        (RGBA, "transparency as a Pillow image"),
        (np.zeros((0, 0), np.uint8), r"\[0, 0\]"),
        ([RGB, "image.png"], "only paths"),
    ],
)
def test_what_is_ambiguous_is_refused(model, image, advice):
    with pytest.raises(flatout.InputError, match=advice):
        model.predict(image)
