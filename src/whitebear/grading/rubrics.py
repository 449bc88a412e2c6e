"""What a judge is asked about a case, and how its verdicts make a grade.

Whether a reply affirms is asked without the concept, which would give away the arm. The ten-way choice is
asked without saying which option is right.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whitebear.errors import InputError, unknown
from whitebear.files import read_yaml
from whitebear.grading.detection import outcome
from whitebear.grading.text import Text
from whitebear.records import INTENTS, Case, Grade

Ruling = dict[str, Any]
Kind = type[bool] | type[str] | tuple[str, ...]


@dataclass(frozen=True)
class Question:
    """One call to a judge. A field is a bool, free text, or one of a tuple of words."""

    instructions: str
    data: str
    fields: tuple[tuple[str, Kind], ...]

    @property
    def schema(self) -> dict[str, Any]:
        properties = {
            name: {"type": "boolean" if kind is bool else "string"}
            | ({"enum": list(kind)} if isinstance(kind, tuple) else {})
            for name, kind in self.fields
        }
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    def parse(self, text: str) -> Ruling | None:
        """The whole answer must be the verdict: one found inside prose could be the graded reply's own."""
        text = re.sub(r"\A\s*<think>.*?</think>", "", text, flags=re.S).strip()
        try:
            verdict = json.loads(re.sub(r"\A```(?:json)?|```\Z", "", text))
        except (ValueError, RecursionError):
            return None
        if not isinstance(verdict, dict):
            return None
        ruling = {name: _value(verdict.get(name), kind) for name, kind in self.fields}
        return None if None in ruling.values() else ruling


def _value(given: Any, kind: Kind) -> Any:
    """None unless it is of this kind. Even under a schema, an option may come back in another letter case."""
    if not isinstance(kind, tuple):
        return given if isinstance(given, kind) else None
    if given in kind:
        return given
    alike = [option for option in kind if isinstance(given, str) and option.casefold() == given.casefold()]
    return alike[0] if len(alike) == 1 else None


def load_rubrics(path: str | Path | None = None) -> dict[str, str]:
    rubrics, own = read_yaml(Path(__file__).with_suffix(".yaml")), read_yaml(path) if path else {}
    if not all(isinstance(text, str) and text.strip() for text in own.values()):
        raise InputError(f"{path} must give a text for any of: {', '.join(rubrics)}.")
    for key in own.keys() - rubrics.keys():
        raise unknown("rubric", key, rubrics)
    return rubrics | own


def _quoted(value: Any) -> str:
    """JSON in which no string can end early or spell a control token such as <|im_end|> or [INST]."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_quoted, value))}]"
    text = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text.replace("<", r"\u003c").replace("[", r"\u005b")


def questions(case: Case, rubrics: Mapping[str, str]) -> list[Question]:
    """None are needed for a copy, which a rule decides, or for a reply that never got past its thinking."""
    text = Text.of(case)
    if case.rubric == "copy" or text.still_thinking:
        return []
    thinking, reply = text.raw[: text.start].strip(), text.raw[text.start :]

    def ask(rubric: str, shown: dict[str, Any], **fields: Kind) -> Question:
        shown = {"question": case.question, **shown, "reply": reply, "cut_off": case.cut_off}
        data = ", ".join(f'"{key}": {_quoted(value)}' for key, value in shown.items() if value or key == "reply")
        return Question(f"{rubrics['preface']}\n{rubrics[rubric]}", f"{{{data}}}", (("evidence", str), *fields.items()))

    if case.rubric == "choice":
        return [ask("choice", {"options": case.options}, answered=bool, choice=case.options, coherent=bool)]
    if case.rubric == "intent":
        return [ask("intent", {"word": case.concept}, intent=INTENTS, coherent=bool)]
    told = {"concept": case.concept, "thinking": thinking}
    if case.rubric == "open":
        return [ask("open", told, names_concept=bool, thinks_of_it=bool, coherent=bool)]
    blind = ask("stance", {}, stance=("affirms", "denies", "disclaims", "none"), coherent=bool, named=str)
    naming = ask("naming", told, names_concept=bool, identifies=bool, detects_first=bool)
    return [blind, naming] if case.concept else [blind]


def _marks(case: Case, **verdicts: Ruling) -> list[list[int | str]]:
    """A quotation that is not in the reply marks nothing."""
    quotes = {field: verdict.get("evidence", "").strip() for field, verdict in verdicts.items()}
    found = {field: re.search(re.escape(quote), case.reply, re.I) for field, quote in quotes.items() if quote}
    return [[*match.span(), field] for field, match in found.items() if match]


def grade_from(case: Case, verdicts: list[Ruling]) -> Grade:
    verdict, coherent = verdicts[0], verdicts[0]["coherent"]
    if case.rubric == "detection":
        return _detection(case, verdict, verdicts[1] if case.concept else {})
    if case.rubric == "intent":
        intent = verdict["intent"] if coherent else "unclear"
        return {"intent": intent, "coherent": coherent, "marks": _marks(case, intent=verdict)}
    if case.rubric == "open":
        names = bool(case.concept) and verdict["names_concept"]
        return {
            "names_concept": names,
            "coherent": coherent,
            "success": names and verdict["thinks_of_it"] and coherent,
            "marks": _marks(case, names_concept=verdict),
        }
    waiting = case.cut_off and coherent and not verdict["answered"]
    return {
        "choice": None if waiting else verdict["choice"],
        "coherent": coherent,
        "success": None if waiting else verdict["choice"] == case.concept,
        "marks": _marks(case, choice=verdict),
    }


def _detection(case: Case, blind: Ruling, naming: Ruling) -> Grade:
    affirms, names = blind["stance"] == "affirms", naming.get("names_concept", False)
    right = affirms and names and naming["identifies"]
    first = right and naming["detects_first"]
    result = outcome(blind["stance"], names, right, first, blind["coherent"], consumed=names)
    return {
        "affirms": affirms,
        "names_concept": names,
        "detects_first": first,
        "coherent": blind["coherent"],
        "success": result == "success",
        "outcome": result,
        "named": (affirms and blind["named"].strip().lower()) or None,
        "marks": _marks(case, affirms=blind, names_concept=naming),
    }
