"""Finds the GPUs that an Executor shares out."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable

from ._errors import Invalid, NotFound

VARIABLE = "CUDA_VISIBLE_DEVICES"

_COUNT = (
    "import sys; sys.path[:] = sys.argv[1:]; import rchan\n"
    "try: print(rchan._native.gpus_available())\n"
    "except rchan.Error as error: sys.exit(str(error))"
)


def parse(gpus: str | Iterable[int | str]) -> list[str]:
    """Reads a list of numbers, ranges and UUIDs, as `rchan map --gpus` does."""
    if not isinstance(gpus, Iterable):
        raise Invalid(f'gpus is "all", or ids such as [0, 1], not {gpus!r}')
    text = gpus if isinstance(gpus, str) else ",".join(map(str, gpus))
    ids: list[str] = []
    for entry in re.split("[, ]+", text.strip()):
        numbers = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", entry)
        if numbers and (span := range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1)):
            ids += map(str, span)
        elif entry.startswith(("GPU-", "MIG-")):
            ids.append(entry)
        else:
            raise Invalid(f"{entry!r} is not a GPU's number or UUID")
    return ids


def choose(gpus: str | Iterable[int | str]) -> str | list[str]:
    """Leaves "all" as it is, because each host has its own."""
    return "all" if isinstance(gpus, str) and gpus == "all" else parse(gpus)


def visible() -> list[str]:
    """A child counts the GPUs, because CUDA reads the variable only once in a process."""
    if (listed := os.environ.get(VARIABLE)) is not None:
        try:
            return parse(listed)
        except Invalid:
            raise NotFound(f'gpus="all" found no GPU in {VARIABLE}={listed!r}') from None
    child = subprocess.run(
        [sys.executable, "-c", _COUNT, *sys.path], capture_output=True, text=True
    )
    if child.returncode:
        raise NotFound(
            f'gpus="all" found none, because {child.stderr.strip()}; ids such as gpus=[0, 1] are '
            "taken on trust"
        )
    return [str(it) for it in range(int(child.stdout))]
