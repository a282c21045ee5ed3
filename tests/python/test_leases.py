"""Jobs that make jobs, and which taker retries a job that has failed."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import functions
import pytest
import rchan
from support import PATIENCE

SQUARES = [it**2 for it in range(200)]


@pytest.fixture
def workers():
    ids = rchan.addprocs(4)
    yield ids
    rchan.rmprocs(ids)


@pytest.fixture
def jobs():
    channel = rchan.Channel(1)
    channel.put("job")
    channel.close()
    return channel


def start_thread(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def run_job(jobs, *puts, error=None):
    with jobs.lease() as lease:
        for channel, item in puts:
            lease.put(channel, item)
        if error:
            raise error


def test_puts_are_stored_at_the_clean_end_of_a_with_and_not_after_an_exception(jobs):
    results = rchan.Channel(1)
    with pytest.raises(KeyError):
        run_job(jobs, (jobs, "dropped"), (results, "dropped"), error=KeyError)
    with jobs.lease() as lease:
        for number in range(3):
            lease.put(jobs, [number])
            lease.put(results, number)
        assert (jobs.length(), results.length()) == (0, 0)
    assert (list(jobs), results.take_many()) == ([[0], [1], [2]], [0, 1, 2])
    with pytest.raises(rchan.Invalid, match="ended already"):
        lease.put(results, "late")


def test_a_reply_stores_the_puts_as_they_were_when_they_were_made(jobs):
    results, item = rchan.Channel(), [1]
    with jobs.lease() as lease:
        lease.put(jobs, item)
        item.append(2)
        lease.reply(results, "result")
    assert (list(jobs), results.take_many()) == ([[1]], ["result"])


@pytest.mark.parametrize(("item", "error"), [(1, rchan.Closed), ("text", rchan.WrongType)])
def test_a_refused_put_stores_nothing_and_the_job_returns(jobs, item, error):
    willing, refusing = rchan.Channel(), rchan.Channel(type="int")
    if error is rchan.Closed:
        refusing.close()
    with pytest.raises(error):
        run_job(jobs, (jobs, "child"), (willing, 1), (refusing, item))
    assert (list(jobs), willing.length(), refusing.length()) == (["job"], 0, 0)


def test_wrong_arguments_raise_at_once(jobs, workers):
    with pytest.raises(rchan.Invalid, match="slot"):
        jobs.lease(slot=-1)
    with jobs.lease() as lease:
        with pytest.raises(rchan.Invalid, match="owner"):
            lease.put(rchan.Channel(owner=workers[0]), 1)
        with pytest.raises(TypeError, match="a Channel is wanted"):
            lease.put(rchan.Future(), 1)
        with pytest.raises(TypeError, match="cannot send this generator"):
            lease.put(jobs, (it for it in [1]))
    assert list(jobs) == []


def test_threads_can_put_for_one_lease(jobs):
    with jobs.lease() as lease, ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda start: [lease.put(jobs, it) for it in range(start, 8000, 4)], range(4))
        )
    assert sorted(jobs) == [*range(8000)]


def test_a_death_after_the_puts_makes_no_job_twice(workers):
    jobs, numbers = rchan.Channel(), rchan.Channel()
    numbers.close_after(jobs)
    jobs.put([0, 64])
    jobs.close()
    for worker in workers:
        rchan.remote_do(worker, functions.halve_ranges, jobs, numbers)
    jobs.join(PATIENCE)
    assert sorted(numbers) == [*range(64)]
    assert len({*workers} - {*rchan.workers()}) == 1


def test_only_the_slot_that_has_a_lease_is_told_that_the_channel_has_ended(jobs):
    with jobs.lease(slot=1) as lease:
        lease.put(jobs, "child")
        with pytest.raises(rchan.Closed):
            jobs.lease(PATIENCE, slot=1)
        with pytest.raises(rchan.Timeout):
            jobs.lease(0.01, slot=2)
    assert jobs.lease(PATIENCE, slot=2).value == "child"


def expect_no_job_is_lost(start):
    """Takers 0 to 2 are each busy with a job, while taker 3 fails all that it gets."""
    jobs, results, leased, gate = rchan.Channel(), rchan.Channel(), rchan.Channel(), rchan.Future()
    results.close_after(jobs)
    jobs.put_many(range(len(SQUARES)))
    jobs.close()
    for taker in range(3):
        start(taker, functions.square_after, gate, jobs, results, leased)
        assert leased.take(PATIENCE) == taker
    start(3, functions.fail_all, jobs, leased)
    assert [leased.take(PATIENCE) for _ in range(5)] == [3, 4, 5, 6, 7]
    gate.put(None)
    jobs.join(PATIENCE)
    assert sorted(results) == SQUARES


def test_one_broken_worker_of_four_loses_no_leased_job(workers):
    expect_no_job_is_lost(lambda taker, *call: rchan.remote_do(workers[taker], *call))


def test_one_broken_thread_of_four_loses_no_leased_job():
    expect_no_job_is_lost(lambda taker, *call: start_thread(*call, taker))


@pytest.mark.parametrize("batch_size", [0, 1, 7])
def test_one_broken_worker_of_four_fails_no_item_of_a_pmap(workers, batch_size):
    broken, numbers = [workers[0]] * len(SQUARES), range(len(SQUARES))
    options = {"retries": 2, "batch_size": batch_size}
    assert rchan.pmap(functions.square_unless_on, broken, numbers, **options) == SQUARES


def test_a_retry_delay_is_in_seconds(jobs):
    with pytest.raises(OSError, match="transient"), jobs.lease(retry_delay=3600):
        raise OSError("transient")
    with pytest.raises(rchan.Timeout):
        jobs.lease(0.01, retry_delay=3600)
    with pytest.raises(ValueError, match="retry delay"):
        jobs.lease(retry_delay=-1)
    assert next(jobs.leases(retry_delay=0.02)).attempt == 2


def test_a_plain_lease_stops_leaving_an_item_to_a_busy_taker():
    jobs = rchan.Channel()
    jobs.put_many(["parent", "child"])
    with jobs.lease(slot=1):
        with pytest.raises(OSError, match="transient"), jobs.lease():
            raise OSError("transient")
        with jobs.lease(PATIENCE) as lease:
            assert (lease.value, lease.attempt) == ("child", 2)


def test_the_line_about_a_rested_worker_names_its_exception(workers, capfd):
    """One batch has enough failures for a rest. The map could end before a second was sent."""
    broken, numbers = [workers[0]] * len(SQUARES), range(len(SQUARES))
    options = {"retries": 2, "batch_size": 10}
    assert rchan.pmap(functions.square_unless_on, broken, numbers, **options) == SQUARES
    assert re.search(r"resting it; .* on process \d+: \w+Error: ", capfd.readouterr().err)
