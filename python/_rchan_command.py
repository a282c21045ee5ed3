"""The `rchan` command of a wheel, which replaces itself with the C program in the package.

This file is outside the package, so that running it does not load the library.
"""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "rchan", "bin", "rchan")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["rchan", *sys.argv[1:]])
