"""Checkpoints as the transformers library saves them."""

import json

import numpy as np
from safetensors.numpy import save_file
from support import sample

INDEX = "model.safetensors.index.json"


def tensors():
    """Large and small ones, with sizes that are no multiple of anything."""
    return {
        "encoder.weight": sample((301, 129)),
        "encoder.bias": sample(129, "f2"),
        "encoder.mask": sample((7, 3), "?"),
        "steps": np.array(12345),
        "nothing": sample((0, 5)),
        "decoder.weight": sample((3, 50, 11), "f8"),
        "decoder.ids": sample(1001, "u1"),
        "decoder.scale": np.array(0.5, "f4"),
    }


def save_checkpoint(folder, arrays, files=3):
    folder.mkdir(exist_ok=True)
    weight_map = {}
    for number, names in enumerate(np.array_split(list(arrays), files), 1):
        file = f"model-{number:05d}-of-{files:05d}.safetensors"
        save_file({str(it): arrays[it] for it in names}, folder / file, {"format": "pt"})
        weight_map |= dict.fromkeys(names, file)
    size = sum(it.nbytes for it in arrays.values())
    index = {"metadata": {"total_size": size}, "weight_map": weight_map}
    (folder / INDEX).write_text(json.dumps(index, indent=2, sort_keys=True))
    (folder / "config.json").write_text('{"model_type": "test"}')
    return arrays
