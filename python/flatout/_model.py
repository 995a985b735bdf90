import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy import float32
from numpy.typing import NDArray

from flatout import _native
from flatout._images import Pixels, as_pixels, is_image
from flatout._types import AnyPath, Option

# A path, a file's bytes, a Pillow image, an array or a tensor. Not all of those need be installed.
Image = Any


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
    labels: list[str] | None = None
    """From a model that gives several labels: those that reach their thresholds."""
    stretch: tuple[float, float] | None = None
    """Of a video, in seconds, if the model was loaded with `every`."""
    unknown: bool = False
    """Whether the image is like none that the model was trained on."""


class Embeddings(NamedTuple):
    features: NDArray[float32]
    """A row for each image."""
    paths: list[str]


class Model:
    """Threads may share one; their calls take turns."""

    def __init__(self, model: AnyPath, **options: Option) -> None:
        self._native = _native.Model({"model": model, "strict": True, **options})
        self.classes: list[str] = self._native.classes()

    def predict(self, images: Image | Iterable[Image], top: int = 5) -> list[Prediction]:
        """Of files and folders, or of files' bytes, Pillow images, and uint8 arrays and tensors.

        An unreadable image raises InputError, unless the model was loaded with strict=False.
        """
        paths, arrays = _paths_or_arrays(images)
        if paths:
            found, _ = self._native.predict_files(paths, top)
        else:
            found, _ = self._native.predict_arrays(arrays, top)
        return [
            Prediction(
                path,
                [Guess(*guess) for guess in guesses],
                None if labels is None else [label[0] for label in labels],
                stretch,
                unknown,
            )
            for path, guesses, labels, stretch, unknown in found
        ]

    def embed(self, images: Image | Iterable[Image]) -> Embeddings:
        """What the last layer reads, for the same kinds of images as `predict` takes."""
        paths, arrays = _paths_or_arrays(images)
        if paths:
            return Embeddings(*self._native.embed_files(paths))
        return Embeddings(*self._native.embed_arrays(arrays))


def _paths_or_arrays(images: Image | Iterable[Image]) -> tuple[list[AnyPath], list[Pixels]]:
    alone = isinstance(images, str | os.PathLike) or is_image(images)
    items: list[Image] = [images] if alone else list(images)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return items, []
    return [], [pixels for item in items for pixels in as_pixels(item)]


def load(model: AnyPath, **options: Option) -> Model:
    """A model file, a run folder, an ONNX file or a hub name, with `flatout predict`'s options."""
    return Model(model, **options)


def embed(model: AnyPath, images: Image | Iterable[Image], **options: Option) -> Embeddings:
    """As `load(model).embed(images)`, but the model need not have classes."""
    return Model(model, needs_head=False, **options).embed(images)
