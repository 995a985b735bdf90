"""Trains examples/mnist.toml's network with its recipe in PyTorch."""

import argparse
import json
import time
from pathlib import Path

import torch
from torch.nn import functional
from torch_idx import accuracy, read_standardised
from torch_networks import Mlp

BATCH_SIZE = 10
EPOCHS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    images, labels, test_images, test_labels = read_standardised(options.data)
    network = Mlp()
    optimizer = torch.optim.SGD(network.parameters(), lr=3e-4, momentum=0.9, fused=True)
    start = time.perf_counter()
    scores = []
    for _ in range(EPOCHS):
        for batch in torch.split(torch.randperm(len(labels)), BATCH_SIZE):
            optimizer.zero_grad()
            torch.autograd.backward(functional.cross_entropy(network(images[batch]), labels[batch]))
            optimizer.step()
        scores.append(accuracy(network, test_images, test_labels))
    print(json.dumps({"val_top1": scores[-1], "epochs_seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
