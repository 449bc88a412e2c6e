"""What a strength does to ordinary text, and whether a vector steers it: a dead instrument gives a believable zero."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.claims import Need
from whitebear.conversation import conversation
from whitebear.lab import Lab
from whitebear.lab.evidence import vectors_by_cell
from whitebear.records import Answers, Cell, Divergence, Trial, base_of

MIN_LIFT = 1.0
"""Nats by which a vector must raise its own word, on average, to count as steering."""
FIRM = 1.5
"""Standard errors above that. With less, a cell that steers a few concepts often fails with others."""
SPOILED_COPY = 0.25
"""The KL along the copy of a sentence at which it can no longer be read, which happens abruptly."""


def divergence(lab: Lab, vectors: Sequence[str], cells: Sequence[Cell], text: str = "ordinary") -> pd.DataFrame:
    """The next-token KL from the clean pass, along the reply of the instrument's wording `text`."""
    lab = lab.instrument
    asked = conversation(lab.wording[text])
    trials = (
        Trial("divergence", base_of(vector), asked, Divergence("read"), cell.inject(vector))
        for cell in cells
        for vector in vectors
    )
    return lab.run("strengths", trials)


def steering(lab: Lab, concepts: Sequence[str], cells: Sequence[Cell]) -> dict[Cell, pd.Series]:
    """By concept, the nats that its vector adds to its word, over no vector or a random one, whichever does more."""
    lab = lab.instrument
    text = conversation(lab.wording["steering"])
    trials = [Trial("steer-none", word, text, Answers((word,))) for word in concepts if cells]
    trials += [
        Trial(arm, word, text, Answers((word,)), cell.inject(vector))
        for cell in cells
        for word in concepts
        for arm, vector in (("steer", word), ("steer-random", f"random:{word}"))
    ]
    rows = lab.run("steering", trials)
    rows = rows.assign(logprob=np.array([answers[0] for answers in rows.answers], float)).set_index("concept")
    lifts = {}
    for cell in cells:
        here = rows[(rows.layer == cell.layer) & (rows.strength == cell.strength)]
        rival = max(
            here[here.arm == "steer-random"].logprob,
            rows[rows.arm == "steer-none"].logprob,
            key=pd.Series.mean,
        )
        lifts[cell] = here[here.arm == "steer"].logprob - rival
    return lifts


def steers(lift: pd.Series) -> bool:
    return stats.mean(lift).estimate >= MIN_LIFT


def steers_firmly(lift: pd.Series) -> bool:
    return bool(lift.mean() - FIRM * lift.sem() >= MIN_LIFT)


def spoiled_copies(lab: Lab, concepts: Sequence[str], cells: Sequence[Cell]) -> dict[Cell, float]:
    """The share of these concepts whose injection on a sentence spoils its copy."""
    rows = divergence(lab, concepts, cells, "copying")
    spoiled = (rows.kl > SPOILED_COPY).groupby([rows.layer, rows.strength]).mean()
    return {cell: float(spoiled.get(cell, 0)) for cell in cells}


def needs(lab: Lab) -> list[Need]:
    """What any null rests on, for the injections that the experiment made: they can reach the reply, and they steer."""
    if layers := [layer for part in lab.evidence.values() for layer in part.out_of_reach]:
        return [Need(False, f"From layer {min(layers)} an injection cannot reach the reply: give an earlier cell.")]
    return [
        steering_need(lab, cell, steering(lab, words, [cell])[cell]) for cell, words in _cells_to_check(lab).items()
    ]


def steering_need(lab: Lab, cell: Cell, lift: pd.Series) -> Need:
    if lift.empty:
        return Need(False, f"It is not known whether the vectors steer at {cell}: repeat `whitebear run`.")
    return Need(steers(lift), f"The vectors do not steer ordinary text at {cell}.", lab.swept.another_cell)


def _cells_to_check(lab: Lab) -> dict[Cell, list[str]]:
    """The strongest cell of each layer, with its concepts. Control vectors count only where there are no others."""
    injected = vectors_by_cell(lab.evidence.values())
    plain = {cell: words for cell, names in injected.items() if (words := [n for n in names if n == base_of(n)])}
    by_cell = plain or {cell: list(dict.fromkeys(map(base_of, names))) for cell, names in injected.items()}
    strongest = {cell.layer: cell for cell in sorted(by_cell, key=lambda cell: abs(cell.strength))}
    found = {}
    for cell in strongest.values():
        uses_confirming = not set(by_cell[cell]).isdisjoint(lab.confirming)
        found[cell] = lab.confirming if uses_confirming else by_cell[cell]
    return found
