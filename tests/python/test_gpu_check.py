"""scripts/gpu-check and its bundle, rehearsed without a card."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN, ROOT, emulated_gpu
from gpu_check import Check, last_document
from gpu_stages import Stage, list_stages
from gpu_summary import summary_of, targets_of, things_to_mend

pytestmark = pytest.mark.alone

# Stands between the check and the program.
SABOTEUR = """#!/bin/sh
case "$*" in
  selftest*--precision\\ bf16*) echo "error: it broke" >&2; exit 1 ;;
  selftest*--precision\\ fp16*) kill -SEGV $$ ;;
  selftest*--precision\\ tf32*) sleep 600 & echo $! >sleeper; wait ;;
  *--mode\\ infer*) cp gpu-check/summary.txt so-far.txt ;;
esac
exec ../gpu-bundle/bin/flatout "$@"
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if not (BIN.parent / "lib/flatout/libflatout_cuda.so").exists():
        pytest.skip("this build has no CUDA module")
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run([ROOT / "scripts/gpu-bundle", BIN.parent, folder], check=True)
    subprocess.run(["tar", "-xzf", "gpu-bundle.tar.gz"], cwd=folder, check=True)
    return folder / "gpu-bundle"


def gpu_check(root, folder, *flags):
    command = [root / "scripts/gpu-check", "--device", "cpu", "--python", sys.executable, *flags]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)


def stages_in(folder):
    return json.loads((folder / "gpu-check/results.json").read_text())["stages"]


def test_the_bundle_needs_only_the_hosts_c_library(bundle):
    for file in ("bin/flatout", "lib/flatout/libflatout_cuda.so"):
        lines = subprocess.check_output(["/usr/bin/ldd", bundle / file], env={}, text=True)
        outside = [line for line in lines.splitlines() if "=>" in line and str(bundle) not in line]
        assert {line.split()[0] for line in outside} <= {"libc.so.6", "libm.so.6", "libresolv.so.2"}


def test_a_failing_a_crashing_and_a_hanging_stage_leave_all_other_results(bundle):
    folder = bundle.parent / "empty"
    folder.mkdir()
    saboteur = bundle.parent / "saboteur"
    saboteur.write_text(SABOTEUR)
    saboteur.chmod(0o755)
    # Only the hanging stage may meet its deadline, however slow this machine is.
    deadlines = [f"{stage.name}=900" for stage in list_stages("", "", "cpu", folder)]
    flags = ["--seconds", "9000", "--deadline", *deadlines, "selftest-tf32=1"]
    done = gpu_check(bundle, folder, "--flatout", saboteur, *flags)
    assert done.returncode == 1, done.stderr
    stages = stages_in(folder)
    outcomes = {name: stage["outcome"] for name, stage in stages.items()}
    broken = [outcomes.pop(f"selftest-{precision}") for precision in ("bf16", "fp16", "tf32")]
    assert broken == ["failed", "crashed", "timed out"]
    assert {outcomes.pop(name) for name in ("pytorch-compiled", "sanitizer")} == {"skipped"}
    assert outcomes.pop("cpu-4") in ("passed", "skipped")
    assert len(outcomes) == 12 and set(outcomes.values()) == {"passed"}, done.stdout
    assert all(stages[name]["report"] for name in outcomes)
    sleeper = Path(f"/proc/{(folder / 'sleeper').read_text().strip()}/cmdline")
    assert not sleeper.exists() or not sleeper.read_bytes()

    files = {path.name: path.read_text() for path in (folder / "gpu-check").iterdir()}
    assert len(files) == 6 and files["summary.txt"] in done.stdout
    assert "selftest-bf16 failed: error: it broke" in files["summary.txt"]
    assert "it broke" in files["log.txt"] and "\ntrain,conv_weight_grad," in files["ops.csv"]
    assert "\nselftest,training steps,fp32," in files["selftest.csv"]
    so_far = (folder / "so-far.txt").read_text()
    assert "img/s" in so_far and "--stage infer sanitizer" in so_far

    assert "already has results.json" in gpu_check(bundle, folder).stderr
    gpu_check(bundle, folder, "--stage", "selftest-bf16")
    again = stages_in(folder)
    assert again["selftest-bf16"]["outcome"] == "passed" and again["train"] == stages["train"]


def test_other_files_of_those_names_are_kept(tmp_path):
    Path("summary.txt").write_text("mine")
    done = gpu_check(ROOT, tmp_path, "--out", ".", "--stage", "machine")
    assert done.returncode == 2 and Path("summary.txt").read_text() == "mine"


def test_a_target_is_met_only_against_the_peer_that_it_names():
    def stage(**report):
        return {"outcome": "passed", "detail": "", "seconds": 1, "report": report}

    ours = stage(results=[{"images_per_second": 6000, "precision": "bf16", "utilization": 0.97}])
    results = {"train": ours, "files": ours, "pytorch-eager": stage(train=3000, files=2000)}
    assert [target.verdict for target in targets_of(results)][:3] == ["unmeasured"] * 2 + ["met"]
    results["pytorch-compiled"] = stage(train=5200, files=2500)
    assert [target.ratio for target in targets_of(results)][:2] == [6000 / 5200, 2.4]
    assert "1.15  wanted 1.20  MISSED" in summary_of(results)


def test_figures_survive_a_stage_that_is_cut_off():
    assert last_document('{"train": 1}\n{"train": 1, "files": 2}\n{"tra') == {
        "train": 1,
        "files": 2,
    }


def test_fallbacks_and_chosen_engines_are_kept(tmp_path, monkeypatch):
    for name, value in emulated_gpu("no_capture").items():
        monkeypatch.setenv(name, value)
    words = ["bench", "--json", "--model", "cnn", "-b", "2", "--steps", "1", "--img-size", "8"]
    check = Check(tmp_path, tmp_path / "scratch", {})
    check.run(Stage("train", "", 300, [str(BIN / "flatout"), *words]), 300)
    assert ["not as a CUDA graph" in thing for thing in things_to_mend(check.results)] == [True]
    assert "weight gradient of bf16[2,8,8,1]" in Path("engines.txt").read_text()
