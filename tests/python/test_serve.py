"""The HTTP server, on loopback."""

import base64
import gzip
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from conftest import BIN, FIXTURES, flatout_json, make_classes, run_flatout
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException

NAMES = ("<b>blue", "green", "red")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    run_flatout(
        "train",
        make_classes(folder / "d", NAMES),
        "--model",
        "cnn",
        "--epochs",
        4,
        "--out",
        folder / "run",
    )
    return folder


@pytest.fixture
def photo(folder):
    return (folder / "d/red/0.png").read_bytes()


class Server:
    def __init__(self, process):
        self.process = process
        self.port = int(
            next(line for line in process.stderr if line.startswith("Serving")).rpartition(":")[2]
        )

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30))

    def ask(self, path, body=None, method=None, **headers):
        with self.connect() as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def metrics(self):
        families = text_string_to_metric_families(self.ask("/metrics")[1].decode())
        return {
            (s.name, *s.labels.values()): s.value for family in families for s in family.samples
        }

    @contextmanager
    def begun(self, body):
        """A request whose last byte is not sent yet."""
        with self.connect() as connection:
            connection.request("POST", "/predict", body[:-1], {"Content-Length": len(body)})
            while self.metrics()["flatout_requests_in_progress",] == 0:
                time.sleep(0.01)
            yield connection


@pytest.fixture
def serve(folder):
    started = []

    def start(*flags, **variables):
        words = [BIN / "flatout", "serve", folder / "run", "--port", "0", *map(str, flags)]
        started.append(
            subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=os.environ | variables)
        )
        return Server(started[-1])

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_concurrent_requests_get_predicts_answers_whatever_their_neighbours(serve, folder):
    server = serve()
    wanted = flatout_json("predict", folder / "run", folder / "d", "--top", 2)["predictions"]
    bodies = [body for one in wanted for body in (Path(one["path"]).read_bytes(), b"no image")]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda body: server.ask("/predict?top=2", body), bodies))
    assert [status for status, _ in answers] == [200, 400] * 60
    for one, (_, text) in zip(wanted, answers[::2], strict=True):
        document = json.loads(text)
        (found,) = document["predictions"]
        assert document["skipped"] == [] and found.keys() == one.keys()
        assert found["top"] == [pytest.approx(guess, abs=1e-5) for guess in one["top"]]
    assert "cannot be read" in json.loads(answers[1][1])["error"]
    counted = server.metrics()
    assert counted["flatout_requests_total", "400"] == counted["flatout_images_total",] == 60
    assert counted["flatout_request_seconds_bucket", "+Inf"] == 120


def test_tritonclient_works(serve, folder):
    server = serve("--name", "colours")
    paths = [folder / "d" / name / "0.png" for name in NAMES]
    (wanted, *_) = flatout_json("predict", folder / "run", paths[0])["predictions"]
    client = triton.InferenceServerClient(f"127.0.0.1:{server.port}")
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("colours", "1") and not client.is_model_ready("other")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.get_model_metadata("colours")["outputs"][0]["shape"] == [-1, 3]

    def infer(array, datatype, binary, **options):
        tensor = triton.InferInput("image", list(array.shape), datatype)
        tensor.set_data_from_numpy(array, binary_data=binary)
        return client.infer("colours", [tensor], request_id="7", **options)

    files = np.array([path.read_bytes() for path in paths], object)
    pixels = np.stack([Image.open(path) for path in paths])
    as_json = [
        triton.InferRequestedOutput(name, binary_data=False) for name in ("class", "probabilities")
    ]
    for result in (
        infer(files, "BYTES", True),
        infer(files, "BYTES", True, request_compression_algorithm="gzip"),
        infer(np.array([base64.b64encode(file) for file in files], object), "BYTES", False),
        infer(pixels, "UINT8", True),
        infer(pixels, "UINT8", False, outputs=as_json),
    ):
        assert [n if isinstance(n, str) else n.decode() for n in result.as_numpy("class")] == list(
            NAMES
        )
        assert result.as_numpy("probabilities")[0, 0] == pytest.approx(
            wanted["top"][0]["probability"]
        )
        assert result.get_response()["id"] == "7"
    assert infer(files, "BYTES", True).as_numpy("unknown").shape == (3,)
    with pytest.raises(InferenceServerException, match="UINT8"):
        infer(pixels.astype(np.float32), "FP32", True)


def test_malformed_requests_get_a_message_and_name_no_file(serve, folder):
    server = serve()
    path = str(folder / "d/red/0.png")

    def tensor(**keys):
        return json.dumps({"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1]} | keys]})

    bodies = [
        "",
        "[]",
        "[" * 9999,
        '{"inputs": [7]}',
        tensor(),
        tensor(data=[path]),
        tensor(data=[7]),
    ]
    bodies += [tensor(shape=shape, data=[]) for shape in ([], [-1], [1e99], [999])]
    bodies += [tensor(datatype="UINT8", shape=[1, 9999, 9999, 3], data=[1, 2, 3])]
    for body in bodies:
        status, text = server.ask("/v2/models/flatout/infer", body)
        assert status in (400, 413) and json.loads(text)["error"], body
    for length in ("-1", "9999", str(len(tensor()))):
        headers = {"Inference-Header-Content-Length": length}
        assert server.ask("/v2/models/flatout/infer", tensor() + "\x7f" * 6, **headers)[0] == 400
    assert server.ask("/predict", path)[0] == server.ask(f"/predict?path={path}", "")[0] == 400
    assert server.ask("/predict?top=x", "")[0] == 400
    assert (
        server.ask(path)[0]
        == server.ask("/%0a", "x")[0]
        == server.ask("/" + "a" * 5000, "x")[0]
        == 404
    )
    assert server.ask("/predict")[0] == server.ask("/predict", "x", "PUT")[0] == 405


def test_a_form_and_chunks_carry_an_image_too(serve, photo):
    server = serve()
    part = b'--b\r\nContent-Disposition: form-data; name="%s\r\n\r\n%s\r\n'
    form = part % (b'note"', b"text") + part % (b'file"; filename="a.png"', photo) + b"--b--\r\n"
    wanted = server.ask("/predict", photo)
    assert (
        server.ask("/predict", form, **{"Content-Type": "multipart/form-data; boundary=b"})
        == wanted
    )
    assert server.ask("/predict", iter([photo[:50], photo[50:]])) == wanted


def test_limits_on_size_queue_and_time(serve, photo):
    server = serve("--max-size", "100kB", "--max-queue", 1, "--timeout", 2)
    large = bytes(3_000_000)
    with server.connect() as connection:
        for body, status in ((large, 413), (iter([large]), 413), (photo, 200)):
            connection.request("POST", "/predict", body)
            response = connection.getresponse()
            assert response.status == status and response.read()
    assert server.ask("/predict", gzip.compress(large), **{"Content-Encoding": "gzip"})[0] == 413
    assert server.ask("/predict", b"", **{"Content-Length": 10**12})[0] == 413
    with server.begun(photo) as slow:
        assert server.ask("/predict", photo)[0] == 503
        assert server.ask("/v2/health/ready")[0] == 200
        assert slow.getresponse().status == 408
    assert server.ask("/predict", photo)[0] == 200


def test_sigterm_finishes_what_was_accepted(serve, photo):
    server = serve()
    with server.begun(photo) as connection:
        server.process.send_signal(signal.SIGTERM)
        assert "Finishing" in server.process.stderr.readline()
        time.sleep(0.2)
        with pytest.raises(ConnectionRefusedError):
            server.ask("/")
        connection.send(photo[-1:])
        assert connection.getresponse().status == 200
    assert server.process.wait(30) == 0


def test_beyond_loopback_it_needs_a_token(serve, folder, photo):
    flags = ["serve", folder / "run", "--port"]
    assert "needs a token" in run_flatout(*flags, 0, "--host", "0.0.0.0", status=2).stderr
    plain = serve()
    listening = re.findall(
        rf"(\w+):{plain.port:04X} 00000000:0000 0A", Path("/proc/net/tcp").read_text()
    )
    assert listening == [socket.inet_aton("127.0.0.1")[::-1].hex().upper()]
    assert plain.ask("/predict", photo, Host="pages.example")[0] == 403
    assert plain.ask("/predict", photo, Origin="http://pages.example")[0] == 403
    assert "in use" in run_flatout(*flags, plain.port, status=2).stderr

    Path("token.txt").write_text("secret\r\n", "utf-16")
    for server in (serve(FLATOUT_TOKEN="secret"), serve("--token-file", "token.txt")):
        assert server.ask("/predict", photo)[0] == server.ask("/metrics")[0] == 401
        assert server.ask("/predict", photo, Authorization="Bearer secreT")[0] == 401
        assert (
            server.ask("/predict", photo, Authorization="Bearer secret", Host="a.example")[0] == 200
        )
        assert server.ask("/v2/health/live")[0] == 200
    assert "clips" in run_flatout("serve", FIXTURES / "model-v4.safetensors", status=2).stderr


def test_the_page_classifies_a_dropped_photo(serve, folder, browser):
    def status_after(script):
        browser.evaluate(script)
        while (status := browser.texts("#status")[0]) == "Working…":
            time.sleep(0.02)
        return status

    browser.open(f"http://127.0.0.1:{serve(FLATOUT_TOKEN='secret').port}/")
    assert not browser.problems
    blue = list((folder / "d" / NAMES[0] / "0.png").read_bytes())
    drop = f"""const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array({blue})], "photo.png"));
        dispatchEvent(new DragEvent("drop", {{dataTransfer}}));"""
    assert "token" in status_after(drop)
    browser.click("#token")
    browser.type("secret")
    assert status_after("document.activeElement.blur()") == NAMES[0]
    assert browser.texts("#answer bdi")[0] == NAMES[0]
    assert browser.evaluate("document.getElementById('photo').naturalWidth") == 12
