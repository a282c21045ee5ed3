"""The main jobs from each kind of package, outside the checkout. `./dev packages` runs these."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BUILD, ROOT, run, save_uneven

BUILDING_SECONDS = 1200
CUDA_TARGET = os.environ.get("CUDAARCHS", "80")  # the main build compiles for all the others
PIPELINE = """ls *.png | rchan put jobs; rchan close jobs
              rchan work jobs done -j 4 -- echo small {} & rchan take done"""
SCRIPT = """
import rchan, zlib
double = rchan.register(lambda n: 2 * n, "double")
rchan.addprocs(2)
print(rchan.pmap(double, [1, 2]), zlib.crc32(rchan.load("in")), rchan.load("a.parquet").shape)
print(rchan.load("a.h5").tolist())
"""
POOL_SCRIPT = """
import numpy, rchan
with rchan.Executor(2) as pool:
    print(list(pool.map(lambda n: int(numpy.ones(n).sum()), [1, 2, 3])))
"""
# Every manylinux system has these.
BASE_LIBRARIES = "ld-linux* libc libdl libgcc_s libm libpthread libresolv librt libstdc++ libz"
HIDDEN_LIBRARIES = "libzmq libhwloc libjansson libminizip libsqlite3 libxxhash libhdf5"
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
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=[4, 5, 6], compression="gzip")
    return save_uneven(tmp_path / "in", 8)


def on_path(prefix):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin"}


def expect_command_works(prefix, array, within=()):
    def rchan(*words):
        return run(*within, prefix / "bin/rchan", *words, env=on_path(prefix)).stdout

    assert rchan("serve", "--", "sh", "-c", PIPELINE) == "small a b.png\n"
    report = json.loads(rchan("load", "in", "--workers", "2", "--checksum", "--json"))
    assert report["crc32"] == zlib.crc32(array)
    assert "(3, 1)" in rchan("inspect", "a.parquet")
    assert (prefix / "share/man/man1/rchan.1").exists()
    assert (prefix / "share/bash-completion/completions/rchan").exists()
    for library in prefix.rglob("rchan*.so"):
        found = run(*within, "ldd", library).stdout
        assert str(ROOT) not in found
        assert set(missing_in(found)) <= {"librchan.so", "librchan.so.0"}  # it opens the plugins


def missing_in(output_of_ldd):
    return re.findall(r"(\S+) => not found", output_of_ldd)


def pip_install(folder, source):
    run(sys.executable, "-m", "venv", folder / "venv")
    pip = folder / "venv/bin/pip"
    run(pip, "install", f"numpy=={np.__version__}", source, timeout=BUILDING_SECONDS)
    return folder / "venv"


def expect_python_works(prefix, array, within=()):
    def output_of(script):
        Path("script.py").write_text(script)
        return run(*within, prefix / "bin/python", "script.py").stdout

    expect_command_works(prefix, array, within)
    assert output_of(SCRIPT) == f"[2, 4] {zlib.crc32(array)} (3, 1)\n[4, 5, 6]\n"
    assert output_of(POOL_SCRIPT) == "[1, 2, 3]\n"


@functools.cache
def wheel_sources():
    """The last commit, by its URL, and also the working tree if that has any other content."""
    if not (ROOT / ".git").exists():
        return [ROOT]
    has_changes = run("git", "-C", ROOT, "status", "--porcelain").stdout
    return [f"git+{ROOT.as_uri()}", *([ROOT] if has_changes else [])]


@pytest.fixture(scope="module")
def wheel_of(tmp_path_factory):
    """Builds the wheel of a source, once."""

    @functools.cache
    def build(source):
        folder = tmp_path_factory.mktemp("wheel")
        command = [sys.executable, "-m", "pip", "wheel", "--no-deps", source]
        run(*command, cwd=folder, env={"CUDAARCHS": CUDA_TARGET}, timeout=BUILDING_SECONDS)
        [wheel] = folder.glob("*.whl")
        return wheel

    return build


@pytest.fixture
def bare_system(tmp_path):
    """The start of a command that runs in a mount namespace with almost none of the libraries.

    There the system has only the base libraries, and those of Python and the shell.
    """
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("mount namespaces are not allowed here")
    system = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
    kept = {it for name in BASE_LIBRARIES.split() for it in system.glob(f"{name}.so.?")}
    programs = run("ldd", sys.executable, "/bin/bash", "/bin/sh", "/bin/ls").stdout
    kept |= {system / name for name in re.findall(r"(\S+) =>", programs)}
    (tmp_path / "libraries").mkdir()
    for library in filter(Path.exists, kept):
        shutil.copy(library, tmp_path / "libraries")
    hide = f'mount --bind "$0" {system} && exec "$@"'
    return [*unshare, "sh", "-c", hide, tmp_path / "libraries"]


@pytest.mark.parametrize("source", wheel_sources(), ids=str)
def test_wheel(tmp_path, array, wheel_of, source):
    wheel = wheel_of(source)
    assert {"rchan/py.typed", "rchan/_native.pyi"} <= {*zipfile.ZipFile(wheel).namelist()}
    expect_python_works(pip_install(tmp_path, wheel), array)


@pytest.fixture(scope="module")
def self_contained_wheel(wheel_of):
    command = [sys.executable, ROOT / "python/bundle.py", wheel_of(wheel_sources()[-1])]
    return Path(run(*command, BUILD / "wheels", timeout=BUILDING_SECONDS).stdout.strip())


def test_self_contained_wheel_has_its_licences_and_no_driver(self_contained_wheel):
    assert "manylinux" in self_contained_wheel.name
    names = "\n".join(zipfile.ZipFile(self_contained_wheel).namelist())
    for library in HIDDEN_LIBRARIES.split():
        assert f"rchan.libs/{library}" in names
        assert f".dist-info/licenses/{library}" in names
    assert ".dist-info/licenses/LGPL-3" in names
    assert "rchan/lib/rchan/NOTICE.txt" in names  # Arrow's
    assert not re.search(r"libcuda|libcufile|libnvidia", names)


def test_self_contained_wheel_needs_no_libraries(
    tmp_path, array, bare_system, wheel_of, self_contained_wheel
):
    zipfile.ZipFile(wheel_of(wheel_sources()[-1])).extractall("plain")
    plain = [f"plain/rchan/lib/{it}" for it in ("librchan.so", "rchan_hdf5.so")]
    missing = missing_in(run(*bare_system, "ldd", *plain).stdout)
    for library in HIDDEN_LIBRARIES.split():
        assert any(it.startswith(library) for it in missing)

    prefix = pip_install(tmp_path, self_contained_wheel)
    expect_python_works(prefix, array, bare_system)
    expect_python_works(prefix, array)  # where the bundled hwloc finds the system's plugins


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
