from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

AnyPath = str | PathLike[str]
Option = str | int | float | bool | PathLike[str] | Sequence[float] | None


class Skipped(NamedTuple):
    path: str
    reason: str
