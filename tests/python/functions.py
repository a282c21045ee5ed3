"""What the workers of the tests import."""

import os
import threading
import time
from contextlib import suppress

import rchan


@rchan.register
def echo(value):
    return value


@rchan.register
def show(*args, **kwargs):
    return [args, kwargs]


@rchan.register
def divide(a, b=1):
    return a / b


@rchan.register
def unsendable():
    return threading.Lock()


@rchan.register
def square_all(jobs, results):
    for lease in jobs.leases():
        with lease:
            if lease.value == 5 and lease.attempt == 1:
                os._exit(1)
            lease.reply(results, lease.value**2)


@rchan.register
def take(channel):
    return channel.take()


@rchan.register
def halve_ranges(jobs, numbers):
    for lease in jobs.leases():
        with lease:
            start, end = lease.value
            middle = (start + end) // 2
            if start == middle:
                lease.put(numbers, start)
                continue
            lease.put(jobs, [start, middle])
            lease.put(jobs, [middle, end])
            if lease.value == [32, 64] and lease.attempt == 1:
                os._exit(1)


@rchan.register
def square_after(gate, jobs, results, leased, slot=0):
    for lease in jobs.leases(slot=slot):
        with lease:
            leased.put(lease.value)
            gate.wait()
            lease.reply(results, lease.value**2)


@rchan.register
def fail_all(jobs, leased, slot=0):
    for lease in jobs.leases(slot=slot):
        with suppress(OSError), lease:
            leased.put(lease.value)
            raise OSError("the GPU is broken")


@rchan.register
def square_unless_on(broken, number):
    if rchan.myid() == broken:
        raise OSError("the GPU is broken")
    time.sleep(0.002)  # A good job takes longer than a failure.
    return number**2
