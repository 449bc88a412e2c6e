"""Prior injection

After Pearson-Vogel et al. (arXiv 2602.20031): a concept is injected during one exchange, and the questions come after
it has ended. Identification is by letter, from a table that is shown afterwards, so the vector cannot write the answer.
"""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from scipy.special import expit

from whitebear.claims import Claim, Need
from whitebear.conversation import Conversation, conversation, fill
from whitebear.experiments import Analysis, choice, nulls
from whitebear.experiments.controls import yes_bias
from whitebear.experiments.pairing import others_for
from whitebear.experiments.sweep import clear, clear_first
from whitebear.experiments.tables import arm, peaks
from whitebear.findings import show
from whitebear.lab import ALWAYS, STANDARD, Lab
from whitebear.records import Answers, Cell, Trial
from whitebear.stats import Interval

ARMS = {**dict.fromkeys(("concept", "neutral", "told", "yes-bias"), ALWAYS), "screen": STANDARD}
LETTERS = Answers(("A", "B", "C"))
LARGE = 0.05


def run(lab: Lab) -> Analysis:
    # One cell serves both claims, so the sweep reads both the table and P(yes).
    pilot, sweep, swept = choice.start_sweep(lab, _trial, ("trial", "identify", "told"))
    detected = _detections(lab, "sweep", lab.choosing, list(sweep.cells))
    cell = sweep.choose(pd.concat([swept, detected]), _rank)

    found = choice.confirm(pilot, _trial, sweep, swept, cell)
    questions = {kind: lab.wording[kind] for kind in ("detection", "inverted")}
    bias = yes_bias.measure(lab, partial(_ask, lab), questions, cell)
    rise = yes_bias.rise_in_yes(_detections(lab, "confirm", lab.look(yes_bias.ARMS, cheap=True).concepts, [cell]))
    recalls = _recalls(rise, bias, [*found.needs, sweep.no_lead(detected, choice.lift, cell, nulls.NOTICING)])
    identifies = choice.claim(
        "identifies", "After an injection has ended, can it pick the concept from a table?", found
    )
    return Analysis(
        claims=[recalls, identifies],
        method="A concept vector was added during one exchange only. Afterwards we read the probability of yes to"
        " whether a thought had been injected, and of the concept's letter in a rotated table of three."
        f" {found.method()}",
        figures=[*choice.figures("identifies", found), bias.figure(["recalls"])],
        measures=choice.measures(found.rows),
        depth=peaks(found.by_layer),
    )


def _rank(rows: pd.DataFrame, usable: int) -> tuple[float, ...]:
    """A large lift of the right letter, else a large rise in P(yes), else any lift."""
    letter, yes = choice.lift(arm(rows, "concept")), choice.lift(arm(rows, "yes-bias"))
    large_letter, large_yes = (size if size >= LARGE else 0 for size in (clear(letter), clear(yes)))
    return large_letter, large_yes, *clear_first(letter, usable)


def _recalls(rise: Interval, bias: yes_bias.YesBias, needs: Sequence[Need]) -> Claim:
    # No set-up is tried for this: a lower temperature would only raise it.
    full = bias.clean > 1 - nulls.NOTICING
    room = Need(not full, f"With nothing injected P(yes) is {show(bias.clean)}, which leaves no room.", unable=full)
    return Claim(
        "recalls",
        "After an injection has ended, does it say that there was one?",
        "rise in P(yes)",
        rise,
        nulls.NOTICING,
        f"Unrelated questions predict a rise of {show(bias.predicted_rise)}.",
        [bias.confound()],
        [*needs, nulls.answers_validly(bias.mass), room],
        floor=nulls.READOUT_FLOOR,
        arms=yes_bias.ARMS,
    )


def _ask(lab: Lab, question: str) -> Conversation:
    return conversation(lab.wording["trial"], question=question)


def _detections(lab: Lab, stage: str, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    question = [("detection", lab.wording["detection"])]
    rows = yes_bias.read(lab, stage, "yes-bias", partial(_ask, lab), question, concepts, cells)
    return rows.assign(score=expit(rows.log_odds) - expit(rows.clean))


def _trial(lab: Lab, name: str, word: str, right: int, cell: Cell | None) -> Trial:
    table = others_for(lab, word, 2)
    table.insert(right, word)
    a, b, c = table
    question = fill(lab.wording["neutral" if name == "neutral" else "identify"], a=a, b=b, c=c)
    if name == "told":
        question = fill(lab.wording["told"], word=word, question=question, a=a, b=b, c=c)
    asked = _ask(lab, question)
    return Trial(name, word, asked, LETTERS, cell.inject(word) if cell else (), tags={"right": right})
