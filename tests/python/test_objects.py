"""Any object can be an item, an argument or a result."""

import datetime
import sys
import threading
import types

import functions
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import rchan
from served import script

LOOP = [1]
LOOP.append(LOOP)


@pytest.fixture(scope="module")
def worker():
    return rchan.addprocs(1)[0]


@pytest.mark.parametrize(
    "value",
    [{1}, len, 1j, datetime.date.min, {1: (2,)}, {"\0": 1}, "\ud800", [(range(2),)], 2**64,
     -(2**63) - 1, LOOP, NotImplemented, np.array([{}]), np.ones(1, "i4,f4"),
     np.ma.array([1], mask=1), np.ones(1, ml_dtypes.int4), {"rchan.pickle": [1, b"N."]},
     [{"rchan.pickle": None}]],
    ids=range(18),
)  # fmt: skip
def test_an_object_makes_the_round_trip(worker, value):
    channel = rchan.Channel(owner=worker)
    channel.put(value)
    assert repr(channel.take()) == repr(value)
    assert repr(rchan.remotecall_fetch(worker, functions.echo, value)) == repr(value)


def test_a_pickle_carries_arrays_and_channels(worker):
    channel = rchan.Channel()
    frame = pd.DataFrame({"a": np.arange(100_000)})
    back = rchan.remotecall_fetch(worker, "echo", types.SimpleNamespace(frame=frame, to=channel))
    back.to.put(back.frame)
    assert channel.take().equals(frame)


def test_each_argument_is_plain_or_pickled_by_itself(worker):
    @rchan.register
    def kinds(*args, **kwargs):
        return [type(it).__name__ for it in [*args, *kwargs.values()]]

    got = rchan.remotecall_fetch(1, kinds, (1,), ({1},), a=(1,), b=({1},))
    assert got == ["list", "tuple", "list", "tuple"]


def test_a_list_is_one_pickle():
    channel, shared = rchan.Channel(), {1}
    channel.put([shared, shared])
    first, second = channel.take()
    assert first is second


def test_an_object_that_cannot_be_pickled_is_refused():
    channel = rchan.Channel()
    with pytest.raises(TypeError, match=r"cannot send this dict: cannot pickle .*lock"):
        channel.put({"a": [threading.Lock()]})
    assert not channel.isready()


def test_an_item_that_cannot_be_unpickled_stays(monkeypatch):
    channel = rchan.Channel()
    channel.put_many([1, datetime.date.min, 2])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "datetime", None)
        assert channel.take_many() == [1]
        with pytest.raises(ImportError):
            channel.take()
    assert channel.take_many() == [datetime.date.min, 2]


def test_put_inputs_refuses_what_would_be_pickled():
    channel = rchan.Channel()
    with pytest.raises(TypeError, match="pickles differ between runs") as caught:
        channel.put_inputs([(1, "a"), [{"a", "b"}], 3])
    assert (caught.value.items_put, channel.take_many()) == (1, [[1, "a"]])


def test_json_from_the_shell_is_never_unpickled(program):
    receiver = program('print(rchan.channel("in").take())')
    commands = """echo '{"rchan.pickle": [1, "N."]}' | rchan put in --json; $1 $2"""
    assert script(commands, *receiver).stdout == "{'rchan.pickle': [1, 'N.']}\n"


def test_a_later_format_is_refused_and_stays(monkeypatch):
    channel = rchan.Channel()
    with monkeypatch.context() as patch:
        patch.setattr(rchan._values, "PICKLE_FORMAT", 2)
        channel.put({1})
    with pytest.raises(rchan.Unsupported, match="pickle of format 2"):
        channel.take(60)
    assert channel.length() == 1


def test_an_array_in_a_cycle_is_not_copied_at_each_turn(monkeypatch):
    copies = []
    copy = rchan._values._copy_array
    monkeypatch.setattr(rchan._values, "_copy_array", lambda it: copies.append(1) or copy(it))
    tree = {"array": np.ones(3), "children": []}
    tree["children"].append({"parent": tree})
    channel = rchan.Channel()
    channel.put(tree)
    taken = channel.take(60)
    assert taken["children"][0]["parent"] is taken
    assert len(copies) == 1
