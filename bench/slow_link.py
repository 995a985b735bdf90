"""Two network namespaces on this machine, joined by a veth pair of limited speed. Needs root."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ADDRESSES = ("10.213.0.1", "10.213.0.2")
INTERFACE = "slow0"


def entering(namespace: str, end: int) -> list[str]:
    """Like a host, each end has cores of its own."""
    cores = sorted(os.sched_getaffinity(0))
    own = ",".join(map(str, cores[end::2] or cores))
    return ["taskset", "--cpu-list", own, "ip", "netns", "exec", namespace]


@dataclass(frozen=True)
class SlowLink:
    namespaces: tuple[str, str]
    agent: Path

    def inside(self, end: int) -> list[str]:
        return entering(self.namespaces[end], end)

    def mpirun(self) -> list[str]:
        """Starts the command that follows as one rank at each end."""
        settings = {"plm_rsh_agent": str(self.agent), "pml": "ob1", "btl": "self,tcp"}
        settings |= {"btl_tcp_if_include": INTERFACE, "oob_tcp_if_include": INTERFACE}
        words = [word for name, value in settings.items() for word in ("--mca", name, value)]
        placing = ["--allow-run-as-root", "--bind-to", "none", "--host", ",".join(ADDRESSES)]
        return [*self.inside(0), "mpirun", *placing, *words]

    def bytes_sent(self) -> int:
        """By both ends together."""
        counter = f"/sys/class/net/{INTERFACE}/statistics/tx_bytes"
        return sum(
            int(subprocess.check_output([*self.inside(end), "cat", counter])) for end in (0, 1)
        )


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def slow_link(rate: str = "1gbit") -> Iterator[SlowLink]:
    if os.geteuid() != 0 or shutil.which("tc") is None:
        sys.exit("the slow link needs root and iproute2; as root, run: apt-get install iproute2")
    near, far = f"flatout-{os.getpid()}-near", f"flatout-{os.getpid()}-far"
    with ExitStack() as stack:
        for name in (near, far):
            run(f"ip netns add {name}")
            stack.callback(run, f"ip netns delete {name}")
        run(f"ip link add {INTERFACE} netns {near} type veth peer name {INTERFACE} netns {far}")
        for name, address in zip((near, far), ADDRESSES, strict=True):
            run(f"ip -n {name} address add {address}/24 dev {INTERFACE}")
            run(f"ip -n {name} link set lo up")
            run(f"ip -n {name} link set {INTERFACE} up")
            limit = f"tbf rate {rate} burst 1mb latency 50ms"
            run(f"tc -n {name} qdisc add dev {INTERFACE} root {limit}")
        # In place of ssh. With a name of its own, the far end counts as another host.
        agent = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "agent"
        enter = " ".join(entering(far, 1))
        agent.write_text(f'#!/bin/sh\nshift\nexec {enter} unshare --uts sh -c "hostname far; $*"\n')
        agent.chmod(0o755)
        yield SlowLink((near, far), agent)
