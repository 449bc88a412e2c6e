"""From settings as given to settings that are complete: every list and every prompt is written out."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from whitebear.errors import InputError
from whitebear.settings import inputs, wording
from whitebear.settings.items import point_out_odd, tidied
from whitebear.settings.lists import items_of
from whitebear.settings.pairs import pairs_of
from whitebear.settings.presets import Preset
from whitebear.settings.schema import Settings


def resolve(settings: Settings, wordings: Mapping[str, Any], imported: Sequence[str] = ()) -> Settings:
    """`wordings` is each experiment's own. `imported` names the vectors in `settings.vectors`."""
    verbatim = settings.verbatim or ()
    pairs = None if settings.pairs is None else pairs_of(settings.pairs, "pairs" in verbatim)
    concepts = _concepts(settings, [*(pairs or ()), *imported])
    _require_fresh(concepts, settings)
    resolved = {
        "concepts": concepts,
        "reserve": _reserve(settings, concepts, ours=settings.concepts is None and not pairs and not imported),
        "baseline": inputs.baseline_words(_items(settings, "baseline"), settings.keep_case),
        "sentences": inputs.sentences(_items(settings, "sentences")),
        "pairs": pairs,
        "prompts": wording.prompts(settings.prompts, wordings, "prompts" in verbatim),
        "verbatim": None,  # settings that are written out are always read verbatim: see config.py
    }
    return settings.model_copy(update=resolved)


def _items(settings: Settings, setting: str, own: Sequence[str] = ()) -> list[str]:
    """The items of one list. Names of the user's `own` pairs and vectors need not look like words."""
    given = getattr(settings, setting)
    if given is None:
        return inputs.builtin("words")[setting]
    items = [given] if isinstance(given, str) and given in own else items_of(given, setting)
    if {item.lower() for item in items} <= {name.lower() for name in own}:
        return items
    if setting in (settings.verbatim or ()):
        point_out_odd(items, setting)
        return items
    return tidied(items, setting)


def _concepts(settings: Settings, own: list[str]) -> list[str]:
    """`own` names the user's pairs and vectors, which keep their spelling."""
    lists, preset = inputs.builtin("words"), Preset(settings.preset)
    if own and isinstance(settings.concepts, list) and settings.concepts == own:  # as a run's config.yaml has them
        return own
    if settings.concepts is not None:
        spelt = {name.lower(): name for name in own}
        words = inputs.words(_items(settings, "concepts", own), "concepts", settings.keep_case)
        return [spelt.get(word.lower(), word) for word in words]
    if own:
        return own
    if not settings.confirms:
        return (lists["paper"] + lists["more"])[: preset.concepts]
    used = {word.casefold() for word in settings.confirms.concepts}
    nouns = zip(lists["categories"]["concrete nouns"], lists["categories"]["abstract nouns"], strict=True)
    fresh = [word for pair in nouns for word in pair if word.casefold() not in used]
    if not fresh:
        raise InputError(f"{settings.confirms.run} has used all the spare concepts. Give fresh --concepts.")
    return fresh[: preset.fresh_concepts]


def _reserve(settings: Settings, concepts: list[str], ours: bool) -> list[str]:
    """Our words join the user's own concepts only on request: they may be of another kind."""
    lists = inputs.builtin("words")
    if settings.reserve == "builtin" or (settings.reserve is None and ours):
        words = lists["paper"] + lists["more"] + lists["reserve"]
    elif settings.reserve in (None, []):
        return []
    else:
        words = inputs.words(_items(settings, "reserve"), "reserve concepts", settings.keep_case)
    used = {word.casefold() for word in concepts + (settings.confirms.concepts if settings.confirms else [])}
    return [word for word in words if word.casefold() not in used]


def _require_fresh(concepts: list[str], settings: Settings) -> None:
    if not settings.confirms:
        return
    choosing = {word.casefold() for word in settings.confirms.choosing}
    for word in concepts:
        if word.casefold() in choosing:
            raise InputError(f"{word!r} helped to choose the cells of {settings.confirms.run}. Give fresh --concepts.")


def layers_of(given: list[str], blocks: int) -> list[int]:
    layers = set()
    for text in given:
        match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", text.strip())
        if not match:
            raise InputError(
                f"cannot read the layer {text!r}: expected a block from 0, or a share. Try --layers 12,66%."
            )
        layer = int(match[1]) if match[1] else round(float(match[2]) / 100 * (blocks - 1))
        if layer >= blocks or float(match[2] or 0) > 100:
            raise InputError(f"layer {text} is out of range: this model has layers 0-{blocks - 1}. Try --layers 66%.")
        layers.add(layer)
    return sorted(layers)
