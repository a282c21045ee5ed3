"""Programs compiled for an earlier release, and the check that keeps them working."""

import re
import shutil
import sys

import pytest
from support import BUILD, ROOT, SANITIZE, run

pytestmark = pytest.mark.skipif(bool(SANITIZE), reason="a sanitized library needs such programs")
needs_abidiff = pytest.mark.skipif(not shutil.which("abidiff"), reason="`./dev abi` installs it")
LIBRARY = BUILD / "librchan.so"


def unversioned_library(folder, without=""):
    """One to link against, whose symbols have no version, as those of release 0.1.0 had none."""
    names = re.findall(r" (rchan_\w+)", run("nm", "-D", "--defined-only", LIBRARY).stdout)
    source = "".join(f"void {name}(void) {{}}\n" for name in names if name != without)
    library = folder / "librchan.so"
    run("cc", "-shared", "-Wl,-soname,librchan.so.0", "-o", library, "-xc", "-", input=source)
    return library


def check(library, *flags, status):
    return run(sys.executable, ROOT / "abi/check.py", library, *flags, status=status).stdout


def test_a_program_linked_without_symbol_versions_runs(tmp_path):
    source, program = ROOT / "tests/support/scenes.c", tmp_path / "scenes"
    run(
        "cc",
        "-std=c11",
        "-I",
        ROOT / "include",
        source,
        unversioned_library(tmp_path),
        "-o",
        program,
    )
    done = run(program, "chatter", env={"LD_LIBRARY_PATH": str(BUILD)})
    assert "From worker 3" in done.stdout
    assert "version" not in done.stderr


def test_every_public_struct_has_its_size_asserted():
    headers = "".join(path.read_text() for path in (ROOT / "include/rchan").glob("*.h"))
    asserted = re.findall(r"(?m)^(?:FROZEN|GROWS)\((\w+)", (ROOT / "abi/frozen.c").read_text())
    assert sorted(asserted) == sorted(re.findall(r"struct (\w+) \{", headers))


@needs_abidiff
def test_a_removed_function_fails_the_check(tmp_path):
    assert "rchan_myid" in check(unversioned_library(tmp_path, without="rchan_myid"), status=1)


def appended(struct, field="void *appended;"):
    return {f"}} {struct};": f"{field} }} {struct};"}


@needs_abidiff
@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (appended("rchan_launch") | appended("rchan_load_options"), None),
        (appended("rchan_shard_file"), None),
        ({"} rchan_status;": "RCHAN_ADDED } rchan_status;"}, None),
        (appended("rchan_host"), "appended"),
        (appended("rchan_io_options") | appended("rchan_load_options"), "appended"),
        (appended("rchan_launcher"), "appended"),
        ({"bool unencrypted;": "bool unencrypted, in_padding;"}, "in_padding"),
        ({"bool fortran_order;": "bool fortran_order; char in_padding;"}, "encoded"),
        ({"size_t batch_size;": "double batch_size;"} | appended("rchan_pmap_options"), "double"),
        ({"double sum, min, max": "double sum, max, min"}, "offset changed"),
        ({"RCHAN_PIN_NONE,": "RCHAN_PIN_NONE, RCHAN_PIN_ADDED,"}, "RCHAN_PIN_CORES"),
        ({"int rchan_myid(void)": "int rchan_myid(int)"}, "rchan_myid"),
    ],
)
def test_only_appending_to_a_struct_that_may_grow_passes_the_check(tmp_path, changes, complaint):
    shutil.copytree(ROOT / "include/rchan", tmp_path / "rchan")
    for old, new in changes.items():
        (header,) = (path for path in tmp_path.glob("rchan/*.h") if old in path.read_text())
        header.write_text(header.read_text().replace(old, new))
    report = check(LIBRARY, "--include", tmp_path, status=1 if complaint else 0)
    assert (complaint or "The library fits") in report
