"""IDX data sets held as tensors, which is PyTorch's fastest way with them."""

import gzip
from pathlib import Path

import torch
from torch import Tensor, nn

SCORING_BATCH_SIZE = 128


def read_split(data: Path, split: str) -> tuple[Tensor, Tensor]:
    def read(name: str, header_bytes: int) -> Tensor:
        content = bytearray(gzip.decompress((data / f"{split}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)

    return read("images-idx3", 16).view(-1, 1, 28, 28).float(), read("labels-idx1", 8).long()


def read_standardised(data: Path) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Images and labels for training, and for testing."""
    images, labels = read_split(data, "train")
    test_images, test_labels = read_split(data, "t10k")
    deviation, mean = torch.std_mean(images)
    for split in (images, test_images):
        split.sub_(mean).div_(deviation)
    return images, labels, test_images, test_labels


def accuracy(network: nn.Module, images: Tensor, labels: Tensor) -> float:
    network.eval()
    with torch.inference_mode():
        guesses = [network(batch).argmax(1) for batch in torch.split(images, SCORING_BATCH_SIZE)]
    return int((torch.cat(guesses) == labels).sum()) / len(labels)
