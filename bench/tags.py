"""Several labels an image: `flatout train TABLE --effort quick` beside a PyTorch script that fits
a logistic regression for each label to frozen DINOv2-S features, on the same splits.

Each time is that of a whole process on the first seed."""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path
from statistics import mean

from compare import positive, run
from compare_cases import ON_THE_CPU, PYTHON, TUNED_ALLOCATOR, Contender

SIZE = 154


def script(splits: list[Path]) -> None:
    import numpy
    import timm
    import torch
    from sklearn import metrics
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
    from torch_probe import NETWORK, outputs, read_split

    class TokenAndMean(torch.nn.Module):
        def forward(self, tokens: torch.Tensor) -> torch.Tensor:
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    network = timm.create_model(NETWORK, pretrained=True, img_size=SIZE, global_pool="")
    rows = dict(row for part in read_split(splits[0]) for row in part)
    found = outputs(torch.nn.Sequential(network, TokenAndMean()), list(rows), SIZE).numpy()
    marks = MultiLabelBinarizer().fit_transform(t.strip("[]").split("|") for t in rows.values())
    place = {path: index for index, path in enumerate(rows)}
    scores, ends = [], []
    for split in splits:
        training, scored = (numpy.array([place[p] for p, _ in part]) for part in read_split(split))
        heads = OneVsRestClassifier(LogisticRegression(C=0.1, max_iter=1000))
        model = make_pipeline(StandardScaler(), heads).fit(found[training], marks[training])
        shares = model.predict_proba(found[scored])
        f1 = metrics.f1_score(marks[scored], shares >= 0.5, average="micro")
        scores.append((metrics.average_precision_score(marks[scored], shares), f1))
        ends.append(time.perf_counter())
    print(json.dumps({"scores": scores, "seconds_of_further_splits": ends[-1] - ends[0]}))


def show(name: str, seconds: float, scores: list[tuple[float, float]]) -> None:
    each = "; ".join(f"{precision:.3f}, {f1:.3f}" for precision, f1 in scores)
    precision, f1 = (mean(column) for column in zip(*scores, strict=True))
    print(
        f"{name:<10}{seconds:6.1f} s  mAP {precision:.3f}  micro F1 {f1:.3f}  ({each})", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seeds", type=positive, default=3, help="default: 3")
    parser.add_argument("--script", nargs="+", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.script:
        return script(options.script)
    with tempfile.TemporaryDirectory() as scratch:
        runs, splits = [], []
        for seed in range(options.seeds):
            flags = ["--effort", "quick", "--seed", str(seed), "--out", f"{scratch}/run", "--force"]
            command = ["build/bin/flatout", "train", str(options.table), *flags, *ON_THE_CPU]
            runs.append(run(Contender("flatout", command)))
            splits.append(shutil.copy(f"{scratch}/run/split.csv", f"{scratch}/{seed}.csv"))
        scores = [(each.report()["val_map"], each.report()["val_micro_f1"]) for each in runs]
        show("flatout", runs[0].seconds, scores)
        command = [PYTHON, __file__, str(options.table), "--script", *splits]
        done = run(Contender("script", command, TUNED_ALLOCATOR))
        seconds = done.seconds - done.report()["seconds_of_further_splits"]
        show("script", seconds, done.report()["scores"])


if __name__ == "__main__":
    main()
