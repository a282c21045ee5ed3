"""Two network namespaces that are joined to each other, and to nothing else.

Each namespace ends with a process that waits on a pipe from this one, so none is left behind.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rounds import Command, output_of

NEAR_ADDRESS, FAR_ADDRESS = "10.77.0.1", "10.77.0.2"

# A tun device has no segmentation offload, so it gets packets as large as those that veth passes.
TUN_MTU = 65000

# Nothing listens in the new namespace, so its kernel refuses a connection after one round trip.
ROUND_TRIP = f"""
import errno, socket, statistics, time
def milliseconds():
    with socket.socket() as it:
        it.settimeout(10)
        start = time.perf_counter()
        assert it.connect_ex(("{FAR_ADDRESS}", 1)) == errno.ECONNREFUSED
        return (time.perf_counter() - start) * 1e3
print(statistics.median(milliseconds() for _ in range(51)))
"""

os.environ["PATH"] += ":/usr/sbin:/sbin"


@dataclass
class Namespace:
    pid: int

    @property
    def file(self) -> str:
        return f"/proc/{self.pid}/ns/net"

    @property
    def enter(self) -> list[str]:
        return ["nsenter", f"--net={self.file}"]

    def ip(self, words: str) -> None:
        output_of(*self.enter, "ip", *words.split())


def obstacle() -> str | None:
    """Says why the namespaces cannot be made, if they cannot."""
    for program in ("ip", "unshare", "nsenter"):
        if not shutil.which(program):
            return f"there is no {program}"
    if subprocess.run(["unshare", "--net", "true"], stderr=subprocess.DEVNULL).returncode:
        return "making network namespaces is not allowed here; it needs root"
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return "the delay needs /dev/net/tun, which cannot be opened"
    return None


def start_namespace(stack: ExitStack, command: Command) -> Namespace:
    """The command must print a line when it is ready, and exit when its stdin ends."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(["unshare", "--net", *command], stdin=pipe, stdout=pipe)
    stack.enter_context(process)
    assert process.stdout
    if not process.stdout.readline():
        raise subprocess.CalledProcessError(process.wait(), process.args)
    return Namespace(process.pid)


def join_two(stack: ExitStack, build: Path, delay_us: int) -> tuple[Namespace, Namespace]:
    """Joins them by a veth pair if there is no delay, and otherwise by delay_line.c."""
    holder = ["sh", "-c", "echo; exec cat"]
    delay_line: Command = [build / "bench/delay_line", str(delay_us), "near", "far"]
    near = start_namespace(stack, delay_line if delay_us else holder)
    far = start_namespace(stack, holder)
    if delay_us:
        near.ip(f"link set near mtu {TUN_MTU}")
        near.ip(f"link set far mtu {TUN_MTU}")
    else:
        near.ip("link add name near type veth peer name far")
    near.ip(f"link set far netns {far.pid}")
    for namespace, device, address in ((near, "near", NEAR_ADDRESS), (far, "far", FAR_ADDRESS)):
        namespace.ip(f"address add {address}/24 dev {device}")
        namespace.ip(f"link set {device} up")
        namespace.ip("link set lo up")
    return near, far


def round_trip_ms(near: Namespace) -> float:
    return float(output_of(*near.enter, sys.executable, "-c", ROUND_TRIP))
