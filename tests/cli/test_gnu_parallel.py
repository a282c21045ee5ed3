"""Command lines that give the same output under `rchan map` as under GNU parallel."""

import os
import re
import shutil
import subprocess
import time

import pytest
from support import PATIENCE, RCHAN

if not shutil.which("parallel"):
    pytest.skip("GNU parallel is not installed: see ./dev tools", allow_module_level=True)

RUNNERS = {"gnu": 'command parallel "$@"', "ours": '"$RCHAN" map "$@"'}
FILES = {
    "a.txt": "one 1\ntwo 2\n",
    "it's b.txt": "three 3\n",
    "sub/c.tar.txt": "four 4\nfive 5\nsix 6\n",
    "runs.csv": "adam, 0.1 ,,x\nsgd with momentum,1e-3,7,\n",
    "runs.tsv": "a b\t1\n\t2\n",
}

# Each is typed into bash, where `parallel` is a function that calls one runner or the other.
SAME = {
    "stdin": "seq 12 | parallel echo | sort -n",
    "no last newline": r"printf 'a\nb' | parallel -k echo got",
    "blanks are kept": r"printf '  a  b \n\tc\n' | parallel -k printf '[%s]' {}",
    "find -print0": "find . -name '*.txt' -print0 | parallel -0 wc -l | sort",
    "newlines with --null": r"printf 'a\nb\0c\0' | parallel --null --keep-order printf '[%s]'",
    "a glob": "parallel -k md5sum ::: *.txt",
    "a product": "parallel -k echo ::: a b ::: 1 2 3 ::: x y",
    "a grid of flags": "parallel -k echo --lr={1} --seed {2} -o run_{2}_{1} ::: 0.1 1e-3 ::: 1 2",
    "an unused list": "parallel -k echo {2} ::: a b ::: 1 2",
    "columns as words": "parallel -k printf '[%s]' x{}y ::: 'a b' c ::: 1 2",
    "an empty value": "parallel -k printf '[%s]' ::: a '' b",
    "CSV": "parallel -k --colsep , printf '[%s]' {4} {3} {2} {1} < runs.csv",
    "TSV": r"parallel -k --colsep '\t' printf '[%s]' < runs.tsv",
    "columns at a blank": "cat a.txt | parallel -k --colsep ' ' echo {2} is {1}",
    "columns of lists": "parallel -k --colsep = echo {3} {1} {2} ::: a=1 b=2 ::: c",
    "parts of paths": "parallel -k echo {.} {/} {//} {/.} ::: d/a.tar.gz d.e/f /g.h i ../j.k",
    "parts of odd paths": "parallel -k printf '[%s]' {.} {/} {//} {/.} ::: .rc / d/ a. d//e.f ..",
    "parts of columns": "parallel -k echo {1.} {2/} {1//} {2/.} {/} ::: a/b.c ::: d/e.f g.h",
    "columns from the end": "parallel -k echo {-1} {-2} {-1.} {-3/} ::: a/b ::: c ::: d.e f.g",
    "job numbers": "parallel -k echo {#}: {} ::: c b a",
    "one slot": "seq 3 | parallel -j1 echo slot {%}",
    "two slots": "parallel -j 2 'touch {}; until [ -e a -a -e b ]; do sleep 0.01; done; echo {%}'"
    " ::: a b | sort",
    "other braces": "parallel -k echo {x} {..} { } {1 {} ::: a",
    "the input is the program": "parallel -k {} /d/a.txt ::: basename dirname",
    "shell syntax as input": r"""parallel -k echo ::: '$(echo a)' '`b`' '*' 'c;d' '"' "'" '~' \\""",
    "placeholders as input": "parallel -k echo {2} {1} ::: '{}' '{2}' ::: '{#}'",
    "bytes": r"printf 'caf\303\251\n\377\376\n' | parallel -k echo",
    "binary output": r"parallel -k 'gzip -n < {}' ::: *.txt | gunzip",
    "long outputs": "parallel -k seq ::: 100000 3 50000 | cksum",
    "the first ends last": "parallel -kj2 'touch {}; until [ -e 3 -o {} = 2 ]; do sleep 0.01; done;"
    " echo {}' ::: 1 2 3",
    "tags": "parallel -k --tag cat ::: *.txt sub/*",
    "tags of a product": r"parallel -k --tag printf '%s.' ::: a b ::: 1",
    "tags of columns": "parallel -k --tag --colsep , echo {2} < runs.csv",
    "a pipeline": "parallel -k 'sort -r {} | head -n 1 | tr a-z A-Z' ::: *.txt",
    "redirections": "parallel 'gzip <{} >{.}.gz' ::: *.txt && ls && zcat *.gz",
    "the input ends a line": "parallel -k 'echo lines:; wc -l <' ::: *.txt",
    "syntax in a line": r"""parallel -k 'printf "[%s]" {}' ::: 'a  b' '$0' '; pwd' "'" \*""",
    "cd and a glob": "parallel -k 'cd {//} && echo {/.} *.txt' ::: sub/c.tar.txt a.txt",
    "a substitution": "parallel -k 'echo $(basename {} .txt) has $(wc -c < {})' ::: *.txt",
    "arithmetic on numbers": "parallel -j1 'GPU=$(({%} - 1)); echo $GPU $(({#} * 2)) {}' ::: a b",
    "variables": "export A=1; parallel -k 'B={} printenv A B; echo ${A}' ::: 'x y' z",
    "a loop": "parallel -k 'for i in 1 2; do echo {1}-$i-{2}; done' ::: a b ::: c",
    "awk": r"""parallel -k "awk -v n={#} '{ print n, \$2 }' {}" ::: *.txt""",
    "backslashes": r"parallel -k 'echo {}' ::: 'a\nb' 'c\\d' 'e\cf'",
    "bash": "parallel -k 'echo {} &>/dev/null; echo {}.{a,b}; cat <(echo {#})' ::: x y",
    "a function in a line": "parallel -k 'f() { echo {} $1; }; f y; set -- z; echo {}' ::: x",
    "a comment": r"""parallel -k "true # it's"$'\n''echo {}' ::: 'a  b' c""",
    "jobs get no stdin": "seq 3 | parallel -k 'cat; echo {}'",
    "stderr": "parallel -k --tag 'echo out; echo error {} >&2' ::: a b 2>&1 >/dev/null",
}
FAILING = {
    "no match": "parallel -k grep -c three ::: *.txt",
    "a missing file": "parallel -k --tag cat ::: a.txt absent sub/*",
    "output before a failure": "parallel -k 'echo before {}; exit {}' ::: 0 3 0",
    "a signal": "parallel -k 'echo {}; kill -{} $$; echo alive' ::: 0 9",
    "a missing program": "parallel -k {} a ::: echo absent basename",
}


def typed(line, runner, tmp_path):
    """Runs the line in a folder of its own. GNU parallel reads no settings of the user's."""
    folder = tmp_path / runner
    (folder / "sub").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    env = {name: it for name, it in os.environ.items() if not name.startswith("PARALLEL")}
    env |= {"RCHAN": str(RCHAN), "HOME": str(tmp_path), "PARALLEL_SHELL": shutil.which("bash")}
    command = ["bash", "-o", "pipefail", "-c", f"parallel() {{ {RUNNERS[runner]}; }}\n{line}"]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
    done = subprocess.run(command, cwd=folder, env=env, timeout=PATIENCE, **streams)
    assert not re.search(b"Sanitizer|runtime error", done.stderr), done.stderr
    return done


@pytest.mark.parametrize("name", SAME | FAILING)
def test_the_output_is_the_same(tmp_path, name):
    """GNU parallel's status counts the jobs that failed, so each failing line has one."""
    gnu, ours = (typed((SAME | FAILING)[name], it, tmp_path) for it in RUNNERS)
    assert gnu.stdout, gnu.stderr
    assert ours.stdout == gnu.stdout, ours.stderr
    assert ours.returncode == gnu.returncode == (name in FAILING), ours.stderr
    assert name in FAILING or not ours.stderr


def job_log(line, runner, tmp_path):
    """Gives the header, and each job's first row without its two times, which it checks."""
    before = time.time()
    typed(line, runner, tmp_path)
    after = time.time()
    header, *lines = (tmp_path / runner / "log").read_text().splitlines()
    rows = {}
    for number, host, start, seconds, *rest in (it.split("\t") for it in lines):
        assert re.fullmatch(r"\d+\.\d{3}", start)
        assert re.fullmatch(r"[ \d]{5}\d\.\d{3}", seconds)
        assert before - 0.01 <= float(start) <= float(start) + float(seconds) <= after + 0.01
        rows.setdefault(int(number), [host, *rest])
    return header, rows


@pytest.mark.parametrize(
    ("line", "jobs"),
    [
        ("parallel --joblog log grep -c three ::: a.txt absent 'no such'", 3),
        ("parallel --joblog log echo {2} {1} ::: a 'b c' ::: '' '*'", 4),
        ("parallel --joblog log --timeout 0.1 sleep ::: 600", 1),
        ("echo 'kill -9 $$' > die; parallel --joblog log sh ::: die", 1),
        ("parallel --joblog log echo ::: a; parallel --joblog +log echo ::: a bb", 2),
    ],
)
def test_the_job_log_has_the_same_header_and_columns(tmp_path, line, jobs):
    gnu, ours = (job_log(line, it, tmp_path) for it in RUNNERS)
    assert ours == gnu
    assert len(ours[1]) == jobs
