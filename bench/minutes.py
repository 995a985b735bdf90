"""Minutes to a good model: `flatout train DATA` beside a PyTorch script, on the same splits.

Each time is that of a whole process on the first seed. The other seeds give only accuracies, so
they use the features that are there already."""

import argparse
import csv
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from compare import positive, run
from compare_cases import ON_THE_CPU, PYTHON, TUNED_ALLOCATOR, Contender

PEER = [PYTHON, "bench/torch_probe.py"]


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    top1: list[float]
    peak_bytes: int


def single_label_table(tags: Path, scratch: Path) -> Path:
    """For a table of images in images/ with a list of labels each: the rows that have one."""
    with tags.open(newline="") as file:
        rows = [row for row in list(csv.reader(file))[1:] if "," not in row[1]]
    table = scratch / "single.csv"
    with table.open("w", newline="") as file:
        paths = [(tags.resolve().parent / "images" / name, label) for name, label in rows]
        csv.writer(file).writerows([("path", "label"), *paths])
    return table


class Comparison:
    """On one data set."""

    def __init__(self, flatout: str, data: Path, scratch: Path) -> None:
        self.flatout, self.scratch = flatout, scratch
        self.data = single_label_table(data, scratch) if data.is_file() else data.resolve()
        self.last_stage = ""

    def ours(self, effort: str, seeds: int) -> Result:
        folder = self.scratch / effort
        runs = []
        for seed in range(seeds):
            flags = ["--effort", effort, "--seed", str(seed), "--out", str(folder), "--force"]
            command = [self.flatout, "train", str(self.data), *flags, *ON_THE_CPU]
            runs.append(run(Contender(effort, command)))
            shutil.copy(folder / "split.csv", self.scratch / f"split-{seed}.csv")
        self.last_stage = runs[0].report()["stages"][-1]["description"]
        scores = [each.report()["val_top1"] for each in runs]
        return Result(f"flatout --effort {effort}", runs[0].seconds, scores, runs[0].peak_bytes)

    def peer(self, name: str, seeds: int, *flags: str) -> Result:
        splits = [str(self.scratch / f"split-{seed}.csv") for seed in range(seeds)]
        done = run(Contender(name, [*PEER, *splits, *flags], TUNED_ALLOCATOR))
        seconds = done.seconds - done.report()["seconds_of_further_splits"]
        return Result(name, seconds, done.report()["top1"], done.peak_bytes)

    def script(self, size: int, seeds: int) -> Result:
        return self.peer(f"script at {size}", seeds, "--size", str(size))

    def fine_tune(self, seconds: float) -> Result:
        """At the size of our last stage."""
        size = re.findall(r"(\d+)x\d+", self.last_stage)[0]
        return self.peer(f"timm fine-tune at {size}", 1, "--size", size, "--seconds", str(seconds))


def show(result: Result) -> Result:
    each = ", ".join(f"{score:.1%}" for score in result.top1)
    print(
        f"  {result.name:<26}{result.seconds:>7.1f} s{mean(result.top1):>9.2%}"
        f"{result.peak_bytes / 1e6:>7.0f} MB  {each}",
        flush=True,
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="class folders, or a table of tags")
    parser.add_argument("--seeds", type=positive, default=3, help="default: 3")
    parser.add_argument(
        "--best", action="store_true", help="add one seed of --effort best and of a timm fine-tune"
    )
    parser.add_argument(
        "--sizes", type=positive, nargs="+", default=[154, 112, 224], help="those of the script"
    )
    parser.add_argument("--flatout", default="build/bin/flatout")
    options = parser.parse_args()
    for data in options.data:
        print(data, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            comparison = Comparison(options.flatout, data, Path(scratch))
            show(comparison.ours("quick", options.seeds))
            show(comparison.script(options.sizes[0], options.seeds))
            show(comparison.ours("normal", options.seeds))
            for size in options.sizes[1:]:
                show(comparison.script(size, options.seeds))
            if options.best:
                best = show(comparison.ours("best", 1))
                show(comparison.fine_tune(best.seconds))


if __name__ == "__main__":
    main()
