"""The commands of the page on status and traces, and the manual's links."""

import re

import pytest
from support import BUILD, ROOT, run

SNIPPETS = {
    f"inspecting-{number}": found
    for number, found in enumerate(
        re.findall(
            r"(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?",
            (ROOT / "docs/inspecting.md").read_text(),
        )
    )
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(tmp_path, name):
    text, printed = SNIPPETS[name]
    (tmp_path / "build").symlink_to(BUILD)
    output = run("sh", "-ec", text, cwd=tmp_path).stdout
    assert output.startswith(printed)
    assert re.search(r"html: \d+ events|Stuck", output)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
