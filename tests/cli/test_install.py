"""The installed tree, as a project outside this one uses it."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BUILD, ROOT, SANITIZE, run

pytestmark = pytest.mark.skipif(bool(SANITIZE), reason="a sanitized library needs such programs")

CONSUMER = f"""
cmake_minimum_required(VERSION 3.18)
project(consumer C)
find_package(rchan 0.1 REQUIRED)
add_executable(scenes "{ROOT}/tests/support/scenes.c")
target_link_libraries(scenes rchan::rchan)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_command_finds_its_library_and_plugin(prefix, tmp_path):
    run(prefix / "bin/rchan", "write", tmp_path, "--shape", "100,2")
    done = run(prefix / "bin/rchan", "load", tmp_path, "--workers", "2")
    assert "(100, 2)" in done.stdout
    assert ("built without" in done.stderr) != (BUILD / "rchan_cuda.so").exists()


def test_format_plugins_need_nothing_from_the_build(prefix, tmp_path):
    pq.write_table(pa.table({"x": [1, 2, 3]}), tmp_path / "a.parquet")
    assert "(3, 1)" in run(prefix / "bin/rchan", "load", tmp_path, "--workers", "1").stdout
    assert "cannot open" not in run(prefix / "bin/rchan", "doctor").stdout
    assert str(ROOT) not in run("ldd", next(prefix.rglob("rchan_arrow.so"))).stdout


def test_pkg_config(prefix, tmp_path):
    search = {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    flags = run("pkg-config", "--cflags", "--libs", "rchan", env=search).stdout.split()
    run("cc", "-std=c11", ROOT / "tests/support/scenes.c", "-o", tmp_path / "scenes", *flags)
    assert "From worker 3" in run(tmp_path / "scenes", "chatter").stdout


def test_cmake_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    run("cmake", "-S", tmp_path, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert "From worker 3" in run(tmp_path / "scenes", "chatter").stdout


def test_only_what_the_headers_declare_is_exported(prefix):
    library = next(prefix.rglob("librchan.so"))
    headers = "".join(path.read_text() for path in prefix.glob("include/rchan/*.h"))
    listing = run("nm", "-D", "--defined-only", library).stdout
    symbols = {line.split()[-1] for line in listing.splitlines()}
    assert "rchan_init@@RCHAN_0" in symbols
    for symbol in symbols - {"RCHAN_0"}:
        name, _, version = symbol.partition("@@")
        assert name.startswith("rchan_")
        assert name + "(" in headers
        assert version == "RCHAN_0"
    assert "soname: [librchan.so.0]" in run("readelf", "-d", library).stdout
    for optional in ("cuda", "cufile", "hdf5", "arrow"):
        assert optional not in run("readelf", "-d", library).stdout


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize(
    ("call", "compiles"),
    [
        ('rchan_put(channel, 1, 2.0, "three", channel)', True),
        ("rchan_take(channel, &number, &channel)", True),
        ("rchan_put(channel, &number)", False),
        ("rchan_put(NULL, 1)", True),
        ("rchan_put(&channel, 1)", False),
        ("struct { int id; } jobs[3]; rchan_put(channel, RCHAN_STRUCT(&jobs))", True),
        ("struct { int id; } jobs[3]; rchan_put(channel, RCHAN_STRUCT(jobs))", False),
        ("rchan_put(channel, lease)", False),
        ("rchan_take(channel, number)", False),
        ("rchan_take(channel, &lease)", False),
        ('rchan_remotecall_fetch(number, 2, "f")', False),
    ],
)
def test_a_wrong_type_does_not_compile(prefix, language, call, compiles):
    parameters = "rchan_channel *channel, rchan_lease *lease, int number"
    program = f"#include <rchan/rchan.h>\nvoid f({parameters}) {{ {call}; }}"
    command = ["cc", "-x", language, "-fsyntax-only", "-I", prefix / "include", "-"]
    run(*command, input=program, status=0 if compiles else 1)
