"""A stage reports a bad item and goes on, and survives the death of a worker."""

import os
import signal
import threading

import pytest
import rchan
from support import PATIENCE, run


@pytest.fixture(scope="module")
def workers():
    return rchan.addprocs(2)


def filled(items, **options):
    channel = rchan.Channel(**options)
    channel.put_many(items)
    channel.close()
    return channel


def read_to_failure(channel):
    """Gives the items in order, and the text of the failure that must follow them."""
    items = []
    with pytest.raises(rchan.Failed) as caught:  # noqa: PT012
        while True:
            items.append(channel.take(PATIENCE))
    return sorted(items), str(caught.value)


def read(channel):
    items = []
    with pytest.raises(rchan.Closed):  # noqa: PT012
        while True:
            items.append(channel.take(PATIENCE))
    return sorted(items)


@pytest.mark.parametrize("capacity", [0, 1, None])
@pytest.mark.parametrize("count", [1, 2])
def test_stages_that_share_workers_and_bounded_channels_end(workers, capacity, count):
    channel = source = rchan.Channel(capacity)
    for function in (lambda it: it + 1, str, lambda it: it + "!"):
        channel = rchan.stage(function, channel, capacity=capacity, workers=workers[:count])
    feed = threading.Thread(target=lambda: (source.put_many(range(200)), source.close()))
    feed.daemon = True
    feed.start()
    assert read(channel) == sorted(f"{it + 1}!" for it in range(200))


def test_bad_items_are_set_aside_and_fail_the_end_of_the_pipeline(workers):
    class Unreadable:
        def __reduce__(self):
            return int, ("unreadable",)

    def work(item):
        if item == "exit":
            raise SystemExit(0)
        if item == "closed":
            raise rchan.Closed("another channel")
        return threading.Lock() if item == "unsendable" else 12 // item

    bad = [0, "closed", "exit", "unsendable"]
    source = filled([1, *bad, 2, 3], owner=workers[1])
    results, failure = read_to_failure(rchan.stage(str, rchan.stage(work, source), capacity=1))
    assert results == ["12", "4", "6"]
    assert "4 items were set aside" in failure
    assert sorted(source.set_aside(), key=str) == bad
    results, failure = read_to_failure(rchan.stage(abs, filled([Unreadable(), -1])))
    assert (results, failure[:20]) == ([1], "1 item was set aside")


@pytest.mark.parametrize("count", [0, 2])
def test_a_script_reports_a_bad_item_once_and_exits_with_a_failure(program, count):
    text = f"""
        def invert(item):
            return 1 / item.pop()

        rchan.addprocs({count})
        jobs = rchan.Channel()
        jobs.put_many([[1], [0], [2]])
        jobs.close()
        for result in rchan.stage(invert, jobs):
            print(result)
        """
    done = run(*program(text), status=1)
    assert sorted(done.stdout.split()) == ["0.5", "1.0"]
    for words in ("the stage invert gave up on [0]", "1 / item.pop()", "ZeroDivisionError"):
        assert done.stderr.count(words) == 1


def test_each_result_comes_once_though_workers_are_killed(workers, tmp_path):
    def square(item):
        mark = tmp_path / str(item)
        if item == "poison" or (item in (10, 30) and not mark.exists()):
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item**2

    ids = rchan.addprocs(1, replace_dead=True)
    source = filled([*range(50), "poison"])
    squares = rchan.stage(square, source, capacity=2, workers=ids)
    results, failure = read_to_failure(rchan.stage(lambda it: -it, squares, workers=workers))
    assert results == sorted(-(it**2) for it in range(50))
    assert "poison" in failure


def test_a_stage_with_no_worker_left_fails_both_its_channels():
    source = rchan.Channel(1)
    results = rchan.stage(os._exit, source, workers=rchan.addprocs(1))
    with pytest.raises(rchan.Failed, match="the stage _exit has stopped on all its workers"):
        source.put_many([1, 1, 1])
    assert "has stopped" in read_to_failure(results)[1]


@pytest.mark.parametrize(
    ("load", "words"), [((int, ("x",)), "ValueError"), ((os._exit, (3,)), "3")]
)
def test_a_function_that_cannot_be_loaded_fails_the_stage(monkeypatch, load, words):
    class Unloadable:
        __call__ = abs

        def __reduce__(self):
            return load

    monkeypatch.setattr(rchan._stages, "_MOST_EARLY_DEATHS", 1)
    source = filled([1])
    results = rchan.stage(Unloadable(), source, workers=rchan.addprocs(1, replace_dead=True))
    assert words in read_to_failure(results)[1]
    assert list(source) == [1]


def test_closing_the_results_stops_the_pipeline_and_blames_no_item(workers):
    source = rchan.Channel(1)
    middle = rchan.stage(abs, source, capacity=1, workers=workers)
    rchan.stage(abs, middle, capacity=1, workers=workers).close()
    with pytest.raises(rchan.Failed, match="has stopped"):
        source.put_many(range(1000))
    assert source.set_aside() == middle.set_aside() == []


def test_any_exception_of_an_item_is_only_that_item_s(workers):
    def check(number):
        if number == 1:
            raise KeyboardInterrupt
        return number

    jobs = rchan.Channel()
    jobs.put_many(range(3))
    jobs.close()
    results = rchan.stage(check, jobs)
    assert sorted(results.take(60) for _ in range(2)) == [0, 2]
    with pytest.raises(rchan.Failed):
        results.take(60)
    assert jobs.set_aside() == [1]


def test_bad_arguments_are_refused():
    for arguments in (abs, [1]), (None, rchan.Channel()):
        with pytest.raises(TypeError):
            rchan.stage(*arguments)
    with pytest.raises(rchan.Invalid):
        rchan.stage(abs, rchan.Channel(), workers=[])
    with pytest.raises(rchan.NotFound):
        rchan.stage(abs, rchan.Channel(), workers=[999])


@pytest.mark.parametrize(("caught", "warnings"), [("()", 1), ("ZeroDivisionError", 0)])
def test_a_worker_says_when_a_job_ends_its_own_loop(program, caught, warnings):
    text = f"""
        import contextlib

        def work(jobs):
            for lease in jobs.leases():
                with contextlib.suppress({caught}), lease:
                    1 / (lease.attempt - 1)

        jobs = rchan.Channel()
        jobs.put(0)
        jobs.close()
        rchan.wait_any([rchan.remotecall(rchan.addprocs(1)[0], work, jobs)])
        """
    assert run(*program(text)).stderr.count("a job raised ZeroDivisionError") == warnings
