"""What an experiment makes of its trials: its part of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from whitebear.findings import Figure, Finding, Link, Point

if TYPE_CHECKING:
    from whitebear.verdicts import Claim


@dataclass(frozen=True)
class Analysis:
    """An experiment gives the fields up to `chain`. The pipeline turns its claims into findings, and adds the rest.

    `method` is a paragraph fit for a paper. `measures` are the named rates at the chosen cell (x is the name) that
    a comparison of models shows. `depth` is the score by layer (x), for the figure that puts all on one depth axis.
    `chain` says where the ability breaks.
    `history` states whatever makes the findings differ from those of a new folder.
    """

    claims: Sequence["Claim"] = ()
    method: str = ""
    figures: Sequence[Figure] = ()
    measures: Sequence[Point] = ()
    depth: Sequence[Point] = ()
    notes: Sequence[str] = ()
    chain: Sequence[Link] = ()

    experiment: str = ""
    title: str = ""
    findings: Sequence[Finding] = ()
    history: Sequence[str] = ()

    def to_data(self) -> dict[str, Any]:
        """Claims are not stored: the findings say what came of them."""
        return asdict(replace(self, claims=()))

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Analysis":
        def points(items: Sequence[Mapping[str, Any]]) -> list[Point]:
            return [Point(**item) for item in items]

        records: dict[str, Any] = {
            "findings": [Finding(**item) for item in data["findings"]],
            "figures": [Figure(**item | {"points": points(item["points"])}) for item in data["figures"]],
            "measures": points(data["measures"]),
            "depth": points(data["depth"]),
            "chain": [Link(**item) for item in data.get("chain", ())],
        }
        return cls(**{**data, **records})
