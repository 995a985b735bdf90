import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from flatout import _native
from flatout._types import AnyPath, Option

Image = AnyPath | bytes | NDArray[numpy.uint8]


class Guess(NamedTuple):
    name: str
    class_index: int
    probability: float


@dataclass(frozen=True)
class Prediction:
    path: str
    """For an image in memory, its place in the call."""
    top: list[Guess]
    """The most probable first."""


def _as_array(image: Image) -> NDArray[numpy.uint8]:
    if isinstance(image, bytes):
        return numpy.frombuffer(image, numpy.uint8)
    array = numpy.ascontiguousarray(image)
    if array.dtype != numpy.uint8 or array.ndim not in (2, 3):
        raise _native.InputError(
            f"an image is {array.dtype}{list(array.shape)}; give only paths, or else files' bytes "
            "and uint8 arrays of [height, width, 3] or [height, width]"
        )
    return array


class Model:
    """Threads may share one; their calls take turns."""

    def __init__(self, model: AnyPath, **options: Option) -> None:
        self._native = _native.Model({"model": model, "strict": True, **options})
        self.classes: list[str] = self._native.classes()

    def predict(self, images: Image | Iterable[Image], top: int = 5) -> list[Prediction]:
        """Of files and folders, or of files' bytes and RGB or grey arrays.

        An unreadable image raises InputError, unless the model was loaded with strict=False.
        """
        batch = isinstance(images, numpy.ndarray) and images.ndim == 4
        alone = isinstance(images, str | bytes | os.PathLike) or hasattr(
            images, "__array_interface__"
        )
        items: list[Image] = [images] if alone and not batch else list(images)  # type: ignore[list-item, arg-type]
        if not items:
            return []
        paths = [item for item in items if isinstance(item, str | os.PathLike)]
        if len(paths) == len(items):
            found, _ = self._native.predict_files(paths, top)
        else:
            found, _ = self._native.predict_arrays([_as_array(item) for item in items], top)
        return [Prediction(path, [Guess(*guess) for guess in guesses]) for path, guesses in found]


def load(model: AnyPath, **options: Option) -> Model:
    """A model file, a run folder, an ONNX file or a hub name, with `flatout predict`'s options."""
    return Model(model, **options)
