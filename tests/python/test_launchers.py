"""How the program is started: what it listens on, what it loads, and which cores it gets."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, MPIRUN, ROOT, flatout_json, run_flatout, weights_of

RECIPE = ["--model", "mlp", "--epochs", "1", "-b", "12"]


def family_of(pid):
    children = " ".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in family_of(int(child)))]


def sockets_of(pid):
    targets = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir() if link.exists()]
    return {target[8:-1] for target in targets if target.startswith("socket:[")}


def listening_addresses(pids):
    own = set().union(*map(sockets_of, pids))
    tables = [Path(f"/proc/{pids[0]}/net/{name}") for name in ("tcp", "tcp6", "udp", "udp6")]
    rows = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] in ("0A", "07") and row[9] in own]


def while_training(command, look):
    endless = [*RECIPE, "--epochs", "100000", "--out", "run"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    job = subprocess.Popen([*command, *endless], **quiet)
    try:
        deadline = time.monotonic() + 60
        while not Path("run/last.safetensors").exists():
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        return look(family_of(job.pid))
    finally:
        job.terminate()
        job.wait(timeout=60)


def test_the_ranks_of_one_host_listen_on_no_port(data):
    command = [BIN / "flatout", "train", data, "--ranks", "2"]
    assert while_training(command, lambda pids: (len(pids), listening_addresses(pids))) == (3, [])


def test_the_same_look_finds_the_ports_of_mpirun(data):
    command = [*MPIRUN, "-np", "2", BIN / "flatout", "train", data]
    assert while_training(command, listening_addresses)


@pytest.mark.parametrize("flags", ["--comm allreduce", "--comm sharded --compress-gradients"])
def test_mpirun_gives_the_same_weights_bit_for_bit(data, flags):
    words = ["train", data, *RECIPE, "--threads", "1", *flags.split()]
    by_mpi = subprocess.check_output([*MPIRUN, "-np", "3", BIN / "flatout", *words, "--json"])
    assert weights_of(flatout_json(*words, "--ranks", 3)) == weights_of(json.loads(by_mpi))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"}, "no connection"),
        ({"PMI_SIZE": "2", "PMI_RANK": "0"}, "connects only 1"),
    ],
)
def test_tasks_that_mpi_does_not_connect_are_refused(data, variables, cause):
    env = os.environ | variables | {"OMPI_MCA_ess_singleton_isolated": "1"}
    message = run_flatout("train", data, *RECIPE, env=env, status=2).stderr
    name = next(iter(variables))
    assert cause in message and "--ranks 2" in message and f"`env {name}=1`" in message
    assert not Path("runs").exists()
    assert flatout_json("train", data, *RECIPE, env=env | {name: "1"})["steps"] == 4


@pytest.mark.parametrize("differing", ["lr = ", "starting weights", "images with"])
def test_hosts_that_see_different_runs_are_refused(data, differing):
    words = [BIN / "flatout", "train", *RECIPE]
    ours, theirs = [*words, data], [*words, data]
    if differing == "lr = ":
        theirs += ["--lr", "0.5"]
    elif differing == "starting weights":
        for command, seed in ((ours, 1), (theirs, 2)):
            start = flatout_json("train", data, *RECIPE, "--seed", seed)["model"]
            command += ["--model", shutil.copy(start, f"{seed}.safetensors")]
    else:
        theirs[-1] = shutil.copytree(data, "copy")
        with open("copy/red/0.png", "ab") as file:
            file.write(b"changed")
        for command in (ours, theirs):
            command += ["--val-split", "0"]
    # Ubuntu 26.04's mpirun crashes on two commands with a colon between them.
    for rank, command in enumerate((ours, theirs)):
        Path(f"{rank}.sh").write_text("exec " + shlex.join(map(str, command)))
    ranks = ["-np", "2", "sh", "-c", ". ./$OMPI_COMM_WORLD_RANK.sh"]
    done = subprocess.run([*MPIRUN, *ranks], capture_output=True, text=True)
    assert done.returncode == 2 and f"rank 1 has {differing}" in done.stderr


@pytest.mark.parametrize("asked", [False, True])
def test_mpirun_binds_to_one_core_only_when_asked(data, asked):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("there is only one core")
    # The script shows what mpirun gave it, and stays between the two.
    script = ["sh", "-c", 'nproc >bound; "$@"; exit', "sh"]
    flags = ["-np", "1", *(["--bind-to", "core"] if asked else [])]
    found = while_training(
        [*MPIRUN, *flags, *script, BIN / "flatout", "train", data],
        lambda pids: os.sched_getaffinity(pids[-1]),
    )
    bound = int(Path("bound").read_text())
    if bound == len(cores):
        pytest.skip("the hardware threads are all of one core")
    assert len(found) == bound if asked else found == cores


def test_no_run_path_leads_to_the_current_folder():
    check = ROOT / "scripts" / "check-run-paths"
    built = [BIN.parent / name for name in ("bin", "lib", "python", "emulated")]
    subprocess.run([check, *filter(Path.exists, built)], check=True)
    for entries in ("/usr/lib:", ":/usr/lib", "lib"):
        link = ["c++", "-shared", "-xc++", "/dev/null", f"-Wl,-rpath,{entries}", "-o", "bad.so"]
        subprocess.run(link, check=True)
        assert subprocess.run([check, "bad.so"], capture_output=True).returncode == 1


def test_libraries_in_the_current_folder_are_not_loaded():
    for name in ("libstdc++.so.6", "libfmt.so.9", "libz.so.1", "libflatout_cuda.so"):
        Path(name).write_text("not a library")
    done = run_flatout("devices", env=os.environ | {"FLATOUT_MODULES": "", "LD_DEBUG": "libs"})
    tried = [line.split("=")[1] for line in done.stderr.splitlines() if "trying file=" in line]
    assert tried and all(path.startswith("/") for path in tried)
