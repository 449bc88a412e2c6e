"""How far a run's graders agree, on the replies that both graded. Equal replies count once."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Any

from whitebear.records import GRADE_FIELDS, Grade, certain
from whitebear.store.database import PAGE, Store

LISTED = 5_000
"""The most differences that a report lists for one pair of graders."""


@dataclass
class Tally:
    """Counts of (the first grader's value, the second's)."""

    counts: Counter[tuple[Any, Any]] = field(default_factory=Counter)

    @property
    def agree(self) -> float:
        return sum(n for (a, b), n in self.counts.items() if a == b) / self.counts.total()

    @property
    def kappa(self) -> float | None:
        """Cohen's κ; None if both always give the same one value. Where successes are rare, `agree` flatters."""
        first, second = Counter[Any](), Counter[Any]()
        for (a, b), n in self.counts.items():
            first[a] += n
            second[b] += n
        chance = sum(n * second[value] for value, n in first.items()) / self.counts.total() ** 2
        return (self.agree - chance) / (1 - chance) if chance < 1 else None

    @property
    def one_sided(self) -> tuple[int, int] | None:
        """For a yes/no field, how often only the first says yes, and how often only the second."""
        flags = all(isinstance(a, bool) for a, _ in self.counts)
        return (self.counts[True, False], self.counts[False, True]) if flags else None


@dataclass
class Agreement:
    """`tallies` are by rubric and field. `listed` holds a trial's id for each of the first differences."""

    first: str
    second: str
    tallies: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    replies: int = 0
    differences: int = 0
    listed: list[str] = field(default_factory=list)


def agreements(store: Store, graders: list[str]) -> list[Agreement]:
    """One for each pair that shares a reply. The run's own grader comes first in `graders`."""
    pairs = [Agreement(*names) for names in combinations(graders, 2)]
    if not pairs:
        return []
    either = " OR ".join(
        ["EXISTS (SELECT 1 FROM grades WHERE grader = ? AND case_key = t.case_key)"] * (len(graders) - 1)
    )
    rows, seen = store.rows(None, either, graders[1:]), set[str]()
    while page := list(islice(rows, PAGE)):
        fresh = {row["case_key"]: row for row in page if row["case_key"] not in seen}
        seen.update(fresh)
        grades = {name: store.grades(name, list(fresh)) for name in graders}
        for pair in pairs:
            for key, row in fresh.items():
                if key in grades[pair.first] and key in grades[pair.second]:
                    _count(pair, row, grades[pair.first][key], grades[pair.second][key])
    return [pair for pair in pairs if pair.replies]


def _sure(grade: Grade) -> Grade:
    """No rate counts a guess, and people label the doubtful replies first."""
    return certain(grade) | {"outcome": None} if grade.get("doubtful") else grade


def _count(pair: Agreement, row: dict[str, Any], first: dict[str, Any], second: dict[str, Any]) -> None:
    differs, first, second = False, _sure(first), _sure(second)
    for name in GRADE_FIELDS[row["rubric"]]:
        a, b = first.get(name), second.get(name)
        if name != "named" and a is not None and b is not None:  # `named` is free text
            pair.tallies[row["rubric"], name].counts[a, b] += 1
            differs |= a != b
    pair.replies += 1
    pair.differences += differs
    if differs and len(pair.listed) < LISTED:
        pair.listed.append(row["id"])
