"""Some of the messaging workloads on rchan's Python package.

Usage: PYTHONPATH=bench:build/python speed.py WORKLOAD...
"""

from functools import partial
from time import perf_counter

import rchan
from timing import MAP_ITEMS, rate_of, report


@rchan.register
def increment(x: int) -> int:
    return x + 1


@rchan.register
def produce(channel: rchan.Channel, n: int) -> None:
    for i in range(n):
        channel.put(i)


@rchan.register
def produce_pipelined(channel: rchan.Channel, n: int) -> None:
    for i in range(n):
        channel.put_pipelined(i)
    channel.flush()


def call(n: int) -> float:
    start = perf_counter()
    assert all(rchan.remotecall_fetch(2, increment, i) == i + 1 for i in range(n))
    return start


def stream(n: int, is_pipelined: bool = False) -> float:
    channel = rchan.Channel(1024)
    start = perf_counter()
    rchan.remote_do(2, produce_pipelined if is_pipelined else produce, channel, n)
    assert all(channel.take() == i for i in range(n))
    return start


def pmap(n: int) -> float:
    expected = list(range(1, n + 1))
    start = perf_counter()
    assert rchan.pmap(increment, range(n)) == expected
    return start


if __name__ == "__main__":
    rchan.addprocs(2)
    report(
        "rchan",
        {
            "call": (lambda: 1e6 / rate_of(call, 5000), "us"),
            "stream": (lambda: rate_of(stream, 25_000), "items/s"),
            "pipelined": (lambda: rate_of(partial(stream, is_pipelined=True), 50_000), "items/s"),
            "pmap": (lambda: rate_of(pmap, MAP_ITEMS), "items/s"),
        },
    )
