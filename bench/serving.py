"""`flatout serve` under load on loopback, beside `flatout predict` and FastAPI with ONNX Runtime.

With --soak it sends many good and bad requests in place of that, and shows the server's memory."""

import argparse
import http.client
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, "build/python")
import flatout

FLATOUT = "build/bin/flatout"
THREADS = len(os.sched_getaffinity(0))
Call = tuple[str, bytes]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], **variables: str) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process id."""
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], env=os.environ | variables) as process:
        try:
            while process.poll() is None:
                with (
                    suppress(ConnectionRefusedError),
                    socket.create_connection(("127.0.0.1", port)),
                ):
                    break
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.terminate()


def send(port: int, calls: Sequence[Call], clients: int) -> list[tuple[int, float]]:
    """Each client sends its next request when it has its answer. Gives statuses and seconds."""
    waiting = iter(calls)

    def client(_: int) -> list[tuple[int, float]]:
        answers = []
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for path, body in waiting:
                start = time.perf_counter()
                connection.request("POST", path, body)
                response = connection.getresponse()
                response.read()
                answers.append((response.status, time.perf_counter() - start))
        return answers

    with ThreadPoolExecutor(clients) as pool:
        return [answer for answers in pool.map(client, range(clients)) for answer in answers]


def compare(model: str, paths: list[Path], clients: int, rounds: int) -> None:
    calls = [("/predict", path.read_bytes()) for path in paths]
    loaded = flatout.load(model)
    with ExitStack() as stack:
        onnx = stack.enter_context(tempfile.TemporaryDirectory()) + "/model.onnx"
        subprocess.run([FLATOUT, "export", model, "--out", onnx], check=True)
        uvicorn = [
            sys.executable,
            "-m",
            "uvicorn",
            "fastapi_server:app",
            "--app-dir",
            "bench",
            "--log-level",
            "error",
        ]
        servers = {"serve": running([FLATOUT, "serve", model])}
        for threads in {1, THREADS}:
            servers[f"FastAPI, intra-op threads {threads}"] = running(
                uvicorn, MODEL=onnx, THREADS=str(threads)
            )
        ports = {name: stack.enter_context(server)[0] for name, server in servers.items()}
        rates: dict[str, list[float]] = {name: [] for name in ("predict", *ports)}
        waits: dict[str, list[float]] = {name: [] for name in ports}
        loaded.predict(paths[:clients])
        for port in ports.values():
            send(port, calls[:clients], clients)
        for _ in range(rounds):
            for name, own in rates.items():
                start = time.perf_counter()
                if name == "predict":
                    loaded.predict(paths)
                else:
                    statuses, seconds = zip(*send(ports[name], calls, clients), strict=True)
                    assert set(statuses) == {200}, name
                    waits[name] += seconds
                own.append(len(calls) / (time.perf_counter() - start))
    for name, own in rates.items():
        ratio = median(ours / theirs for ours, theirs in zip(rates["serve"], own, strict=True))
        p99 = f", p99 {1000 * quantiles(waits[name], n=100)[-1]:.0f} ms" if name in waits else ""
        rate = f"{median(own):7.1f} img/s ({min(own):.1f} to {max(own):.1f})"
        print(f"{name:<30}{rate} {ratio:.2f}x{p99}")


def soak(model: str, paths: list[Path], clients: int, requests: int) -> None:
    calls: list[Call] = []
    for number in range(requests // 60):
        photo = paths[number % len(paths)].read_bytes()
        calls += [("/predict", photo), ("/predict?top=1", photo), ("/predict", photo[:300])]
        calls += [
            ("/v2/models/flatout/infer", b'{"inputs": [{"shape": [1]}]}'),
            (f"/{number}", photo),
        ]
        calls += [("/predict", bytes(2_000_000) if number % 20 == 0 else b"no image")]
    with running([FLATOUT, "serve", model, "--max-size", "1MB"]) as (port, process):
        for tenth in range(1, 11):
            statuses = Counter(status for status, _ in send(port, calls, clients))
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
            print(f"{tenth * len(calls):7} requests: {megabytes:.1f} MB", dict(statuses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos", type=Path, help="class folders of JPEGs")
    parser.add_argument("--images", type=int, default=320, help="in a round; default: 320")
    parser.add_argument("--clients", type=int, default=32, help="default: 32")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--soak", type=int, metavar="REQUESTS")
    options = parser.parse_args()
    paths = sorted(options.photos.glob("*/*"))[: options.images]
    if options.soak:
        soak(options.model, paths, options.clients, options.soak)
    else:
        compare(options.model, paths, options.clients, options.rounds)


if __name__ == "__main__":
    main()
