"""Kinds of image file beyond everyday JPEG and PNG, and the pixel rule, on single images."""

import io
import subprocess

import numpy as np
import pytest
from conftest import BIN, FIXTURES
from image_files import ALPHA, GREY, PALETTE, PREMULTIPLIED, RGB, UNNAMED, shape, tiff
from PIL import Image, ImageOps, PngImagePlugin


@pytest.fixture
def decode(tmp_path):
    """Gives a file's pixels as [height, width, channels], or the reason why it was refused."""

    def run(content, *rule):
        (tmp_path / "image").write_bytes(content)
        command = [BIN / "loader_probe", "decode", tmp_path, tmp_path / "image", *rule]
        line = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        if line.startswith("refused"):
            return line
        return np.fromfile(tmp_path / "0.raw", np.uint8).reshape(*map(int, line.split()))

    return run


def noise(*size, top=256, kind=np.uint8):
    return np.random.default_rng(sum(size)).integers(0, top, size).astype(kind)


def saved(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def assert_pixels(ours, expected, tolerance=0):
    assert not isinstance(ours, str), ours
    expected = np.atleast_3d(expected)
    assert ours.shape == expected.shape
    assert np.abs(ours - expected.astype(float)).max() <= tolerance


@pytest.mark.parametrize("layout", [{}, {"tile": 16}, {"tile": 16, "planar": True, "order": ">"}])
def test_tiff_in_strips_or_in_tiles_that_overhang(decode, layout):
    deep, pair, bands = noise(37, 41, top=65536, kind="u2"), noise(37, 41, 2), noise(37, 41, 3)
    assert_pixels(decode(tiff(deep, **layout)), np.round(deep / 257))
    assert_pixels(decode(tiff(deep, photometric=0, **layout)), 255 - np.round(deep / 257))
    assert_pixels(decode(tiff(pair, extra=[ALPHA], **layout), "--alpha=drop"), pair[..., 0])
    assert_pixels(decode(tiff(bands, photometric=RGB, **layout)), bands)
    colours = noise(256, 3)
    palette = {320: (colours.T.astype(int) * 257).ravel().tolist()}
    file = tiff(pair[..., 0], photometric=PALETTE, tags=palette, **layout)
    assert_pixels(decode(file), colours[pair[..., 0]])
    if "planar" not in layout:
        file = tiff(pair, photometric=PALETTE, extra=[ALPHA], tags=palette, **layout)
        assert_pixels(decode(file), colours[pair[..., 0]])


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "i2", "i4", "u4"])
def test_tiff_of_float_and_signed_samples(decode, kind):
    levels = noise(9, 20, top=128, kind=int)
    black = 0 if kind == "u4" else -100
    file = tiff((levels + black).astype(kind), tile=16, order=">")
    assert_pixels(decode(file, f"--pixel-range={black},{black + 127.5}"), 2 * levels)


def test_missing_values_are_black(decode):
    values = np.array([[0, 0.2, 1, np.nan, np.inf, -3.4e38]], "f4")
    assert_pixels(decode(tiff(values)), np.array([[0, 51, 255, 0, 0, 0]]))


@pytest.mark.parametrize("planar", [False, True])
def test_bands_are_chosen_and_never_dropped_unasked(decode, planar):
    bands = noise(11, 7, 13)
    three = tiff(bands[..., :3], extra=[UNNAMED] * 2, planar=planar)
    assert_pixels(decode(three), bands[..., :3])
    assert_pixels(decode(three, "--legacy"), bands[..., 0])
    for count, photometric in ((2, GREY), (4, RGB), (13, GREY)):
        extra = [UNNAMED] * (count - (3 if photometric == RGB else 1))
        file = tiff(bands[..., :count], photometric=photometric, extra=extra, planar=planar)
        assert f"has {count} bands" in decode(file) and "--bands" in decode(file)
        assert_pixels(decode(file, f"--bands={count}"), bands[..., count - 1])
        assert_pixels(decode(file, f"--bands={count},1,2"), bands[..., [count - 1, 0, 1]])
        assert "band 14" in decode(file, "--bands=14")
    padded = np.dstack([bands[..., :3], np.full((11, 7), 255, np.uint8)])
    assert_pixels(decode(tiff(padded, photometric=RGB, extra=[UNNAMED])), bands[..., :3])


def test_bands_apply_to_every_format(decode):
    jpeg, rgba = saved(noise(16, 16, 3), "jpeg"), noise(8, 8, 4)
    assert_pixels(decode(jpeg, "--bands=3,2,1"), decode(jpeg)[..., ::-1])
    assert_pixels(decode(saved(rgba, "png"), "--bands=4"), rgba[..., 3])
    assert_pixels(decode(saved(rgba, "png"), "--bands=1,2,3"), rgba[..., :3])
    assert_pixels(decode(saved(rgba[..., 0], "png"), "--bands=3,2,1"), rgba[..., 0])
    assert "band 4" in decode(jpeg, "--bands=4")


def test_the_pages_of_a_stack_are_bands_and_other_pages_are_not(decode):
    pages = list(noise(5, 12, 9))
    stack = tiff(*pages, tags={270: b"ImageJ=1.54\nchannels=5\n\0"})
    assert "has 5 bands" in decode(stack)
    assert_pixels(decode(stack, "--bands=5,2,1"), np.dstack([pages[4], pages[1], pages[0]]))
    assert_pixels(decode(stack, "--legacy"), pages[0])
    assert_pixels(decode(tiff(*pages)), pages[0])


def test_a_range_that_would_lose_the_picture_is_refused(decode):
    twelve_bits = noise(8, 8, top=4096, kind="u2")
    file = saved(twelve_bits, "png")
    assert "--pixel-range" in decode(file)
    assert "--pixel-range" in decode(file, "--pixel-range=20000,30000")
    assert "--pixel-range" in decode(tiff(twelve_bits.astype("f4")))
    assert_pixels(decode(file, "--pixel-range=0,4095"), np.round(twelve_bits / 4095 * 255))
    assert_pixels(decode(file, "--legacy"), np.round(twelve_bits / 257))
    assert_pixels(decode(tiff(twelve_bits), "--legacy"), twelve_bits >> 8)


@pytest.mark.parametrize("kind", ["png", "webp", "tiff", "gif", "avif"])
@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (128, 255), (255, 0)])
def test_a_drawing_in_the_alpha_stays_visible(decode, kind, ink, ground):
    mask = shape(0, np.random.default_rng(0))
    image = np.dstack([np.full((32, 32, 3), ink), 255 * mask]).astype(np.uint8)
    file = saved(image, kind, lossless=True, quality=100)
    expected = np.dstack([np.where(mask, ink, ground)] * 3)
    assert_pixels(decode(file), expected, tolerance=2 if kind == "avif" else 0)


def test_the_rules_for_alpha(decode):
    image = noise(9, 14, 4)
    colour, alpha = image[..., :3], image[..., 3:] / 255
    file = saved(image, "png")
    assert_pixels(decode(file, "--alpha=white"), colour * alpha + 255 * (1 - alpha), 0.5)
    assert_pixels(decode(file, "--alpha=black"), colour * alpha, 0.5)
    assert_pixels(decode(file, "--alpha=drop"), colour)
    assert_pixels(decode(file, "--legacy"), colour)
    multiplied = np.dstack([np.round(colour * alpha), image[..., 3]]).astype(np.uint8)
    assert_pixels(decode(tiff(multiplied, photometric=RGB, extra=[PREMULTIPLIED])), decode(file), 1)
    image[..., 3] = 0
    assert_pixels(decode(saved(image, "png")), colour)


def upright(stored, value):
    image = Image.fromarray(stored)
    image.getexif()[0x112] = value
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("value", [3, 6, 7])
def test_orientation_in_xmp_and_in_the_texts_of_png(decode, value):
    stored = noise(12, 20, 3)
    exif = Image.Exif()
    exif[0x112] = value
    digits = exif.tobytes().hex()
    profile = f"\nexif\n{len(digits) // 2:8}\n{digits[:20]}\n{digits[20:]}\n"
    attribute = f'<rdf:Description tiff:Orientation="{value}"/>'
    element = f"<tiff:Orientation>{value}</tiff:Orientation>"
    for keyword, text in [("Raw profile type exif", profile), ("XML:com.adobe.xmp", attribute)]:
        for add in (PngImagePlugin.PngInfo.add_text, PngImagePlugin.PngInfo.add_itxt):
            for packed in (False, True):
                add(info := PngImagePlugin.PngInfo(), keyword, text, zip=packed)
                assert_pixels(decode(saved(stored, "png", pnginfo=info)), upright(stored, value))
    for kind in ("jpeg", "webp"):
        plain = decode(saved(stored, kind))
        assert_pixels(decode(saved(stored, kind, xmp=element.encode())), upright(plain, value))
        # EXIF has the last word.
        exif[0x112] = 1
        assert_pixels(decode(saved(stored, kind, xmp=element.encode(), exif=exif)), plain)
    file = tiff(stored, photometric=RGB, tags={700: attribute.encode()})
    assert_pixels(decode(file), upright(stored, value))


def quarters():
    """Red, green, blue and white corners, 48 high and 80 wide."""
    corners = np.array([[[220, 30, 30], [30, 220, 30]], [[30, 30, 220], [240, 240, 240]]], np.uint8)
    return corners.repeat(24, 0).repeat(40, 1)


def assert_corners(ours, expected):
    assert not isinstance(ours, str) and ours.shape == expected.shape, ours
    # The codecs round colours, and blur them where they meet.
    assert_pixels(ours[4::32, 4::32][[0, -1]][:, [0, -1]], expected[[0, -1]][:, [0, -1]], 4)


@pytest.mark.parametrize("value", range(1, 9))
def test_avif_is_upright(decode, value):
    exif = Image.Exif()
    exif[0x112] = value
    assert_corners(decode(saved(quarters(), "avif", exif=exif)), upright(quarters(), value))


def test_heic_is_upright_and_a_cut_off_one_is_refused(decode):
    assert_corners(decode((FIXTURES / "quarters.heic").read_bytes()), quarters())
    turned = (FIXTURES / "quarters-10-bit-turned.heic").read_bytes()
    assert_corners(decode(turned), upright(quarters(), 6))
    for file in (turned, saved(noise(64, 64, 3), "avif")):
        assert "cut off" in decode(file[:-20])


def test_netpbm(decode):
    colour, bits = noise(5, 11, 3), noise(5, 11, top=2)
    grey, deep = colour[..., 0], noise(5, 11, top=1024, kind=">u2")

    def words(array, gap=" "):
        return gap.join(map(str, array.ravel())).encode()

    pam = b"P7\nWIDTH 11\nHEIGHT 5\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n"
    for file, expected in [
        (saved(colour, "ppm"), colour),
        (saved(grey, "ppm"), grey),
        (saved(bits.astype(bool), "ppm"), 255 * bits),
        (saved(grey.astype("f4") / 255, "ppm"), grey),
        (b"P5 11 5 1023\n" + deep.tobytes(), np.round(deep / 1023 * 255)),
        (b"P5\r\n# by hand\r\n11 5\r\n255\r\n" + grey.tobytes(), grey),
        (b"P5\n11 5\n15\n" + (grey % 16).tobytes(), grey % 16 * 17),
        (b"P3\n11 # wide\n5 255\n" + words(colour), colour),
        (b"P2\n11 5\n255\n" + words(grey, "\n"), grey),
        (b"P1\n11 5\n" + words(bits, ""), 255 - 255 * bits),
        (pam + np.dstack([0 * grey, grey]).tobytes(), 255 - grey),
    ]:
        assert_pixels(decode(file), expected)
        assert "cut off" in decode(file[:-5])
    assert "over the limit" in decode(b"P6 90000 90000 255\n")
    assert "not JPEG" in decode(b"P1 is the first phase")
