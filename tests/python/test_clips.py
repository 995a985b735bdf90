"""Models for clips: their heads over time, training, and time lines."""

import copy
import csv
import os
import subprocess
from pathlib import Path

import flatout
import numpy as np
import onnxruntime
import pytest
import torch
from agreement import ONE_ROUNDING, TIMES_PYTORCH_ERROR, distance
from conftest import BIN, FIXTURES, emulated_gpu, flatout_json, run_flatout, weights_of
from safetensors.torch import load_file
from torch import nn
from videos import make_moves, moving_square, write_frames, write_video

NETWORK = """
img-size = 16
channels = 3
[[layer]]
name = "conv"
type = "conv"
filters = 6
size = 5
stride = 4
[[layer]]
name = "bn"
type = "batch_norm"
[[layer]]
type = "silu"
[[layer]]
type = "flatten"
[[layer]]
name = "fc"
type = "linear"
outputs = "classes"
"""
FEATURES = 6 * 3 * 3
PLAIN = ["--model", "net.toml", "--mean", 0.5, "--std", 0.25, "--precision", "fp32"]


@pytest.fixture(autouse=True)
def network(scratch_home):
    Path("net.toml").write_text(NETWORK)


@pytest.fixture
def backbone(data):
    """A small model of images that stands for published weights."""
    return flatout_json("train", data, *PLAIN, "--epochs", 1, "--out", "images")["model"]


class Twin(nn.Module):
    def __init__(self, head, classes):
        super().__init__()
        self.head = head
        self.conv, self.bn = nn.Conv2d(3, 6, 5, 4), nn.BatchNorm2d(6)
        self.time = nn.Module()
        if head.endswith("lstm"):
            self.time.norm = nn.BatchNorm1d(FEATURES)
            self.time.lstm = nn.LSTM(FEATURES, 64, batch_first=True, bidirectional=head == "bilstm")
        width = {"pool": FEATURES, "motion": 3 * FEATURES, "lstm": 64, "bilstm": 128}[head]
        self.fc = nn.Linear(width, classes)

    def forward(self, clips):
        x = nn.functional.silu(self.bn(self.conv(clips.flatten(0, 1)))).flatten(1)
        if self.head.endswith("lstm"):
            _, (last, _) = self.time.lstm(self.time.norm(x).unflatten(0, clips.shape[:2]))
            return self.fc(last.transpose(0, 1).flatten(1))
        x = x.unflatten(0, clips.shape[:2])
        if self.head == "pool":
            return self.fc(x.mean(1))
        time = torch.linspace(-0.5, 0.5, x.shape[1], dtype=x.dtype)[:, None]
        slope = (time * x).sum(1) / time.square().sum()
        return self.fc(torch.cat([x.mean(1), x.diff(dim=1).abs().mean(1), slope], 1))


@pytest.mark.parametrize(
    ("head", "labels", "gpu"),
    [
        ("bilstm", "one", False),
        ("bilstm", "several", False),
        ("bilstm", "several", True),
        ("lstm", "one", False),
        ("motion", "several", False),
        ("motion", "one", True),
        ("pool", "one", False),
    ],
)
def test_outputs_and_gradients_agree_with_a_pytorch_twin(head, labels, gpu):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 5, 16, 16, 3), np.uint8)
    texts = ["a", "b", "c", "a", "b", "c", "a"]
    if labels == "several":
        texts = ["a|b", "b", "c|a", "a", "[]", "b|c|a", "c"]
    for number, clip in enumerate(pixels):
        write_frames(f"clips/{number}", clip)
    Path("t.csv").write_text("".join(f"clips/{at},{text}\n" for at, text in enumerate(texts)))
    where = {"env": emulated_gpu()} if gpu else {}
    device = ["--device", "cuda" if gpu else "cpu", "--precision", "fp32"]
    flags = ["t.csv", "--frames", 5, "--val-split", 0, "--epochs", 1, "-b", 7, "--augment", "none"]
    flags += [
        "--optimizer",
        "sgd",
        "--weight-decay",
        0,
        "--schedule",
        "constant",
        "--fit",
        "squash",
    ]
    flags += ["--label-smoothing", 0, "--class-weights", "none", "--freeze", "none", *device]
    start = flatout_json("train", *flags, *PLAIN, "--time-head", head, "--lr", 0.01, **where)
    # A rate so large that the step's rounding is that of the gradient.
    end = flatout_json("train", *flags, "--model", start["model"], "--lr", 1024, **where)
    before, after = load_file(start["model"]), load_file(end["model"])
    found = flatout_json("predict", start["model"], "clips", "-b", 4, *device, **where)
    by_index = [
        sorted(one["top"], key=lambda guess: guess["index"]) for one in found["predictions"]
    ]
    ours = {name: (before[name] - after[name]) / 1024 for name in before}
    ours["probabilities"] = torch.tensor([[g["probability"] for g in top] for top in by_index])

    twin = Twin(head, 3)
    twin.load_state_dict(before)
    clips = (torch.from_numpy(pixels).permute(0, 1, 4, 2, 3).double() / 255 - 0.5) / 0.25
    targets = torch.tensor([[float(name in text) for name in "abc"] for text in texts])

    def pytorch(dtype):
        network, x = copy.deepcopy(twin).to(dtype), clips.to(dtype)
        logits = network.eval()(x).detach()
        loss = nn.BCEWithLogitsLoss() if labels == "several" else nn.CrossEntropyLoss()
        loss(network.train()(x), targets.to(dtype)).backward()
        # Batch norm takes the convolution's bias out again, so its gradient is rounding alone.
        results = {name: p.grad for name, p in network.named_parameters() if name != "conv.bias"}
        shares = logits.sigmoid() if labels == "several" else logits.softmax(1)
        return results | {"probabilities": shares}

    truth, theirs = pytorch(torch.float64), pytorch(torch.float32)
    for name in truth:
        own = max(distance(theirs[name], truth[name]), ONE_ROUNDING)
        assert distance(ours[name], truth[name]) < TIMES_PYTORCH_ERROR * own, name

    run_flatout("export", start["model"], "--out", "m.onnx")
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(
        None, {"images": clips.float().numpy()}
    )
    assert np.abs(exported - twin.eval()(clips.float()).detach().numpy()).max() < 1e-5


def test_order_is_learned_in_stages_and_pooling_stays_at_chance(backbone):
    make_moves("moves", 20)
    flags = ["moves", "--model", backbone, "--effort", "normal", "--folds", 2]
    for head, least, most in (("motion", 0.95, 1), ("bilstm", 0.95, 1), ("pool", 0, 0.7)):
        run = flatout_json("train", *flags, "--time-head", head, "--out", head)
        assert least <= run["val_top1"] <= most, head
    assert flatout_json("eval", "bilstm", "moves")["top1"] == 1
    again = flatout_json("train", "--resume", "bilstm")
    assert again["val_top1"] >= 0.95
    assert (
        "--frames 8" in run_flatout("train", "--resume", "bilstm", "--frames", 4, status=2).stderr
    )


def test_the_lstm_takes_over_where_a_trend_cannot_tell_the_classes_apart(backbone):
    frames = moving_square(np.random.default_rng(0), count=4)
    random = np.random.default_rng(1)
    for number in range(40):
        # Round and round, from any place.
        cycle = [frames[(number + step) % 4] for step in range(5)]
        cycle = [frame // 2 + random.integers(0, 9, frame.shape, np.uint8) for frame in cycle]
        write_frames(f"turns/on/{number}", cycle)
        write_frames(f"turns/back/{number}", cycle[::-1])
    run = flatout_json("train", "turns", "--frames", 5, "--model", backbone, "--effort", "normal")
    assert "bilstm" in run["stages"][-1]["description"]
    assert len(list(Path(run["run_dir"], "features").iterdir())) == 2
    assert run["val_top1"] >= 0.95


def test_steps_run_a_frozen_network_once_and_resume_exactly(backbone):
    flags = ["train", make_moves("moves"), "--model", backbone, "--epochs", 12, "-b", 4]
    whole = run_flatout(*flags, "--out", "whole")
    assert "only its head learns" in whole.stderr
    assert torch.equal(
        load_file(backbone)["conv.weight"], load_file("whole/best.safetensors")["conv.weight"]
    )
    run_flatout(*flags, "--out", "cut", "--time-limit", 0)
    resumed = flatout_json("train", "--resume", "cut", "--time-limit", "1h")
    assert weights_of(resumed) == weights_of({"run_dir": "whole"})
    assert resumed["val_top1"] == 1


def test_clips_train_end_to_end_on_ranks_with_mixing_and_are_quantized():
    flags = [make_moves("moves"), *PLAIN, "--epochs", 30, "-b", 8, "--frames", 4]
    run = flatout_json("train", *flags, "--ranks", 2, "--cutmix", 0.1, "--mixup", 0.1)
    assert run["val_top1"] == 1
    small = flatout_json("quantize", run["model"], "moves", "--out", "small")
    assert small["agreement"] == 1
    assert (
        flatout_json("predict", "small", "moves/left/0.mp4")["predictions"][0]["top"][0]["class"]
        == "left"
    )
    assert (
        "no video" in run_flatout("predict", "small", FIXTURES / "quarters.heic", status=2).stderr
    )


def test_a_time_line_follows_a_long_video_in_flat_memory(backbone):
    run_flatout(
        "train", make_moves("moves"), "--model", backbone, "--effort", "quick", "--out", "m"
    )
    right = moving_square(np.random.default_rng(5), count=25)

    def time_line(seconds):
        frames = (frame for at in range(seconds) for frame in right[:: 1 if at % 3 else -1])
        video = write_video(f"{seconds}.mp4", frames, preset="veryfast")
        words = [BIN / "flatout", "predict", "m", video, "--every", "1", "--csv", "line.csv"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            peak = os.wait4(process.pid, 0)[2].ru_maxrss
        with open("line.csv", encoding="utf-8-sig") as file:
            rows = [
                (float(r["start"]), float(r["end"]), r["class_1"]) for r in csv.DictReader(file)
            ]
        assert rows == [(at, at + 1, "right" if at % 3 else "left") for at in range(seconds)]
        return peak

    assert time_line(600) < 1.1 * time_line(60)
    found = flatout.load("m", every=2).predict("60.mp4")
    assert (len(found), found[-1].stretch) == (30, (58, 60))


@pytest.mark.alone
def test_the_doctor_counts_decoding():
    noise = np.random.default_rng(0).integers(0, 256, (360, 700, 3), np.uint8)
    video = write_video("v.mp4", [noise[:, at : at + 640] for at in range(30)], preset="ultrafast")
    for number in range(16):
        copy = Path("d", "ab"[number % 2], f"{number}.mp4")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(video.read_bytes() + bytes(8 + number))
    found = flatout_json("doctor", "d", *PLAIN, "--cache", "off", "--val-split", 0)
    assert found["bottleneck"] == "decode"
    assert "--cache" in found["advice"][0]["flags"]


def test_a_stored_model_of_clips_with_several_labels_gives_its_answers():
    write_frames("clip", moving_square(np.random.default_rng(0)))
    (found,) = flatout_json("predict", FIXTURES / "model-v4.safetensors", "clip")["predictions"]
    assert found["labels"] == ["right"]
    assert [guess["probability"] for guess in found["top"]] == pytest.approx(
        [0.72905, 0.36535, 0.24956], abs=1e-4
    )
