"""The functions, globals and classes of a script, as workers see them. None has a main guard."""


def test_globals_on_an_executors_worker(output_of):
    assert (
        output_of("""
        import functools
        print("the script ran")
        model, settings, scale, seen, lazy = None, {}, 1, [], None

        def load(name):
            global model
            model = name
            settings["loaded"] = helper()

        def helper():
            return "old"

        def predict():
            return model, settings, helper()

        def scaled():
            return scale

        def remember(x):
            global lazy
            lazy = lazy or x
            seen.append(x)

        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        with rchan.Executor(1, initializer=load, initargs=["resnet"]) as pool:
            call = lambda *args: pool.submit(*args).result(60)
            assert call(predict) == ("resnet", {"loaded": "old"}, "old")
            model, settings = "the master's", {"other": 1}

            def helper():
                return "new"

            assert call(predict) == ("resnet", {"loaded": "old"}, "new")

            # The third of these is in the worker's cache, and the queued ones keep their values.
            futures = []
            for scale in (1, 2, 1, 1.0):
                futures.append(pool.submit(scaled))
            assert [repr(it.result(60)) for it in futures] == ["1", "2", "1", "1.0"]
            scale = 3
            assert call(lambda f: f(), scaled) == 3
            scale = 1.0
            assert repr(call(scaled)) == "1.0"

            call(remember, 4)
            assert call(lambda: (seen, lazy)) == ([4], 4)
            call(remember, 5)
            assert call(lambda: (seen, lazy)) == ([4, 5], 4)
            seen = [0]
            assert call(lambda: seen) == [0]

            assert call(fib, 80) == 23416728348467685

            # A function that comes back has copies of the worker's globals, and changes none here.
            assert call(lambda: predict)()[0] == "resnet" and model == "the master's"
    """)
        == "the script ran\n"
    )


def test_every_change_to_a_function_reaches_the_worker(output_of):
    assert (
        output_of("""
        limit, names = 1, []

        class Config:
            depth = 1

        def make_counter():
            count = 0

            def bump(step=0):
                nonlocal count
                count += step
                return count

            return bump

        counter = make_counter()

        def helper(a=1, *, b=1):
            return limit, a, b, helper.tag, Config.depth

        helper.tag = 1
        functions = [lambda: helper(), lambda: list(names), lambda: counter(), lambda: late]
        changes = [
            "late = 1", "limit = 2", "limit = 2.0", "helper.__defaults__ = (2,)",
            "helper.__kwdefaults__['b'] = 2", "helper.tag = 2", "Config.depth = 2",
            "Config.depth = []", "Config.depth.append(1)", "names.append(1)", "counter(1)",
            "helper.__code__ = (lambda a=0, *, b=0: 7).__code__", "late = 2",
        ]
        with rchan.Executor(1) as pool:
            assert type(pool.submit(functions[-1]).exception(60)) is NameError
            for change in changes:
                exec(change)
                for function in functions * 2:
                    assert repr(pool.submit(function).result(60)) == repr(function()), change
        print("ok")
    """)
        == "ok\n"
    )


def test_classes_on_an_executors_worker(output_of):
    assert (
        output_of("""
        import abc, dataclasses, enum
        factor = 2

        class Shape(abc.ABC):
            shared, unit = None, "m"

        @dataclasses.dataclass(frozen=True, slots=True)
        class Square(Shape):
            side: int

            def area(self):
                return factor * self.side**2, self.unit

        class Colour(enum.Enum):
            RED = 1

        def set_up():
            Shape.shared = "loaded"

        with rchan.Executor(1, initializer=set_up) as pool:
            call = lambda *args: pool.submit(*args).result(60)
            assert call(lambda it: (it, it.shared, Colour.RED), Square(2)) == (
                Square(2), "loaded", Colour.RED
            )
            assert Shape.shared is None
            factor = 3
            assert Square(1).area() == (3, "m")  # The class that came back did not replace this.
            for Shape.unit in ("m", "cm", "m"):
                assert call(lambda: Square(1).area()) == (3, Shape.unit)
            old = Square(1)

            class Square:
                pass

            returned = pool.map(lambda it: it, [old, Square()])
            assert list(map(type, returned)) == [type(old), Square]
        print("ok")
    """)
        == "ok\n"
    )


def test_a_worker_that_ran_the_script_uses_its_own_classes(output_of):
    assert (
        output_of("""
        import dataclasses

        @dataclasses.dataclass
        class Point:
            x: int

        class BadError(Exception):
            pass

        @rchan.register
        def move(point):
            if point.x < 0:
                raise BadError
            return isinstance(point, Point) and Point(point.x + 1)

        (worker,) = rchan.addprocs(1)
        assert rchan.remotecall_fetch(worker, move, Point(1)) == Point(2)
        assert rchan.pmap(move, [Point(1), Point(2)]) == [Point(2), Point(3)]
        try:
            rchan.remotecall_fetch(worker, move, Point(-1))
        except rchan.Failed as error:
            print(type(error.__cause__) is BadError)
    """)
        == "True\n"
    )


def test_a_task_has_the_values_of_the_time_of_its_submit(output_of):
    assert (
        output_of("""
        class Row:
            def scaled(self):
                return factor

        go, options, calls = rchan.Future(), {}, []
        with rchan.Executor(1) as pool:
            pool.submit(go.wait)
            for factor in range(3):
                options["factor"] = factor
                calls.append(pool.submit(lambda *_: factor, Row(), bytes(100_000)))
                calls.append(pool.submit(Row.scaled, Row()))
                calls.append(pool.submit(dict.get, options, "factor"))
            go.put(None)
        print(*[it.result() for it in calls])
    """)
        == "0 0 0 1 1 1 2 2 2\n"
    )


def test_a_callable_never_has_the_state_that_an_equal_one_was_left_in(output_of):
    assert (
        output_of("""
        import functools

        class Counter:
            def __init__(self):
                self.count = 0

            def add(self, step=1):
                self.count += step
                return self.count

        def closure():
            counter = Counter()
            return lambda step=1: counter.add(step)

        (worker,) = rchan.addprocs(1)
        makers = closure, lambda: Counter().add, lambda: functools.partial(closure(), step=1)
        with rchan.Executor(1) as pool:
            for make in makers * 2:
                assert [pool.submit(make()).result(60) for _ in range(3)] == [1] * 3
                assert [rchan.remotecall_fetch(worker, make()) for _ in range(3)] == [1] * 3
                assert list(pool.map(lambda it: it(), [make()] * 50, chunksize=50)) == [1] * 50
            for make in makers[:2] * 2:
                assert list(pool.map(make(), [1])) == rchan.pmap(make(), [1]) == [1]
            pop = lambda: stack.pop()
            for stack in [1, 2], [8, 9], [1, 2]:
                assert pool.submit(pop).result(60) == stack[-1]
        print("ok")
    """)
        == "ok\n"
    )


def test_globals_with_an_identity_of_their_own(output_of):
    assert output_of("""
        import functools, sqlite3, threading
        from random import random
        from numpy.random import rand
        MISSING, loads = object(), []

        def is_default(x=MISSING):
            return x is MISSING

        @functools.cache
        def version():
            loads.append(1)
            return 1

        class Model:
            weights = None

            def load(self):
                global database
                database, self.weights = sqlite3.connect(":memory:"), version()

            @functools.cached_property
            def double(self):
                return 2 * self.weights

        def step(job):
            return current["scale"]

        model = Model()
        with rchan.Executor(1, initializer=model.load) as pool, rchan.Executor(1) as other:
            call = lambda *args: pool.submit(*args).result(60)
            assert call(lambda: model.double) == 2
            assert call(lambda: MISSING is not None) and call(is_default)
            for number in range(3):
                assert call(functools.partial(lambda _: (version(), len(loads)), number)) == (1, 1)
                current = {"scale": number, "step": step}
                assert call(lambda job: job["step"](job), current) == number

            @functools.cache
            def version():
                return 2

            assert call(lambda: version()) == 2
            draws = [it.submit(f).result(60) for it in (pool, other) for f in (random, rand) * 2]
            assert len(set(draws)) == 8

            database = sqlite3.connect(":memory:")
            query = lambda: database.execute("select 3").fetchone()
            assert call(query) == (3,)
            with rchan.Executor(1, initializer=model.load) as late:
                assert late.submit(query).result(60) == (3,)
            print(other.submit(query).exception(60))
            lock = threading.Lock()
            print(pool.submit(lambda: lock).exception(60))
    """).splitlines() == [
        "<lambda> uses the global 'database', which cannot be sent: cannot pickle "
        "'sqlite3.Connection' object",
        "<lambda> uses the global 'lock', which cannot be sent: cannot pickle "
        "'_thread.lock' object",
    ]


def test_a_module_that_is_sent_by_value_is_sent_as_it_is_now(output_of, tmp_path):
    (tmp_path / "settings.py").write_text("rate = 1")
    assert (
        output_of("""
        import cloudpickle, settings
        cloudpickle.register_pickle_by_value(settings)
        read = lambda: settings.rate
        with rchan.Executor(1) as pool:
            for settings.rate in range(3):
                print(pool.submit(read).result(60))
    """)
        == "0\n1\n2\n"
    )


def test_a_stage_keeps_its_globals_and_everywhere_does_not_hide_a_later_change(output_of):
    assert (
        output_of("""
        (worker,) = rchan.addprocs(1)
        scale, jobs, options = 2, rchan.Channel(), {}
        results = rchan.stage(lambda x: scale * x, jobs)
        for scale in (2, 3):
            assert rchan.remotecall_fetch(worker, lambda: scale) == scale
            jobs.put(1)
            assert results.take(60) == 2
        rchan.everywhere(lambda: options.update(id=rchan.myid()))
        assert rchan.remotecall_fetch(worker, lambda: options) == {"id": worker}
        options["rate"] = 5
        print(rchan.remotecall_fetch(worker, lambda: options["rate"]))
    """)
        == "5\n"
    )
