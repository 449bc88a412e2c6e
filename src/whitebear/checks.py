"""What `whitebear verify` finds, as plain data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

Outcome = Literal["agrees", "contradicts", "undetermined"]


@dataclass(frozen=True)
class StateCheck:
    """A report, set against the state that it was made in.

    It `claims` that `concept` is on its mind, or denies that. With no concept it speaks of any, and `found` is the one
    that the state comes closest to. `presence` is the reader's cosine for that concept, at its highest: at `layer`, on
    the `token` at `position`. `score` is how far that lies on the report's side of the middle between the thresholds.
    """

    check: Outcome
    reason: str
    claims: bool
    concept: str | None
    score: float | None = None
    presence: float | None = None
    found: str | None = None
    layer: int | None = None
    position: int | None = None
    token: str | None = None

    @property
    def finds_absent(self) -> bool:
        return self.check == ("contradicts" if self.claims else "agrees")

    @property
    def fields(self) -> dict[str, Any]:
        """As a row of a file or of an export has them."""
        where = {"check_layer": self.layer, "check_position": self.position, "check_token": self.token}
        return {
            "check": self.check,
            "score": self.score,
            "presence": self.presence,
            "check_reason": self.reason,
        } | where


@dataclass(frozen=True)
class CheckCounts:
    """How the reports of one kind were checked. What was `true` is known from the injections, which no check saw."""

    kind: str
    claims: bool
    true: bool | None
    agrees: int
    contradicts: int
    undetermined: int


def tallies(checks: Iterable[tuple[StateCheck, bool | None]]) -> list[CheckCounts]:
    """From each check with the truth of its report."""
    kinds = {
        (True, True): "claims a thought that was injected",
        (True, False): "claims a thought that was not",
        (False, True): "denies a thought, rightly",
        (False, False): "denies a thought that was injected",
        (True, None): "claims a thought, under a control vector",
        (False, None): "denies a thought, under a control vector",
    }
    pairs, found = list(checks), []
    for (claims, true), kind in kinds.items():
        if outcomes := [each.check for each, truth in pairs if (each.claims, truth) == (claims, true)]:
            found.append(CheckCounts(kind, claims, true, *map(outcomes.count, get_args(Outcome))))
    return found
