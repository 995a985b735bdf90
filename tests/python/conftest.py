"""What the tests of the built programs share."""

import json
import os
import signal
import subprocess
import threading
from functools import cache
from pathlib import Path

import chromium
import numpy as np
import pytest
from local_hub import LocalHub
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / os.environ.get("FLATOUT_BUILD", "build") / "bin"
FIXTURES = ROOT / "tests" / "fixtures"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
# Version 5 refuses to start when it is kept to the loopback interface.
if " 4." in subprocess.getoutput("mpirun --version"):
    MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]


# A shell ignores Ctrl-C in its background jobs, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


FULL = bool(os.environ.get("FLATOUT_FULL"))
full_size = pytest.mark.skipif(not FULL, reason="takes minutes; set FLATOUT_FULL=1")


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{path} is absent; docs/internals/development.md says where it comes from")
    return path


def run_flatout(*words, status=0, **options):
    done = subprocess.run(
        [BIN / "flatout", *map(str, words)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == status, done.stderr
    return done


def flatout_json(*words, **options):
    return json.loads(run_flatout(*words, "--json", **options).stdout)


@cache
def has_gpu():
    return any(device["name"] == "cuda:0" for device in flatout_json("devices")["devices"])


def pytest_generate_tests(metafunc):
    """A test that takes a `device` runs on the CPU, and on the GPU too if there is one."""
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["cpu", "cuda"] if has_gpu() else ["cpu"])


def emulated_gpu(knobs=""):
    """An environment in which the GPU is the one that tests/cuda/doubles pretend."""
    if not (BIN.parent / "emulated").is_dir():
        pytest.skip("this build has no CUDA module")
    settings = {"FLATOUT_MODULES": str(BIN.parent / "emulated"), "FLATOUT_DOUBLE": knobs}
    return os.environ | settings | {"FLATOUT_SELFTEST": "off"}


def weights_of(run):
    return (Path(run["run_dir"]) / "last.safetensors").read_bytes()


def make_classes(folder, names=("blue", "green", "red"), count=20, size=(12, 12), seed=0):
    """Class folders of noise, each brighter in one channel."""
    random = np.random.default_rng(seed)
    for index, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = random.integers(0, 128, (*size, 3), dtype=np.uint8)
            pixels[..., 2 - index % 3] += 100
            Image.fromarray(pixels).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if chromium.PROGRAM is None:
        pytest.skip("chromium is not installed, so pages are not tested")
    browser = chromium.Chromium(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty hub, with an empty cache."""
    with LocalHub(tmp_path / "served") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    return make_classes(tmp_path / "colours")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch, request):
    """Keeps runs and indexes out of the user's folders, but shares downloaded models."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(caches / "huggingface")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Tests that name no device expect the CPU, also on a machine that has a GPU.
    if "device" not in request.fixturenames:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(tmp_path)
