"""put_pipelined and flush, and how a script, a thread or a function ends without a flush."""

import json
import signal
import threading

import pytest
import rchan
from served import finish
from support import PATIENCE, RCHAN, run, wait_for

LOST = "left without storing all that it put"


@pytest.fixture(scope="module")
def worker():
    return rchan.addprocs(1)[0]


@pytest.fixture(params=["own", "remote"])
def owner(request, worker):
    return 1 if request.param == "own" else worker


def put_all(channel, items):
    for item in items:
        channel.put_pipelined(item)


def test_items_arrive_in_order_and_are_counted(owner):
    channel = rchan.Channel(owner=owner)
    items = [{"n": n} if n % 3 else "x" * (n % 500) for n in range(20000)]
    put_all(channel, items)
    channel.flush(PATIENCE)
    assert channel.pipelined_stored() == len(items)
    channel.close()
    assert list(channel) == items


def test_a_flush_times_out_and_the_items_still_arrive(owner):
    channel = rchan.Channel(1, owner=owner)
    put_all(channel, range(5))
    with pytest.raises(rchan.Timeout, match="pipelined items"):
        channel.flush(0.01)
    assert [channel.take(PATIENCE) for _ in range(5)] == [*range(5)]


def test_a_refusal_is_raised_until_a_flush(owner):
    channel = rchan.Channel(owner=owner, type="int")
    with pytest.raises(rchan.WrongType, match="2 pipelined items were stored"):
        put_all(channel, [0, 1, "two", *range(20000)])
    with pytest.raises(rchan.WrongType):
        channel.put_pipelined(2)
    with pytest.raises(rchan.WrongType):
        channel.flush()
    put_all(channel, range(channel.pipelined_stored(), 4))
    channel.close()
    assert list(channel) == [0, 1, 2, 3]


def test_an_item_that_cannot_be_sent_is_no_refusal(owner):
    channel = rchan.Channel(owner=owner)
    with pytest.raises(TypeError):
        put_all(channel, [0, (it for it in [1])])
    channel.put_pipelined(1)
    channel.close()
    assert list(channel) == [0, 1]


def test_a_lease_whose_results_are_refused_returns(owner):
    jobs, results = rchan.Channel(owner=owner), rchan.Channel(owner=owner, type="int")
    jobs.put("job")
    with pytest.raises(rchan.WrongType), jobs.lease() as lease:
        results.put_pipelined(lease.value)
    assert jobs.lease(PATIENCE).attempt == 2


def in_a_thread(*args):
    thread = threading.Thread(target=put_all, args=args)
    thread.start()
    thread.join(PATIENCE)


def test_a_thread_is_joined_only_once_its_items_are_stored(owner):
    channel = rchan.Channel(1, owner=owner)
    thread = threading.Thread(target=put_all, args=(channel, range(100)))
    thread.start()
    assert [channel.take(PATIENCE) for _ in range(98)] == [*range(98)]
    thread.join(0.2)
    assert thread.is_alive()
    assert channel.take(PATIENCE) == 98
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_a_close_waits_for_the_items_of_another_thread(owner):
    channel = rchan.Channel(1, owner=owner)
    put_all(channel, range(100))
    closer = threading.Thread(target=channel.close)
    closer.start()
    assert list(channel) == [*range(100)]
    closer.join(PATIENCE)


def test_a_close_fails_with_the_refusal_of_a_thread_that_has_been_joined(owner):
    for _ in range(20):
        channel = rchan.Channel(owner=owner, type="int")
        in_a_thread(channel, [0, "one"])
        with pytest.raises(rchan.WrongType):
            channel.close()
        with pytest.raises(rchan.Failed, match="1 pipelined item was stored"):
            list(channel)


def test_a_function_on_a_worker_flushes_when_it_returns(output_of):
    text = """
        @rchan.register
        def produce(items):
            for item in items:
                rchan.lookup("ints").put_pipelined(item)

        rchan.publish("ints", ints := rchan.Channel(type="int"))
        rchan.addprocs(1)
        rchan.remotecall_fetch(2, produce, [*range(1000)])
        print(ints.take_many(timeout=0) == [*range(1000)])
        try:
            rchan.remotecall_fetch(2, produce, [0, "one", 2])
        except rchan.Failed as error:
            print("type refuses" in str(error), ints.take_many(timeout=0))
        """
    assert output_of(text) == "True\nTrue [0]\n"


def test_a_shutdown_raises_what_was_lost_and_the_script_may_go_on(program):
    done = run(*program("""
        channel = rchan.Channel(type="int")
        channel.put_pipelined("one")
        try:
            rchan.shutdown()
        except rchan.WrongType:
            print("raised")
        """))  # fmt: skip
    assert (done.stdout, done.stderr) == ("raised\n", "")


@pytest.mark.parametrize(("ending", "status"), [("", 1), ("del channel", 1), ("exit(7)", 7)])
def test_a_script_that_has_lost_items_does_not_report_success(program, ending, status):
    command = program(f"""
        import atexit
        atexit.register(print, "the other handlers ran")
        channel = rchan.Channel(type="int")
        channel.put_pipelined("one")
        {ending}
        """)
    done = run(*command, status=status)
    assert done.stdout == "the other handlers ran\n"
    assert f"rchan: process 1 {LOST}" in done.stderr
    assert "Traceback" not in done.stderr


def start_guest(program, server, ending=""):
    """The guest ends with 99 items on their way to a full channel."""
    command = program(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ints = rchan.channel("ints")
        ints.set_capacity(1)
        for n in range(100):
            ints.put_pipelined(n)
        {ending}
        """)
    return server.start(*command)


def await_putter(server):
    """Processes report at different times, so the owner's report may come before the put does."""

    def look():
        snapshot = json.loads(server.run(RCHAN, "status", "--json").stdout)
        threads = [thread for it in snapshot["processes"] for thread in it["threads"]]
        is_putting = any(wait["for"] == "put" for it in threads for wait in it["waits"])
        has_arrived = any(it["label"] == "ints" and it["waiters"] for it in snapshot["objects"])
        return is_putting and has_arrived and snapshot

    return wait_for(look)


def test_a_guest_waits_for_room_at_exit_and_status_says_so(program, server):
    guest = start_guest(program, server, "del ints")
    [channel] = [it for it in await_putter(server)["objects"] if it["label"] == "ints"]
    assert {it["for"] for it in channel["waiters"]} == {"put"}
    assert "waits to put in channel" in server.run(RCHAN, "status").stdout
    taken = server.run(RCHAN, "take", "ints", "-n", "100").stdout
    assert taken.split() == [str(n) for n in range(100)]
    assert finish(guest) == ("", "")


def test_ctrl_c_ends_that_wait(program, server):
    guest = start_guest(program, server)
    await_putter(server)
    guest.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in finish(guest, status=1)[1]


def test_a_guest_with_an_uncaught_exception_does_not_wait_for_ever(program, server):
    errors = finish(start_guest(program, server, "1 / 0"), status=1)[1]
    assert "ZeroDivisionError" in errors
    assert LOST in errors
    assert "last 99 pipelined items" in errors
