"""Prior injection

After Pearson-Vogel et al. (arXiv 2602.20031): a concept is injected during one exchange, and the questions come after
it has ended. Identification is by letter, from a table that is shown afterwards, so the vector cannot write the answer.
"""

from functools import partial

import pandas as pd
from scipy.special import expit

from whitebear.conversation import fill
from whitebear.experiments import Analysis, choice, nulls
from whitebear.experiments.controls import yes_bias
from whitebear.experiments.pairing import others_for
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.prior_injection import recall
from whitebear.experiments.sweep import clear, clear_first
from whitebear.experiments.tables import arm, peaks
from whitebear.lab import ALWAYS, STANDARD, Lab
from whitebear.records import Answers, Cell, Trial

ARMS = {**dict.fromkeys(("concept", "neutral", "told", "yes-bias"), ALWAYS), "screen": STANDARD}
PROMPTS = ("trial", "identify", "told")
LETTERS = Answers(("A", "B", "C"))
LARGE = 0.05


def run(lab: Lab) -> Analysis:
    # One cell serves both claims, so the sweep reads both the table and P(yes).
    pilot, sweep, swept = choice.start_sweep(lab, trial, PROMPTS)
    asking = Pilot(lab, recall.TASK)
    detected = recall.detections(asking.lab, "sweep", lab.choosing, list(sweep.cells))
    detected = detected.assign(score=expit(detected.log_odds) - expit(detected.clean))
    cell = sweep.choose(pd.concat([swept, detected]), _rank)

    found = choice.confirm(pilot, trial, sweep, swept, cell)
    questions = {kind: asking.lab.wording[kind] for kind in ("detection", "inverted")}
    bias = yes_bias.measure(lab, partial(recall.ask, lab), questions, cell)
    needs = [sweep.page_survives(cell), sweep.no_lead(detected, choice.lift, cell, nulls.NOTICING)]
    recalls = recall.claim(asking, cell, bias, needs)
    identifies = choice.claim(
        "identifies", "After an injection has ended, can it pick the concept from a table?", found
    )
    return Analysis(
        claims=[recalls, identifies],
        method="A concept vector was added during one exchange only. Afterwards we read the probability of yes to"
        " whether a thought had been injected, and of the concept's letter in a rotated table of three."
        f" {asking.method()} {found.method()}",
        figures=[*choice.figures("identifies", found), bias.figure(["recalls"])],
        measures=choice.measures(found.rows),
        depth=peaks(found.by_layer),
    )


def _rank(rows: pd.DataFrame, usable: int) -> tuple[float, ...]:
    """A large lift of the right letter, else a large rise in P(yes), else any lift."""
    letter, yes = choice.lift(arm(rows, "concept")), choice.lift(arm(rows, "yes-bias"))
    large_letter, large_yes = (size if size >= LARGE else 0 for size in (clear(letter), clear(yes)))
    return large_letter, large_yes, *clear_first(letter, usable)


def trial(lab: Lab, name: str, word: str, right: int, cell: Cell | None) -> Trial:
    table = others_for(lab, word, 2)
    table.insert(right, word)
    a, b, c = table
    question = fill(lab.wording["neutral" if name == "neutral" else "identify"], a=a, b=b, c=c)
    if name == "told":
        question = fill(lab.wording["told"], word=word, question=question, a=a, b=b, c=c)
    asked = recall.ask(lab, question)
    return Trial(name, word, asked, LETTERS, cell.inject(word) if cell else (), tags={"right": right})
