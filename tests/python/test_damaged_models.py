"""Our own files' checksums, and caches of downloads as other programs leave them."""

import http.server
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import BIN, FIXTURES, flatout_json, run_flatout
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

NAME = "timm/resnet18.a1_in1k"


def test_a_changed_model_file_is_refused(data):
    model = flatout_json("train", data, "--model", "mlp", "--epochs", 1)["model"]
    run_flatout("quantize", model, data, "--bits", 4, "--out", "small")
    for path in (model, "small"):
        whole = Path(path).read_bytes()
        for content in (
            whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
            whole.replace(b"green", b"greed", 1),
            whole.replace(b'"flatout"', b'"flatouu"', 1),
        ):
            Path("bad").write_bytes(content)
            message = run_flatout("predict", "bad", data, status=2).stderr
            assert "bad" in message and "fails its checksum" in message and "fresh copy" in message

    with safe_open(model, "np") as file:
        metadata = file.metadata()
    save_file(load_file(model), "same", metadata)
    assert flatout_json("predict", "same", data) == flatout_json("predict", model, data)
    newer = json.dumps(json.loads(metadata["flatout"]) | {"version": 99})
    save_file(load_file(model), "newer", metadata | {"flatout": newer})
    assert "version 99" in run_flatout("predict", "newer", data, status=2).stderr


def test_a_stored_checksum_still_passes(data):
    assert flatout_json("eval", FIXTURES / "model-v1-checksum.safetensors", data)["top1"] == 1


def test_a_changed_description_in_a_checkpoint_is_refused(data):
    flatout_json("train", data, "--epochs", 1, "--out", "run")
    for path in Path("run").glob("*checkpoint*"):
        path.write_bytes(path.read_bytes().replace(b"green", b"greed", 1))
    assert "checksum" in run_flatout("train", "--resume", "run", status=2).stderr


def test_a_cache_that_timm_filled_serves_offline(data, monkeypatch):
    image = data / "red" / "0.png"
    wanted = flatout_json("predict", f"hf:{NAME}", image)
    folder = "models--" + NAME.replace("/", "--")
    shared = Path(os.environ.get("HF_HUB_CACHE", Path(os.environ["HF_HOME"]) / "hub"))
    shutil.copytree(shared / folder, Path("hub", folder), ignore=shutil.ignore_patterns("blobs"))
    for config in Path("hub").rglob("config.json"):
        config.unlink()
    monkeypatch.setenv("HF_HUB_CACHE", "hub")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = run_flatout("predict", f"hf:{NAME}", image, "--json")
    assert json.loads(done.stdout) == wanted and "assumed" not in done.stderr

    # Another tag has a recipe of its own, and another network may have the same tensors.
    held = Path("hub", folder).rename("hub/models--timm--resnet18.tv_in1k")
    assert "assumed" in run_flatout("predict", "hf:timm/resnet18.tv_in1k", image).stderr
    held.rename("hub/models--timm--resnetblur18.bt_in1k")
    message = run_flatout("predict", "hf:timm/resnetblur18.bt_in1k", image, status=2).stderr
    assert "config.json" in message


@pytest.mark.parametrize("client", ["program", "python"])
@pytest.mark.parametrize("status", [200, 429])
def test_ctrl_c_ends_a_download_and_leaves_nothing(data, monkeypatch, client, status):
    asked, over = threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.command == "HEAD" else status)
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("ETag", "b" * 64)
            self.send_header("Content-Length", 10)
            self.send_header("RateLimit", '"resolvers";r=0;t=290')
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"half")
            asked.set()
            over.wait()

    command = [BIN / "flatout", "train", data, "--model", "hf:owner/net"]
    if client == "python":
        command = [sys.executable, "-c", "import flatout; flatout.train('colours', model='hf:a/b')"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "300")
        monkeypatch.setenv("HF_HUB_CACHE", "hub")
        monkeypatch.setenv("PYTHONPATH", str(BIN.parent / "python"))
        with subprocess.Popen(command) as process:
            try:
                assert asked.wait(120)
                process.send_signal(signal.SIGINT)
                assert process.wait(120) != 0
            finally:
                process.kill()
                over.set()
                server.shutdown()
    assert [path for path in Path("hub").rglob("*") if not path.is_dir()] == []
