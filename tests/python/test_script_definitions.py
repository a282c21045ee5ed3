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
