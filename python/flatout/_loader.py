import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy
from numpy.typing import NDArray

from flatout import _native
from flatout._types import AnyPath, Option, Skipped

Batch = tuple[NDArray[numpy.uint8], NDArray[numpy.int64] | NDArray[numpy.float32]]


@dataclass(frozen=True)
class LoaderReport:
    """Of the loop that took the batches, over all its epochs so far."""

    images: int
    seconds: float
    seconds_waited: float
    advice: str
    skipped: list[Skipped]

    def __str__(self) -> str:
        if self.images == 0:
            return "The loop has taken no batch yet."
        return (
            f"The loop took {self.images / self.seconds:.0f} img/s, and waited for data "
            f"{self.seconds_waited:.1f} s of {self.seconds:.1f} s "
            f"({self.seconds_waited / self.seconds:.0%}). {self.advice}"
        )


class Loader:
    """Batches of uint8 images [N, height, width, 3] and int64 labels [N], made in the background.

    Clips are [N, frames, height, width, 3]. With several labels an image, the labels are float32
    [N, classes], of 0 and 1.

    `torch.from_dlpack` takes both without a copy, and no later batch overwrites one that is held.
    Each `for` loop is the next epoch. With `train`, images are shuffled and augmented; without,
    they are the validation part if `data` has one, in order. `rank` and `world_size` divide each
    epoch, and default to torchrun's. Other options are the flags of loading and augmentation.
    """

    def __init__(
        self,
        data: AnyPath,
        batch_size: int = 32,
        *,
        img_size: int | str | None = None,
        train: bool = True,
        drop_last: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Option,
    ) -> None:
        if world_size is None:
            world_size = int(os.environ.get("WORLD_SIZE", 1))
        if rank is None:
            rank = int(os.environ.get("RANK", 0)) if world_size > 1 else 0
        sharers = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if sharers > 1:
            options.setdefault("threads", max(1, len(os.sched_getaffinity(0)) // sharers))
        self._native = _native.Batches(
            {
                "data": data,
                "batch_size": batch_size,
                "img_size": img_size,
                "train": train,
                "drop_last": drop_last,
                "seed": seed,
                "rank": rank,
                "world_size": world_size,
                **options,
            }
        )
        self.classes: list[str] = self._native.classes()
        self._next_epoch = 0
        self._loops = 0
        self._lock = threading.Lock()
        self._process = os.getpid()

    def __len__(self) -> int:
        return self._native.length()

    def set_epoch(self, epoch: int) -> None:
        """That of the next loop, as when a run resumes."""
        self._next_epoch = epoch

    def __iter__(self) -> Iterator[Batch]:
        if os.getpid() != self._process:
            raise RuntimeError("a Loader's threads do not survive a fork; make one in this process")
        with self._lock:
            self._native.start_epoch(self._next_epoch)
            self._next_epoch += 1
            self._loops += 1
            return self._batches(self._loops)

    def _batches(self, loop: int) -> Iterator[Batch]:
        while True:
            with self._lock:
                if loop != self._loops:
                    raise RuntimeError("a later loop has taken over this Loader; give each its own")
                batch = self._native.next()
            if batch is None:
                return
            yield batch

    def report(self) -> LoaderReport:
        """How long the loop has waited for data, and what to change."""
        with self._lock:
            found = self._native.report()
        return LoaderReport(*found[:-1], [Skipped(*pair) for pair in found[-1]])
