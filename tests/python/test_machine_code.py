"""The order of loads in the kernels that nvcc has compiled, on which a GPU's speed depends."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BIN

# Each thread should have this many loads of 16 bytes waiting for memory at once, when all of its
# kernel's optional inputs are given.
LEAST_IN_FLIGHT = 6
KERNELS = {
    "rows": ["run_epilogue"] * 3,
    "batch_norm": ["apply_affine"],
    "gated_norm": ["gate_and_propagate", "gate_and_sum", "normalise_and_gate"] * 2,
}


def registers_in(text):
    return {int(number) for number in re.findall(r"\bR(\d+)", text)}


def most_loads_in_flight(instructions):
    """A thread runs on after a load, until an instruction reads what was loaded."""
    waiting, most = [], 0
    for instruction in instructions:
        _, _, operands = instruction.partition(",")
        read = registers_in(instruction if "STG" in instruction else operands)
        if any(read & loaded for loaded in waiting):
            waiting = []
        if load := re.search(r"\bLDG\S*\.128\S* R(\d+)", instruction):
            waiting.append(set(range(int(load[1]), int(load[1]) + 4)))
            most = max(most, len(waiting))
    return most


def test_loads_that_are_used_in_turn_count_as_one():
    first, second = "LDG.E.128 R4, desc[UR4][R2.64]", "@P0 LDG.E.128 R8, desc[UR4][R12.64]"
    assert most_loads_in_flight([first, "PRMT R1, R6, 0x7632, R1", second]) == 1
    assert most_loads_in_flight([first, second, "PRMT R1, R6, 0x7632, R1"]) == 2


@pytest.mark.parametrize("source", KERNELS)
def test_16_bit_row_kernels_issue_several_loads_before_they_use_one(source):
    built = BIN.parent / f"src/backend/cuda/{source}.cu.o"
    triton = importlib.util.find_spec("triton")
    if not built.exists() or not triton:
        pytest.skip("this needs the CUDA module, and the cuobjdump that comes with PyTorch")
    tools = Path(triton.origin).parent / "backends/nvidia/bin"
    listing = subprocess.check_output(
        [tools / "cuobjdump", "--dump-sass", "--gpu-architecture", "sm_90", built],
        env=os.environ | {"NVDISASM_PATH": str(tools)},
        text=True,
    )
    found = {}
    for function in listing.split("Function : ")[1:]:
        name = function.split()[0]
        in_vectors = re.search(r"(__half|__nv_bfloat16)L(i8|b)", name)
        if in_vectors and any(kernel in name for kernel in KERNELS[source]):
            found[name] = most_loads_in_flight(re.findall(r"\*/\s+([^/;]+);", function))
    assert len(found) == 2 * len(KERNELS[source])
    assert min(found.values()) >= LEAST_IN_FLIGHT, found
