"""AlexNet on two ranks of one thread each: over shared memory beside one such rank, and over a link
of 1 Gbit/s by every --comm beside PyTorch's DDP on Gloo.

Run it as root, with .peers/venv's Python.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from statistics import median
from typing import Any

from compare_cases import TUNED_ALLOCATOR
from slow_link import ADDRESSES, INTERFACE, SlowLink, slow_link

ROWS = 32
Result = dict[str, Any]


def together(*commands: list[str]) -> list[Result]:
    """The results of those commands that print one."""
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for command in commands
    ]
    outputs = [process.communicate() for process in processes]
    for process, (_, messages) in zip(processes, outputs, strict=True):
        if process.returncode != 0:
            sys.exit(messages)
    return [json.loads(output)["results"][0] for output, _ in outputs if output]


def compare(title: str, contenders: dict[str, Callable[[], Result]], rounds: int) -> None:
    """The first contender is the one to beat."""
    runs: dict[str, list[Result]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            runs[name].append(measure())
    rates = {name: [run["images_per_second"] for run in own] for name, own in runs.items()}
    base = median(next(iter(rates.values())))
    print(
        f"\n{title}\n"
        f"{'':<28}{'img/s':>8}{'range':>16}{'ratio':>8}{'MB a step':>11}{'exposed ms':>12}"
    )
    for name, own in rates.items():
        last = runs[name][-1]
        spread = f"{min(own):.2f} - {max(own):.2f}"
        line = f"{name:<28}{median(own):>8.2f}{spread:>16}{median(own) / base:>7.2f}x"
        if "comm" in last:
            exposed = median(run["exposed_communication_seconds"] for run in runs[name])
            line += f"{last['bytes_per_step'] / 1e6:>11.1f}{1e3 * exposed:>12.0f}  {last['comm']}"
        print(line + last.get("remark", ""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["memory", "link"], help="memory, link")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    work = ["--model", "alexnet", "--threads", "1", "--steps", str(options.steps)]

    def flatout(ranks: int, *flags: str) -> list[str]:
        return [
            "build/bin/flatout",
            "bench",
            *work,
            "--device",
            "cpu",
            "-b",
            str(ranks * ROWS),
            "--json",
            *flags,
        ]

    def apart() -> Result:
        return {
            "images_per_second": 2
            * min(one["images_per_second"] for one in together(flatout(1), flatout(1)))
        }

    def by_flatout(link: SlowLink, *flags: str) -> Callable[[], Result]:
        def measure() -> Result:
            before = link.bytes_sent()
            result = together([*link.mpirun(), *flatout(2, "--comm", *flags)])[0]
            return result | {
                "remark": f", {(link.bytes_sent() - before) / 1e6:.0f} MB on the wire in all"
            }

        return measure

    def by_pytorch(link: SlowLink) -> Result:
        settings = {
            "MASTER_ADDR": ADDRESSES[0],
            "MASTER_PORT": "29500",
            "WORLD_SIZE": "2",
            "GLOO_SOCKET_IFNAME": INTERFACE,
        }
        words = [f"{name}={value}" for name, value in (settings | TUNED_ALLOCATOR).items()]
        script = [
            sys.executable,
            os.path.join(os.path.dirname(__file__), "torch_ddp.py"),
            *work,
            "--batch-size",
            str(ROWS),
        ]
        return together(
            *([*link.inside(end), "env", f"RANK={end}", *words, *script] for end in (0, 1))
        )[0]

    if "memory" in options.parts:
        local = {
            "one rank": lambda: together(flatout(1))[0],
            "two that do not communicate": apart,
            "two ranks": lambda: together(flatout(2, "--ranks", "2"))[0],
        }
        compare("Shared memory", local, options.rounds)
    if "link" in options.parts:
        with slow_link() as link:
            linked: dict[str, Callable[[], Result]] = {
                "PyTorch DDP on Gloo": lambda: by_pytorch(link)
            }
            for flags in (
                "allreduce",
                "allreduce --compress-gradients",
                "server",
                "sharded",
                "host",
                "factors",
                "auto",
            ):
                linked[flags.replace("--compress-gradients", "in bf16")] = by_flatout(
                    link, *flags.split()
                )
            compare("1 Gbit/s", linked, options.rounds)


if __name__ == "__main__":
    main()
