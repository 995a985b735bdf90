"""The PyTorch script that flatout's default has to beat: frozen DINOv2-S features and logistic
regression. With --seconds it fine-tunes that network for so long instead."""

import argparse
import csv
import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from PIL import Image
from timm.data.transforms_factory import create_transform

NETWORK = "vit_small_patch14_dinov2.lvd142m"
BATCH_SIZE = 16
Transform = Callable[[Image.Image], torch.Tensor]
Part = list[tuple[str, str]]


def read_split(path: Path) -> tuple[Part, Part]:
    """The paths and classes of a run's training images, and of those that scored it."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    training = [(row["path"], row["label"]) for row in rows if row["split"] == "train"]
    return training, [(row["path"], row["label"]) for row in rows if row["split"] != "train"]


def load(paths: list[str], transform: Transform) -> torch.Tensor:
    return torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])


@torch.inference_mode()
def outputs(network: torch.nn.Module, paths: list[str], size: int) -> torch.Tensor:
    transform = create_transform(size, interpolation="bicubic", crop_pct=0.875)
    network.eval()
    starts = range(0, len(paths), BATCH_SIZE)
    return torch.cat([network(load(paths[at : at + BATCH_SIZE], transform)) for at in starts])


def probe(splits: list[tuple[Part, Part]], size: int) -> tuple[list[float], float]:
    """The accuracy on each split, and the seconds that went to all but the first."""
    from sklearn.linear_model import LogisticRegression

    network = timm.create_model(NETWORK, pretrained=True, img_size=size)
    paths = [path for part in splits[0] for path, _ in part]
    features = dict(zip(paths, outputs(network, paths, size).numpy(), strict=True))
    scores, ends = [], []
    for split in splits:
        training, scored = (
            ([features[p] for p, _ in part], [c for _, c in part]) for part in split
        )
        scores.append(LogisticRegression(max_iter=1000).fit(*training).score(*scored))
        ends.append(time.perf_counter())
    return scores, ends[-1] - ends[0]


def fine_tune(training: Part, scored: Part, size: int, seconds: float) -> float:
    """The rate follows the clock, so the schedule ends in time to score the model."""
    start = time.perf_counter()
    classes = sorted({name for _, name in training})
    labels = torch.tensor([classes.index(name) for _, name in training])
    network = timm.create_model(NETWORK, pretrained=True, img_size=size, num_classes=len(classes))
    body = [p for name, p in network.named_parameters() if not name.startswith("head.")]
    peaks = [1e-5, 1e-3]
    groups = [{"params": body}, {"params": list(network.get_submodule("head").parameters())}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    transform = create_transform(
        size, is_training=True, scale=(0.7, 1), color_jitter=0, interpolation="bicubic"
    )
    seen, done = 0, 0.0
    while done < 1:
        for batch in torch.split(torch.randperm(len(training)), BATCH_SIZE):
            elapsed = time.perf_counter() - start
            # Scoring an image takes about a third of what training on it does.
            done = elapsed * (1 + len(scored) / 3 / max(seen, len(scored))) / seconds
            if done >= 1:
                break
            factor = min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * factor
            logits = network(load([training[index][0] for index in batch], transform))
            loss = torch.nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.1)
            torch.autograd.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            seen += len(batch)
    answers = outputs(network, [path for path, _ in scored], size).argmax(1).tolist()
    return sum(classes[a] == name for a, (_, name) in zip(answers, scored, strict=True)) / len(
        scored
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Path, help="split.csv of runs on the same data")
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--seconds", type=float)
    options = parser.parse_args()
    torch.manual_seed(0)
    splits = [read_split(path) for path in options.splits]
    if options.seconds:
        scores, repeated = [fine_tune(*splits[0], options.size, options.seconds)], 0.0
    else:
        scores, repeated = probe(splits, options.size)
    print(json.dumps({"top1": scores, "seconds_of_further_splits": repeated}))


if __name__ == "__main__":
    main()
