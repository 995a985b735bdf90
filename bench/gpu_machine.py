"""Prints what a report on a GPU should name, as JSON: the cards, the driver and the libraries."""

import importlib.metadata
import importlib.util
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

QUERY = "name,driver_version,compute_cap,memory.total,memory.used,power.limit,clocks.max.sm"


def main() -> None:
    nvidia = importlib.util.find_spec("nvidia")
    tops = nvidia.submodule_search_locations or [] if nvidia else []
    facts: dict[str, object] = {
        "system": f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores",
        "python": platform.python_version(),
        "packages": {
            package.name: package.version
            for package in importlib.metadata.distributions()
            if (package.name or "").startswith(("torch", "triton", "nvidia"))
        },
        "library_folders": [str(lib) for top in tops for lib in sorted(Path(top).glob("*/lib"))],
    }
    # Before nvidia-smi, which hangs when the driver is in trouble.
    print(json.dumps(facts), flush=True)
    if shutil.which("nvidia-smi"):
        command = ["nvidia-smi", f"--query-gpu={QUERY}", "--format=csv"]
        facts["cards"] = subprocess.check_output(command, text=True).splitlines()
        print(json.dumps(facts))


if __name__ == "__main__":
    main()
