"""Trains the demo's network with the demo's recipe in PyTorch, with the data held as tensors."""

import argparse
import json
import math
import time
from pathlib import Path

import torch
from torch.nn import functional
from torch_idx import accuracy, read_standardised
from torch_networks import Cnn

BATCH_SIZE = 64
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP_SHARE = 0.05
LABEL_SMOOTHING = 0.1


def rate_factor(step: int, steps: int) -> float:
    warm_up = max(1, round(WARM_UP_SHARE * steps))
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step - warm_up) / max(1, steps - warm_up))) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    images, labels, test_images, test_labels = read_standardised(options.data)
    network = Cnn()
    network.to(memory_format=torch.channels_last)
    groups = [
        {"params": [p for p in network.parameters() if p.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in network.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=LEARNING_RATE, fused=True)
    steps = options.epochs * math.ceil(len(labels) / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(step, steps))

    start = time.perf_counter()
    scores = []
    for _ in range(options.epochs):
        network.train()
        for batch in torch.split(torch.randperm(len(labels)), BATCH_SIZE):
            optimizer.zero_grad()
            logits = network(images[batch])
            loss = functional.cross_entropy(logits, labels[batch], label_smoothing=LABEL_SMOOTHING)
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        scores.append(accuracy(network, test_images, test_labels))
    print(json.dumps({"val_top1": scores[-1], "epochs_seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
