"""The Executor in a real notebook, which nbconvert runs with a kernel on Unix sockets."""

import sys
import textwrap

import nbformat
import pytest
from support import PATIENCE, run

# Each cell, and what it prints.
CELLS = {
    "a lambda": (
        """
        import rchan
        pool = rchan.Executor(2)
        offset = 10
        print(list(pool.map(lambda x: x + offset, range(3))))
        """,
        "[10, 11, 12]",
    ),
    "a dataclass": (
        """
        from dataclasses import dataclass, replace

        @dataclass
        class Point:
            x: int
            tags: tuple = ()

        moved = pool.submit(replace, Point(1, ("a",)), x=2).result()
        print(moved, moved == Point(2, ("a",)))
        """,
        "Point(x=2, tags=('a',)) True",
    ),
    "a DataFrame that a task changes": (
        """
        import pandas as pd

        def add_total(frame):
            frame.loc[0, "n"] = 100
            return frame.assign(total=frame.n.cumsum())

        frame = pd.DataFrame({"n": range(100_000), "word": "a"})
        result = pool.submit(add_total, frame).result()
        print(frame.n[0], result.total[2], result.equals(add_total(frame)))
        """,
        "0 103 True",
    ),
    "a function": (
        """
        def scale(x):
            return 2 * x

        def step(x):
            return scale(x) + offset

        print(set(pool.map(step, [1] * 50)))
        """,
        "{12}",
    ),
    "a function that is redefined": (
        """
        def step(x):
            return scale(x) - offset

        print(set(pool.map(step, [1] * 50)))
        """,
        "{-8}",
    ),
    "a helper and a global that are redefined": (
        """
        def scale(x):
            return 3 * x

        offset = 1
        print(set(pool.map(step, [1] * 50)))
        """,
        "{2}",
    ),
    "a class that is redefined": (
        """
        @dataclass
        class Point:
            x: int
            y: int = 5

        print(pool.submit(lambda: Point(1)).result() == Point(1, 5))
        """,
        "True",
    ),
    "an exception of the notebook": (
        """
        class Refused(Exception):
            pass

        def refuse():
            raise Refused("no")

        try:
            pool.submit(refuse).result()
        except Refused as error:
            print(error, "in refuse" in str(error.__cause__))
        """,
        "no True",
    ),
    "tiles": (
        """
        import numpy as np
        np.save("rows.npy", np.arange(4))
        with rchan.load("rows.npy", into="tiles", tile_rows=2) as tiles:
            print(tiles.map(lambda tile: Point(scale(int(tile[0])))) == [Point(0), Point(6)])
        """,
        "True",
    ),
    "await in the kernel's loop": (
        """
        import asyncio
        print(await asyncio.get_running_loop().run_in_executor(pool, scale, 4))
        """,
        "12",
    ),
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    cells = [nbformat.v4.new_code_cell(textwrap.dedent(code)) for code, _ in CELLS.values()]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "pools.ipynb")
    flags = "--to notebook --execute --allow-errors --stdout --KernelManager.transport=ipc"
    places = ("IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    command = [sys.executable, "-m", "nbconvert", *flags.split(), "pools.ipynb"]
    done = run(*command, cwd=folder, env=dict.fromkeys(places, str(folder)), timeout=3 * PATIENCE)
    return dict(zip(CELLS, (it.outputs for it in nbformat.reads(done.stdout, 4).cells)))


@pytest.mark.parametrize("name", CELLS)
def test_a_cell_uses(outputs, name):
    printed = "".join(it.get("text") or "\n".join(it.traceback) for it in outputs[name])
    assert printed == CELLS[name][1] + "\n"
