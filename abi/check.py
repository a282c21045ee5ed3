"""Compares the library's ABI with that of the last release, by abidiff. `./dev abi` runs this.

What is compared is each function that the library exports, with the type that the public headers
give it. The library's own debug information would not do: it shows the insides of handles, and
changes with the optimiser.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
PORTABLE = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture"]


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def dump(library: Path, include: Path, scratch: Path) -> str:
    """The ABI of a probe that has a pointer to each of the library's functions."""
    names = re.findall(r" (rchan_\w+)", output_of("nm", "--dynamic", "--defined-only", library))
    source = "#include <rchan/rchan.h>\n"
    source += "".join(f"__typeof__({name}) *to_{name};\n" for name in names)
    probe = scratch / "probe.so"
    output_of("cc", "-g", "-shared", "-I", include, "-o", probe, "-x", "c", "-", text=source)
    return output_of("abidw", *PORTABLE, "--no-elf-needed", "--type-id-style", "hash", probe)


def without_appended_fields(built: str, release: str) -> str:
    """Cuts each struct that may grow back to its size in the release.

    A suppression cannot do this: with `has_data_member_inserted_at = end`, abidiff 2.2 also passes
    over changes to the struct's old fields.
    """
    tree, old_tree = ElementTree.fromstring(built), ElementTree.fromstring(release)
    for name in re.findall(r"(?m)^GROWS\((\w+)", (HERE / "frozen.c").read_text()):
        path = f".//class-decl[@name='{name}']"
        for struct, old in zip(tree.findall(path), old_tree.findall(path)):
            for field in struct.findall("data-member"):
                if int(field.attrib["layout-offset-in-bits"]) >= int(old.attrib["size-in-bits"]):
                    struct.remove(field)
                    struct.attrib["size-in-bits"] = old.attrib["size-in-bits"]
    return ElementTree.tostring(tree, encoding="unicode")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--include", type=Path, default=HERE.parent / "include", metavar="FOLDER")
    parser.add_argument("--write", action="store_true", help="record the library as the release")
    arguments = parser.parse_args()
    release = HERE / "release.xml"
    with tempfile.TemporaryDirectory() as scratch:
        built = dump(arguments.library, arguments.include, Path(scratch))
        if arguments.write:
            release.write_text(built)
            return
        cut = Path(scratch, "built.xml")
        cut.write_text(without_appended_fields(built, release.read_text()))
        compare = ["abidiff", "--no-default-suppression", "--no-added-syms", str(release), str(cut)]
        if subprocess.run(compare, check=False).returncode:
            raise SystemExit("This breaks programs compiled for the release: see docs/building.md.")
    print("The library fits programs compiled for the release.")


if __name__ == "__main__":
    main()
