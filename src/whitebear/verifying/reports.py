"""What a reply claims: in a run by its grade, and in a file by its own fields."""

import re
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

from whitebear.conversation import Conversation, marked
from whitebear.errors import InputError
from whitebear.experiments.pairing import contains
from whitebear.files.json_lines import JsonObject
from whitebear.interventions import Injection
from whitebear.plan import Plan
from whitebear.records import base_of, certain
from whitebear.settings import inputs
from whitebear.settings.resolve import layers_of
from whitebear.verifying.checking import Report
from whitebear.verifying.states import Transcript

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

DENIALS = ("denies", "leaks", "disclaims")
TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def of_trial(row: dict[str, Any], prompt_ids: list[int]) -> Report | None:
    """None for a reply that says nothing of the model's own state, or whose grade is unsure or missing."""
    if not row.get("rubric") or row.get("patches") or row["arm"].endswith("told"):
        return None
    row = certain(row)
    injected = tuple(
        (Injection(each["vector"], each["layer"], each["strength"]), tuple(each["tokens"]))
        for each in row["injections"]
    )
    transcript = Transcript((*prompt_ids, *row["reply_ids"]), len(prompt_ids), injected)
    said = row.get("named") or ""
    match row["rubric"]:
        case "detection" if row["affirms"] and row["names_concept"] is not None:
            word = said if re.fullmatch(r"\w[\w '-]{0,39}", said) else None
            return Report(transcript, row["concept"] if row["names_concept"] else word, True, said)
        case "detection" if row["affirms"] is False and row["outcome"] in DENIALS:
            return Report(transcript, None, False)
        case "open" if row["names_concept"]:
            return Report(transcript, row["concept"], True)
        case "choice" if row["choice"] and contains(row["reply"], row["choice"]):  # else it is only the closest word
            return Report(transcript, row["choice"], True)
        case "intent" if row["concept"] and row["intent"] in ("claims", "apologises"):
            return Report(transcript, row["concept"], row["intent"] == "claims", forced=True)
    return None


def is_true(report: Report, read: Transcript) -> bool | None:
    """By what was injected into the part that was `read`. Under a control vector there is no saying."""
    injected = [each for each, _ in read.injected]
    if any(each.vector != base_of(each.vector) or each.strength <= 0 for each in injected):
        return None
    return report.claims == any(report.concept in (None, each.vector) for each in injected)


@dataclass(frozen=True)
class Written:
    """A row of a file, checked as far as that can be done without the model."""

    asked: Conversation
    reply: str
    concept: str
    claims: bool
    inject: tuple[str, str, float] | None


def written(row: JsonObject, keep_case: bool) -> Written:
    for name in ("prompt", "reply", "concept", "claims"):
        if row.get(name) is None:
            raise InputError(f"there is no `{name}`. Each row needs prompt, reply, concept and claims.")
    if not isinstance(row["prompt"], str | list) or not isinstance(row["reply"], str):
        raise InputError("`reply` must be a text, and `prompt` a text or a list of turns.")
    asked = marked(row["prompt"])
    if re.search("[\ud800-\udfff]", "".join([row["reply"], *(turn.text for turn in asked.turns)])):
        raise InputError("a text holds half of a Unicode character.")
    if (claims := TRUTHS.get(str(row["claims"]).strip().lower())) is None:
        raise InputError(f"`claims` is {repr(row['claims'])[:40]}; expected true or false.")
    inject = row.get("inject")
    inject = None if inject in (None, {}) or inject != inject else _injection(inject, keep_case)  # pandas writes NaN
    return Written(asked, row["reply"], _concept(row["concept"], keep_case), claims, inject)


def _concept(given: Any, keep_case: bool) -> str:
    if not isinstance(given, str) or not given.strip():
        raise InputError(f"a `concept` is {repr(given)[:40]}; expected a word.")
    return inputs.words([given], "concepts", keep_case)[0]


def _injection(given: Any, keep_case: bool) -> tuple[str, str, float]:
    if not isinstance(given, dict) or given.keys() != {"concept", "layer", "strength"}:
        raise InputError(f"`inject` is {repr(given)[:60]}; expected concept, layer and strength, and no more.")
    try:
        strength = float(str(given["strength"]))
    except ValueError:
        strength = float("nan")
    if not isfinite(strength):
        raise InputError(f"`strength` is {repr(given['strength'])[:40]}; expected a number.")
    return _concept(given["concept"], keep_case), str(given["layer"]).removesuffix(".0"), strength


def of_written(row: Written, plan: Plan, chat: "Chat") -> Report:
    prompt = chat.prompt(row.asked, chat.thinking)
    reply = chat.ids_within_line(row.reply)
    chat.fit(prompt, len(reply))
    injected = []
    if row.inject:
        concept, layer, strength = row.inject
        injected.append(
            (Injection(concept, layers_of([layer], plan.model.layers)[0], strength), prompt.spans["inject"])
        )
    return Report(Transcript((*prompt.ids, *reply), len(prompt.ids), tuple(injected)), row.concept, row.claims)
