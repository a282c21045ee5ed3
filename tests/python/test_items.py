"""A take or a put that fails halfway loses no item."""

import collections
import os
import sys

import ml_dtypes
import numpy as np
import pytest
import rchan
from rchan import _values
from served import script


@pytest.fixture(params=["here", "on a worker"])
def channel(request, worker):
    return rchan.Channel(owner=1 if request.param == "here" else worker)


@pytest.fixture(scope="module")
def worker():
    return rchan.addprocs(1)[0]


def test_an_item_that_cannot_be_converted_stays_with_its_neighbours(channel, monkeypatch):
    channel.put_many([1, 2, {"a": np.ones(2, ml_dtypes.bfloat16)}, 3, 4])
    channel.close()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numpy", None)
        assert channel.take_many() == [1, 2]
        for take in (channel.take_many, channel.take, channel.fetch, channel.lease):
            with pytest.raises(ImportError):
                take()
        with pytest.raises(ImportError):
            list(channel)
    assert channel.take()["a"].tolist() == [1, 1]
    assert list(channel) == [3, 4]


def test_an_item_that_is_too_deep_stays(output_of):
    text = """
        import sys
        channel, deep = rchan.Channel(), []
        for _ in range(300):
            deep = [deep]
        channel.put_many([1, deep, 2])
        sys.setrecursionlimit(200)
        channel.close()
        got = channel.take_many()
        try:
            got += channel
        except RecursionError:  # From Python 3.12, C code has a higher limit of its own.
            pass
        sys.setrecursionlimit(1000)
        print([*got, *channel] == [1, deep, 2])
        """
    assert output_of(text) == "True\n"


@pytest.mark.skipif(bool(os.environ.get("RCHAN_SANITIZE")), reason="it caps the address space")
def test_an_item_that_does_not_fit_in_memory_stays(output_of):
    text = """
        import resource
        channel = rchan.Channel()
        channel.put_many([1, bytes(100 << 20), 2])
        before = resource.getrlimit(resource.RLIMIT_AS)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20), before[1]))
        print(channel.take_many())
        try:
            channel.take()
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, before)
            print(len(channel.take()) >> 20, channel.take())
        """
    assert output_of(text) == "[1]\n100 2\n"


def raise_once(monkeypatch, error, before=lambda: None):
    """Makes the next conversion of an array raise, as a signal handler might."""

    def convert(*_):
        monkeypatch.undo()
        before()
        raise error

    monkeypatch.setattr(_values, "as_ndarray", convert)


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_an_interrupt_during_conversion_undoes_the_take(channel, monkeypatch, error):
    channel.put_many([1, np.array(2), 3])
    raise_once(monkeypatch, error)
    with pytest.raises(error):
        channel.take_many()
    assert channel.take_many() == [1, 2, 3]


def test_items_whose_channel_has_gone_are_in_the_exception(monkeypatch):
    doomed, rescued = rchan.Channel(owner=rchan.addprocs(1)[0]), rchan.Channel()
    doomed.put_many([1, np.array(2), 3])
    raise_once(monkeypatch, MemoryError, lambda: rchan.rmprocs([doomed.owner]))
    with pytest.raises(MemoryError) as caught:
        doomed.take_many()
    rescued.put_many(caught.value.items)
    assert rescued.take_many() == [1, 2, 3]


@pytest.mark.parametrize("count", [0, 3, 1024, 1500])
@pytest.mark.parametrize(
    ("bad", "error"), [("(x for x in [])", TypeError), ("1 / 0", ZeroDivisionError)]
)
def test_put_many_puts_all_that_comes_before_a_failure(channel, count, bad, error):
    items = map(eval, [*map(str, range(count)), bad, "'rest'"])
    with pytest.raises(error) as caught:
        channel.put_many(items)
    channel.close()
    assert (caught.value.items_put, [*channel], [*items]) == (count, [*range(count)], ["rest"])


def test_put_many_tells_how_many_the_channel_took():
    channel = rchan.Channel(type="int")
    with pytest.raises(rchan.WrongType) as caught:
        channel.put_many([1, 2, "text", 3, {4}])
    assert (caught.value.items_put, channel.take_many()) == (2, [1, 2])


def test_put_many_sends_each_item_as_it_was_when_it_was_drawn(channel):
    def rows():
        row = [0]
        for row[0] in range(3):
            yield row

    channel.put_many(rows())
    assert channel.take_many() == [[0], [1], [2]]


def test_an_ordered_dict_keeps_its_order(channel):
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    channel.put(ordered)
    assert [*channel.take()] == ["b", "a"]


@pytest.mark.parametrize("words", ["jobs -- echo", "done -- echo"])
def test_a_failed_work_ends_a_reader_in_its_script(program, words):
    reader = program('print(list(rchan.channel("done")))')
    done = script(f'rchan put jobs a --close; rchan work {words} & "$@"', *reader, status=1)
    assert "a `rchan work` of this script has failed: give JOBS and RESULTS" in done.stderr
