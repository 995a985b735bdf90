"""ResNet-50 in PyTorch with AMP and channels-last, eager or compiled: on resident input, and from
JPEG files. It prints all its figures after each, so that a time limit loses only the rest."""

import argparse
import json
import os
import time
from collections.abc import Callable, Generator

import torch
import torchvision
from torch import Tensor
from torch.utils.data import DataLoader, RandomSampler
from torchvision.transforms import v2

Batch = tuple[Tensor, Tensor]


def read_image(path: str) -> Tensor:
    image: Tensor = torchvision.io.decode_image(path, mode="RGB")
    return image


def file_batches(folder: str, size: int, side: int, device: str) -> Generator[Batch, None, None]:
    """Bytes cross to the device, and workers never restart."""
    transform = v2.Compose([v2.RandomResizedCrop(side), v2.RandomHorizontalFlip()])
    images = torchvision.datasets.ImageFolder(folder, transform, loader=read_image)
    sampler = RandomSampler(images, replacement=True, num_samples=1 << 30)
    workers = len(os.sched_getaffinity(0))
    for pixels, labels in DataLoader(
        images, size, sampler=sampler, num_workers=workers, pin_memory=device == "cuda"
    ):
        moved = pixels.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
        yield (moved - 115.0) / 58.0, labels.to(device, non_blocking=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("--mode", choices=("eager", "compiled"), required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--img-size", type=int, required=True)
    options = parser.parse_args()
    device, size, side = options.device, options.batch_size, options.img_size
    on_gpu = device == "cuda"
    torch.backends.cudnn.benchmark = True
    network = torchvision.models.resnet50().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-4, momentum=0.9, fused=True)
    has_bf16 = not on_gpu or torch.cuda.get_device_capability()[0] >= 8
    scaler = torch.GradScaler(device, enabled=not has_bf16)
    mixed = torch.autocast(device, torch.bfloat16 if has_bf16 else torch.float16, enabled=on_gpu)
    pixels = torch.randn(size, 3, side, side, device=device)
    resident = (
        pixels.contiguous(memory_format=torch.channels_last),
        torch.zeros(size, dtype=torch.int64, device=device),
    )
    figures: dict[str, float] = {}

    def record(work: str, step: Callable[[], object], warm_up: int = 5) -> None:
        def run(steps: int) -> float:
            start = time.perf_counter()
            for _ in range(steps):
                step()
            if on_gpu:
                torch.cuda.synchronize()
            return float(size) * steps / (time.perf_counter() - start)

        run(warm_up if on_gpu else 1)
        figures[work] = run(40 if on_gpu else 2)
        print(json.dumps(figures), flush=True)

    def train(forward: Callable[[Tensor], Tensor], batch: Batch) -> None:
        optimizer.zero_grad()
        with mixed:
            loss = torch.nn.functional.cross_entropy(forward(batch[0]), batch[1])
        torch.autograd.backward(scaler.scale(loss))
        scaler.step(optimizer)
        scaler.update()

    model = torch.compile(network) if options.mode == "compiled" else network
    record("train", lambda: train(model, resident))
    batches = file_batches(options.photos, size, side, device)
    # What the workers have prepared ahead must be used up first.
    record("files", lambda: train(model, next(batches)), 2 * len(os.sched_getaffinity(0)) + 5)
    batches.close()  # its workers would go on taking the cores
    network.eval()
    with torch.no_grad(), mixed:
        record("infer", lambda: model(resident[0]))


if __name__ == "__main__":
    main()
