"""Flags and a YAML file, merged into one Settings."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from whitebear.errors import InputError
from whitebear.files import path_of, read_yaml
from whitebear.settings.presets import BUILTIN
from whitebear.settings.schema import MAY_BE_AUTO, Settings, Texts

NAMES_A_FILE = (
    *("concepts", "reserve", "prompts", "sentences", "baseline", "pairs", "vectors"),
    *("judge_rubrics", "confirm_from"),
)
"""In a config, such a file lies beside it."""
LIST_KEYS = ("concepts", "reserve", "baseline", "sentences", "experiments", "layers", "strengths", "arms")
WRITTEN_OUT = {
    *("dtype", "device", "thinking", "trust_remote_code", "preset", "keep_case", "judge", "seed"),
    *("concepts", "baseline", "sentences", "prompts"),
}
"""The config.yaml of a run, from any release, has all of these keys. One that a person wrote does not."""
_UNSET = (None, "", "null", "~")


def merge(given: Mapping[str, Any], config: str | Path | None = None) -> Settings:
    """Flags beat the file, which beats the preset."""
    saved = _read_config(path_of(config)) if config else {}
    flags = {key: str(value) if isinstance(value, Path) else value for key, value in given.items() if value is not None}
    if "model" in flags and saved.get("model", flags["model"]) != flags["model"]:
        saved.pop("revision", None)  # it was the other model's
    if flags.keys() & {"concepts", "pairs", "vectors"} and _of_a_run(saved):
        saved.pop("reserve", None)  # it went with that run's concepts
    values = saved | flags
    auto = {key for key in MAY_BE_AUTO if isinstance(values.get(key), str) and values[key].strip().lower() == "auto"}
    settings = Settings.parse(values | dict.fromkeys(auto))
    if stored := (_of_a_run(saved) - flags.keys()) | _of_a_run(flags):
        settings = settings.model_copy(update={"verbatim": sorted({*stored, *(settings.verbatim or ())})})
    if not settings.model:
        raise InputError("no model is named. Try: whitebear run HuggingFaceTB/SmolLM2-360M-Instruct --preset quick")
    run = path_of(settings.model)
    if os.path.isfile(run / "run.db") and not os.path.isfile(run / "config.json"):
        raise InputError(
            f"{run} is a run, not a model. To resume it: whitebear run --config {run}/config.yaml --out {run}"
        )
    return settings


def _of_a_run(values: Mapping[str, Any]) -> set[str]:
    """The lists and wording that are a stored run's own. To tidy them would give that run other trials."""
    if WRITTEN_OUT - values.keys():
        return set()
    return {key for key in get_args(Texts) if isinstance(values.get(key), list | dict)}


def _read_config(path: Path) -> dict[str, Any]:
    saved = {}
    found = read_yaml(path, prose=("prompts", "pairs", "sentences"), lists=LIST_KEYS)
    for written, value in found.items():
        key = str(written).strip().lower().replace("-", "_")
        if key == "concepts" and value in (None, "null", "~"):
            raise InputError(
                f"`concepts: {value or ''}` in {path} is ambiguous. Remove the line, or list them: [null, dust]."
            )
        if key in NAMES_A_FILE:
            value = _beside(path, value)
        elif key == "experiments" and value not in _UNSET and isinstance(value, str | list):
            names = [name.strip() for name in re.split("[,\n]", value)] if isinstance(value, str) else value
            value = [name if name in BUILTIN else _beside(path, name) for name in names if name]
        if value not in _UNSET or key == "concepts":
            saved[key] = value
    return saved


def _beside(config: Path, name: Any) -> Any:
    there = isinstance(name, str) and name and os.path.exists(config.parent / name)
    return str(config.parent / name) if there else name
