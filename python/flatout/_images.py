"""Images in memory, as the library takes them: a file's bytes, or rows of grey or RGB pixels."""

import io
import sys
from typing import Any

import numpy
from numpy.typing import NDArray

from flatout._native import InputError

Pixels = NDArray[numpy.uint8]

_CHANNELS = (1, 3)
# The modes that need no rule of the model's, or that a file cannot hold, and what they become.
_CONVERSIONS = {
    "1": "L",
    "P": "RGB",
    "CMYK": "RGB",
    "YCbCr": "RGB",
    "HSV": "RGB",
    "LAB": "RGB",
    "RGBX": "RGB",
    "La": "LA",
    "PA": "RGBA",
    "RGBa": "RGBA",
}


def is_image(thing: object) -> bool:
    """Whether it is one image or one array of them, and so no collection to go through."""
    return isinstance(thing, bytes | bytearray | memoryview) or _is_array(thing)


def as_pixels(thing: Any) -> list[Pixels]:
    """Several for an array of four dimensions, and otherwise one."""
    if isinstance(thing, bytes | bytearray | memoryview):
        return [numpy.frombuffer(bytes(thing), numpy.uint8)]
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(thing, pillow.Image):
        try:
            return [_from_pillow(thing)]
        except (OSError, ValueError) as error:
            raise InputError(f"Pillow cannot read an image ({error}); give its file") from error
    if not _is_array(thing):
        raise InputError(
            f"an image is a {type(thing).__name__}; give only paths, or else only files' bytes, "
            "Pillow images, arrays and tensors"
        )
    if not str(getattr(thing, "dtype", "uint8")).endswith("uint8"):
        raise InputError(
            f"an image is {thing.dtype}{list(thing.shape)}, whose range is unknown; give uint8 "
            "pixels from 0 to 255 that are not normalised, or a Pillow image"
        )
    array = numpy.asarray(thing.cpu() if hasattr(thing, "cpu") else thing)
    return [_channels_last(one) for one in (array if array.ndim == 4 else [array])]


def _is_array(thing: object) -> bool:
    # Of the type, because asking a Pillow image for its interface decodes it.
    return any(hasattr(type(thing), name) for name in ("__array_interface__", "__dlpack__"))


def _channels_last(array: Pixels) -> Pixels:
    shape = list(array.shape)
    first = array.ndim == 3 and shape[0] in _CHANNELS
    last = array.ndim == 3 and shape[2] in _CHANNELS
    if array.size == 0 or not (first or last or array.ndim == 2):
        raise InputError(
            f"an image is {shape}; give [height, width], or 1 or 3 channels before or after those. "
            "Give several images as a list, and transparency as a Pillow image"
        )
    if first and last and shape[0] == 3:
        raise InputError(
            f"an image is {shape}, so its channels may be first or last; give it as a Pillow image"
        )
    return numpy.ascontiguousarray(array if last or not first else array.transpose(1, 2, 0))


def _from_pillow(image: Any) -> Pixels:
    from PIL import Image, ImageOps

    # Pillow widens the 16 bits of some formats to 32.
    widened = image.mode == "I" and image.format in ("PNG", "PPM")
    image = ImageOps.exif_transpose(image)
    if widened or image.mode.startswith("I;16"):
        image = Image.fromarray(numpy.asarray(image).astype("<u2"))
    elif "transparency" in image.info and image.mode in ("1", "L", "P", "RGB"):
        image = image.convert("LA" if image.mode in ("1", "L") else "RGBA")
    elif image.mode == "P" and image.palette and image.palette.mode == "RGBA":
        image = image.convert("RGBA")
    elif image.mode in _CONVERSIONS:
        image = image.convert(_CONVERSIONS[image.mode])
    if image.mode in ("L", "RGB"):
        return numpy.ascontiguousarray(image)
    # As a file, transparency and deep pixels get the treatment that they got in training.
    file = io.BytesIO()
    bare = Image.frombytes(image.mode, image.size, image.tobytes())
    bare.save(file, "TIFF" if image.mode in ("I", "F") else "PNG", compress_level=0)
    return numpy.frombuffer(file.getvalue(), numpy.uint8)
