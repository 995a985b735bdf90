"""Checks flatout on a GPU, and measures ResNet-50 beside PyTorch, in under ten minutes.

Each stage runs whatever the others did, and the results are written after each. The check fails if
a stage fails or a fast path falls back. A missed target is only reported.
"""

import argparse
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from gpu_stages import Stage, list_stages
from gpu_summary import Results, summary_of, table_of, things_to_mend

ROOT = Path(__file__).resolve().parents[1]
FORMAT = "flatout gpu-check 1"
FILES = ("results.json", "summary.txt", "selftest.csv", "ops.csv", "engines.txt", "log.txt")
LEAST_SECONDS = 5  # that a stage is worth starting with


def last_document(output: str) -> dict[str, Any]:
    """The last whole JSON object that starts a line. Stages print their figures as they go."""
    text = "\n" + output
    start = len(text)
    while (start := text.rfind("\n{", 0, start)) >= 0:
        with contextlib.suppress(ValueError):
            return dict(json.JSONDecoder().raw_decode(text, start + 1)[0])
    return {}


class Check:
    def __init__(self, out: Path, scratch: Path, results: Results) -> None:
        self.out = out
        self.scratch = scratch
        self.results = results
        self.set_up: list[list[str]] = []
        self.engines = self.read("engines.txt")

    def read(self, name: str) -> str:
        path = self.out / name
        return path.read_text(errors="replace") if path.exists() else ""

    def environment(self, stage: Stage) -> dict[str, str]:
        if not stage.own:
            return dict(os.environ)
        # PyTorch's copies of cuDNN, cuBLAS and NCCL will do.
        folders = self.results.get("machine", {}).get("report", {}).get("library_folders", [])
        folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *folders]
        return os.environ | {
            "LD_LIBRARY_PATH": ":".join(filter(os.path.isabs, folders)),
            "XDG_CACHE_HOME": str(self.scratch),
            "FLATOUT_SELFTEST": "off",  # it has stages of its own, and must not stop the others
        }

    def execute(self, command: list[str], stage: Stage, deadline: float) -> tuple[str, str, str]:
        """The outcome, its detail and the output. Messages go straight to the log."""
        with open(self.out / "log.txt", "ab+", 0) as log, tempfile.TemporaryFile() as output:
            log.write(f"\n== {stage.name}: {shlex.join(command)}\n".encode(errors="replace"))
            start = log.tell()
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=log,
                    env=self.environment(stage),
                    start_new_session=True,
                )
            except OSError as error:
                return "failed", str(error), ""
            try:
                status = process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                status = None
            finally:
                # Its workers too. One that is stuck in the driver may never end, so wait briefly.
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait(2)
            log.seek(start)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]
            output.seek(0)
            printed = output.read()
            if status != 0:
                log.write(printed[-20_000:])
        text = printed.decode(errors="replace")
        if status is None:
            return "timed out", f"its last words were: {said}" if said else "it said nothing", text
        if status < 0:
            return "crashed", f"{signal.strsignal(-status)} {said}".strip(), text
        if status == 2 and "--precision" in said and "has only" in said:
            return "skipped", said, text
        return ("passed", "", text) if status == 0 else ("failed", said or f"status {status}", text)

    def run(self, stage: Stage, seconds: float) -> None:
        start = time.monotonic()
        outcome, detail, output = "skipped" if stage.skipped else "passed", stage.skipped, ""
        if outcome == "passed" and stage.setup and stage.setup not in self.set_up:
            outcome, detail, _ = self.execute(stage.setup, stage, start + seconds)
            self.set_up += [stage.setup] if outcome == "passed" else []
        if outcome == "passed":
            outcome, detail, output = self.execute(stage.command, stage, start + seconds)
        if outcome == "timed out" and seconds < stage.seconds:
            outcome, detail = "not run", "the check's time ran out before its end"
        self.results[stage.name] = {
            "outcome": outcome,
            "detail": detail,
            "seconds": time.monotonic() - start,
            "report": last_document(output),
        }
        self.save()

    def save(self) -> None:
        chosen = sorted(self.scratch.glob("flatout/cudnn/*.txt"))
        contents = (
            json.dumps({"format": FORMAT, "stages": self.results}, indent=1) + "\n",
            summary_of(self.results),
            table_of(
                self.results, "rows", ["name", "precision", "cases", "worst_error", "failure"]
            ),
            table_of(self.results, "ops", ["op", "layer", "seconds", "flops", "bytes"]),
            self.engines + "".join(path.read_text(errors="replace") for path in chosen),
        )
        for name, content in zip(FILES, contents, strict=False):
            with tempfile.NamedTemporaryFile(dir=self.out, delete=False) as file:
                file.write(content.encode())
            os.chmod(file.name, 0o644)
            os.replace(file.name, self.out / name)


def earlier_results(out: Path, adding: bool) -> Results:
    """Raises ValueError if the folder has files that would be lost."""
    present = [name for name in FILES if os.path.lexists(out / name)]
    if not present:
        return {}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        document = json.loads((out / FILES[0]).read_text())
        if adding and document["format"] == FORMAT:
            return dict(document["stages"])
    raise ValueError(
        f"{out} already has {present[0]}; choose another --out, or add to earlier results "
        "with --stage"
    )


def make_parser() -> argparse.ArgumentParser:
    stages = list_stages("", "", "cuda", Path())
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="stages, with their deadlines:\n"
        + "\n".join(f"  {one.name:<18}{one.seconds:>4} s  {one.purpose}" for one in stages),
    )
    names = [stage.name for stage in stages]

    def deadline(text: str) -> tuple[str, float]:
        name, _, seconds = text.partition("=")
        if name not in names or not float(seconds) > 0:
            raise ValueError
        return name, float(seconds)

    programs = [ROOT / "bin/flatout", ROOT / "build/bin/flatout"]
    add = parser.add_argument
    add("--out", type=Path, default=Path("gpu-check"), help="the folder (default: %(default)s)")
    add("--stage", nargs="+", choices=names, metavar="NAME", help="run only these")
    add("--seconds", type=float, default=570, help="for all stages (default: %(default)s)")
    add("--deadline", nargs="+", type=deadline, default=[], metavar="NAME=SECONDS")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses")
    add("--python", default=sys.executable, help="one that has torch and torchvision")
    add("--flatout", default=next(filter(Path.exists, programs), programs[1]), help="the program")
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    end = time.monotonic() + options.seconds
    try:
        results = earlier_results(options.out, adding=options.stage is not None)
        options.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    # So that the running stage is ended too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as scratch:
        stages = list_stages(
            str(options.flatout), options.python, options.device, Path(scratch) / "photos"
        )
        # The machine's stage finds the libraries for the others.
        stages = [s for s in stages if not options.stage or s.name in ["machine", *options.stage]]
        check = Check(options.out, Path(scratch), results)
        for stage in stages:
            results.setdefault(stage.name, {"outcome": "not run", "detail": "", "seconds": 0})
        check.save()
        for stage in stages:
            stage.seconds = dict(options.deadline).get(stage.name, stage.seconds)
            if (left := end - time.monotonic()) < LEAST_SECONDS:
                break
            print(f"{stage.name}: {stage.purpose}", file=sys.stderr, flush=True)
            check.run(stage, min(stage.seconds, left))
    print(f"\n{summary_of(results)}\nThe results are in {options.out}")
    return 1 if things_to_mend(results) else 0


if __name__ == "__main__":
    sys.exit(main())
