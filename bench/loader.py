"""Measures flatout's loader beside torchvision's and DALI's on the CPU: random resized crops to 224
pixels with flips, in uint8 batches, on the same number of threads. Contenders take turns.

Run it with .peers/venv/bin/python, after installing bench/requirements-loader.txt there."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
PEERS = {
    "torchvision, worker processes": "processes",
    "torchvision, threads": "threads",
    "DALI, CPU pipeline": "dali",
}
# Keeps glibc from returning each image's memory to the system, which slows the peers.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def make_large_photos(source: Path, folder: Path, count: int) -> None:
    """Like a phone's: 4000x3000, 4:2:0, with enough grain to take about 3 MB."""
    random = np.random.default_rng(0)
    grain = random.normal(0, 5, (3000, 4000, 1)).astype(np.int16)
    for index, path in enumerate(sorted(source.glob("*/*"))[:count]):
        large = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000))) + grain
        (folder / str(index % 2)).mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(large.clip(0, 255).astype(np.uint8))
        photo.save(folder / str(index % 2) / f"{index}.jpg", quality=90, subsampling=2)
    # An epoch should be many batches long.
    for path in list(folder.glob("*/*")):
        for copy in range(15):
            path.with_name(f"{copy}-{path.name}").hardlink_to(path)


def run_flatout(options: argparse.Namespace, *words: object) -> str:
    command = [options.flatout, *map(str, words), "--threads", str(options.threads), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def flatout_rate(
    options: argparse.Namespace, data: Path, cache: str, batch: int, steps: int
) -> float:
    flags = f"--mode load --augment imagenet --img-size 224 --cache {cache} -b {batch}".split()
    report = json.loads(run_flatout(options, "bench", *flags, "--steps", steps, "--data", data))
    return float(report["results"][0]["images_per_second"])


def peer_rate(process: "subprocess.Popen[str]", steps: int) -> float:
    assert process.stdin is not None and process.stdout is not None
    print(steps, file=process.stdin, flush=True)
    return float(process.stdout.readline() or sys.exit(f"{process.args!r} failed"))


def compare(
    options: argparse.Namespace,
    title: str,
    data: Path,
    batch: int,
    steps: int,
    ours: dict[str, Callable[[], float]],
) -> None:
    with ExitStack() as stack:
        contenders = dict(ours)
        for name, peer in PEERS.items():
            words = [ROOT / "bench/loader_peers.py", peer, data, batch, options.threads]
            process = subprocess.Popen(
                [sys.executable, *map(str, words)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | TUNED_ALLOCATOR,
            )
            # Its start-up must be over before anyone is timed.
            peer_rate(stack.enter_context(process), 1)
            contenders[name] = partial(peer_rate, process, steps)
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for number in range(options.rounds):
            print(f"{title}, round {number + 1}/{options.rounds}", file=sys.stderr)
            for name in list(contenders)[:: -1 if number % 2 else 1]:
                rates[name].append(contenders[name]())
    best = max(median(rates[name]) for name in PEERS)
    print(f"{title}; {options.threads} threads, median of {options.rounds} rounds")
    print(f"  {'':32}{'img/s':>8}{'range':>20}{'to best peer':>14}")
    for name, own in rates.items():
        spread = f"{min(own):.1f} - {max(own):.1f}"
        print(f"  {name:32}{median(own):8.1f}{spread:>20}{median(own) / best:13.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="class folders of JPEG photos, one level deep")
    parser.add_argument("--flatout", default=ROOT / "build/bin/flatout")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=30, help="timed batches in a turn")
    options = parser.parse_args()
    rate = partial(flatout_rate, options)
    data, steps = options.data, options.steps
    with tempfile.TemporaryDirectory() as scratch:
        pack, large = Path(scratch, "shrunk.pack"), Path(scratch, "large")
        run_flatout(options, "data", "pack", data, "--out", pack, "--shrink", 320)
        ours: dict[str, Callable[[], float]] = {
            "flatout, --cache off": partial(rate, data, "off", 50, steps),
            "flatout, warm cache": partial(rate, data, "auto", 50, 5 * steps),
            "flatout, pack shrunk to 320": partial(rate, pack, "off", 50, 5 * steps),
        }
        compare(options, data.name, data, 50, steps, ours)

        make_large_photos(data, large, count=8)
        batch, steps = 2 * options.threads, steps * 2 // 3 + 1
        ours = {"flatout, --cache off": partial(rate, large, "off", batch, 2 * steps)}
        compare(options, "12-megapixel photos", large, batch, steps, ours)


if __name__ == "__main__":
    main()
