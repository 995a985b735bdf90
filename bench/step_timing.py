"""What the peers' processes share: their options and the way a step is timed."""

import argparse
import json
import time
from collections.abc import Callable

WARM_UP_SECONDS = 1.0


def step_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", required=True)
    for name in ("--batch-size", "--steps", "--threads"):
        parser.add_argument(name, type=int, required=True)
    return parser


def report_speed(step: Callable[[], object], batch_size: int, steps: int) -> None:
    """Prints the speed in the form that `flatout bench --json` has."""
    # The first step builds kernels and optimizer state; the heap settles only in those after it.
    step()
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        step()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    speed = batch_size * steps / (time.perf_counter() - start)
    print(json.dumps({"results": [{"images_per_second": speed}]}))
