"""select, bind and notices."""

import os
import signal
import threading

import numpy as np
import pytest
import rchan
from rchan import _values
from support import PATIENCE


@pytest.fixture(scope="module")
def worker():
    return rchan.addprocs(1)[0]


def test_select_takes_one_item_and_names_its_channel(worker):
    channels = here, there = rchan.Channel(), rchan.Channel(0, owner=worker)
    with pytest.raises(rchan.Timeout):
        rchan.select(channels, timeout=0.01)
    rchan.remote_do(worker, lambda: there.put("far"))
    assert rchan.select(iter(channels), PATIENCE) == (there, "far")
    here.put_many([1, 2])
    here.close()
    there.close()
    assert [rchan.select(channels), rchan.select(channels)] == [(here, 1), (here, 2)]
    with pytest.raises(rchan.Closed):
        rchan.select(channels)


def test_select_raises_the_failure_of_any_channel():
    broken = rchan.Channel()
    broken.close("no more")
    with pytest.raises(rchan.Failed, match="no more"):
        rchan.select([rchan.Channel(), broken], PATIENCE)


def test_select_refuses_what_is_no_list_of_channels():
    channel = rchan.Channel()
    channel.put(1)
    for wrong, error in ([], rchan.Invalid), ([rchan.Future()], TypeError), (channel, TypeError):
        with pytest.raises(error):
            rchan.select(wrong, 0)
    assert channel.length() == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_select_that_cannot_convert_its_item_puts_it_back(worker, monkeypatch, error):
    def convert(*_):
        raise error

    channel = rchan.Channel(owner=worker)
    channel.put_many([np.array(1), 2])
    with monkeypatch.context() as patch:
        patch.setattr(_values, "as_ndarray", convert)
        with pytest.raises(error):
            rchan.select([rchan.Channel(), channel])
    assert channel.take_many() == [1, 2]


def test_a_signal_handler_interrupts_select():
    def interrupt(*_):
        channel.put("late")
        raise KeyboardInterrupt

    channel = rchan.Channel()
    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            rchan.select([channel], PATIENCE)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert channel.take(0) == "late"


def test_a_bound_channel_closes_after_its_last_call(worker):
    channel, gate = rchan.Channel(), rchan.Future()
    early = rchan.remotecall(worker, channel.put, 1)
    channel.bind(early, rchan.remotecall(worker, lambda: channel.put(gate.fetch())))
    early.wait(PATIENCE)
    assert not channel.is_closed()
    gate.put(2)
    assert list(channel) == [1, 2]


def test_a_bound_channel_fails_with_its_call(worker):
    channel = rchan.Channel()
    with pytest.raises(rchan.Invalid):
        channel.bind()
    with pytest.raises(TypeError):
        channel.bind(channel)
    channel.bind(rchan.Future(), rchan.remotecall(worker, lambda: 1 / 0))
    with pytest.raises(rchan.Failed, match="ZeroDivisionError"):
        channel.take(PATIENCE)


def test_notices_tell_who_joins_leaves_and_dies():
    notices = rchan.notices()
    leaver, victim = rchan.addprocs(2)
    joined = sorted(notices.take(PATIENCE)[:2] for _ in range(2))
    assert joined == [["joined", leaver], ["joined", victim]]
    rchan.rmprocs([leaver])
    assert notices.take(PATIENCE)[:2] == ["left", leaver]
    os.kill(rchan.remotecall_fetch(victim, os.getpid), signal.SIGKILL)
    event, id, sentence = notices.take(PATIENCE)
    assert (event, id) == ("died", victim)
    assert "signal 9" in sentence
