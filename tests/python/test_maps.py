"""pmap and imap of any callable, over any objects."""

import dataclasses
import functools
import itertools
import os
import signal
import threading
import time
from contextlib import suppress

import functions
import numpy as np
import pytest
import rchan
from support import PATIENCE


@pytest.fixture(scope="module", autouse=True)
def workers():
    return rchan.addprocs(2)


@pytest.fixture(params=["pmap", "imap"])
def run(request):
    """Gives each kind of map as a function that returns a list."""
    return lambda *args, **options: list(getattr(rchan, request.param)(*args, **options))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_any_callable_can_be_mapped(run):
    step = 3
    assert run(lambda x: x + step, range(5000)) == [*range(3, 5003)]
    assert run(functools.partial(pow, 2), iter([1, 100])) == [2, 2**100]
    assert run(str.upper, "aé") == ["A", "É"]
    assert run("divide", [1, 6, 7], [2, 3]) == [0.5, 2]
    assert run(abs, []) == []
    with pytest.raises(rchan.NotFound):
        run("nosuch", [1])
    with pytest.raises(rchan.Invalid):
        run(abs, [1], retries=-1)


def test_each_item_and_argument_is_plain_or_pickled_by_itself(run):
    items = [(1,), ({1},), 2**70, "\ud800", {"rchan.pickle": 1}]
    assert run(functions.echo, items) == [[1], *items[1:]]
    assert run(lambda *args: repr(args), [(1,)], [({1},)]) == ["([1], ({1},))"]


def test_a_c_function_is_mapped_by_its_name(run):
    """A name that only the workers have is called as a function of C's is."""

    def register():
        with suppress(rchan.Invalid):
            rchan._native.register("c_sum", sum, lambda *_: b"no sum", print)

    for worker in rchan.workers():
        rchan.remotecall_fetch(worker, register)
    assert run("c_sum", [1, 2], [10, 20]) == [11, 22]
    assert run("c_sum", [[1], ["a"]], on_error=lambda error: str(error)[-6:]) == [1, "no sum"]


def test_a_class_is_pickled_once(run, monkeypatch):
    from rchan import _pickles

    @dataclasses.dataclass
    class Point:
        x: int

    pickled, dumps = [], _pickles.dumps
    monkeypatch.setattr(_pickles, "dumps", lambda it: pickled.append(it) or dumps(it))
    moved = run(lambda it: Point(it.x + 1), map(Point, range(500)))
    assert moved == [*map(Point, range(1, 501))]
    assert pickled.count(Point) == 1


def test_a_function_is_unpickled_once_on_each_worker(run):
    arrivals = rchan.Channel()

    class Counted:
        __call__ = abs

        def __reduce__(self):
            return lambda to: to.put(rchan.myid()) or abs, (arrivals,)

    assert run(Counted(), range(200), batch_size=1) == [*range(200)]
    arrivals.close()
    assert sorted(arrivals) in ([2], [3], [2, 3])


def test_a_map_keeps_nothing_alive(run):
    before = rchan.gc_owned(1)
    assert run(rchan.Channel().put, range(50)) == [None] * 50
    wait_until(lambda: rchan.gc_owned(1) <= before)


def test_the_items_and_results_of_a_batch_share_nothing(run):
    def fill(x, row=[0], array=np.zeros(1), box={0}):  # noqa: B006, B008
        row[0] = array[0] = x
        box.clear()
        box.add(x)
        return [row, array, box][x % 3]

    def grow(row, box):
        row.append(0)
        box.add(len(box))
        return len(row) + len(box)

    assert [[*it] for it in run(fill, range(9), batch_size=9)] == [[it] for it in range(9)]
    assert run(grow, [[]] * 9, [set()] * 9, batch_size=9) == [2] * 9


def test_slow_items_among_quick_ones_are_shared_out(run):
    started = rchan.Channel()

    def work(x):
        if 10_000 <= x < 10_040:
            started.put(x)
            time.sleep(0.025)
        return rchan.myid()

    ran_on = run(work, range(12_000))
    assert {*ran_on[10_000:10_040]} == {*rchan.workers()}
    assert sorted(started.take_many()) == [*range(10_000, 10_040)]


def test_a_failure_names_its_item_and_has_its_cause(run):
    with pytest.raises(rchan.Failed, match=r"(?s)^item 700: <lambda>.*process \d.*Zero") as caught:
        run(lambda x: 1 / (x - 700), range(1000))
    assert type(caught.value.__cause__) is ZeroDivisionError
    with pytest.raises(rchan.Failed, match="^item 0, after 3 attempts"):
        run(functions.divide, [1], [0], retries=2)
    with pytest.raises(TypeError, match="cannot send this lock"):
        run(abs, [1, threading.Lock()])


def test_on_error_gives_the_results_of_the_items_that_fail(run):
    class Unreadable:
        def __reduce__(self):
            return int, ("text",)

    def work(x):
        return threading.Lock() if x == 3 else 6 // x

    items = [0, 1, [[Unreadable()], 5], 2, 3, 6]
    results = run(work, items, batch_size=6, on_error=lambda error: (type(error.__cause__),))
    assert results == [(ZeroDivisionError,), 6, (ValueError,), 3, (TypeError,), 1]
    with pytest.raises(KeyError, match="mine"):
        run(work, items, on_error=lambda error: {}["mine"])


def test_an_item_that_kills_its_workers_reaches_on_error_alone(output_of):
    text = """
        import os
        for run in (rchan.pmap, rchan.imap):
            rchan.addprocs(4 if run is rchan.pmap else 3)
            results = run(lambda x: x if x != 50 else os._exit(1), range(99), on_error=repr)
            print([it[:31] for x, it in enumerate(results) if it != x])
        """
    assert output_of(text) == """["Died('item 50, after 3 attempts"]\n""" * 2


def test_maps_nest_and_need_no_workers(output_of):
    text = """
        def rows(n): return sum(rchan.imap(lambda x: x * n, range(3)))
        print(rchan.pmap(rows, range(3)), [*rchan.imap(lambda n: rchan.pmap(rows, [n]), [2])])
        left_open = rchan.imap(abs, iter(int, 1))
        print(next(left_open))
        """
    assert output_of(text) == "[0, 3, 6] [[6]]\n0\n"


def test_progress_is_drawn_only_if_asked_for(run, capsys):
    run(abs, range(1200))
    assert not capsys.readouterr().err
    run(abs, range(1200), progress=True)
    lines = capsys.readouterr().err.split("\r")
    assert lines[1].startswith(f"[{'-' * 30}]   0%  0 of 1,200")
    assert lines[-1].startswith(f"[{'#' * 30}] 100%  1,200 of 1,200")


def counted(drawn, items):
    for item in items:
        drawn.append(None)
        yield item


def test_imap_goes_on_past_a_slow_item_but_not_for_ever():
    gate, drawn = rchan.Future(), []

    def open_gate():
        wait_until(lambda: len(drawn) >= 512)
        drawn_then.append(len(drawn))
        gate.put(0)

    drawn_then, opener = [], threading.Thread(target=open_gate)
    opener.start()
    results = rchan.imap(lambda x: x or gate.fetch(), counted(drawn, itertools.count()))
    assert [*itertools.islice(results, 3000)] == [*range(3000)]
    opener.join()
    results.close()
    assert drawn_then == [512]
    assert len(drawn) <= 3000 + 512


@pytest.mark.parametrize("large", ["items", "results"])
def test_imap_draws_few_items_ahead_if_they_are_large(large):
    drawn, make = [], lambda _: np.zeros(1 << 20)
    function, items = (len, map(make, range(40))) if large == "items" else (make, range(40))
    for count, _ in enumerate(rchan.imap(function, counted(drawn, items)), 1):
        assert len(drawn) <= count + 9
    assert count == 40


def test_imap_without_order_yields_what_is_ready():
    gate = rchan.Future()
    results = rchan.imap(lambda x: x or gate.fetch(), range(2000), ordered=False)
    assert sorted(itertools.islice(results, 1999)) == [*range(1, 2000)]
    gate.put(0)
    assert [*results] == [0]


@pytest.mark.parametrize("batch_size", [0, 100])
def test_imap_yields_while_its_iterator_waits(batch_size):
    numbers = rchan.Channel()
    numbers.put(0)
    for number in rchan.imap(lambda x: x + 1, numbers, batch_size=batch_size):
        numbers.put(number) if number < 20 else numbers.close()
    assert number == 20


def test_imap_raises_each_error_in_its_place():
    for function, items, error in [
        (abs, (x + 0 // (x - 300) for x in range(400)), ZeroDivisionError),
        (lambda x: x + 0 // (x - 300), itertools.count(), rchan.Failed),
    ]:
        results = []
        with pytest.raises(error):
            results.extend(rchan.imap(function, items))
        assert results == [*range(300)]


@pytest.mark.parametrize("way", ["break", "interrupt"])
def test_imap_leaves_nothing_behind(way):
    log, threads = rchan.Channel(), threading.active_count()

    def work(x):
        log.put(1)
        time.sleep(0.005)
        log.put(-1)

    def loop():
        for count, _ in enumerate(rchan.imap(work, itertools.count())):
            if count == 20 and way == "break":
                return
            if count == 20:
                os.kill(os.getpid(), signal.SIGINT)

    if way == "break":
        loop()
    else:
        with pytest.raises(KeyboardInterrupt):
            loop()
    assert threading.active_count() == threads
    assert sum(log.take_many()) == 0
    assert rchan.pmap(abs, range(50), batch_size=1) == [*range(50)]
    assert not log.isready()


def test_leaving_imap_does_not_wait_for_ever_for_a_call():
    gate = rchan.Future()
    results = rchan.imap(lambda x: x or gate.fetch(), itertools.count(), ordered=False)
    assert next(results)
    results.close()
    gate.put(0)
