from dataclasses import dataclass

from flatout import _native
from flatout._types import AnyPath, Option, Skipped


@dataclass(frozen=True)
class Run:
    run_dir: str
    model: str
    """The file with the best weights."""
    classes: list[str]
    steps: int
    batch_size: int
    images_per_second: float
    val_top1: float | None
    skipped: list[Skipped]


def train(data: AnyPath | None = None, **options: Option) -> Run:
    """`flatout train`. Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt."""
    result = _native.train({"data": data, **options})
    return Run(*result[:-1], [Skipped(*pair) for pair in result[-1]])
