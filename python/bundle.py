"""Makes a copy of a wheel that contains the system's libraries that it uses, and their licences.

It runs on the Debian or Ubuntu machine that built the wheel, and prints the path of the copy.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

# Code from these packages is compiled in, so auditwheel does not see it.
HEADER_PACKAGES = ("libdlpack-dev", "libmsgpack-dev", "uthash-dev")
COMMON_LICENCES = Path("/usr/share/common-licenses")


def run_module(*words: str | Path) -> None:
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]  # for patchelf
    command = [sys.executable, "-m", *words]
    subprocess.run(command, env={**os.environ, "PATH": path}, stdout=sys.stderr, check=True)


def only_entry(folder: Path, pattern: str = "*") -> Path:
    [entry] = folder.glob(pattern)
    return entry


def dpkg_query(*words: str) -> str:
    command = ["dpkg-query", *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def bundled_packages(tree: Path) -> set[str]:
    """The packages of the libraries that auditwheel added. It fails if one is from no package.

    auditwheel's own bill of materials lacks the libraries that Debian keeps under /lib.
    """
    names = [re.sub(r"-[0-9a-f]{8}\.", ".", it.name) for it in tree.glob("rchan.libs/*")]
    folder = sysconfig.get_config_var("MULTIARCH")
    owners = dpkg_query("--search", *(f"*/{folder}/{it}" for it in names))
    return {line.partition(":")[0] for line in owners.splitlines()}


def add_licences(tree: Path) -> None:
    """Adds each package's copyright file, the texts that it refers to, and where its source is."""
    folder = only_entry(tree, "*.dist-info") / "licenses"
    folder.mkdir(exist_ok=True)
    packages = [*bundled_packages(tree), *HEADER_PACKAGES]
    line = "${Package}: apt-get source ${source:Package}=${source:Version}\n"
    (folder / "SOURCES").write_text(dpkg_query("--show", f"--showformat={line}", *packages))
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.copyright").write_bytes(text)
        for name in re.findall(r"common-licenses/([\w.-]*\w)", text.decode(errors="replace")):
            if (COMMON_LICENCES / name).exists():
                shutil.copy(COMMON_LICENCES / name, folder)


def bundle(wheel: Path, destination: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        repaired, unpacked = Path(scratch, "repaired"), Path(scratch, "unpacked")
        # librchan is in the wheel already. It opens the plugins, so they have no path to it.
        flags = "--exclude=librchan.so", "--zip-compression-level=0", f"--wheel-dir={repaired}"
        run_module("auditwheel", "repair", wheel, *flags)
        run_module("wheel", "unpack", only_entry(repaired), "--dest", unpacked)
        add_licences(only_entry(unpacked))
        destination.mkdir(parents=True, exist_ok=True)
        run_module("wheel", "pack", only_entry(unpacked), "--dest-dir", destination)
        return destination / only_entry(repaired).name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="what `pip wheel` built")
    parser.add_argument("folder", type=Path, help="where to put the copy")
    args = parser.parse_args()
    print(bundle(args.wheel, args.folder))


if __name__ == "__main__":
    main()
