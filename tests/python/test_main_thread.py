"""A worker runs calls on its main thread, where signals and a script's top-level settings work."""

import pytest
from support import PATIENCE, run


def test_calls_have_what_the_top_level_set_up(output_of):
    assert output_of("""
        import decimal, sqlite3, threading
        import numpy as np
        decimal.getcontext().rounding = decimal.ROUND_HALF_UP
        np.seterr(all="raise")
        database = sqlite3.connect(":memory:")

        @rchan.register
        def cents(text):
            return str(decimal.Decimal(text).quantize(decimal.Decimal("0.01")))

        @rchan.register
        def inverse(x):
            try:
                return str(np.float64(1) / x)
            except FloatingPointError:
                return "raised"

        @rchan.register
        def query(x):
            return database.execute("select ?", [x]).fetchone()[0]

        @rchan.register
        def on_main(channel=None):
            if channel is not None:
                channel.take()
            return threading.current_thread() is threading.main_thread()

        if __name__ == "__main__":
            rchan.addprocs(1)
            print(*rchan.pmap(cents, ["0.125"]), *rchan.pmap(inverse, [0]))
            print(rchan.pmap(query, range(2000), batch_size=4) == list(range(2000)))
            channel = rchan.Channel()
            blocked = rchan.remotecall(2, on_main, channel)
            print(rchan.remotecall_fetch(2, on_main))
            channel.put(0)
            print(blocked.fetch(), rchan.remotecall_fetch(2, on_main))
        """).splitlines() == ["0.13 raised", "True", "False", "True True"]


def test_signal_handlers_run_in_calls_and_between_them(program, tmp_path):
    command = program(f"""
        import os, signal, time
        from rchan import _native

        def ring(*_):
            raise TimeoutError("rang")

        @rchan.register
        def wait(channel):
            signal.signal(signal.SIGALRM, ring)
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                time.sleep({PATIENCE}) if channel is None else channel.take({PATIENCE})
            except TimeoutError as error:
                return str(error)

        @rchan.register
        def report_to(channel):
            def handler(*_):
                channel.put("heard")
                raise SystemExit("raised while idle")
            signal.signal(signal.SIGUSR1, handler)

        if __name__ == "__main__":
            rchan.addprocs(1)
            channel = rchan.Channel()
            print(rchan.remotecall_fetch(2, wait, None), rchan.remotecall_fetch(2, wait, channel))
            print(rchan.remotecall(2, wait, channel).fetch())
            pid = _native.describe(2)[0]
            for _ in range(20):
                rchan.remotecall_fetch(2, report_to, channel)
                os.kill(pid, signal.SIGUSR1)
                assert rchan.remotecall(2, rchan.myid).fetch() == 2
                assert channel.take({PATIENCE}) == "heard"
            for _ in range({PATIENCE}):  # One that comes just before the sleep waits for the next.
                os.kill(pid, signal.SIGUSR1)
                try:
                    print(channel.take(1), rchan.remotecall_fetch(2, rchan.myid))
                    break
                except rchan.Timeout:
                    pass
        """)
    done = run(*command, cwd=tmp_path)
    assert done.stdout.splitlines() == ["rang rang", "rang", "heard 2"]
    assert done.stderr.count("SystemExit: raised while idle") >= 21


@pytest.mark.parametrize("work", ["time.sleep(1000)", "while True: pass", "channel.take()"])
def test_a_worker_leaves_during_a_call(output_of, work):
    assert "was removed" in output_of(f"""
        import time
        @rchan.register
        def stay(channel, started):
            started.put(0)
            {work}

        if __name__ == "__main__":
            channel, started = rchan.Channel(), rchan.Channel()
            call = rchan.remotecall(rchan.addprocs(1)[0], stay, channel, started)
            started.take({PATIENCE})
            rchan.rmprocs([2], {PATIENCE})
            try:
                call.fetch()
            except rchan.Died as error:
                print(error)
        """)


def test_a_small_load_does_not_wait_for_a_busy_main_thread(output_of):
    assert output_of(f"""
        import os, time
        import numpy as np
        @rchan.register
        def train():
            open("started", "w").close()
            time.sleep(1000)

        if __name__ == "__main__":
            os.mkdir("data")
            np.save("data/x.npy", np.ones((10, 2)))
            busy = rchan.remotecall(rchan.addprocs(2)[0], train)
            end = time.monotonic() + {PATIENCE}
            while not os.path.exists("started") and time.monotonic() < end:
                time.sleep(0.01)
            print(rchan.load("data").sum(), rchan.load("data", workers=0).sum(), busy.isready())
        """).split() == ["20.0", "20.0", "False"]
