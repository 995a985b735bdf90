import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from flatout import _native
from flatout._images import as_pixels, is_image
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


class Model:
    """Threads may share one; their calls take turns."""

    def __init__(self, model: AnyPath, **options: Option) -> None:
        self._native = _native.Model({"model": model, "strict": True, **options})
        self.classes: list[str] = self._native.classes()

    def predict(self, images: Image | Iterable[Image], top: int = 5) -> list[Prediction]:
        """Of files and folders, or of files' bytes, Pillow images, and uint8 arrays and tensors.

        An unreadable image raises InputError, unless the model was loaded with strict=False.
        """
        alone = isinstance(images, str | os.PathLike) or is_image(images)
        items: list[Image] = [images] if alone else list(images)
        if not items:
            return []
        paths = [item for item in items if isinstance(item, str | os.PathLike)]
        if len(paths) == len(items):
            found, _ = self._native.predict_files(paths, top)
        else:
            arrays = [pixels for item in items for pixels in as_pixels(item)]
            found, _ = self._native.predict_arrays(arrays, top)
        return [
            Prediction(
                path,
                [Guess(*guess) for guess in guesses],
                None if labels is None else [label[0] for label in labels],
                stretch,
            )
            for path, guesses, labels, stretch in found
        ]


def load(model: AnyPath, **options: Option) -> Model:
    """A model file, a run folder, an ONNX file or a hub name, with `flatout predict`'s options."""
    return Model(model, **options)
