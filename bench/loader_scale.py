"""Checks that the loader scales: generates class folders of tiny JPEGs (as hard links) at a tenth
of the size asked for and at the full size, and reports time and memory for each."""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

CLASSES = 1000
BATCH = 250


def generate(folder: Path, samples: int) -> None:
    for label in range(CLASSES):
        content = io.BytesIO()
        Image.effect_noise((16, 16), 60).convert("RGB").save(content, "jpeg")
        prefix = f"{folder}/n{label:08}/n{label:08}_"
        os.makedirs(os.path.dirname(prefix))
        Path(f"{prefix}0.JPEG").write_bytes(content.getvalue())
        for index in range(1, samples // CLASSES):
            os.link(f"{prefix}0.JPEG", f"{prefix}{index}.JPEG")
    # Folders that changed in the last two seconds are not trusted to the index.
    time.sleep(2.5)


def load(flatout: str, folder: Path, steps: int) -> tuple[float, int, float]:
    """The whole command's seconds, its peak memory, and its rate once running."""
    flags = f"--mode load --cache off -b {BATCH} --steps {steps} --json".split()
    environment = os.environ | {"XDG_CACHE_HOME": f"{folder}-cache"}
    start = time.perf_counter()
    done = subprocess.run(
        [flatout, "bench", "--data", str(folder), *flags], env=environment, capture_output=True
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(done.stderr.decode())
    result = json.loads(done.stdout)["results"][0]
    return seconds, result["peak_memory_bytes"], result["images_per_second"]


def measure(flatout: str, folder: Path, samples: int, epochs: int) -> dict[str, float]:
    generate(folder, samples)
    first_seconds, first_peak, _ = load(flatout, folder, 1)
    second_seconds, second_peak, _ = load(flatout, folder, 1)
    _, long_peak, rate = load(flatout, folder, epochs * samples // BATCH)
    index_bytes = sum(path.stat().st_size for path in Path(f"{folder}-cache").rglob("*.index"))
    return {
        "samples": samples,
        "first run, to the first batches (s)": first_seconds,
        "second run, to the first batches (s)": second_seconds,
        "stored index (bytes a sample)": index_bytes / samples,
        "peak memory, first run (MB)": first_peak / 1e6,
        "peak memory, second run (MB)": second_peak / 1e6,
        f"peak memory after {epochs} epochs (MB)": long_peak / 1e6,
        "img/s": rate,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flatout", default=str(Path(__file__).parents[1] / "build/bin/flatout"))
    parser.add_argument("--samples", type=int, default=2_500_000)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            measure(options.flatout, Path(scratch, str(samples)), samples, options.epochs)
            for samples in (options.samples // 10, options.samples)
        )
    for key in small:
        print(f"{key:42}{small[key]:12.2f}{large[key]:12.2f}")
    key = "peak memory, first run (MB)"
    growth = (large[key] - small[key]) * 1e6 / (large["samples"] - small["samples"])
    print(f"Each further sample adds {growth:.0f} bytes to the peak memory")


if __name__ == "__main__":
    main()
