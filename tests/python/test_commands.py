"""The command line, as a user meets it."""

import contextlib
import csv
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, FIXTURES, flatout_json, make_classes, run_flatout, shared_data, weights_of
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def test_train_eval_and_predict_with_defaults(data):
    run = flatout_json("train", data)
    assert run["run_dir"] == "runs/colours-cnn"
    assert run["classes"] == ["blue", "green", "red"]
    assert (run["train_samples"], run["val_samples"], run["skipped"]) == (48, 12, [])
    assert run["val_top1"] == 1
    with open(Path(run["run_dir"]) / "metrics.csv") as file:
        rows = list(csv.DictReader(file))
    assert int(rows[-1]["steps"]) == run["steps"] == len(rows) * 48 // run["batch_size"]

    scored = flatout_json("eval", run["run_dir"], data, "-b", 7, "--score-seen")
    assert (scored["samples"], scored["top1"], scored["top5"]) == (60, 1, 1)
    assert [entry["samples"] for entry in scored["per_class"]] == [20, 20, 20]

    predictions = flatout_json("predict", run["model"], data / "green")["predictions"]
    assert [entry["top"][0]["class"] for entry in predictions] == ["green"] * 20
    assert sum(guess["probability"] for guess in predictions[0]["top"]) == pytest.approx(1)


def test_the_reported_score_is_that_of_the_saved_file():
    cifar = shared_data("cifar10-subset")
    run = flatout_json("train", cifar, "--model", "mlp", "--epochs", 3)
    assert run["val_top1"] > 0.2
    assert flatout_json("eval", run["model"], cifar)["top1"] == run["val_top1"]


def test_the_mlp_learns_mnist():
    assert (
        flatout_json("train", shared_data("mnist"), "--model", "mlp", "--epochs", 1)["val_top1"]
        > 0.96
    )


@pytest.mark.parametrize("model", ["mlp", "cnn", "resnet18"])
def test_the_same_seed_and_threads_give_the_same_bits(data, model):
    flags = ["--model", model, "--epochs", 1, "--threads", 3, "--img-size", "20x17", "-b", 13]
    first, again, other = (flatout_json("train", data, *flags, "--seed", n) for n in (5, 5, 6))
    assert weights_of(first) == weights_of(again) != weights_of(other)


def test_a_config_repeats_its_run_and_flags_override_it(data):
    first = flatout_json("train", data, "--epochs", 2, "--optimizer", "sgd", "--mixup", 0.3)
    config = Path(first["run_dir"]) / "config.toml"
    assert weights_of(flatout_json("train", "--config", config)) == weights_of(first)
    assert flatout_json("train", "--epochs", 1, "--config", config)["steps"] == first["steps"] / 2


@pytest.mark.parametrize(
    ("count", "size", "flags"),
    [
        (1, (12, 12), ["--val-split", 0, "-b", 64]),
        (3, (12, 12), ["--val-split", 0, "-b", 5, "--model", "resnet18"]),  # a last batch of one
        (4, (1, 1), []),
        (4, (3, 50), []),
    ],
)
def test_awkward_sets_train(tmp_path, count, size, flags):
    data = make_classes(tmp_path / "data", ("a", "b"), count, size)
    run = flatout_json("train", data, "--epochs", 1, *flags)
    assert run["steps"] >= 1
    assert flatout_json("eval", run["model"], data, "--score-seen")["samples"] == 2 * count


def test_fine_tuning_replaces_the_head_only_for_other_classes(data, tmp_path):
    start = flatout_json("train", data, "--epochs", 1)["model"]
    frozen = ["--epochs", 1, "--lr", 0]
    same = load_file(flatout_json("train", data, "--model", start, *frozen)["model"])
    assert (same["fc.weight"] == load_file(start)["fc.weight"]).all()
    other_data = make_classes(tmp_path / "other", ("x", "y"))
    other = load_file(flatout_json("train", other_data, "--pretrained", start, *frozen)["model"])
    assert other["fc.weight"].shape == (2, 128)
    assert (other["fc1.weight"] == same["fc1.weight"]).all()


def test_odd_class_names_stay_text(tmp_path):
    names = ('<b>,"=1+1', "猫\x1b[2J", os.fsdecode(b"caf\xe9"))
    data = make_classes(tmp_path / "data", names)
    run = flatout_json("train", data)
    assert sorted(run["classes"]) == sorted([names[0], names[1], "caf\\xe9"])
    assert flatout_json("eval", run["model"], data)["top1"] == 1
    done = run_flatout("predict", run["model"], data)
    assert "猫\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_an_unreadable_file_is_skipped_and_named(data):
    model = flatout_json("train", data, "--epochs", 1)["model"]
    (data / "red" / "3.png").write_bytes(b"")
    for command in (["train"], ["eval", model], ["predict", model]):
        skipped = flatout_json(*command, data)["skipped"]
        assert [Path(entry["path"]).name for entry in skipped] == ["3.png"]
    assert "3.png" in run_flatout("predict", model, data / "red" / "3.png", status=2).stderr


def test_divergence_stops_with_advice_and_saves_no_nan(data):
    done = run_flatout("train", data, "--optimizer", "sgd", "--lr", 1e20, "--out", "run", status=1)
    assert "--lr" in done.stderr
    for path in Path("run").glob("*.safetensors"):
        assert all(abs(tensor).max() < float("inf") for tensor in load_file(path).values())


def test_a_run_is_never_overwritten(data):
    runs = [flatout_json("train", data, "--epochs", 1, "--seed", seed) for seed in (1, 2)]
    assert runs[1]["run_dir"] == runs[0]["run_dir"] + "-2"
    before = weights_of(runs[0])
    assert "--out" in run_flatout("train", data, "--out", runs[0]["run_dir"], status=2).stderr
    assert weights_of(runs[0]) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("frobnicate", 'no command "frobnicate"'),
        ("train", "no data"),
        ("train nowhere", "nowhere"),
        ("train colours --bogus", "--bogus"),
        ("train colours --model vgg99", "`flatout models`"),
        ("train colours --model cnn --pretrained", "no published weights"),
        ("train colours --epochs 0", "--epochs"),
        ("train colours -b many", "--batch-size"),
        ("train colours --lr nan", "--lr"),
        ("train colours --optimizer lion", "adamw, adam, sgd or nesterov"),
        ("train colours --schedule wavy", "cosine, step or constant"),
        ("train colours --decay-epochs 2", "--schedule step"),
        ("train colours --freeze conv9", '"conv9" matches no layer'),
        ("train colours --freeze ..fc", "nothing to train"),
        ("train colours --freeze fc..conv1", "swap"),
        ("train colours --lr-factor fc", "fc=5"),
        ("train colours --class-weights 1,2", "3 classes"),
        ("train colours --class-weights pink=2", 'no class "pink"'),
        ("train colours --time-limit soon", "90s"),
        ("train colours --val-split 0 --patience 2", "needs validation data"),
        ("train colours --resume nowhere", "not a run folder"),
        ("train colours --model nothing.toml", "nothing.toml"),
        ("train colours --model alexnet --img-size 20", "--img-size"),
        ("train colours --device cuda", "no GPU can be used"),
        ("train colours --out colours/run", "inside the data"),
        ("train colours --model resnet50 --img-size 8000 -b 48", "even one 8000x8000 image"),
        ("train --config colours/red/0.png", "0.png"),
        ("eval nothing colours", "no model nothing"),
        ("eval colours colours", "best.safetensors"),
        ("eval colours/red/0.png colours", "0.png"),
        ("bench --mode load", "--data"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(data, words, cause):
    assert cause in run_flatout(*words.split(), status=2).stderr
    assert not Path("runs").exists()


def test_an_error_is_a_json_document_too():
    assert (
        "nowhere" in json.loads(run_flatout("train", "nowhere", "--json", status=2).stdout)["error"]
    )


@pytest.mark.parametrize("mode", ["train", "infer", "load"])
def test_bench(data, mode):
    flags = ["--model", "cnn", "--mode", mode, "-b", 4, "--steps", 2]
    for source in (["--data", data], [] if mode != "load" else ["--data", data, "--cache", "off"]):
        (result,) = flatout_json("bench", *flags, *source)["results"]
        assert (result["model"], result["mode"], result["batch_size"]) == ("cnn", mode, 4)
        assert (result["precision"], result["device"]) == ("fp32", "cpu")
        assert result["images_per_second"] > 0 and result["peak_memory_bytes"] > 0


def test_no_fusion_shows_in_the_graph():
    flags = ["bench", "--model", "cnn", "-b", 2, "--steps", 1, "--print-graph"]
    assert "= moments" not in run_flatout(*flags).stderr
    assert "= moments" in run_flatout(*flags, "--no-fusion").stderr


def test_devices():
    assert flatout_json("devices")["devices"][0]["name"] == "cpu"


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines():
    words = ["train", shared_data("mnist"), "--model", "mlp", "--epochs", "1", "--threads", "1"]
    assert not set("\r\x1b") & set(run_flatout(*words).stderr)
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    screen = ""
    with subprocess.Popen([BIN / "flatout", *words], stderr=terminal, env=environment):
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while text := os.read(reader, 4096):
                screen += text.decode()
    for part in ("[#", "loss", "img/s", "left", "data wait", "\x1b[K"):
        assert part in screen


def test_model_format_1_still_opens():
    Image.frombytes("L", (4, 4), bytes(range(0, 256, 16))).save("ramp.png")
    result = flatout_json("predict", FIXTURES / "model-v1.safetensors", "ramp.png")
    best = result["predictions"][0]["top"][0]
    assert (best["class"], best["probability"]) == ("rising", pytest.approx(0.623855, abs=1e-5))


@pytest.mark.parametrize(("size", "probability"), [(12, 0.429995), ("20x16", 0.428354)])
def test_a_model_with_a_variant_still_opens(size, probability):
    Image.frombytes("L", (4, 4), bytes(range(0, 256, 16))).save("ramp.png")
    model = FIXTURES / "model-v1-variant.safetensors"
    best = flatout_json("predict", model, "ramp.png", "--img-size", size)["predictions"][0]["top"][
        0
    ]
    assert (best["class"], best["probability"]) == ("green", pytest.approx(probability, abs=1e-5))


def test_config_format_1_still_opens(data):
    run = flatout_json("train", data, "--config", FIXTURES / "config-v1.toml")
    assert (run["steps"], run["batch_size"]) == (2 * 48 // 8, 8)


def test_newer_formats_are_refused_by_name(data):
    fixture = FIXTURES / "model-v1.safetensors"
    with safe_open(fixture, "np") as file:
        description = json.loads(file.metadata()["flatout"]) | {"version": 99}
    save_file(load_file(fixture), "new.safetensors", {"flatout": json.dumps(description)})
    assert "version 99" in run_flatout("predict", "new.safetensors", data, status=2).stderr
    Path("new.toml").write_text("version = 99\n")
    assert "version 99" in run_flatout("train", data, "--config", "new.toml", status=2).stderr
