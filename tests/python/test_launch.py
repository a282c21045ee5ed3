"""The options of a launch: variables, private workers, and killing and replacing them."""

import os

import pytest

# It stands in for ssh, and runs the command here under the host's name.
SSH = '#!/bin/sh\nexport RCHAN_HOSTNAME="$2"\nshift 2\nexec sh -c "$*"\n'


@pytest.fixture(params=["{}", "{'hosts': 'a', 'listen': 'lo'}"], ids=["local", "ssh"])
def launched(request, output_of, tmp_path):
    """Runs a script, in which WHERE has the options that choose the launcher."""
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return lambda text: output_of(text.replace("WHERE", request.param), env=env).splitlines()


def test_workers_take_the_values_in_turn(launched):
    assert launched("""
        import os
        from rchan import _native
        SEEN = os.environ.get("GPU"), os.environ.get("ALL")
        @rchan.register
        def seen():
            return SEEN

        if __name__ == "__main__":
            env = {"GPU": ["0", "1"], "ALL": "a b"}
            ids = rchan.addprocs(2, env=env, replace_dead=True, **WHERE)
            _native.kill(3, "was tested")
            print(ids, [rchan.remotecall_fetch(it, seen) for it in rchan.workers()], seen())
        """) == ["[2, 3] [['0', 'a b'], ['1', 'a b']] (None, None)"]


def test_private_workers_and_their_replacements_never_run_the_script(launched):
    lines = launched("""
        import os, sys
        from rchan import _native, _processes
        @rchan.register
        def nothing():
            pass
        print("script", rchan.myid(), flush=True)

        if __name__ == "__main__":
            os.mkdir("site")
            with open("site/sitecustomize.py", "w") as file:
                file.write("print('unprefixed', flush=True)")
            variables = ["PYTHONPATH=" + os.path.abspath("site")]
            ids = _processes.launch(
                1, is_private=True, variables=variables, replace_dead=True, **WHERE
            )
            print("ids", ids, rchan.workers(), rchan.addprocs(1, **WHERE), flush=True)
            pid, rank, host = _native.describe(ids[0])
            os.kill(pid, 9)
            try:
                while True:
                    rchan.gc_owned(ids[0])
            except rchan.Died:
                new = _native.replacement(ids[0])
            rchan.gc_owned(new)
            print("new", new, _native.describe(new)[1:] == (rank, host), rchan.workers())
        """)
    assert sorted(lines) == [
        "From worker 2: script 2",
        "ids [500001] [1] [2]",
        "new 500002 True [2]",
        "script 1",
        "unprefixed",
        "unprefixed",
    ]


def test_the_automatic_count_and_mistakes(output_of):
    assert output_of("""
        from rchan import _native, _processes
        for env in ({"A=B": "1"}, {"A": []}, {"A": 1}, {"A": [0, 1]}):
            try:
                rchan.addprocs(1, env=env)
            except rchan.Invalid as error:
                print(error)
        print(1 <= len(_processes.launch(None, is_private=True)) <= _native.cores_available())
        """).splitlines() == [
        "'A=B' cannot be the name of an environment variable",
        "env['A'] must be a str, or a list of one or more, not []",
        "env['A'] must be a str, or a list of one or more, not 1",
        "env['A'] must be a str, or a list of one or more, not [0, 1]",
        "True",
    ]
