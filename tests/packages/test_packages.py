"""The main jobs from each kind of package, outside the checkout. `./dev packages` runs these."""

import json
import os
import sys
import zipfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BUILD, ROOT, run, save_uneven

BUILDING_SECONDS = 1200
PIPELINE = """ls *.png | rchan put jobs; rchan close jobs
              rchan work jobs done -j 4 -- echo small {} & rchan take done"""
SCRIPT = """
import rchan, zlib
double = rchan.register(lambda n: 2 * n, "double")
rchan.addprocs(2)
print(rchan.pmap(double, [1, 2]), zlib.crc32(rchan.load("in")), rchan.load("a.parquet").shape)
"""
PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(consumer C)
find_package(rchan REQUIRED)
add_executable(queue_worker queue_worker.c)
target_link_libraries(queue_worker rchan::rchan)
"""


@pytest.fixture
def array(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    (tmp_path / "a b.png").touch()
    pq.write_table(pa.table({"x": [1, 2, 3]}), "a.parquet")
    return save_uneven(tmp_path / "in", 8)


def on_path(prefix):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin"}


def expect_command_works(prefix, array):
    def rchan(*words):
        return run(prefix / "bin/rchan", *words, env=on_path(prefix)).stdout

    assert rchan("serve", "--", "sh", "-c", PIPELINE) == "small a b.png\n"
    report = json.loads(rchan("load", "in", "--workers", "2", "--checksum", "--json"))
    assert report["crc32"] == zlib.crc32(array)
    assert "(3, 1)" in rchan("inspect", "a.parquet")
    assert (prefix / "share/man/man1/rchan.1").exists()
    assert (prefix / "share/bash-completion/completions/rchan").exists()
    for library in prefix.rglob("rchan*.so"):
        assert str(ROOT) not in run("ldd", library).stdout


def pip_install(folder, source):
    run(sys.executable, "-m", "venv", folder / "venv")
    pip = folder / "venv/bin/pip"
    run(pip, "install", f"numpy=={np.__version__}", source, timeout=BUILDING_SECONDS)
    return folder / "venv"


def expect_python_works(prefix, array):
    expect_command_works(prefix, array)
    (prefix.parent / "script.py").write_text(SCRIPT)
    assert run(prefix / "bin/python", "script.py").stdout == f"[2, 4] {zlib.crc32(array)} (3, 1)\n"


def wheel_sources():
    """The last commit, by its URL, and also the working tree if that has any other content."""
    if not (ROOT / ".git").exists():
        return [ROOT]
    has_changes = run("git", "-C", ROOT, "status", "--porcelain").stdout
    return [f"git+{ROOT.as_uri()}", *([ROOT] if has_changes else [])]


@pytest.mark.parametrize("source", wheel_sources(), ids=str)
def test_wheel(tmp_path, array, source):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", source]
    one_gpu = {"CUDAARCHS": "80"}  # the main build has compiled the kernels for all the others
    run(*command, env=one_gpu, timeout=BUILDING_SECONDS)
    [wheel] = tmp_path.glob("*.whl")
    assert {"rchan/py.typed", "rchan/_native.pyi"} <= {*zipfile.ZipFile(wheel).namelist()}
    expect_python_works(pip_install(tmp_path, wheel), array)


def test_deb_and_a_c_project_on_it(tmp_path, array):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", timeout=BUILDING_SECONDS)
    [deb] = tmp_path.glob("*.deb")
    assert "libzmq5" in run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "Inst rchan" in run("apt-get", "install", "--simulate", deb).stdout
    run("dpkg-deb", "--extract", deb, "root")
    prefix = tmp_path / "root/usr"
    expect_command_works(prefix, array)

    for name in ("queue_worker.c", "example.h"):
        (tmp_path / name).write_text((ROOT / "examples" / name).read_text())
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-B", "by_cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "by_cmake")
    search = {"PKG_CONFIG_PATH": os.fspath(next(prefix.rglob("pkgconfig")))}
    flags = run("pkg-config", "--cflags", "--libs", "rchan", env=search).stdout.split()
    run("cc", "queue_worker.c", "-o", "by_pkg_config", *flags)
    for program in ("by_cmake/queue_worker", "./by_pkg_config"):
        text = f"rchan put jobs --json 7 --close; {program} && rchan take done"
        done = run(prefix / "bin/rchan", "serve", "--", "sh", "-c", text, env=on_path(prefix))
        assert done.stdout == '[7, 49, "C"]\n'
