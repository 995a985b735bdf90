"""Checks flatout on a GPU, and measures ResNet-50 beside PyTorch, in under ten minutes.

It fails if a check or a measurement fails, or if a fast path fell back. A missed target is only
reported.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SECONDS = 570


def library_path() -> str:
    """A bundle's own libraries, and those that came with PyTorch."""
    folders = [ROOT / "lib", ROOT / "lib" / "flatout"]
    if nvidia := importlib.util.find_spec("nvidia"):
        for top in nvidia.submodule_search_locations or []:
            folders += sorted(Path(top).glob("*/lib"))
    found = [str(folder) for folder in folders if folder.is_dir()]
    return ":".join(filter(None, [*found, os.environ.get("LD_LIBRARY_PATH")]))


def write_photos(folder: Path, count: int) -> None:
    """Of ImageNet's usual size and about its 110 kB: smooth shapes with grain."""
    import numpy as np
    from PIL import Image

    def write(number: int) -> None:
        random = np.random.default_rng(number)
        shapes = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
        smooth = np.asarray(shapes.resize((500, 375), Image.Resampling.BICUBIC))
        grainy = smooth + random.integers(-20, 21, (375, 500, 1))
        path = folder / str(number % 8) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path, quality=92)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))


class Check:
    def __init__(self, out: Path, flatout: list[str]) -> None:
        self.out = out
        self.flatout = flatout
        self.deadline = time.monotonic() + SECONDS
        self.results: dict[str, Any] = {"failures": []}

    def run(self, name: str, command: list[str], most_seconds: float) -> Any:
        """Keeps the last JSON that the command printed, even if it was cut off."""
        print(f"{name}...", file=sys.stderr, flush=True)
        seconds = max(1, min(most_seconds, self.deadline - time.monotonic()))
        done = subprocess.run(
            ["timeout", "-k", "2", f"{seconds:.0f}", *command], capture_output=True, text=True
        )
        start = done.stdout.rfind("\n{") + 1
        try:
            self.results[name] = json.JSONDecoder().raw_decode(done.stdout[start:])[0]
        except ValueError:
            self.results[name] = {}
        if done.returncode != 0:
            ending = (done.stderr + done.stdout)[-2000:]
            self.results["failures"].append(f"{name} ended with {done.returncode}: {ending}")
        self.save()
        return self.results[name]

    def bench(self, name: str, *flags: str) -> dict[str, Any]:
        report = self.run(name, [*self.flatout, "bench", "--json", *flags], 60)
        result: dict[str, Any] = report.get("results", [{}])[0]
        self.results["failures"] += [
            f"{name} fell back: {one}" for one in result.get("fallbacks", [])
        ]
        return result

    def target(self, name: str, ours: float | None, theirs: float | None, least: float) -> None:
        ratio = ours / theirs if ours and theirs else None
        met = ratio is not None and ratio >= least
        self.results.setdefault("targets", []).append(
            {"name": name, "ratio": ratio, "wanted": least, "met": met}
        )
        found = "unmeasured" if ratio is None else f"{ratio:.2f}"
        print(f"{name:<44}{found:>11}  wanted {least:.2f}  {'met' if met else 'MISSED'}")

    def save(self) -> None:
        self.out.write_text(json.dumps(self.results, indent=2) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    bundled = ROOT / "bin" / "flatout"
    parser.add_argument(
        "--flatout", default=bundled if bundled.exists() else ROOT / "build/bin/flatout"
    )
    options = parser.parse_args()
    if not importlib.util.find_spec("torchvision"):
        parser.error(f"{sys.executable} has no torchvision; set PYTHON to one that has")
    real = options.device == "cuda"
    check = Check(options.out, ["env", f"LD_LIBRARY_PATH={library_path()}", str(options.flatout)])

    selftest = ["selftest", "--device", options.device, "--json"]
    report = check.run("selftest", [*check.flatout, *selftest, *([] if real else ["--quick"])], 120)
    if "rows" not in report:
        sys.exit(check.results["failures"][0])
    print(report["device"])
    if real and (sanitizer := shutil.which("compute-sanitizer")):
        *environment, program = check.flatout
        watched = [*environment, sanitizer, "--error-exitcode", "1", program]
        check.run("compute-sanitizer", [*watched, *selftest, "--quick", "--precision", "fp16"], 90)

    batch, side = ("256", "224") if real else ("4", "32")
    shape = ["--device", options.device, "--batch-size", batch, "--img-size", side]
    ours = ["--model", "resnet50", *shape, *([] if real else ["--steps", "2"])]
    with tempfile.TemporaryDirectory() as photos:
        write_photos(Path(photos), 8 * int(batch))
        train = check.bench("train", *ours)
        strict = check.bench("train in fp32", *ours, "--precision", "fp32")
        infer = check.bench("infer", *ours, "--mode", "infer")
        # The epochs of a set too large to cache are what is meant.
        files = check.bench(
            "train from files", *ours, "--data", photos, "--cache", "off", "--augment", "imagenet"
        )
        peer = check.run(
            "pytorch", [sys.executable, str(ROOT / "bench/torch_gpu.py"), photos, *shape], SECONDS
        )

    def best(work: str) -> float | None:
        return max(peer.get(work, {}).values(), default=None)

    rate = "images_per_second"
    check.target("training, over PyTorch's best", train.get(rate), best("train"), 1)
    check.target("inference, over PyTorch's best", infer.get(rate), best("infer"), 1)
    check.target("training from JPEGs, over PyTorch's best", files.get(rate), best("files"), 1.3)
    check.target("the GPU's busy share meanwhile", files.get("utilization"), 1, 0.95)
    check.target("mixed precision, over strict fp32", train.get(rate), strict.get(rate), 1.9)
    check.save()
    print(*check.results["failures"], f"Wrote {options.out}", sep="\n")
    return 1 if check.results["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
