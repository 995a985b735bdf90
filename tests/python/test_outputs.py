"""No command loses a file of the user's, and predict keeps what it has done."""

import csv
import json
import os
import signal
import subprocess
import time

import pytest
from conftest import BIN, FIXTURES, flatout_json, make_classes, run_flatout
from PIL import Image

QUICK = ("--model", "mlp", "--epochs", 1)
BENCH = ("bench", "--model", "mlp", "--steps", 1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    data = make_classes(root / "colours", count=6)
    run_flatout("train", data, *QUICK, "--out", root / "run", "--device", "cpu")
    return data, root / "run"


def command_for(kind, data, run):
    return {
        "pack": ("data", "pack", data, "--out"),
        "preview": ("data", "preview", data, "--out"),
        "predictions": ("predict", run, data, "--csv"),
        "quantized": ("quantize", run, data, "--out"),
        "onnx": ("export", run, "--out"),
        "trace": ("train", data, *QUICK, "--trace"),
    }[kind]


KINDS = ["pack", "preview", "predictions", "quantized", "onnx", "trace"]


@pytest.mark.parametrize("kind", KINDS)
def test_only_an_earlier_output_of_the_same_kind_is_replaced(kind, trained, tmp_path):
    data, run = trained
    command = command_for(kind, data, run)
    other = "pack" if kind != "pack" else "preview"
    run_flatout(*command_for(other, data, run), tmp_path / "other")
    (tmp_path / "labels.csv").write_text("\ufeffpath,label\r\na.png,cat\r\n")
    (tmp_path / "photo.png").write_bytes((data / "red" / "0.png").read_bytes())
    (tmp_path / "model.safetensors").write_bytes((run / "best.safetensors").read_bytes())
    (tmp_path / "chrome.json").write_text('{"traceEvents":[]}')
    for name in ["other", "labels.csv", "photo.png", "model.safetensors", "chrome.json"]:
        before = (tmp_path / name).read_bytes()
        assert "--force" in run_flatout(*command, name, status=2).stderr
        assert (tmp_path / name).read_bytes() == before

    run_flatout(*command, "labels.csv", "--force")
    first = (tmp_path / "labels.csv").stat().st_ino
    os.link("labels.csv", "keeps the number taken")
    os.symlink("labels.csv", "link")
    run_flatout(*command, "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "labels.csv").stat().st_ino != first


@pytest.mark.parametrize("kind", KINDS)
def test_not_even_force_replaces_an_input(kind, trained, tmp_path):
    _, run = trained
    images = make_classes(tmp_path / "images", count=3)
    table = tmp_path / "labels.csv"
    table.write_text("".join(f"{path},{path.parent.name}\n" for path in images.glob("*/*")))
    inputs = [] if kind == "onnx" else [table, images / "red" / "0.png"]
    if kind in ("predictions", "quantized", "onnx"):
        inputs.append(run / "best.safetensors")
    for path in inputs:
        before = path.read_bytes()
        done = run_flatout(*command_for(kind, table, run), path, "--force", status=2)
        assert "the input" in done.stderr
        assert path.read_bytes() == before


def test_a_preview_is_a_sound_png(trained):
    run_flatout("data", "preview", trained[0])
    with Image.open("preview.png") as image:
        assert image.info["Software"] == "flatout data preview"
        image.verify()


def test_predictions_that_the_user_has_added_to_are_theirs(trained, tmp_path):
    data, run = trained
    run_flatout("predict", run, data, "--csv", "out.csv")
    table = tmp_path / "out.csv"
    table.write_bytes(table.read_bytes().replace(b"\r\n", b",checked\r\n"))
    assert "--force" in run_flatout("predict", run, data, "--csv", table, status=2).stderr


def test_benchmark_results_follow_the_rule(tmp_path):
    run_flatout(*BENCH, "--out", "results")
    run_flatout(*BENCH, "--out", "results")
    done = run_flatout("bench", "--compare", "results", "--out", "results", "--force", status=2)
    assert "the input" in done.stderr
    done = run_flatout("doctor", FIXTURES, "--html", "results/bench.html", status=2)
    assert "--force" in done.stderr
    (tmp_path / "results" / "bench.csv").write_text("model,mode\nmine,typed\n")
    assert "--force" in run_flatout(*BENCH, "--out", "results", status=2).stderr


def test_training_leaves_the_users_hidden_files(trained, tmp_path):
    thesis = tmp_path / "mine" / ".thesis.docx.partial"
    thesis.parent.mkdir()
    thesis.write_text("years")
    run_flatout("train", trained[0], *QUICK, "--out", "mine")
    assert thesis.read_text() == "years"


def test_a_pack_is_whole_when_standard_error_is_closed(data):
    (data / "red" / "0.png").write_bytes((data / "red" / "1.png").read_bytes()[:60])
    subprocess.run(
        ["bash", "-c", '"$0" data pack "$1" --out x.pack 2>&-', BIN / "flatout", data], check=True
    )
    found = flatout_json("data", "check", "x.pack")
    assert (found["samples"], found["skipped"]) == (59, [])


def long_table(data, folder, rows):
    image = data / "red" / "0.png"
    (folder / "many").mkdir()
    for row in range(rows):
        os.link(image, folder / "many" / f"{row}.png")
    (folder / "many.csv").write_text("".join(f"many/{row}.png,red\n" for row in range(rows)))
    return folder / "many.csv"


def is_writing_in(process, folder):
    try:
        links = [os.readlink(entry) for entry in os.scandir(f"/proc/{process.pid}/fd")]
    except OSError:
        return False
    return any(link.startswith(f"{folder}/") for link in links)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_pack_leaves_nothing(stop, data, tmp_path):
    Image.effect_noise((1500, 1500), 60).save(data / "red" / "0.png")
    table = long_table(data, tmp_path, 2000)
    out = tmp_path / "out"
    out.mkdir()
    command = [BIN / "flatout", "data", "pack", table, "--shrink", "8", "--out", out / "x.pack"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not is_writing_in(process, out):
            time.sleep(0.01)
        time.sleep(0.2)
        process.send_signal(stop)
    assert process.returncode == -stop
    assert not list(out.iterdir())


def test_a_stopped_predict_keeps_its_rows(trained, data, tmp_path):
    table = long_table(data, tmp_path, 10_000)
    command = [BIN / "flatout", "predict", trained[1], table, "--csv", "out.csv", "--json"]
    # The pipe fills, so the command cannot end before the signal.
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (tmp_path / "out.csv").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate()[0])
    assert process.returncode == -signal.SIGINT
    assert printed["error"] == "interrupted"
    with open("out.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert 0 < len(rows) < 10_000
    assert [row["path"] for row in rows] == [one["path"] for one in printed["predictions"]]


def test_the_table_is_whole_if_the_printed_rows_are_not_read(trained, data, tmp_path):
    table = long_table(data, tmp_path, 5000)
    script = '"$0" predict "$1" "$2" --csv out.csv | head -1'
    subprocess.run(["bash", "-c", script, BIN / "flatout", trained[1], table], check=True)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 5001


def test_a_class_name_cannot_forge_a_line(tmp_path):
    data = make_classes(tmp_path / "data", ("cat\nForged: 100%", "dog"), count=5)
    for command in [("train", data, *QUICK, "--out", "run"), ("eval", "run", data)]:
        done = run_flatout(*command)
        assert "cat\\x0aForged" in done.stdout + done.stderr
        assert "\nForged" not in done.stdout + done.stderr
