"""Writes sound inputs for each fuzzer to start from, and runs them: run.py BUILD [FLAG...]"""

import io
import json
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import numpy as np
import safetensors.numpy

ARRAYS = [
    np.arange(6, dtype="f4").reshape(2, 3),
    np.asfortranarray(np.ones((3, 2), ">c8")),
    np.zeros(2, [(("title", "a"), ">i2", (2,)), ("b", [("c", "U2"), ("d", "M8[ms]")])]),
]
FETCHED = [msgpack.ExtType(64, b"\0"), "its value"]
VALUES = [
    None,
    -5,
    {"a": [1.5, b"x", "\u00e9"], "b": {}},
    FETCHED,
    [msgpack.ExtType(64, b"\3"), "no"],
]

# As in runtime/core/message.h, and rchan_kind.
ADD, DEL, CREATE, OPERATE, CALL, CANCEL, MESSAGE_TYPES = 7, 9, 14, 15, 16, 18, 24
ARRAY, SEGMENT, CHANNEL = 8, 9, 10


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def sized(data):
    return struct.pack("<I", len(data)) + data


def reference(kind, *name):
    return struct.pack("<BiiQ", kind, *name)


def frame(kind, code=0, target=(1, 3, 1), text=None, handle=b"", data=b"", fields=(1, 3, 1, 0)):
    """As runtime/links/header.h describes it, with all four integer fields and one value."""
    value = msgpack.packb([1, msgpack.ExtType(handle[0], b"\0")] if handle else [VALUES[2], 7])
    header = struct.pack("<BBHIQ4qiiQ", kind, 63 if text else 31, code, 1, 5, *fields, *target)
    header += sized(text.encode()) if text else b""
    return sized(header + struct.pack("<II", len(value), bool(handle)) + handle) + value + data


def streams():
    put = frame(OPERATE, 1, handle=reference(CHANNEL, 1, 3, 2), fields=(0, 0, 0, 0))
    yield from (frame(kind) for kind in range(MESSAGE_TYPES))
    for target in ((1, 3, 1), (1, 3, 2), (1, 1, 1), (1, 4, 1)):
        yield from (put + frame(OPERATE, code, target) + frame(CANCEL) for code in range(25))
    yield put + b"".join(frame(OPERATE, code) for code in (11, 14, 11, 13, 11, 12))
    yield b"".join(frame(OPERATE, code, fields=(0, 0, 1, 0)) for code in (7, 8, 10, 8, 9))
    array = bytes([ARRAY]) + sized(b"int16") + struct.pack("<Bq?", 1, 2, False)
    segment = struct.pack("<B4Q?", SEGMENT, 1, 2, 9, 0, False) + sized(b"")
    yield frame(CALL, 2, (1, 3, 3), "f", array, b"1234") + frame(DEL)
    yield frame(CREATE, 0, (1, 3, 3), "channel", segment) + frame(ADD)


CLUSTER = {
    "version": 1,
    "protocol": 4,
    "build": 7,
    "host": "a",
    "addresses": ["10.0.0.1"],
    "port": 9,
}
CLUSTER |= {"secret": "0f" * 32, "encrypted": True, "listen": "any", "failure_timeout_ms": 100}

INPUTS = {
    "hosts": [b"\xef\xbb\xbfa slots=2 # b\r\n4*me@n[01-04,7]x[1-2]:22,c max_slots=3\n"],
    "cluster": [json.dumps(it).encode() for it in (CLUSTER, CLUSTER | {"ticket": 1, "workers": 2})],
    "frames": [b"\xfe" + stream for stream in streams()],
    "values": [msgpack.packb(value) for value in VALUES],
    "npy": [saved(np.save, array) for array in ARRAYS],
    "npz": [saved(save, a, a) for a in ARRAYS for save in (np.savez, np.savez_compressed)],
    "safetensors": [safetensors.numpy.save({"a": ARRAYS[0], "b": ARRAYS[0]}, {"by": "x"})],
    "raw": [
        json.dumps({"version": 1, "dtype": ">i2", "row_shape": [2, 2], "offset": 8}).encode(),
        json.dumps({"dtype": "[('a', '<f4', (2,)), ('b', 'S4')]", "shape": [-1]}).encode(),
    ],
}


def fuzz(name):
    """A finding is left in the build folder."""
    corpus = FOLDER / f"{name}_corpus"
    corpus.mkdir(exist_ok=True)
    for number, content in enumerate(INPUTS[name]):
        (corpus / str(number)).write_bytes(content)
    command = [FOLDER / f"fuzz_{name}", "-max_len=2048", "-timeout=20", "-malloc_limit_mb=99999"]
    short_of_memory = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64"}
    done = subprocess.run(
        [*command, *(sys.argv[2:] or ["-seed=1", "-runs=30000"]), corpus],
        cwd=FOLDER,
        env={**os.environ, **short_of_memory},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    lines = done.stderr.splitlines()
    print(f"{name}:", "\n".join(lines[-70:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1]).resolve() / "tests/fuzz"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(any(list(pool.map(fuzz, INPUTS))))
