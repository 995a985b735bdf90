"""Every built-in network beside its peers, in training and in inference.

It is far briefer than bench/compare. The contenders take short turns, and each is given its best
turn, since other work on a machine only ever slows one down."""

import argparse
import ctypes
import json
import math
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from onnx_steps import Step, with_onnxruntime, with_openvino
from torch.nn import functional
from torch_networks import make_network

FLATOUT = "build/bin/flatout"
THREADS = len(os.sched_getaffinity(0))
TURN_SECONDS = 0.25


def flatout(*words: object) -> str:
    command = [FLATOUT, *map(str, words), "--json"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def keep_freed_memory() -> None:
    """What compare_cases.TUNED_ALLOCATOR does for a new process."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def seconds_of(step: Step, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


@dataclass(frozen=True)
class Contest:
    network: str
    shape: tuple[int, ...]
    turns: int

    def ratio(self, mode: str, batch: int, peers: list[Step]) -> str:
        for step in peers:
            step()
        peer_seconds = min(seconds_of(step, 1) for step in peers)
        count = math.ceil(TURN_SECONDS / peer_seconds)
        flags = ["--model", self.network, "--mode", mode, "-b", batch, "--steps", count]
        flags += ["--img-size", self.shape[-1], "--device", "cpu"]
        ours, theirs = 0.0, 0.0
        for _ in range(self.turns):
            ours = max(
                ours, json.loads(flatout("bench", *flags))["results"][0]["images_per_second"]
            )
            for step in peers:
                theirs = max(theirs, batch / seconds_of(step, count))
                # Their threads go on spinning for a moment.
                time.sleep(0.05)
        return f"{ours:,.{int(ours < 100)}f}, {theirs:,.{int(theirs < 100)}f}: {ours / theirs:.2f}x"

    def training(self, network: torch.nn.Module, classes: int, batch: int) -> str:
        network.train().to(memory_format=torch.channels_last)
        images = torch.randn(batch, *self.shape).contiguous(memory_format=torch.channels_last)
        loss: Callable[[torch.Tensor], torch.Tensor]
        loss = partial(functional.cross_entropy, target=torch.randint(classes, (batch,)))
        optimizer = torch.optim.SGD(network.parameters(), lr=1e-4, momentum=0.9, fused=True)

        def step() -> None:
            optimizer.zero_grad()
            outputs = network(images)
            heads = outputs if isinstance(outputs, tuple) else (outputs,)
            torch.autograd.backward([loss(logits) for logits in heads])
            optimizer.step()

        return self.ratio("train", batch, [step])

    def inference(self, network: torch.nn.Module, batches: list[int]) -> list[str]:
        ratios = []
        with tempfile.TemporaryDirectory() as folder:
            for batch in batches:
                images, file = torch.randn(batch, *self.shape), f"{folder}/{batch}.onnx"
                torch.onnx.export(network.eval(), (images,), file, dynamo=False)
                options = partial(argparse.Namespace, model=file, threads=THREADS)
                peers = [with_onnxruntime(options(), images.numpy())]
                peers += [with_openvino(options(runtime="latency"), images.numpy())]
                if batch > 1:
                    by_image = options(model=f"{folder}/1.onnx", runtime="throughput")
                    peers += [with_openvino(by_image, images.numpy())]
                ratios.append(self.ratio("infer", batch, peers))
        return ratios


def measure(name: str, size: int, flops: float, turns: int) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(THREADS)
    network, (channels, _, _), classes = make_network(name)
    contest = Contest(name, (channels, size, size), turns)
    batch = 64 if flops < 1e7 else 16 if flops < 8e9 else 8 if flops < 2e10 else 4
    inference = contest.inference(network, [1, batch])
    print(
        "|",
        " | ".join(
            [f"`{name}`", str(batch), contest.training(network, classes, batch), *inference]
        ),
        "|",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help="default: all")
    parser.add_argument("--turns", type=int, default=2, help="default: 2")
    options = parser.parse_args()
    keep_freed_memory()
    print("| Network | Batch | Training | Inference, batch 1 | Inference |", flush=True)
    for found in json.loads(flatout("models"))["networks"]:
        if options.networks and found["name"] not in options.networks:
            continue
        words = (found["name"], found["input_shape"][0], found["flops"], options.turns)
        # A process for each gives its memory back.
        process = multiprocessing.get_context("fork").Process(target=measure, args=words)
        process.start()
        process.join()


if __name__ == "__main__":
    main()
