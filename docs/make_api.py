"""Makes docs/api.md from the headers in include/rchan/. `./dev docs` runs this.

A comment describes the declarations that follow it, up to a blank line or the next comment.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

PREFACE = """\
# API reference

Made from the headers in [include/rchan/](../include/rchan/) by `./dev docs`: edit them, not this
page. [rchan.h](#rchanh) gives the rules that hold for every call. A macro that takes arguments is
shown without its body."""

FOR_CPLUSPLUS = re.compile(r"^#ifdef __cplusplus\n.*?^#(?:else|endif)\n", re.M | re.S)
PIECE = re.compile(
    r"""
      (?P<blank>    \n )
    | (?P<comment>  /\* (?s:.*?) \*/ \n )
    | (?P<macro>    \#define \ (?: .* \\\n )* .* \n )
    | (?P<plumbing> \# .* \n | RCHAN_\w+_ \( .* \) \n )
    | (?P<code>     \w .* \{ \n (?s:.*?) ^\} .* \n | \w (?: .* , \n )* .* [;}] (?: \ +/\* .* )? \n
                  | \w .* \) \n \ + __attribute__ .* ; \n )
    """,
    re.M | re.X,
)
FOR_TOOLS = re.compile(r"clang-format|NOLINT")

# The first of these that matches finds what a declaration declares.
NAMES = [r"\A#define (\w+)", r"\} (\w+);\Z", r"(\w+)\(", r"(\w+);"]

# What a comment mentions that is C, or a header, or else would be taken for Markdown.
MARKUP = re.compile(
    r"""
      (?P<quoted>  ` [^`]* ` )
    | (?P<header>  \b \w+ \.h \b )
    | (?P<code>    (?i: \b rchan_\w+ ) (?: \( [^()]* \) | \ \*+ (?=[ ,]) )?
                 | (?<!\S) \*\w+ | \b [A-Za-z][\w.]* _ \w+ )
    | (?P<special> [*<\\] )
    """,
    re.X,
)


@dataclass
class Entry:
    comment: str = ""
    declarations: list[str] = field(default_factory=list)


@dataclass
class Header:
    name: str
    comment: str
    entries: list[Entry]


def pieces(path: Path) -> Iterator[tuple[str, str]]:
    """What a C compiler sees of a header, as kinds of PIECE and their text."""
    text = FOR_CPLUSPLUS.sub("", path.read_text())
    position = 0
    while position < len(text):
        piece = PIECE.match(text, position)
        if not piece or not piece.lastgroup:
            line = text[position:].partition("\n")[0]
            raise SystemExit(f"{path}: cannot read `{line}`; add its form to PIECE in {__file__}")
        yield piece.lastgroup, piece[0].rstrip()
        position = piece.end()


def name_of(declaration: str) -> str:
    return next(found[1] for pattern in NAMES if (found := re.search(pattern, declaration)))


def is_public(declaration: str) -> bool:
    is_guard = re.fullmatch(r"#define \w+_H", declaration)
    return not is_guard and not name_of(declaration).endswith("_")


def without_body(declaration: str) -> str:
    head = re.match(r"#define \w+\(.*?\)", declaration)
    return head[0] if head else declaration


def comment_text(comment: str) -> str:
    return re.sub(r"(?m)^ \* ?", "", comment.removeprefix("/* ").removesuffix("*/").rstrip())


def read_header(path: Path) -> Header:
    (kind, opening), *rest = pieces(path)
    if kind != "comment":
        raise SystemExit(f"{path}: a header must open with a comment that says what it is for")
    entries = [Entry()]
    for kind, text in rest:
        if kind == "blank":
            entries.append(Entry())
        elif kind == "comment" and not FOR_TOOLS.search(text):
            entries.append(Entry(comment_text(text)))
        elif kind in ("macro", "code") and is_public(text):
            entries[-1].declarations.append(without_body(text))
    return Header(path.name, comment_text(opening), [e for e in entries if e.declarations])


def link_to(header: str) -> str:
    return f"[{header}](#{header.replace('.', '')})"


def marked_up(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "header":
            return link_to(found[0])
        case "code":
            return f"`{found[0]}`"
        case "special":
            return f"\\{found[0]}"
    return found[0]


def prose(comment: str) -> Iterator[str]:
    """Lines that start with an indent of two are laid out by hand, and stay so."""
    parts = re.split(r"(?m)(^  \S.*(?:\n  .*)*)", comment)
    for number, part in enumerate(parts):
        if number % 2:
            yield "```text\n" + re.sub(r"(?m)^  ", "", part) + "\n```"
        elif part.strip():
            yield MARKUP.sub(marked_up, part.strip())


def title(entry: Entry) -> str:
    """The function under a macro is for bindings, so the macro stands for both."""
    names = dict.fromkeys(name_of(declaration) for declaration in entry.declarations)
    has_macro = any(declaration.startswith("#") for declaration in entry.declarations)
    hidden = ("_items", "_item", "_outs", "_sized") if has_macro else ()
    return ", ".join(f"`{name}`" for name in names if not name.endswith(hidden))


def table_row(header: Header) -> str:
    subject = re.split(r"\.(?:\s|\Z)", header.comment)[0].replace("\n", " ")
    return f"| {link_to(header.name)} | {MARKUP.sub(marked_up, subject)} |"


def section(header: Header) -> Iterator[str]:
    yield f"## {header.name}"
    yield from prose(header.comment)
    for entry in header.entries:
        yield f"### {title(entry)}"
        yield "\n".join(["```c", *entry.declarations, "```"])
        yield from prose(entry.comment)


def page(folder: Path) -> str:
    paths = sorted(folder.glob("*.h"), key=lambda path: (path.name != "rchan.h", path.name))
    headers = [read_header(path) for path in paths]
    table = "\n".join(["| Header | Covers |", "|---|---|", *map(table_row, headers)])
    blocks = [block for header in headers for block in section(header)]
    return "\n\n".join([PREFACE, table, *blocks]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--headers", type=Path, default=ROOT / "include/rchan", metavar="FOLDER")
    parser.add_argument("--out", type=Path, default=ROOT / "docs/api.md", metavar="FILE")
    arguments = parser.parse_args()
    arguments.out.write_text(page(arguments.headers))


if __name__ == "__main__":
    main()
