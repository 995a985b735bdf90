"""Measures flatout beside its peers. Each contender runs in its own process and they take turns,
so that a machine's changing speed affects all alike."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from compare_cases import CASES, FRESH_FOLDER, PYTHON, Case, Contender, Settings


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_bytes: int

    def report(self) -> Any:
        return json.loads(self.output)


def run(contender: Contender) -> Run:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as messages:
        command = [f"{folder}/run" if word == FRESH_FOLDER else word for word in contender.command]
        environment = os.environ | contender.environment
        start = time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=messages, text=True
        ) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            # The kernel's figure for peak memory means the same for every contender.
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            messages.seek(0)
            sys.exit(f"{messages.read()}{shlex.join(command)} ended with {process.returncode}")
    return Run(output, seconds, usage.ru_maxrss * 1024)


def measure(case: Case, rounds: int) -> list[list[Run]]:
    for command in case.preparation:
        run(Contender("preparation", command))
    runs: list[list[Run]] = [[] for _ in case.contenders]
    for number in range(rounds):
        for turn in range(len(runs)):
            # Nobody always goes first.
            index = (turn + number) % len(runs)
            contender = case.contenders[index]
            print(f"{case.title}, round {number + 1}/{rounds}: {contender.name}", file=sys.stderr)
            runs[index].append(run(contender))
    return runs


def remarks(runs: list[Run]) -> list[str]:
    forms = {"val_top1": "accuracy {:.2%}", "epochs_seconds": "{:.1f} s without start-up"}
    return [
        form.format(median(each.report()[key] for each in runs))
        for key, form in forms.items()
        if key in runs[0].report()
    ]


def table(case: Case, runs: list[list[Run]]) -> str:
    def figure(each: Run) -> float:
        if case.whole_run:
            return each.seconds
        return float(each.report()["results"][0]["images_per_second"])

    figures = [[figure(each) for each in own] for own in runs]
    speeds = [1 / median(own) if case.whole_run else median(own) for own in figures]
    peaks = [max(each.peak_bytes for each in own) for own in runs]
    row = "  {:<26}{:>11}{:>22}{:>10}{:>17}{:>18}  {}"
    unit = "seconds" if case.whole_run else "img/s"
    lines = [
        case.title,
        row.format("", unit, "range", "peak MB", "flatout's speed", "flatout's memory", ""),
    ]
    for index, (contender, own) in enumerate(zip(case.contenders, figures, strict=True)):
        is_peer = index > 0
        best = ["fastest peer"] if is_peer and speeds[index] == max(speeds[1:]) else []
        lines.append(
            row.format(
                contender.name,
                f"{median(own):.2f}",
                f"{min(own):.2f} - {max(own):.2f}",
                f"{peaks[index] / 1e6:.0f}",
                f"{speeds[0] / speeds[index]:.2f}x" if is_peer else "",
                f"{peaks[0] / peaks[index]:.2f}x" if is_peer else "",
                ", ".join(best + remarks(runs[index])),
            )
        )
    return "\n".join(line.rstrip() for line in lines)


def describe_setting(settings: Settings, rounds: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ask = (
        "from importlib.metadata import version;"
        "print(', '.join(f'{n} {version(n)}' for n in ('torch', 'onnxruntime', 'openvino')))"
    )
    versions = [
        run(Contender("version", command)).output.strip()
        for command in ([settings.flatout, "--version"], [PYTHON, "-c", ask])
    ]
    return (
        f"{model[1] if model else platform.machine()}; threads: {settings.threads}; "
        f"median of {rounds} rounds\nflatout {', '.join(versions).removeprefix('flatout ')}"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--steps", type=positive, help="timed steps a round (default: by case)")
    parser.add_argument("--epochs", type=positive, default=3, help="for demo (default: 3)")
    parser.add_argument(
        "--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all"
    )
    parser.add_argument(
        "--compile", action="store_true", help="add torch.compile for the large networks"
    )
    parser.add_argument("--tuned-only", action="store_true", help="leave out PyTorch as installed")
    parser.add_argument("--flatout", default="build/bin/flatout", help="another build to measure")
    parser.add_argument("--photos", type=Path, help="JPEGs, for resnet50-int8 and predict")
    options = parser.parse_args()
    for name in options.cases:
        if name not in CASES:
            parser.error(f"there is no case {name!r}; choose from {', '.join(CASES)}")
    if not os.access(options.flatout, os.X_OK):
        parser.error(f"cannot run {options.flatout}; build it with scripts/setup")

    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(
            options.flatout,
            options.threads,
            options.steps,
            options.epochs,
            options.compile,
            options.tuned_only,
            Path(scratch),
            options.photos,
        )
        print(describe_setting(settings, options.rounds), flush=True)
        for name in options.cases or CASES:
            for case in CASES[name](settings):
                print(f"\n{table(case, measure(case, options.rounds))}", flush=True)


if __name__ == "__main__":
    main()
