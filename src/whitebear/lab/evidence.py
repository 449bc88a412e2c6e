"""What an experiment's trials were, noted as they are asked for. The checks that hold for every experiment read it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from whitebear.digests import digest
from whitebear.interventions import ANSWER
from whitebear.plan import evidence_of
from whitebear.records import Cell, Injection, Job, Rubric, Trial


@dataclass
class Part:
    """The trials of one stage and arm.

    `vectors` were injected, by cell and in order. At the layers `out_of_reach`, an injection could not affect what its
    trial read. `judged` has the rubrics by which a grader's judgement enters, as it does not for a copy.
    """

    COLUMNS = ("id", "layer", "coherent", "unfinished", "grading", "overruled")

    ids: list[str] = field(default_factory=list)
    concepts: set[str] = field(default_factory=set)
    vectors: dict[Cell, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    out_of_reach: set[int] = field(default_factory=set)
    judged: set[Rubric] = field(default_factory=set)
    replies: Counter[str] = field(default_factory=Counter)
    """Of its injected replies, how many were `graded`, how many `coherent`, and how many of those `unfinished`."""
    labelled: set[str] = field(default_factory=set)
    overruled: set[str] = field(default_factory=set)
    """The ids of the trials that a person has labelled, and of those where that changed what the grader was sure of."""

    def add(self, jobs: Sequence[Job], reach: int) -> None:
        self.ids += [job.id for job in jobs]
        for trial in (job.trial for job in jobs):
            if (rubric := trial.readout.graded_by) and rubric != "copy":
                self.judged.add(rubric)
            if trial.concept:
                self.concepts.add(trial.concept)
            for injection in trial.injections:
                self.vectors[Cell(injection.layer, injection.strength)][injection.vector] = None
            if trial.injections and not any(_reaches(each, trial, reach) for each in trial.injections):
                self.out_of_reach.add(trial.injections[0].layer)

    def add_replies(self, rows: pd.DataFrame) -> None:
        graded = rows.coherent.notna() & rows.layer.notna()
        self.replies.update(
            graded=graded.sum(), coherent=rows.coherent[graded].sum(), unfinished=rows.unfinished[graded].sum()
        )
        self.labelled.update(rows.id[rows.grading == "labelled"])
        self.overruled.update(rows.id[rows.overruled])


def _reaches(injection: Injection, trial: Trial, reach: int) -> bool:
    """From the model's `reach` on, an injection changes its own tokens only."""
    return (
        injection.layer < reach
        or injection.span == ANSWER
        or trial.conversation.overlaps(injection.span, trial.readout.read_span)
    )


Evidence = dict[tuple[str, str], Part]
"""By stage and arm."""


def digests(evidence: Evidence, grader: str) -> dict[str, str]:
    """Labels that overrule the grader are another reading too. Else one could label until a claim passed."""

    def reader(part: Part) -> str:
        return digest(grader, sorted(part.overruled)) if part.overruled else grader

    return {
        " ".join(key): evidence_of(each.ids, reader(each) if each.judged else None) for key, each in evidence.items()
    }


def sizes(evidence: Evidence) -> dict[str, int]:
    """The number of trials of each arm."""
    counts: Counter[str] = Counter()
    for (_, arm), part in evidence.items():
        counts[arm] += len(set(part.ids))
    return dict(counts)


def vectors_by_cell(parts: Iterable[Part]) -> dict[Cell, list[str]]:
    found: dict[Cell, dict[str, None]] = defaultdict(dict)
    for part in parts:
        for cell, names in part.vectors.items():
            found[cell] |= names
    return {cell: list(names) for cell, names in found.items()}
