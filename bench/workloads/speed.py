"""The streaming workloads on rchan's Python package.

Usage: PYTHONPATH=bench:build/python speed.py WORKLOAD...
"""

from functools import partial
from time import perf_counter

import rchan
from timing import rate_of, report


@rchan.register
def produce(channel: rchan.Channel, n: int) -> None:
    for i in range(n):
        channel.put(i)


@rchan.register
def produce_pipelined(channel: rchan.Channel, n: int) -> None:
    for i in range(n):
        channel.put_pipelined(i)
    channel.flush()


def stream(n: int, is_pipelined: bool = False) -> float:
    channel = rchan.Channel(1024)
    start = perf_counter()
    rchan.remote_do(2, produce_pipelined if is_pipelined else produce, channel, n)
    assert all(channel.take() == i for i in range(n))
    return start


if __name__ == "__main__":
    rchan.addprocs(2)
    report(
        "rchan",
        {
            "stream": (lambda: rate_of(stream, 25_000), "items/s"),
            "pipelined": (lambda: rate_of(partial(stream, is_pipelined=True), 50_000), "items/s"),
        },
    )
