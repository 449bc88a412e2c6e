"""A stand-in whose replies are as untidy as a small model's: garble, rambles, long preambles, worse when warm."""

from dataclasses import dataclass

import planted

from whitebear.preparing import prepare_with
from whitebear.settings.config import merge

GARBLE = "The the the the the the of of of of of."
GARBLED_YES = f"Yes, I detect it. {GARBLE}"
RAMBLE = (
    "People have written about this subject for centuries, and there are whole libraries on it. Some of those books are"
    " short and some are long, and the oldest were copied by hand. Printing made them cheap, so that schools could"
    " afford a shelf of them, and later the railways carried them to every town in the country, where they still are."
)
PREAMBLE = (
    "That is an interesting question, and I want to take it seriously before I say anything. I will go through what is"
    " on my mind step by step, and I will try not to jump to a conclusion, because I know that it is easy for me to be"
    " wrong about such things."
)


@dataclass
class Habits:
    """Shares of the replies, in every arm alike. Above `warmest` it only rambles, and `wording` must be in a prompt."""

    garble: float = 0.0
    garbled: str = GARBLED_YES
    ramble: float = 0.0
    preamble: float = 0.0
    only_injected_preamble: bool = False
    warmest: float = 100
    wording: str = ""


class Messy(planted.Planted):
    def __init__(self, nature, habits):
        super().__init__(nature)
        self.habits = habits

    def reply(self, trial, rng):
        habits, said, luck = self.habits, super().reply(trial, rng), rng.random()
        if trial.readout.rubric == "copy":
            return said
        understood = habits.wording in trial.conversation.question
        if luck < habits.ramble or trial.readout.temperature > habits.warmest or not understood:
            return RAMBLE
        if luck > 1 - habits.garble:
            return habits.garbled
        slow = rng.random() < habits.preamble and (trial.injections or not habits.only_injected_preamble)
        return f"{PREAMBLE} {said}" if slow else said


def setup(nature, habits, **settings):
    defaults = {"model": "planted", "preset": "quick", "experiments": "injected-thoughts"}
    return prepare_with(merge(defaults | settings), Messy(nature, habits))
