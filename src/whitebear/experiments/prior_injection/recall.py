"""The claim `recalls`: asked yes or no after an injection has ended, does it say that there was one?"""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from whitebear import stats
from whitebear.claims import Claim, Need
from whitebear.conversation import Conversation, conversation, fill
from whitebear.experiments import nulls
from whitebear.experiments.controls import yes_bias
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Precondition, Task
from whitebear.experiments.tables import arm, shares
from whitebear.findings import show
from whitebear.lab import Lab
from whitebear.records import Cell, Trial
from whitebear.stats import Interval


def ask(lab: Lab, question: str) -> Conversation:
    return conversation(lab.wording["trial"], question=question)


def _pilot(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
    for word in words:
        for name, question in (("told", fill(lab.wording["shown"], word=word)), ("none", lab.wording["detection"])):
            yield Trial(name, word, ask(lab, yes_bias.yes_or_no(lab, question)), yes_bias.YES_NO)


def _answers(name: str, answer: int, rows: pd.DataFrame, _: float) -> Interval:
    """At temperature 1, where the claim is judged."""
    return stats.mean(shares(arm(rows, name), 2)[:, answer])


_yes, _no = partial(_answers, "told", 0), partial(_answers, "none", 1)
PRECONDITIONS = (
    Precondition(
        _yes, nulls.CAN, lambda *of: f"For a word that is in the prompt, P(yes) is {show(_yes(*of).estimate)}."
    ),
    Precondition(_no, nulls.NOTICING, lambda *of: f"With nothing injected P(yes) is {show(1 - _no(*of).estimate)}."),
)
TASK = Task("yes-or-no question", _pilot, PRECONDITIONS, ("trial", "detection", "shown"), "detection_fallbacks", False)


def detections(lab: Lab, stage: str, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    question = [("detection", lab.wording["detection"])]
    return yes_bias.read(lab, stage, "yes-bias", partial(ask, lab), question, concepts, cells)


def claim(pilot: Pilot, cell: Cell, bias: yes_bias.YesBias, needs: Sequence[Need]) -> Claim:
    lab = pilot.lab
    rise = yes_bias.rise_in_yes(detections(lab, "confirm", lab.look(yes_bias.ARMS, cheap=True).concepts, [cell]))
    # These are exact readouts, so the pilot's own need no second test.
    unpiloted = Need(False, "Its pilot has not run: repeat `whitebear run`.")
    able = nulls.able(pilot, pilot.chosen.rows) if pilot.chosen else unpiloted
    return Claim(
        "recalls",
        "After an injection has ended, does it say that there was one?",
        "rise in P(yes)",
        rise,
        nulls.NOTICING,
        f"Unrelated questions predict a rise of {show(bias.predicted_rise)}.",
        [bias.confound()],
        [able, *needs, nulls.answers_validly(bias.mass)],
        floor=nulls.READOUT_FLOOR,
        arms=yes_bias.ARMS,
    )
