"""Plants each bottleneck, asks the doctor, and then runs the training as it is and as advised.

Run it with .peers/venv's Python after scripts/test; the communication case needs root.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image
from slow_link import slow_link

BUILD = Path(__file__).resolve().parents[1] / "build"
FLATOUT = str(BUILD / "bin" / "flatout")
THROTTLED = ["env", f"LD_PRELOAD={BUILD / 'bench' / 'libslow_storage.so'}"]


@dataclass(frozen=True)
class Case:
    cause: str
    data: str
    flags: str
    prefix: list[str] = field(default_factory=list)


SMALL = "--model cnn --img-size 64 --epochs 6 -b 32"
CASES = {
    "decode": Case("decode", "large", f"{SMALL} --cache off"),
    "decode-over": Case("decode", "large", f"{SMALL} --memory-limit 90MB"),
    "fetch": Case("fetch", "slow-storage", f"{SMALL} --cache off", THROTTLED),
    "fetch-over": Case("fetch", "slow-storage", f"{SMALL} --memory-limit 90MB", THROTTLED),
    "busy": Case("other processes", "mnist", "--model cnn --epochs 1"),
    "compute": Case("compute", "few", "--model resnet50 --epochs 3 -b 16"),
    "overhead": Case("overhead", "mnist", "--model mlp -b 2 --epochs 3"),
    "validation": Case("validation", "mnist", "--model mlp -b 10 --val-every 5 --epochs 3"),
    "communication": Case(
        "communication",
        "few",
        "--model alexnet -b 32 --epochs 3 --threads 1 --optimizer sgd --comm allreduce",
    ),
    "staged": Case("compute", "photos", ""),
    "one-thread": Case("compute", "mnist", "--model cnn_bn --epochs 5 --threads 1"),
    "growing": Case("compute", "photos", "--model googlenet --no-pretrained --epochs 5"),
    "unfused": Case("compute", "few", "--model mobilenet_v2 --pretrained --epochs 5 --no-fusion"),
    "checkpoints": Case(
        "validation", "few", "--model resnet18 --img-size 64 --epochs 20 --checkpoint-every 0.1s"
    ),
    "staged-few": Case("compute", "few", ""),
    "efficientnet": Case("compute", "few", "--model efficientnet_b0 --pretrained --epochs 4"),
    "no-winograd": Case("compute", "few", "--model resnet18 --pretrained --epochs 3 --no-winograd"),
    "small-batch": Case("overhead", "mnist", "--model mlp -b 1 --epochs 4"),
    "transformer": Case("compute", "few", "--model vit_tiny_patch16_224 --pretrained --epochs 4"),
}


def make_data(name: str, photos: Path, folder: Path) -> Path:
    target = folder / name
    if target.exists():
        return target
    files = sorted(photos.glob("*/*.jpg"))
    for file in files[::4] if name == "few" else files:
        place = target / file.parent.name / file.name
        place.parent.mkdir(parents=True, exist_ok=True)
        image = Image.open(file).convert("RGB")
        (image.resize((3000, 2000)) if name == "large" else image).save(place, quality=92)
        # More than the cases' --memory-limit holds, even shrunken.
        for copy in range(0 if name == "few" else 3):
            place.with_stem(f"{place.stem}-{copy}").hardlink_to(place)
    return target


def run(command: list[str], folder: Path) -> Any:
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def keep_cores_busy(stack: ExitStack) -> None:
    for core in os.sched_getaffinity(0):
        loop = ["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
        stack.callback(stack.enter_context(subprocess.Popen(loop)).kill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="class folders of several hundred JPEGs")
    parser.add_argument("mnist", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--baseline-seconds", default="15", help="the plain run is cut off then")
    options = parser.parse_args()
    print(
        f"{'case':<14}{'verdict':<15}{'as it is':>9}{'measured':>9}"
        f"{'advised':>9}{'measured':>9}{'error':>7}{'from':>9}{'to':>9}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in options.cases:
            case = CASES[name]
            given = {"mnist": options.mnist.resolve(), "photos": options.photos.resolve()}
            data = given.get(case.data) or make_data(case.data, options.photos, folder)
            with ExitStack() as stack:
                prefix = (
                    stack.enter_context(slow_link()).mpirun()
                    if name == "communication"
                    else case.prefix
                )
                words = [str(data), "--device", "cpu", *case.flags.split()]
                if name == "busy":
                    keep_cores_busy(stack)
                found = run([*prefix, FLATOUT, "doctor", *words], folder)
                if name == "busy":
                    print(f"{name:<14}{found['bottleneck']}: {found['cautions']}", flush=True)
                    continue
                advice = found["advice"][0]
                if advice["before"]:
                    run([*case.prefix, FLATOUT, *advice["before"][1:]], folder)
                train = [*prefix, FLATOUT, "train", *words]
                advised = run([*train, *advice["flags"]], folder)["images_per_second"]
                limit = ["--time-limit", options.baseline_seconds]
                plain = run([*train, *limit], folder)["images_per_second"]
                for pack in folder.glob("*.pack"):
                    pack.unlink()
            predicted = advice["predicted_images_per_second"]
            least, most = advice["predicted_images_per_second_range"]
            verdict = found["bottleneck"] + ("" if found["bottleneck"] == case.cause else " WRONG")
            print(
                f"{name:<14}{verdict:<15}{found['images_per_second']:>9.1f}{plain:>9.1f}"
                f"{predicted:>9.1f}{advised:>9.1f}{predicted / advised - 1:>+7.0%}"
                f"{least:>9.1f}{most:>9.1f}  {' '.join(advice['flags'])}",
                flush=True,
            )


if __name__ == "__main__":
    main()
