from os import PathLike
from typing import NamedTuple

AnyPath = str | PathLike[str]
Option = str | int | float | bool | PathLike[str] | None


class Skipped(NamedTuple):
    path: str
    reason: str
