"""The peers of bench/loader.py. Makes one loader of random 224-pixel crops with flips, in uint8
batches, and prints its img/s over as many batches as each line of standard input asks for."""

import importlib
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SIDE = 224
LEAST_AREA = 0.08
PREFETCH = 2

Batches = Iterator[Any]


def torchvision_batches(files: list[str], batch: int, threads: int, in_threads: bool) -> Batches:
    from concurrent.futures import ThreadPoolExecutor

    import torch
    from torchvision.io import ImageReadMode, decode_image, read_file
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    crop = v2.RandomResizedCrop(SIDE, scale=(LEAST_AREA, 1), antialias=True)
    flip = v2.RandomHorizontalFlip()

    def load(index: int) -> Any:
        return flip(crop(decode_image(read_file(files[index]), mode=ImageReadMode.RGB)))

    def orders() -> Iterator[list[int]]:
        while True:
            order = torch.randperm(len(files)).tolist()
            yield from (order[at : at + batch] for at in range(0, len(order) - batch + 1, batch))

    if in_threads:
        pool = ThreadPoolExecutor(threads)
        return (torch.stack(list(pool.map(load, order))) for order in orders())

    class Images(torch.utils.data.Dataset[Any]):
        def __getitem__(self, index: int) -> Any:
            return load(index)

    loader = torch.utils.data.DataLoader(
        Images(),
        batch_sampler=orders(),
        num_workers=threads,
        prefetch_factor=PREFETCH,
        multiprocessing_context="fork",
    )
    return iter(loader)


def dali_batches(files: list[str], batch: int, threads: int) -> Batches:
    # DALI's own annotations are incomplete, and it may be absent where types are checked.
    dali = importlib.import_module("nvidia.dali")
    fn, types = dali.fn, dali.types

    pipeline = dali.Pipeline(batch, threads, device_id=None, prefetch_queue_depth=PREFETCH)
    with pipeline:
        encoded, labels = fn.readers.file(
            files=files, labels=[0] * len(files), shuffle_after_epoch=True
        )
        images = fn.decoders.image_random_crop(
            encoded,
            device="cpu",
            output_type=types.RGB,
            random_area=[LEAST_AREA, 1],
            num_attempts=10,
        )
        images = fn.resize(images, size=[SIDE, SIDE], interp_type=types.INTERP_LINEAR)
        pipeline.set_outputs(fn.flip(images, horizontal=fn.random.coin_flip()), labels)
    pipeline.build()
    return (pipeline.run() for _ in itertools.count())


def main() -> None:
    peer, folder, batch, threads = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    files = sorted(str(path) for path in Path(folder).glob("*/*"))
    if peer == "dali":
        batches = dali_batches(files, batch, threads)
    else:
        batches = torchvision_batches(files, batch, threads, in_threads=peer == "threads")
    # What was prefetched while others had their turn is used up before the clock starts.
    ahead = 1 if peer == "threads" else PREFETCH * threads + 1
    for line in sys.stdin:
        for _ in range(ahead):
            next(batches)
        start = time.perf_counter()
        for _ in range(int(line)):
            next(batches)
        seconds = time.perf_counter() - start
        # Prefetching must end before the next contender starts.
        time.sleep(1.2 * ahead * seconds / int(line))
        print(int(line) * batch / seconds, flush=True)


if __name__ == "__main__":
    main()
