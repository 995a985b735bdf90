from dataclasses import dataclass

from flatout import _native
from flatout._types import AnyPath, Option, Skipped


@dataclass(frozen=True)
class Score:
    images: str
    """Which were scored, in words."""
    samples: int
    top1: float
    """With several labels an image, the share of the images on which all are right."""
    interval: tuple[float, float]
    """The 95% interval of `top1`."""
    balanced_accuracy: float | None
    """Given if the classes are uneven."""
    never_predicted: list[str]
    seen_in_training: int
    training_accuracy: bool
    """Whether images that were trained on are among `samples`. Otherwise they were left out."""
    map: float | None = None
    """Given with several labels an image, as is `micro_f1`."""
    micro_f1: float | None = None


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
    validation: Score | None
    test: Score | None
    cross_validation: Score | None
    """Given with `folds`."""

    @property
    def val_map(self) -> float | None:
        return self.validation.map if self.validation else None

    @property
    def val_micro_f1(self) -> float | None:
        return self.validation.micro_f1 if self.validation else None


def train(data: AnyPath | None = None, **options: Option) -> Run:
    """`flatout train`. Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt."""
    result = _native.train({"data": data, **options})
    scores = [None if fields is None else Score(*fields) for fields in result[8:]]
    return Run(*result[:7], [Skipped(*pair) for pair in result[7]], *scores)
