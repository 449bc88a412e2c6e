"""Vectors from and to other tools: safetensors, and the GGUF control vectors of llama.cpp and repeng.

llama.cpp adds `direction.N` to the output of block N, counted from 0 as here, and has no direction.0.
"""

import json
import struct
from pathlib import Path

import gguf
import numpy as np
from safetensors import SafetensorError, safe_open

from whitebear.errors import InputError
from whitebear.files import path_of, replacing, require_outside_runs
from whitebear.records import ModelInfo
from whitebear.vectors.recipes import Vectors

# The families that llama.cpp's converter writes under a name other than transformers' own.
_CONVERTED = {
    "llama": ("mistral", "mixtral", "mistral3", "ministral", "internlm3"),
    "mistral": ("mistral3",),
    "mistral3": ("ministral3",),
    "olmo2": ("olmo3",),
    "deepseek2": ("deepseek_v2", "deepseek_v3", "kimi_k2", "glm4_moe_lite"),
    "phi2": ("phi",),
    "qwen2vl": ("qwen2_5_vl",),
    "command-r": ("cohere",),
    "granitehybrid": ("bamba",),
    "starcoder": ("gpt_bigcode",),
    "mamba": ("falcon_mamba",),
    "nemotron_h_moe": ("nemotron_h",),
}
_DAMAGED = (OSError, ValueError, IndexError, KeyError, struct.error)


def read_vectors(path: str | Path, model: ModelInfo) -> Vectors:
    path = path_of(path)
    return _read_gguf(path, model) if path.suffix.lower() == ".gguf" else Vectors.load(path)


def _read_gguf(path: Path, model: ModelInfo) -> Vectors:
    try:
        reader = gguf.GGUFReader(path)
        fields = {name: field.contents() for name, field in reader.fields.items()}
        directions = {int(tensor.name.removeprefix("direction.")): tensor.data for tensor in reader.tensors}
    except _DAMAGED as error:
        raise InputError(f"cannot read {path} as a GGUF control vector: {error}.") from error
    if fields.get("general.architecture") != "controlvector":
        raise InputError(f"{path} is a GGUF of {fields.get('general.architecture')!r}, not a control vector.")
    tensor = np.full((model.layers, model.width), np.nan, np.float32)
    for layer, direction in directions.items():
        if not 0 < layer < model.layers or direction.shape != (model.width,) or direction.dtype != np.float32:
            raise InputError(
                f"{path} has direction.{layer} of width {direction.size} in {direction.dtype}, but"
                f" {model.name} takes directions 1-{model.layers - 1} of width {model.width} in float32."
            )
        tensor[layer] = direction
    hint = fields.get("controlvector.model_hint", "unknown")
    source = json.loads(fields.get("whitebear.model", "{}"))
    if not _may_be(hint, model.architecture):
        raise InputError(f"{path} is for a {hint} model, but {model.name} is {model.architecture}.")
    return Vectors(source, {fields.get("general.name", path.stem).replace(":", " "): tensor})


def _may_be(hint: str, model_type: str) -> bool:
    """repeng's hint is transformers' name for the family, and llama.cpp's is its own."""
    hint, family = _letters(hint), _letters(model_type)
    written = {_letters(name) for name, kinds in _CONVERTED.items() if family in map(_letters, kinds)}
    known = written or family in map(_letters, gguf.MODEL_ARCH_NAMES.values())
    return hint in ("unknown", family, *written) or not known


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower().removesuffix("_text")))


def require_exportable(to: Path, names: list[str], layers: list[int] | None) -> None:
    require_outside_runs(to)
    if to.suffix.lower() not in (".safetensors", ".gguf"):
        raise InputError(f"cannot tell the format of {to}. End its name in .safetensors or .gguf.")
    if to.exists() and not _is_ours(to):
        raise InputError(f"{to} exists, and whitebear did not write it. Give the name of a new file.")
    if to.suffix.lower() == ".gguf" and len(names) != 1:
        raise InputError(f"a GGUF file holds one vector, but there are {len(names)}. Name one with --concepts.")
    if to.suffix.lower() == ".gguf" and layers and 0 in layers:
        raise InputError("llama.cpp cannot add a vector at layer 0. Choose layers from 1.")


def _is_ours(path: Path) -> bool:
    """So that a slip does not replace a model's weights, which have the same endings."""
    try:
        if path.suffix.lower() == ".gguf":
            return "whitebear.model" in gguf.GGUFReader(path).fields
        with safe_open(path, "numpy") as file:
            return "whitebear" in (file.metadata() or {})
    except (SafetensorError, *_DAMAGED):
        return path.is_file() and not path.stat().st_size


def export_vectors(vectors: Vectors, to: Path, names: list[str], layers: list[int] | None = None) -> None:
    """Write `names`, keeping only `layers`."""
    chosen = Vectors(vectors.model)
    for name in names:
        tensor = vectors.tensors[name].copy()
        if layers is not None:
            tensor[[layer not in layers for layer in range(len(tensor))]] = np.nan
        chosen.add(name, tensor, vectors.recipes[name])
    if to.suffix.lower() == ".safetensors":
        return chosen.save(to)
    directions = {i: row for i, row in enumerate(chosen.tensors[names[0]]) if i and np.isfinite(row).all()}
    with replacing(to) as scratch:
        writer = gguf.GGUFWriter(scratch, "controlvector")
        writer.add_name(names[0])
        writer.add_string("controlvector.model_hint", vectors.model.get("architecture", "unknown"))
        writer.add_uint32("controlvector.layer_count", len(directions))
        writer.add_string("whitebear.model", json.dumps(vectors.model))
        for layer, direction in directions.items():
            writer.add_tensor(f"direction.{layer}", direction)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
