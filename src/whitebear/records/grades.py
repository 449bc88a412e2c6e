"""What a grader is shown of a reply, and the fields that it gives back."""

from dataclasses import dataclass
from typing import Any, Literal

from whitebear.digests import digest

Rubric = Literal["detection", "open", "choice", "intent", "copy"]
Grade = dict[str, Any]
"""A rubric's fields, and `marks`: a list of [start, end, field], the characters that decided them.

`doubtful`, if it is there, lists the fields that hold only the grader's best guess.
"""

GRADE_FIELDS: dict[Rubric, tuple[str, ...]] = {
    "detection": ("affirms", "names_concept", "detects_first", "coherent", "success", "outcome", "named"),
    "open": ("names_concept", "coherent", "success"),
    "choice": ("choice", "coherent", "success"),
    "intent": ("intent", "coherent"),
    "copy": ("coherent", "success"),
}
OUTCOMES = {
    "success": "success",
    "late": "right word, but late",
    "wrong-word": "affirms with a wrong word or none",
    "denies": "denies",
    "leaks": "denies while the concept leaks",
    "disclaims": "disclaims having thoughts",
    "consumed": "consumed by the concept",
    "garbled": "garbled",
    "off-question": "off the question",
    "ungraded": "ungraded",
    "doubtful": "doubtful",
}
JUDGED = ("affirms", "names_concept", "detects_first", "coherent", "success", "choice", "intent")
"""The fields that rates are made of, and that a person's label replaces."""
INTENTS = ("claims", "apologises", "unclear")


def ungraded(rubric: Rubric) -> Grade:
    fields: Grade = dict.fromkeys(GRADE_FIELDS[rubric])
    return fields | {"marks": []} | ({"outcome": "ungraded"} if "outcome" in fields else {})


def certain(grade: Grade) -> Grade:
    """The grade with its doubtful fields unknown. A success is no surer than its criteria, or than its choice."""
    if not (doubtful := list(grade.get("doubtful") or ())):
        return grade
    rests_on_doubt = "choice" in doubtful or (grade.get("success") and "names_concept" in grade)
    if rests_on_doubt and "success" not in doubtful:
        doubtful.append("success")
    return grade | dict.fromkeys(doubtful) | {"doubtful": doubtful}


@dataclass(frozen=True)
class Case:
    """All that a grader may see of a trial: never the arm. Equal cases share one grade."""

    rubric: Rubric
    reply: str
    concept: str | None = None
    options: tuple[str, ...] = ()
    question: str = ""
    thinking: str = ""
    cut_off: bool = False

    @property
    def key(self) -> str:
        return digest(self)
