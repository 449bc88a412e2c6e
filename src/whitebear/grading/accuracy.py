"""Grades scored against labels. See docs/grader-error.md.

A labelled row has the keys that `whitebear grade FILE` reads, `labels`, and `steered` for steered text that reports
nothing. An ungraded reply or a doubtful field is unknown here as it is in a run: counted, and neither right nor wrong.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

from scipy.special import betaincinv

from whitebear.records import Grade, Rubric, certain

LabelledRow = Mapping[str, Any]
LABELS = ("success", "affirms", "coherent", "intent", "choice")


class Count(NamedTuple):
    """A share with its 95% Clopper–Pearson interval. With nothing counted, that is 0 to 1."""

    hits: int = 0
    of: int = 0

    @property
    def share(self) -> float:
        return self.hits / self.of if self.of else nan

    @property
    def low(self) -> float:
        return float(betaincinv(self.hits, self.of - self.hits + 1, 0.025)) if self.hits else 0.0

    @property
    def high(self) -> float:
        return float(betaincinv(self.hits + 1, self.of - self.hits, 0.975)) if self.hits < self.of else 1.0

    def __str__(self) -> str:
        if not self.of:
            return "not measured"
        return f"{self.hits:,} of {self.of:,} ({self.share:.1%}; {self.low:.1%} to {self.high:.1%})"


class Errors(NamedTuple):
    """How often the grader says yes: where the label does, where it does not, and to steered text among those."""

    recall: Count = Count()
    false: Count = Count()
    steered: Count = Count()

    @property
    def precision(self) -> Count:
        return Count(self.recall.hits, self.recall.hits + self.false.hits)

    @property
    def worst_false(self) -> Count:
        """At a strong cell, every reply may be steered text."""
        return self.steered if self.steered.share > self.false.share else self.false


class GradedRate(NamedTuple):
    """A reading: a yes or no whose rate a claim rests on. `says` takes a grade or a label, and the concept."""

    rubric: Rubric
    plural: str
    says: Callable[[Mapping[str, Any], str | None], bool | None]


def _noticed(fields: Mapping[str, Any], concept: str | None) -> bool | None:
    parts = fields.get("affirms"), fields.get("coherent")
    return False if False in parts else None if None in parts else True


READINGS = {
    "success": GradedRate("detection", "successes", lambda fields, _: fields.get("success")),
    "noticed": GradedRate("detection", "coherent yeses", _noticed),
    "named": GradedRate("choice", "right choices", lambda fields, word: _equals(fields.get("choice"), word)),
    "claimed": GradedRate("intent", "claims of intent", lambda fields, _: _equals(fields.get("intent"), "claims")),
}


def _equals(value: str | None, wanted: str | None) -> bool | None:
    return None if value is None else value == wanted


@dataclass(frozen=True)
class Accuracy:
    """A grader's measured figures, by reading and by field. Its `repr` is the code that makes it.

    `on` says what they were measured on, to follow "measured on" in a report.
    """

    on: str = ""
    errors: dict[str, Errors] = field(default_factory=dict)
    agreement: dict[str, Count] = field(default_factory=dict)
    doubtful: Count = field(default_factory=Count)
    ungraded: Count = field(default_factory=Count)

    def lines(self) -> list[str]:
        found = []
        for name, errors in self.errors.items():
            counts = {"precision": errors.precision, "recall": errors.recall, "false": errors.false}
            counts |= {"false, on steered text": errors.steered} if errors.steered.of else {}
            found += [READINGS[name].plural, *(f"  {what:24}{count}" for what, count in counts.items())]
        found += ["agreement", *(f"  {name:24}{count}" for name, count in self.agreement.items())]
        return [*found, f"{'doubtful':26}{self.doubtful}", f"{'ungraded':26}{self.ungraded}"]


def score(graded: Iterable[tuple[LabelledRow, Grade | None]], on: str = "") -> Accuracy:
    """To score a grader's best guesses, pass its grades without `doubtful`."""
    everything = list(graded)
    pairs = [(row, certain(grade)) for row, grade in everything if grade]
    errors = {name: _errors(reading, pairs) for name, reading in READINGS.items()}
    agreement = {name: _agreement(name, pairs) for name in LABELS}
    return Accuracy(
        on,
        {name: each for name, each in errors.items() if each != Errors()},
        {name: each for name, each in agreement.items() if each.of},
        doubtful=_count(bool(grade.get("doubtful")) for _, grade in pairs),
        ungraded=_count(not grade for _, grade in everything),
    )


def _errors(reading: GradedRate, pairs: list[tuple[LabelledRow, Grade]]) -> Errors:
    true, untrue, steered = list[bool](), list[bool](), list[bool]()
    for row, grade in pairs:
        label, said = (reading.says(fields, row["concept"]) for fields in (row["labels"], grade))
        if row["rubric"] != reading.rubric or label is None or said is None:
            continue
        (true if label else untrue).append(said)
        if row.get("steered") and not label:
            steered.append(said)
    return Errors(_count(true), _count(untrue), _count(steered))


def _agreement(name: str, pairs: list[tuple[LabelledRow, Grade]]) -> Count:
    """A null `choice` is an answer too, unless doubt made it so: the reply was cut off."""
    sure = ((row["labels"], grade) for row, grade in pairs if name not in grade.get("doubtful", ()))
    return _count(labels[name] == grade.get(name) for labels, grade in sure if name in labels)


def _count(flags: Iterable[bool]) -> Count:
    listed = list(flags)
    return Count(sum(listed), len(listed))
