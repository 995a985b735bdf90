"""Several real ranks on this machine, against one process."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BIN, emulated_gpu, flatout_json, make_classes, run_flatout
from safetensors.numpy import load_file

# A linear layer large enough to go as factors or in parts, batch norm with and without a pool after
# it, and dropout. Smooth SGD, as Adam would blow up the rounding of gradients near zero.
NETWORK = """
[[layer]]
type = "conv"
filters = 8
size = 3
padding = 1
[[layer]]
type = "batch_norm"
[[layer]]
type = "relu"
[[layer]]
type = "max_pool"
size = 2
[[layer]]
type = "conv"
filters = 16
size = 3
[[layer]]
type = "batch_norm"
[[layer]]
type = "linear"
outputs = 1025
[[layer]]
type = "dropout"
rate = 0.2
[[layer]]
type = "linear"
outputs = "classes"
"""
RECIPE = [
    *("--model", "net.toml", "--optimizer", "sgd", "--lr", 0.01, "--epochs", 2, "--threads", 1),
    *("--sync-batch-norm", "--clip-grad", 3, "--ema", 0.5, "--schedule", "constant"),
]
COMMS = ["allreduce", "server", "sharded", "host", "factors", "auto"]


@pytest.fixture
def data(tmp_path):
    """45 images to train on, one of them unreadable. At a batch of 11 the last batch has one."""
    (tmp_path / "net.toml").write_text(NETWORK)
    folder = make_classes(tmp_path / "colours", count=19)
    for name in ("red/3.png", "red/4.png", "blue/5.png", "green/6.png"):
        (folder / name).write_bytes(b"")
    return folder


def train(data, *flags, **options):
    return flatout_json("train", data, *RECIPE, "-b", 11, *flags, **options)


def tensors_of(run):
    return load_file(Path(run["run_dir"]) / "checkpoint.safetensors")


def assert_alike(found, wanted, tolerance=1e-5):
    """Ten steps each add some roundings of 6e-8 to values near 1; velocities are sums of them."""
    for key in ("steps", "val_top1", "train_samples"):
        assert found[key] == wanted[key]
    assert sorted(map(str, found["skipped"])) == sorted(map(str, wanted["skipped"]))
    ours, theirs = tensors_of(found), tensors_of(wanted)
    assert ours.keys() == theirs.keys()
    for name in theirs.keys() - {":run"}:
        np.testing.assert_allclose(
            ours[name], theirs[name], rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name
        )


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_model_gives_the_weights_of_one_process(data, ranks):
    wanted = train(data)
    assert wanted["train_samples"] % 11 == 1 and len(wanted["skipped"]) == 4
    for comm in COMMS:
        assert_alike(train(data, "--ranks", ranks, "--comm", comm), wanted)


@pytest.mark.parametrize("comm", ["allreduce", "sharded", "factors"])
def test_ranks_accumulate_parts(data, comm):
    # Parts change what batch norm sees and which masks dropout draws.
    Path("net.toml").write_text(NETWORK.replace('"batch_norm"', '"relu"').replace("0.2", "0"))
    assert_alike(train(data, "--ranks", 2, "--comm", comm, "--micro-batch", 2), train(data))


def test_bf16_on_the_wire_changes_only_the_rounding(data):
    wanted = train(data)
    found = train(data, "--ranks", 2, "--comm", "sharded", "--compress-gradients")
    assert_alike(found, wanted, 8 * 2.0**-8)
    with pytest.raises(AssertionError):
        assert_alike(found, wanted)


def test_ranks_skip_an_overflow_together(data):
    run = train(
        data, "--ranks", 2, "--comm", "sharded", "--precision", "fp16", "--no-sync-batch-norm"
    )
    assert 1 < tensors_of(run)[":loss_scale"][0] < 65536


def test_a_checkpoint_resumes_on_other_numbers_of_ranks(data):
    wanted = train(data, "--epochs", 3)
    run = train(data, "--ranks", 2, "--comm", "sharded", "--epochs", 1)["run_dir"]
    flatout_json("train", "--resume", run, "--ranks", 3, "--comm", "server", "--epochs", 2)
    assert_alike(flatout_json("train", "--resume", run, "--ranks", 1, "--epochs", 3), wanted)


@pytest.mark.parametrize("knobs", ["", "eager"])
def test_nccl_and_host_staging_on_two_emulated_gpus(data, knobs):
    wanted = train(data)
    flags = ["--device", "cuda:0,1", "--precision", "fp32", "--gpu-cache", "off"]
    for comm in COMMS[:-1]:
        assert_alike(train(data, *flags, "--comm", comm, env=emulated_gpu(knobs)), wanted)
    assert list(Path().glob("nccl-double-on=lo-*/*"))


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ("no_nccl", "a library is missing"),
        ("nccl_has_no_id", "NCCL failed"),
        ("nccl_start_fails,nccl_faulty_rank=1", "on another rank"),
        ("nccl_start_hangs,nccl_faulty_rank=0", "does not finish starting"),
    ],
)
def test_gradients_go_through_the_host_if_nccl_does_not_start(data, knobs, cause):
    words = ["--model", "mlp", "--epochs", 1, "--device", "cuda:0,1", "--rank-timeout", "4s"]
    done = run_flatout("train", data, *words, "--comm", "allreduce", env=emulated_gpu(knobs))
    assert "go through host memory: " in done.stderr and cause in done.stderr


@pytest.mark.parametrize("faulty", ["", ",nccl_faulty_rank=1"])
def test_an_nccl_error_ends_every_rank(data, faulty):
    """The double ends a process that frees memory while a collective is stuck, with a signal."""
    words = ["train", data, *RECIPE, "--device", "cuda:0,1", "--comm", "allreduce"]
    env = emulated_gpu("nccl_fails_after=30" + faulty) | {"JOB_UNDER_TEST": str(Path.cwd())}
    messages = run_flatout(*words, env=env, status=1).stderr
    assert "NCCL failed" in messages and "broken rule" not in messages
    assert "has waited" not in messages and not processes_of_the_job()


def test_bench_reports_the_link(data):
    words = ["--model", "mlp", "-b", 8, "--steps", 2, "--rounds", 1, "--ranks", 2]
    plain, factors = flatout_json("bench", *words, "--comm", "allreduce,factors")["results"]
    assert plain["bytes_per_step"] == pytest.approx(4 * 567_434, rel=0.001)
    assert factors["bytes_per_step"] < 0.05 * plain["bytes_per_step"]
    for key in ("link_bytes_per_second", "link_latency_seconds", "scaling_efficiency"):
        assert plain[key] > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ranks 2 --comm ring", "--comm is"),
        ("--ranks 3 -b 2", "nothing to do"),
        ("--device cuda:0,0", "twice"),
    ],
)
def test_bad_usage_is_said_once(data, flags, message):
    assert run_flatout("train", data, *flags.split(), status=2).stderr.count(message) == 1


def processes_of_the_job():
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            entries = (folder / "environ").read_bytes().split(b"\0")
            if b"JOB_UNDER_TEST=" + os.fsencode(Path.cwd()) in entries:
                found.append(int(folder.name))
    return found


@pytest.mark.parametrize(
    ("rank", "sent", "words"),
    [
        (1, signal.SIGKILL, "rank 1 was ended by signal 9"),
        (1, signal.SIGSTOP, "rank 1 does not answer"),
        (0, signal.SIGSTOP, "rank 0 does not answer"),
        (None, signal.SIGINT, "Interrupted"),
        (None, signal.SIGKILL, ""),
    ],
)
def test_a_broken_job_ends_in_time_and_can_be_resumed(data, rank, sent, words):
    flags = [*RECIPE, "--ranks", 3, "--epochs", 100_000, "--rank-timeout", "4s", "--out", "run"]
    with open("messages", "w") as messages:
        job = subprocess.Popen(
            [BIN / "flatout", "train", data, *map(str, flags)],
            stdout=messages,
            stderr=messages,
            env=os.environ | {"JOB_UNDER_TEST": str(Path.cwd())},
        )
    try:
        deadline = time.monotonic() + 60
        while not Path("run/last.safetensors").exists():
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(job.pid if rank is None else int(ranks[rank]), sent)
        assert job.wait(timeout=20) != 0
        deadline = time.monotonic() + 10
        while processes_of_the_job():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    finally:
        for left in processes_of_the_job():
            os.kill(left, signal.SIGKILL)
    assert words in Path("messages").read_text()
    resumed = run_flatout("train", "--resume", "run", "--ranks", 1, "--time-limit", 0, "--json")
    assert json.loads(resumed.stdout)["steps"] > 1


def test_one_host_needs_no_mpi_nor_any_module(data):
    assert not any(
        name in subprocess.check_output(["ldd", BIN / "flatout"], text=True)
        for name in ("libmpi", "libcud", "libdnnl")
    )
    Path("bin").mkdir()
    subprocess.run(["cp", BIN / "flatout", "bin"], check=True)
    subprocess.run(["cp", *(BIN.parent / "lib").glob("libflatout.so*"), "bin"], check=True)
    bare = {"PATH": "/nowhere", "LD_LIBRARY_PATH": "bin"}
    command = ["bin/flatout", "train", data, *map(str, RECIPE)]
    alone = subprocess.run(command, capture_output=True, text=True, env=bare)
    assert alone.returncode == 0 and "Device: cpu" in alone.stderr
    several = subprocess.run([*command, "--ranks", "2"], capture_output=True, text=True, env=bare)
    assert several.returncode == 0 and "Ranks: 2" in several.stderr
