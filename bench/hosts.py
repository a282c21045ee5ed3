"""Times rchan's messages between two network namespaces, which rchan takes for two hosts.

The master is in one and both workers are in the other, but they all share this machine's cores.
The items of the slow pmap sleep for 1 ms, and so leave the cores to the master and the network.
The local call goes to a worker on the master's host, in a cluster that also has a remote worker.
"""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from network import join_two, obstacle, round_trip_ms
from rounds import Command, Runs, alternate_runs, brief, make_parser, output_of
from tables import Target, print_figures, print_targets

WORKLOADS = ("call", "stream", "pipelined", "batches", "farm", "pmap", "bulk", "slow pmap")
DELAYS_US = {"no delay": 0, "1 ms each way": 1000}
ENCRYPTION = {"encrypted": "on", "unencrypted": "off"}
ONE_HOST, MIXED = "one host", "with a remote host"
TARGETS = [
    Target("no delay, encrypted", "slow pmap", ONE_HOST),
    Target("no delay, unencrypted", "slow pmap", ONE_HOST),
    Target("1 ms each way, encrypted", "slow pmap", ONE_HOST, 0.9),
    Target("1 ms each way, unencrypted", "slow pmap", ONE_HOST),
    Target(MIXED, "local call", ONE_HOST),
]


def commands_of(build: Path, stack: ExitStack) -> dict[str, Command]:
    """Makes the networks, and gives the command for each cluster, which lacks only the workload.

    A run is longer than by default, so that its first and last round trips count for little.
    """
    program: Command = [build / "bench/bench_speed", "--ms=100"]
    commands = {ONE_HOST: program}
    for delay, delay_us in DELAYS_US.items():
        near, far = join_two(stack, build, delay_us)
        measured_ms = round_trip_ms(near)
        print(f"{delay}: the kernel's round trip takes {brief(measured_ms)} ms", flush=True)
        if measured_ms < 2 * delay_us / 1e3:
            sys.exit("hosts: that is less than the delay")
        command = [*near.enter, *program, f"--namespace={far.file}"]
        for encryption, setting in ENCRYPTION.items():
            remote = ["env", f"RCHAN_ENCRYPT={setting}", *command, "--local=0", "--remote=2"]
            commands[f"{delay}, {encryption}"] = remote
        if not delay_us:
            commands[MIXED] = [*command, "--local=2", "--remote=1"]
    return commands


def runs_of(commands: dict[str, Command], workloads: list[str]) -> Runs:
    runs: Runs = {}
    for workload in workloads:
        if workload == "local call":
            names, own_name = [ONE_HOST, MIXED], "call"
        else:
            left_out = [MIXED] if workload == "slow pmap" else [MIXED, ONE_HOST]
            names, own_name = [it for it in commands if it not in left_out], workload
        runs[workload] = {it: partial(output_of, *commands[it], own_name) for it in names}
    return runs


def main() -> None:
    args = make_parser(__doc__, 3, [*WORKLOADS, "local call"]).parse_args()
    if reason := obstacle():
        print(f"hosts: skipped, as {reason}")
        return
    with ExitStack() as stack:
        runs = runs_of(commands_of(args.build, stack), args.workloads)
        workloads = alternate_runs(runs, args.rounds)
    print_figures(workloads)
    print_targets(workloads, TARGETS)


if __name__ == "__main__":
    main()
