"""Runs each snippet of the pages for the shell, Python and the journal. Its output follows it."""

import os
import re
import sys

import pytest
from served import ON_PATH
from support import RCHAN, ROOT, run

SNIPPET = r"(?s)```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?"
SNIPPETS = {
    f"{page}-{number}": found
    for page in ("shell", "journal", *sorted(it.stem for it in ROOT.glob("docs/python*.md")))
    for number, found in enumerate(re.findall(SNIPPET, (ROOT / f"docs/{page}.md").read_text()))
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(tmp_path, name):
    language, text, printed = SNIPPETS[name]
    for file in ("a.png", "b c.png"):
        (tmp_path / file).touch()
    (tmp_path / "shrink").write_text('#!/bin/sh\necho "shrank $1"\n')
    (tmp_path / "shrink").chmod(0o755)
    run(RCHAN, "write", tmp_path / "shards", "--shape", "1000,8")
    (tmp_path / "snippet").write_text(text)
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{ON_PATH['PATH']}"}
    done = run("sh" if language == "sh" else sys.executable, "snippet", cwd=tmp_path, env=path)
    assert sorted(done.stdout.splitlines()) == sorted(printed.splitlines()) != []
