"""Writes JPEGs of ImageNet's usual size and about its 110 kB: smooth shapes with grain."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image


def write_photo(folder: Path, number: int) -> None:
    random = np.random.default_rng(number)
    shapes = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
    smooth = np.asarray(shapes.resize((500, 375), Image.Resampling.BICUBIC))
    grainy = smooth + random.integers(-20, 21, (375, 500, 1))
    path = folder / str(number % 8) / f"{number}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path, quality=92)


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: write_photo(Path(sys.argv[1]), n), range(int(sys.argv[2]))))
