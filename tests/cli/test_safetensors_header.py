"""A safetensors header may be any JSON of the right structure, and nothing that is not JSON."""

import json
import struct
import zlib

import pytest
from support import load, refusal

DATA = bytes(range(16))
FIELDS = '"dtype":"F32","shape":[2,2],"data_offsets":[0,16]'


def write(folder, header):
    text = header if isinstance(header, bytes) else header.encode()
    path = folder / "a.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text + DATA)
    return path


def tensor(name="x", fields=FIELDS):
    return f'{{"{name}":{{{fields}}}}}'


@pytest.mark.parametrize(
    "header",
    [
        tensor() + "    ",
        json.dumps(json.loads(tensor()), indent="\t").replace("\n", "\r\n"),
        json.dumps(json.loads(tensor()), sort_keys=True, separators=(" , ", " : ")),
        tensor("größe 層 😀"),
        tensor(r"gr\u00f6\u00dfe \ud83d\ude00 \"a\\b\/c\t"),
        tensor(""),
        tensor(fields=FIELDS.replace("dtype", r"d\u0074ype").replace("F32", r"F\u00332")),
        tensor(fields=f'"more":{{"shape":[1,"}}"]}},"n":-1.5e3,{FIELDS},"last":7'),
        r'{"__metadata__":{"a":"}\"\u0000"},' + tensor()[1:],
        tensor()[:-1] + ',"__metadata__":null}',
    ],
)
def test_any_spelling_is_read(tmp_path, header):
    [name] = json.loads(header).keys() - {"__metadata__"}
    arrays = load(write(tmp_path, header), "--all")["arrays"]
    assert arrays == {
        name: {"shape": [2, 2], "dtype": "float32", "bytes": 16, "crc32": zlib.crc32(DATA)}
    }


@pytest.mark.parametrize(
    "header",
    [
        tensor()[:-1],
        tensor()[:-1] + ",}",
        tensor() + "x",
        tensor() + "\0",
        tensor()[:-1] + "," + tensor()[1:],
        tensor(fields=FIELDS + ',"shape":[4]'),
        tensor(fields=FIELDS + ","),
        tensor(fields=FIELDS.replace(",", " ", 1)),
        tensor(fields=FIELDS.replace(":", " ", 1)),
        tensor(fields=FIELDS.replace("[2,2]", "[2,2,]")),
        tensor(fields=FIELDS.replace("[2,2]", "[2 2]")),
        tensor(fields=FIELDS.replace("[2,2]", "[02,2]")),
        tensor(fields=FIELDS.replace("16", str(2**64 + 16))),
        tensor(r"a\u0000b"),
        tensor("a\nb"),
        tensor("é").encode("latin-1"),
        '{"x',
    ],
)
def test_what_is_not_json_is_refused(tmp_path, header):
    assert "a.safetensors: its header is damaged" in refusal("load", write(tmp_path, header))


@pytest.mark.parametrize(
    "damaged", ["7", "{}", '{"dtype":4,"shape":[2.0,-1],"data_offsets":"none"}']
)
def test_a_damaged_tensor_does_not_keep_another_from_loading(tmp_path, damaged):
    path = write(tmp_path, f'{{"bad":{damaged},{tensor()[1:]}')
    assert load(path, "--dataset x")["crc32"] == zlib.crc32(DATA)
    assert "[bad]: its dtype, shape or data_offsets are damaged" in refusal("load", path, "--all")
