"""A call runs the function that was passed, in the caller's version of it, or is refused."""

import dataclasses
import functools
import textwrap

import pytest
import rchan


def logged(function):
    return lambda x: function(x)


def scaled(k, function):
    return functools.wraps(function)(lambda x: k * function(x))


def times(k):
    def scale(x):
        return x * k

    return scale


def by_default(k):
    def scale(x, k=k):
        return x * k

    return scale


class Model:
    def __init__(self, k):
        self.k = k

    def predict(self, x):
        return x * self.k

    __call__ = predict


@dataclasses.dataclass(frozen=True)
class Frozen:
    k: float
    offset: int = dataclasses.field(default=0, compare=False)

    def __call__(self, x):
        return x * self.k + self.offset


@dataclasses.dataclass
class Unhashable(Model):
    k: int


PAIRS = {
    "equal": (Frozen(2, 1), Frozen(2, 5)),
    "equal numbers": (Frozen(3), Frozen(3.0)),
    "equal's method": (Frozen(4).__call__, Frozen(4.0).__call__),
    "unhashable": (Unhashable(2), Unhashable(3)),
    "decorator": (logged(abs), logged(str)),
    "wraps": (scaled(2, abs), scaled(3, abs)),
    "factory": (times(2), times(3)),
    "default": (by_default(2), by_default(2.0)),
    "method": (Model(2).predict, Model(3).predict),
    "object": (Model(2), Model(3)),
    "lambda": (lambda x: x * 2, lambda x: x * 3),
    "partial": (functools.partial(pow, 2), functools.partial(pow, 3)),
    "builtin": ([7, 8, 9].__getitem__, [4, 5, 6].__getitem__),
}


@pytest.mark.parametrize("name", PAIRS)
def test_two_functions_cannot_share_a_name(name):
    first, second = PAIRS[name]
    rchan.register(first, name)
    with pytest.raises(rchan.Invalid, match="give register a name"):
        rchan.register(second, name)
    assert repr(rchan.remotecall_fetch(1, second, 1)) == repr(second(1))
    rchan.register(first, name)
    rchan.register(second, f"{name} again")
    for it in (first, second):
        assert repr(rchan.pmap(it, [1, 2])) == repr([*map(it, [1, 2])])


@pytest.mark.parametrize("kind", [Frozen, Unhashable])
def test_an_exact_copy_stands_for_a_registered_object(kind):
    for _ in range(2):
        rchan.register(kind(7), kind.__name__)
    assert rchan.pmap(kind(7), [1]) == [7]


def test_one_function_can_be_registered_again():
    model = Model(5)
    for _ in range(2):

        @rchan.register
        def plain(x, k=2):
            return x * k

        rchan.register(model.predict)
        assert rchan.pmap(plain, [1]) + rchan.pmap(model.predict, [1]) == [2, 5]


def test_a_function_that_has_been_used_can_give_its_name_to_the_next():
    kept = []
    for k in (2, 3):
        kept.append(rchan.register(times(k), "in turn"))
        assert rchan.pmap(kept[-1], [1]) == [k]
    with pytest.raises(rchan.Invalid, match="replaced by a later definition"):
        rchan.pmap(kept[0], [1])


def test_a_cell_that_is_run_again_replaces_its_function():
    notebook, kept = {"__name__": "notebook", "rchan": rchan, "times": times}, []
    for k in (2, 3):
        exec(compile(f"it = rchan.register(times({k}), 'cell')", "<cell>", "exec"), notebook)
        assert rchan.pmap(notebook["it"], [1]) == [k]
        kept.append(notebook["it"])
    with pytest.raises(rchan.Invalid, match="replaced by a later definition"):
        rchan.pmap(kept[0], [1])


# `show` prints the distinct results of a map over all the workers, or the gist of its refusal.
PRELUDE = """
import importlib, pathlib, re
def show(function):
    try:
        print(*{*rchan.pmap(function, [1] * 40, batch_size=1)})
    except rchan.Invalid as error:
        print(re.search(r"replaced|(?<=version of )\\S+", str(error))[0].rpartition("/")[2])
def edit(name, old, new):
    path = pathlib.Path(name)
    path.write_text(path.read_text().replace(old, new))
def replace_workers():
    rchan.rmprocs(rchan.workers())
    rchan.addprocs(1)
"""


@pytest.fixture
def shown(output_of):
    def run(text):
        env = {"PYTHONDONTWRITEBYTECODE": "1"}
        return output_of(PRELUDE + textwrap.dedent(text), env=env).split()

    return run


def test_a_function_that_is_redefined_in_a_script(shown):
    text = """
        @rchan.register
        def f(x): return 1
        first = f
        @rchan.register
        def f(x): return 2
        rchan.addprocs(1)
        show(first), show(f)
        @rchan.register
        def f(x): return 3
        show(f), show("f")
        """
    assert shown(text) == ["replaced", "2", '"f"', '"f"']


def test_a_worker_never_runs_the_earlier_function_of_a_loop(shown):
    text = """
        for k in (2, 3):
            f = rchan.register(lambda x, k=k: x * k, "f")
            rchan.addprocs(1), show(f)
        """
    assert shown(text) == ["2", '"f"']


def test_a_function_from_before_a_reload_works_if_its_code_is_the_same(shown, program):
    tasks = """
        import functools
        def logged(function):
            return functools.wraps(function)(lambda x: function(x))
        @rchan.register
        @logged
        def f(x): return sum(x + 1 for _ in "ab")
        """
    program(tasks, "tasks.py")
    text = """
        import tasks
        from tasks import f
        rchan.addprocs(1)
        edit("tasks.py", "import f", "# A comment.\\nimport f"), importlib.reload(tasks), show(f)
        edit("tasks.py", "+ 1", "+ 10"), importlib.reload(tasks), replace_workers(), show(f)
        """
    assert shown(text) == ["4", "replaced"]


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("tasks", "x + ", "x + 10 + ", "16"),
        ("tasks", "OWN = 2", "OWN = 20", "24"),
        ("settings", "3", "30", "33"),
    ],
)
def test_a_map_never_mixes_the_versions_of_a_module(shown, program, file, old, new, result):
    tasks = """
        from settings import (
            OTHER)
        OWN = 2
        @rchan.register
        def f(x): return x + OWN + OTHER
        """
    program(tasks, "tasks.py")
    program("OTHER = 3", "settings.py")
    text = f"""
        import settings, tasks
        def reload():
            importlib.reload(settings), importlib.reload(tasks)
        rchan.addprocs(1)
        reload(), show(tasks.f)
        edit("{file}.py", "{old}", "{new}"), show(tasks.f)
        [added] = rchan.addprocs(1)
        show(tasks.f)
        reload(), show(tasks.f), show("f")
        print(rchan.remotecall_fetch(added, tasks.f, 1))
        replace_workers(), show(tasks.f)
        """
    assert shown(text) == ["6", "6", *[f"{file}.py"] * 3, result, result]


def test_a_module_that_a_function_imports_is_checked_and_others_are_not(shown, program):
    program("@rchan.register\ndef f(x):\n    import late\n    return late.K", "tasks.py")
    program("K = 1", "late.py")
    program("@rchan.register\ndef g(x): return 5", "other.py")
    text = """
        import tasks, other, late
        rchan.addprocs(1)
        edit("other.py", "5", "50"), importlib.reload(other)
        show(tasks.f), show(other.g)
        edit("late.py", "1", "10"), replace_workers(), show(tasks.f)
        importlib.reload(late), show(tasks.f)
        """
    assert shown(text) == ["1", "other.py", "late.py", "10"]


def test_a_module_that_only_the_workers_import(shown, program):
    program("@rchan.register\ndef f(x):\n    import late\n    return late.K", "tasks.py")
    program("K = 1", "late.py")
    text = """
        import tasks
        rchan.addprocs(1), show(tasks.f)
        edit("late.py", "1", "10"), rchan.addprocs(1), show(tasks.f)
        replace_workers(), show(tasks.f)
        """
    assert shown(text) == ["1", "late.py", "10"]


PLUGIN = "def g(): return 'old'\ndef unused(): return 'red'\n"
TABLE = {"pk/table": "OPS = {}\ndef add(it): OPS['g'] = it", "pk/__init__": "from . import plug"}
USES_TABLE = ("from .table import OPS", "return OPS['g']()")

# Each has the top of pk/jobs.py, the body of its function, and the other files. The last is edited.
ROUTES = {
    "package": ("", "from lib.deep.plug import g; return g()", {"lib/deep/plug": PLUGIN}),
    "package's init": ("", "import lib; return lib.g()", {"lib/__init__": PLUGIN}),
    "relative": ("", "from .sub.plug import g; return g()", {"pk/sub/plug": PLUGIN}),
    "other folder": ("", "import plug; return plug.g()", {"plug": PLUGIN}),
    "late path": ("", "sys.path.append('lib'); import plug; return plug.g()", {"lib/plug": PLUGIN}),
    "literal": ("it = import_module('plug')", "return it.g()", {"plug": PLUGIN}),
    "late literal": ("", "return __import__('plug').g()", {"plug": PLUGIN}),
    "computed": ("it = import_module('PLUG'.lower())", "return it.g()", {"plug": PLUGIN}),
    "late computed": ("", "return import_module(f'lib.p{x}').g()", {"lib/p1": PLUGIN}),
    "own init": ("from . import g", "return g()", {"pk/__init__": PLUGIN}),
    "passed on": (
        "from . import g",
        "return g()",
        {"pk/__init__": "from .plug import g", "pk/plug": PLUGIN},
    ),
    "store": (*USES_TABLE, TABLE | {"pk/plug": PLUGIN + "from .table import OPS\nOPS['g'] = g"}),
    "decorator": (*USES_TABLE, TABLE | {"pk/plug": "from . import table\n@table.add\n" + PLUGIN}),
    "call": (
        *USES_TABLE,
        TABLE | {"pk/plug": PLUGIN + "import pk.table\ndef setup(): pk.table.add(g)\nsetup()"},
    ),
    "other job": (
        *USES_TABLE,
        {
            "pk/table": TABLE["pk/table"],
            "other": PLUGIN + "from pk.table import add\nadd(rchan.register(g))",
        },
    ),
}


@pytest.fixture
def package(program, tmp_path):
    def write(top, body, files):
        jobs = f"import sys\nfrom importlib import import_module\n{top}\n"
        jobs += f"@rchan.register\ndef f(x): {body}"
        for name, text in ({"pk/__init__": "", "pk/jobs": jobs, "other": ""} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            program(text, f"{name}.py")

    return write


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_is_noticed_however_the_module_is_reached(shown, package, route):
    package(*ROUTES[route])
    *_, file = ROUTES[route][2]
    text = f"""
        import sys, other, pk.jobs
        rchan.addprocs(1), show(pk.jobs.f)
        edit("{file}.py", "red", "blue"), rchan.addprocs(1), show(pk.jobs.f)
        edit("{file}.py", "old", "newer")
        if module := sys.modules.get("{file.removesuffix("/__init__").replace("/", ".")}"):
            importlib.reload(module)
        rchan.addprocs(1), show(pk.jobs.f)
        replace_workers(), show(pk.jobs.f)
        """
    assert shown(text) == ["old", "old", f"{file.rpartition('/')[2]}.py", "newer"]


@pytest.mark.parametrize(
    ("file", "old"), [("pk/plot", "red"), ("pk/plot", "thin"), ("other", "red"), ("pk/util", "red")]
)
def test_the_rest_of_a_package_may_be_edited(shown, package, file, old):
    files = {
        "pk/__init__": "from .plot import draw\nfrom .util import name\n__all__ = ['name']",
        "pk/util": "K = 1\ndef name(): return 'red'",
        "pk/shapes": "class Shape: ...",
        "pk/plot": "from .util import K\nfrom pk.shapes import Shape\nCOLOR = 'red'\n"
        "class Line(Shape): ...\ndef draw(): return 'thin'",
        "other": "from pk import util\nCOLOR = 'red'\n@rchan.register\ndef g(): util.K = 2",
        "plug": PLUGIN,
    }
    package("from .util import K\nimport_module('plug')", "return K", files)
    text = f"""
        import other, pk.jobs
        rchan.addprocs(1), show(pk.jobs.f)
        edit("{file}.py", "{old}", "other"), rchan.addprocs(1), show(pk.jobs.f)
        """
    assert shown(text) == ["1", "1"]


def test_an_edit_is_noticed_among_many_modules(shown, program):
    for it in range(40):
        program(f"import part{it + 1}\nK = part{it + 1}.K", f"part{it}.py")
    program("K = 1", "part40.py")
    text = """
        import part0
        @rchan.register
        def f(x): return part0.K
        rchan.addprocs(1), show(f)
        edit("part20.py", "part21.K", "10"), rchan.addprocs(1), show(f)
        """
    assert shown(text) == ["1", "part20.py"]


def test_a_script_that_is_edited_while_it_runs(shown):
    text = """
        @rchan.register
        def f(x): return 100 + 1
        rchan.addprocs(1)
        edit(__file__, "return 100", "return 200"), show(f)
        rchan.addprocs(1), show(f)
        """
    assert shown(text) == ["101", "program.py"]


EDITED_SCRIPT = """
import helpers
K = 1
def twice(x): return 2 * x
def plot(): return "red"
@rchan.register
def f(x):
    "Adds up."
    return twice(x) + helpers.used() + K
@rchan.register
def g(x): return "other"
def main():
    rchan.addprocs(1)
    edit(*sys.argv[1:]), rchan.addprocs(1), show(f)
if __name__ == "__main__":
    title = "first"
    main()
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("program.py", "K = 1", "# A comment.\n\nK = (1)", "13"),
        ("program.py", "\n", "\r\n", "13"),
        ("program.py", "Adds up", "Sums", "13"),
        ("program.py", "red", "blue", "13"),
        ("program.py", "other", "another", "13"),
        ("program.py", "first", "second", "13"),
        ("program.py", "addprocs(1)", "addprocs(2)", "13"),
        ("helpers.py", "30", "31", "13"),
        ("program.py", "K = 1", "K = 2", "program.py"),
        ("program.py", "2 * x", "3 * x", "program.py"),
        ("helpers.py", "10", "11", "helpers.py"),
    ],
)
def test_only_an_edit_of_code_that_the_function_may_use_counts(
    program, output_of, file, old, new, result
):
    program("def inner(): return 10\ndef used(): return inner()\ndef no(): return 30", "helpers.py")
    text = "import sys" + PRELUDE + EDITED_SCRIPT
    assert output_of(text, file, old, new, env={"PYTHONDONTWRITEBYTECODE": "1"}).split() == [result]


@pytest.mark.parametrize("use", ["globals()[chr(103)]()", "f.__doc__"])
def test_an_edit_counts_if_the_function_may_reach_it_indirectly(shown, use):
    text = f"""
        @rchan.register
        def f(x):
            "old"
            return {use}
        def g(): return "old"
        rchan.addprocs(1)
        edit(__file__, '"old"', '"new"'), rchan.addprocs(1), show(f)
        """
    assert shown(text) == ["program.py"]


def test_an_edit_after_addprocs_does_not_count(shown):
    text = """
        @rchan.register
        def f(x): return 1
        rchan.addprocs(1)
        edit(__file__, "red", "blue"), rchan.addprocs(1), show(f)
        """
    assert shown(text) == ["1"]


def test_a_guest_may_have_its_own_definition(program, server, tmp_path):
    """Its script and its modules may even have the same names as the master's."""
    (tmp_path / "guest").mkdir()
    program("K = 2", "settings.py")
    program("K = None", "guest/settings.py")
    master = program("""
        import settings
        @rchan.register
        def double(x): return settings.K * x
        print(rchan.addprocs(1, cluster="mine.json"), flush=True)
        rchan.channel("end").take()
        """)
    guest = """
        import settings
        rchan.connect("mine.json")
        @rchan.register
        def double(x): ...
        print(rchan.remotecall_fetch(2, double, x=4))
        rchan.channel("end").put(0)
        """
    assert server.start("env", "-u", "RCHAN_CLUSTER", *master).stdout.readline() == "[2]\n"
    assert server.run(*program(guest, "guest/program.py")).stdout == "8\n"
