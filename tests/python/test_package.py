"""The Python package, from the build folder."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flatout
import numpy as np
import pytest
import torch
from conftest import BIN, ROOT, flatout_json, make_classes
from PIL import Image


def rows_of(loader):
    return [image.tobytes() for images, _ in loader for image in images]


def test_held_batches_are_shared_with_torch_and_never_overwritten(data):
    loader = flatout.Loader(data, 4, augment="none")
    assert loader.classes == ["blue", "green", "red"] and len(loader) == 15
    held, copies = [], []
    for _ in range(2):
        for images, labels in loader:
            tensor = torch.from_dlpack(images)
            assert tensor.data_ptr() == images.ctypes.data and tensor.shape == (4, 12, 12, 3)
            brightest = tensor.float().mean((1, 2)).argmax(1)
            assert torch.equal(torch.from_dlpack(labels), 2 - brightest)
            if len(copies) < 20:
                held.append(tensor)
                copies.append(tensor.clone())
    del loader, images, tensor
    gc.collect()
    assert all(map(torch.equal, held, copies))


def test_epochs_differ_and_repeat(data):
    loader = flatout.Loader(data, 7, seed=3)
    first, second = rows_of(loader), rows_of(loader)
    assert len(first) == 60 and first != second
    other = flatout.Loader(data, 9, seed=3, threads=3)
    other.set_epoch(1)
    assert rows_of(other) == second
    whole = flatout.Loader(data, 7, drop_last=True)
    assert [len(labels) for _, labels in whole] == [7] * len(whole) == [7] * 8
    abandoned = iter(loader)
    next(abandoned)
    assert len(rows_of(loader)) == 60
    with pytest.raises(RuntimeError, match="later loop"):
        next(abandoned)


@pytest.mark.parametrize("train", [True, False])
def test_ranks_divide_an_epoch(data, train):
    options = {"train": train, "augment": "none", "world_size": 7}
    shards = [rows_of(flatout.Loader(data, 4, rank=rank, **options)) for rank in range(7)]
    assert len({row for shard in shards for row in shard}) == 60
    assert [len(shard) for shard in shards] == ([9] * 7 if train else [9] * 4 + [8] * 3)


def slow_data(tmp_path):
    """Each file takes 8 ms to open."""
    make_classes(tmp_path / "slow-storage", count=200)
    environment = {
        "LD_PRELOAD": str(BIN.parent / "bench" / "libslow_storage.so"),
        "PYTHONPATH": str(BIN.parent / "python"),
    }
    return os.environ | environment


def test_the_report_says_who_waited(data, tmp_path):
    (data / "red" / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    loader = flatout.Loader(data, 10)
    for _ in loader:
        time.sleep(0.1)
    report = loader.report()
    assert report.images == 60 and report.seconds > 0.6
    assert "not the limit" in str(report) and report.skipped[0].path.endswith("bad.png")
    script = (
        "import flatout; loader = flatout.Loader('slow-storage', cache='off', world_size=6);"
        "list(loader); print(loader.report())"
    )
    words = [sys.executable, "-c", script]
    assert "Leave out cache" in subprocess.check_output(words, env=slow_data(tmp_path), text=True)


@pytest.mark.parametrize(
    "call",
    [
        "loader = flatout.Loader('slow-storage', 600, cache='off'); go(); [*loader, *loader]",
        "threading.Timer(3, go).start(); flatout.train('colours', epochs=10**6, out='run')",
    ],
)
def test_ctrl_c_is_honoured(data, tmp_path, call):
    script = f"import flatout, threading; go = lambda: print(flush=True); {call}"
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=slow_data(tmp_path),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert Path("run/checkpoint.safetensors").exists() == ("train" in call)


def test_other_threads_run_during_training(data):
    ticks = []
    worker = threading.Thread(target=flatout.train, args=[data], kwargs={"epochs": 30})
    worker.start()
    while worker.is_alive():
        ticks.append(Path("runs/colours-cnn/metrics.csv").exists())
        time.sleep(0.001)
    assert ticks.count(True) > 10


def test_predictions_are_the_same_from_files_memory_and_threads(data):
    run = flatout.train(data, epochs=3, batch_size="auto", lr=1e-3, img_size=16, pretrained=False)
    assert run.classes == ["blue", "green", "red"] and run.steps > 0
    model = flatout.load(Path(run.run_dir))
    path = data / "red" / "3.png"
    wanted = flatout_json("predict", run.model, path)["predictions"][0]["top"][0]
    forms = [path, str(path), [path], path.read_bytes(), Image.open(path)]
    forms += [np.asarray(forms[-1]), np.asarray(forms[-1])[None].repeat(5, 0), [forms[3]] * 2]
    with ThreadPoolExecutor(4) as pool:
        for predictions in pool.map(model.predict, forms):
            name, _, probability = predictions[-1].top[0]
            assert name == wanted["class"]
            assert probability == pytest.approx(wanted["probability"], abs=1e-5)
    assert len(model.predict(data)) == 60 and model.predict([]) == []
    for bad in (b"no image", np.zeros((4, 4, 4), np.uint8), np.zeros((4, 4, 3)), "absent.jpg"):
        with pytest.raises(flatout.InputError):
            model.predict(bad)


def test_mistakes_name_the_option(data):
    with pytest.raises(TypeError, match="no option epoch"):
        flatout.train(data, epoch=3)
    with pytest.raises(TypeError, match="epochs cannot be"):
        flatout.train(data, epochs=[3])
    with pytest.raises(flatout.InputError, match="rank is 2 of 2"):
        flatout.Loader(data, rank=2, world_size=2)
    with pytest.raises(ValueError, match="absent"):
        flatout.Loader("absent")


def test_the_installed_library_serves_a_cmake_project(data, tmp_path):
    def run(*words):
        return subprocess.check_output(list(map(str, words)), text=True)

    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    example = ["-S", ROOT / "examples/cpp", "-B", "example", "-G", "Ninja"]
    run("cmake", *example, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "example")
    assert run("example/classify", data, data / "red").count(".png: ") == 20
    assert str(BIN.parent) not in run("ldd", prefix / "bin" / "flatout")
    assert run(prefix / "bin" / "flatout", "--version") == f"flatout {flatout.__version__}\n"


@pytest.mark.parametrize(
    ("line", "wanted"),
    [("qu", "quantize"), ("data pr", "preview"), ("train x --label-s", "--label-smoothing")],
)
def test_completion(line, wanted):
    script = (
        f"source {ROOT}/scripts/completion.bash; COMP_WORDS=({BIN}/flatout {line});"
        'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _flatout; echo "${COMPREPLY[@]}"'
    )
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == wanted
