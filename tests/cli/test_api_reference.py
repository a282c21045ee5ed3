"""docs/api.md, and the script that makes it from the headers."""

import re
import sys

from support import BUILD, ROOT, run

PAGE = (ROOT / "docs/api.md").read_text()
DECLARATIONS = "\n".join(re.findall(r"(?s)```c\n(.*?)```", PAGE))


def make_api(*flags, status=0):
    return run(sys.executable, ROOT / "docs/make_api.py", *flags, status=status)


def test_the_page_is_current(tmp_path):
    make_api("--out", tmp_path / "api.md")
    is_current = (tmp_path / "api.md").read_text() == PAGE
    assert is_current, "docs/api.md is stale; `./dev docs` remakes it"


def test_every_exported_symbol_is_declared():
    symbols = run("nm", "--dynamic", "--defined-only", BUILD / "librchan.so").stdout
    exported = set(re.findall(r"(?m) (rchan_\w+)@@", symbols))
    assert "rchan_init" in exported
    assert exported - set(re.findall(r"(\w+)\(", DECLARATIONS)) == set()


def test_every_public_macro_is_declared_and_no_private_name():
    headers = "".join(path.read_text() for path in (ROOT / "include/rchan").glob("*.h"))
    public = {
        name for name in re.findall(r"#define (\w+)", headers) if not name.endswith(("_", "_H"))
    }
    assert set(re.findall(r"#define (\w+)", DECLARATIONS)) == public
    assert re.findall(r"(?i)\brchan_\w*_\b", PAGE) == []


def test_every_link_within_the_page_has_its_heading():
    anchors = {heading.replace(".", "") for heading in re.findall(r"(?m)^## (.*)", PAGE)}
    assert set(re.findall(r"\]\(#(.*?)\)", PAGE)) == anchors


def test_a_comment_becomes_prose(tmp_path):
    (tmp_path / "toy.h").write_text(
        "/* Toys. */\n\n"
        '/* rchan_toy(int *out, ITEMS) sets *out to "<4*a>",\n * within timeout_ms. */\n'
        "#define rchan_toy(out, ...) \\\n    RCHAN_TOY_(out)\n"
        "#define RCHAN_TOY_(out) 0\n"
    )
    make_api("--headers", tmp_path, "--out", tmp_path / "api.md")
    assert (tmp_path / "api.md").read_text().partition("### ")[2] == (
        "`rchan_toy`\n\n```c\n#define rchan_toy(out, ...)\n```\n\n"
        '`rchan_toy(int *out, ITEMS)` sets `*out` to "\\<4\\*a>",\nwithin `timeout_ms`.\n'
    )


def test_what_cannot_be_read_is_not_left_out_in_silence(tmp_path):
    (tmp_path / "toy.h").write_text("/* Toys. */\nint\nrchan_toy(void);\n")
    done = make_api("--headers", tmp_path, "--out", tmp_path / "api.md", status=1)
    assert "toy.h: cannot read `int`" in done.stderr
