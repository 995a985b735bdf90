"""Trains and runs image classifiers as fast as the hardware allows.

Keyword options are the command line's flags, with underscores. Messages go to the "flatout" logger.
"""

from flatout._loader import Loader, LoaderReport
from flatout._model import Embeddings, Guess, Model, Prediction, embed, load
from flatout._native import InputError
from flatout._native import version as __version__
from flatout._training import Run, Score, train
from flatout._types import Skipped

__all__ = [
    "Embeddings",
    "Guess",
    "InputError",
    "Loader",
    "LoaderReport",
    "Model",
    "Prediction",
    "Run",
    "Score",
    "Skipped",
    "__version__",
    "embed",
    "load",
    "train",
]
