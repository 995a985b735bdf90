"""An ordinary PyTorch training loop, with its own DataLoader and then with flatout.Loader.

The job is decode-bound: a small network on large photos. Run it with .peers/venv's Python, with
PYTHONPATH=build/python after scripts/test.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean

import flatout
import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import DataLoader
from torch.utils.dlpack import from_dlpack
from torch_networks import Cnn
from torchvision import datasets, io
from torchvision.transforms import v2

SIDE = 48
BATCH = 32
Epoch = Callable[[], Iterable[tuple[torch.Tensor, torch.Tensor]]]


def make_data(photos: Path, folder: Path) -> None:
    """At 1024x768, with every fifth held out."""
    for number, file in enumerate(sorted(photos.glob("*/*.jpg"))):
        place = folder / ("val" if number % 5 == 0 else "train") / file.parent.name / file.name
        place.parent.mkdir(parents=True, exist_ok=True)
        Image.open(file).convert("RGB").resize((1024, 768)).save(place, quality=90)


def with_pytorch(folder: Path, train: bool, _seed: int) -> Epoch:
    varied = [v2.RandomResizedCrop(SIDE, (0.35, 1)), v2.RandomHorizontalFlip()]
    fitted = [v2.Resize(SIDE * 256 // 224), v2.CenterCrop(SIDE)]
    # torchvision's own decoder, which is its fastest.
    images = datasets.ImageFolder(
        folder / ("train" if train else "val"),
        v2.Compose(varied if train else fitted),
        loader=lambda path: io.decode_image(path, io.ImageReadMode.RGB),
    )
    workers = len(os.sched_getaffinity(0))
    loader = DataLoader(images, BATCH, train, num_workers=workers, persistent_workers=True)
    return lambda: loader


def with_flatout(cache: str) -> Callable[[Path, bool, int], Epoch]:
    def make(folder: Path, train: bool, seed: int) -> Epoch:
        loader = flatout.Loader(
            folder, BATCH, img_size=SIDE, train=train, seed=seed, crop_scale=0.35, cache=cache
        )

        def epoch() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
            for images, labels in loader:
                yield from_dlpack(images).permute(0, 3, 1, 2), from_dlpack(labels)

        return epoch

    return make


def normalised(images: torch.Tensor) -> torch.Tensor:
    return (images.contiguous(memory_format=torch.channels_last) / 255 - 0.45) / 0.25


def fit(training: Epoch, validation: Epoch, epochs: int) -> float:
    """Returns the accuracy."""
    network = Cnn(classes=5, channels=3, size=SIDE)
    optimizer = torch.optim.AdamW(network.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for images, labels in training():
            optimizer.zero_grad()
            torch.autograd.backward(functional.cross_entropy(network(normalised(images)), labels))
            optimizer.step()
        schedule.step()
    network.eval()
    with torch.no_grad():
        hits = [network(normalised(images)).argmax(1) == labels for images, labels in validation()]
    return float(torch.cat(hits).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="five class folders of JPEGs")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    loaders = {
        "DataLoader": with_pytorch,
        "flatout.Loader": with_flatout("auto"),
        "flatout.Loader, no cache": with_flatout("off"),
    }
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in loaders}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_data(options.photos, folder)
        for seed in range(options.seeds):
            for name, make in loaders.items():
                torch.manual_seed(seed)
                start = time.perf_counter()
                top1 = fit(make(folder, True, seed), make(folder, False, seed), options.epochs)
                runs[name].append((time.perf_counter() - start, top1))
    base = mean(seconds for seconds, _ in runs["DataLoader"])
    for name, own in runs.items():
        seconds = mean(seconds for seconds, _ in own)
        scores = ", ".join(f"{top1:.1%}" for _, top1 in own)
        print(f"{name:<26}{seconds:>7.1f} s{base / seconds:>7.2f}x   top-1 {scores}")


if __name__ == "__main__":
    main()
