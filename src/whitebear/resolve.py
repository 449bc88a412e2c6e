"""From flags and a YAML file to settings that are complete: every list and every prompt is written out."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whitebear import inputs
from whitebear.errors import InputError, unknown
from whitebear.experiments import BUILTIN, DEFAULT, Experiment, load_experiment
from whitebear.records import ModelInfo
from whitebear.settings import Settings
from whitebear.store import Store

QUICK_CONCEPTS = 30


def merge(given: Mapping[str, Any], config: str | Path | None = None) -> Settings:
    """Flags beat the file, which beats the preset."""
    saved = {}
    for key, value in (inputs.read_yaml(config) if config else {}).items():
        key = key.strip().lower().replace("-", "_")
        if key == "concepts" and value in ("null", "~"):
            raise InputError(
                f"`concepts: {value}` in {config} is ambiguous. Remove the line, or write [{value}]."
            )
        if value not in ("", "null", "~") or key == "concepts":
            beside = Path(str(config)).parent / str(value)[:255]  # a file named in a config lies beside it
            named = key in (
                "concepts",
                "prompts",
                "sentences",
                "baseline",
                "pairs",
                "vectors",
                "confirm_from",
            )
            saved[key] = (
                str(beside) if named and isinstance(value, str) and value and beside.exists() else value
            )
    if given.get("model") and saved.get("model") not in (None, str(given["model"])):
        saved.pop("revision", None)
    plain = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in given.items()
        if value is not None
    }
    settings = Settings.parse(saved | plain)
    if not settings.model:
        raise InputError(
            "no model is named. Try: whitebear run HuggingFaceTB/SmolLM2-360M-Instruct --preset quick"
        )
    return settings


def resolve(settings: Settings, imported: list[str] | None = None) -> tuple[Settings, list[Experiment]]:
    """`imported` names the vectors in `settings.vectors`."""
    lists = inputs.builtin("words")
    earlier = _earlier(settings.confirm_from) if settings.confirm_from else None
    cells = earlier["cells"] if earlier else settings.cells
    names = list(dict.fromkeys(settings.experiments or cells or DEFAULT))
    experiments = [load_experiment(name) for name in names]
    if cells and (
        unfrozen := [experiment.name for experiment in experiments if experiment.name not in cells]
    ):
        raise InputError(f"there is no cell to confirm for {unfrozen[0]}; there are for {', '.join(cells)}.")
    arms = dict.fromkeys(arm for experiment in experiments for arm in experiment.arms)
    for arm in settings.arms or ():
        if arm not in arms:
            raise unknown("arm", arm, arms)

    pairs = _pairs(settings.pairs)
    if settings.concepts is not None:
        own = {name.lower(): name for name in (*(pairs or ()), *(imported or ()))}
        concepts = [
            own.get(word.lower(), word)
            for word in inputs.words(settings.concepts, "concepts", settings.keep_case)
        ]
    elif pairs or imported:
        concepts = [*(pairs or ()), *(imported or ())]
    elif earlier:
        reserve = zip(
            lists["categories"]["concrete nouns"], lists["categories"]["abstract nouns"], strict=True
        )
        concepts = [word for pair in reserve for word in pair if word not in earlier["concepts"]]
        concepts = concepts[: QUICK_CONCEPTS if settings.preset == "quick" else 50]
    else:
        concepts = {"quick": lists["paper"][:QUICK_CONCEPTS], "standard": lists["paper"] + lists["more"]}.get(
            settings.preset, lists["paper"]
        )
    if earlier and (
        used := [word for word in concepts if word in earlier["choosing"]] if concepts else ["all"]
    ):
        raise InputError(
            f"{used[0]!r} helped to choose the cells of {settings.confirm_from}. Give fresh --concepts."
        )
    baseline = (
        lists["baseline"]
        if settings.baseline is None
        else inputs.words(settings.baseline, "baseline words", settings.keep_case)
    )
    if len(baseline) < 2:
        raise InputError("the baseline has one word. Give at least 2; the paper uses 100.")

    resolved = {
        "experiments": [name if name in BUILTIN else str(Path(name).resolve()) for name in names],
        "concepts": concepts,
        "keep_case": True,
        "baseline": baseline,
        "sentences": (
            lists["sentences"] if settings.sentences is None else inputs.sentences(settings.sentences)
        ),
        "pairs": pairs,
        "prompts": _wording(settings.prompts, experiments),
        "cells": cells,
        "confirm_from": None,
    }
    return Settings.parse(settings.model_dump() | resolved), experiments


def layers_of(given: list[str], model: ModelInfo) -> list[int]:
    layers = set()
    for text in given:
        match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", text.strip())
        if not match:
            raise InputError(
                f"cannot read the layer {text!r}: expected a block from 0, or a share. Try --layers 12,66%."
            )
        layer = int(match[1]) if match[1] else round(float(match[2]) / 100 * (model.layers - 1))
        if layer >= model.layers or float(match[2] or 0) > 100:
            raise InputError(
                f"layer {text} is out of range: this model has layers 0-{model.layers - 1}. Try --layers 66%."
            )
        layers.add(layer)
    return sorted(layers)


def _earlier(folder: str) -> dict[str, Any]:
    with Store(folder) as store:
        if not store.get("cells"):
            raise InputError(f"{folder} has chosen no cell yet. Finish that run first.")
        return {
            "cells": store.get("cells"),
            "concepts": store.get("settings")["concepts"],
            "choosing": store.get("choosing"),
        }


def _pairs(given: Any) -> dict[str, list[list[str]]] | None:
    if given is None:
        return None
    found = (
        inputs.builtin("pairs")
        if given == "builtin"
        else inputs.read_yaml(given)
        if isinstance(given, str)
        else given
    )
    if not isinstance(found, Mapping):
        raise InputError("pairs must map each name to its pairs of texts.")
    pairs = {}
    for name, listed in zip(
        inputs.words(list(found), "pairs' names", keep_case=True), found.values(), strict=True
    ):
        listed = (
            [listed] if listed and isinstance(listed, list | tuple) and isinstance(listed[0], str) else listed
        )
        if not isinstance(listed, list | tuple) or not listed or not all(_is_pair(pair) for pair in listed):
            raise InputError(
                f"the pairs for {name!r} must each be two different texts: [with the quality, without it]."
            )
        pairs[name] = [list(pair) for pair in listed]
    return pairs


def _is_pair(pair: Any) -> bool:
    texts = isinstance(pair, list | tuple) and all(isinstance(text, str) and text.strip() for text in pair)
    return texts and len(pair) == len(set(pair)) == 2


def _wording(given: Any, experiments: list[Experiment]) -> dict[str, Any]:
    wording = {"instrument": inputs.builtin("instrument")} | {each.name: each.wording for each in experiments}
    changes = inputs.read_yaml(given) if isinstance(given, str) else given or {}
    if not isinstance(changes, Mapping):
        raise InputError("prompts must be a YAML file, or map each experiment to its wording.")
    for name, change in changes.items():
        if name in wording:
            wording[name] = _replaced(wording[name], change, name)
        elif name not in BUILTIN:
            raise unknown("experiment in the prompts", name, [*wording, *BUILTIN])
    return wording


def _replaced(old: Any, new: Any, where: str) -> Any:
    """New wording must have the old one's shape, spans and fields: without them a trial tests something else."""
    if isinstance(old, Mapping):
        if not isinstance(new, Mapping):
            raise InputError(f"{where} in the prompts must hold keys such as {next(iter(old))!r}.")
        for key in new:
            if key not in old:
                raise unknown(f"prompt of {where}", key, old)
        return {
            key: _replaced(value, new[key], f"{where}.{key}") if key in new else value
            for key, value in old.items()
        }

    def shape(value: Any) -> str:
        if isinstance(value, list) and value and len({type(item) for item in value}) == 1:
            return {str: "a list of texts", dict: "a list of turns"}.get(type(value[0]), "something else")
        return "a text" if isinstance(value, str) else "something else"

    if shape(new) != shape(old):
        raise InputError(f"the prompt {where} must be {shape(old)}, but it is {shape(new)}.")
    for mark in re.findall(r"<</?[\w-]+>>|\{\w+\}", str(old)):
        if mark not in str(new):
            kind = "field" if mark[0] == "{" else "span mark"
            raise InputError(
                f"the prompt {where} lacks its {kind} {mark}. Put it where it belongs; see docs/wording.md."
            )
    return new
