"""Frames a second from videos: flatout's loader beside PyAV and torchcodec, on the same frames."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import av
import torch
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

sys.path.insert(0, "build/python")
import flatout

FRAMES = 8
SIZE = 224
THREADS = len(os.sched_getaffinity(0))


def middles(count: int) -> list[int]:
    return [(2 * place + 1) * count // (2 * FRAMES) for place in range(FRAMES)]


def with_pyav(path: Path) -> int:
    """In one pass, which for short clips is faster than seeking."""
    frames = []
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        stream.codec_context.thread_count = 1
        wanted = middles(stream.frames)
        for index, frame in enumerate(file.decode(stream)):
            if index in wanted:
                pixels = frame.to_ndarray(width=SIZE, height=SIZE, format="rgb24")
                frames += [pixels] * wanted.count(index)
            if index == wanted[-1]:
                break
    return len(frames)


def with_torchcodec(path: Path) -> int:
    decoder = VideoDecoder(
        path, seek_mode="approximate", num_ffmpeg_threads=1, transforms=[Resize((SIZE, SIZE))]
    )
    return len(decoder.get_frames_at(middles(len(decoder))).data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="class folders of MP4 files")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    paths = sorted(options.data.glob("*/*.mp4"))
    loader = flatout.Loader(
        options.data,
        img_size=SIZE,
        fit="squash",
        frames=FRAMES,
        augment="none",
        cache="off",
        threads=THREADS,
    )
    with ThreadPoolExecutor(THREADS) as pool:
        contenders: dict[str, Callable[[], int]] = {
            "flatout": lambda: sum(len(clips) * FRAMES for clips, _ in loader),
            "PyAV": lambda: sum(pool.map(with_pyav, paths)),
            "torchcodec": lambda: sum(pool.map(with_torchcodec, paths)),
        }
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(options.rounds):
            for name, load in contenders.items():
                start = time.perf_counter()
                rates[name].append(load() / (time.perf_counter() - start))
    for name, own in rates.items():
        ratio = median(rates["flatout"]) / median(own)
        print(
            f"{name:<12}{median(own):8.0f} frames/s ({min(own):.0f} to {max(own):.0f}) {ratio:.2f}x"
        )


if __name__ == "__main__":
    main()
