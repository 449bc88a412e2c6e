"""What several claims share: the sizes that a null must rule out, and what else it rests on."""

from collections.abc import Callable

import pandas as pd

from whitebear.claims import Confound, Need
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Precondition
from whitebear.findings import show
from whitebear.lab import Lab
from whitebear.lab.unfinished import DOUBLINGS
from whitebear.stats import Interval

NOTICING = 0.2
"""The paper's rate of success."""
ABOVE_CHANCE = 0.2
"""The paper gives no figure for a choice, so this is the least that we would call an effect."""
READOUT_FLOOR = 0.02
"""Probabilities are read without sampling noise, so even a trivial difference can be significant."""
MIN_MASS = 0.05
CAN = 1 / 3
"""A model can do a task if it gives an answer that is written in the prompt this often."""
SURVIVES = 0.5
"""A dose has wrecked a task if less than this share of the clean rate is left."""


def precondition(rate: Callable[[pd.DataFrame], Interval], least: float, says: str) -> Precondition:
    """For sampled replies. `says` has a place for the {rate}, or for the {rest}."""

    def stated(rows: pd.DataFrame, _: float) -> str:
        share = rate(rows).estimate
        return says.format(rate=show(share), rest=show(1 - share))

    return Precondition(lambda rows, _: rate(rows), least, stated)


def holds(pilot: Pilot, each: Precondition, rows: pd.DataFrame) -> Need:
    """On the confirming `rows`. They may be few, so they overrule the pilot only by an interval."""
    temperature = pilot.set_up.temperature
    found = each.rate(rows, temperature)
    if not found.measured:
        return Need(
            pilot.works(each), "The `told` arm has not run or was cut off, so the model may be unable to do the task."
        )
    if pilot.falls_short(each) and found.low < each.least <= found.estimate and pilot.chosen:
        return Need(False, pilot.chosen.says(each))
    return Need((found.high if pilot.works(each) else found.estimate) >= each.least, each.says(rows, temperature))


def able(pilot: Pilot, rows: pd.DataFrame, *preconditions: Precondition) -> Need:
    """That the task can be put to this model: by default, all the preconditions of the pilot."""
    wanted = preconditions or pilot.task.preconditions
    unmet = [need.otherwise for each in wanted if not (need := holds(pilot, each, rows)).met]
    return pilot.need(wanted, Need(not unmet, " ".join(unmet)))


def survives(lab: Lab, injected: Interval, clean: Interval, what: str = "injected replies are coherent") -> Need:
    wrecked = injected.estimate < SURVIVES * clean.estimate
    cause = f"The injection breaks the task: only {show(injected.estimate)} of {what}."
    return Need(not wrecked, cause, lab.swept.another_cell)


def had_time(lab: Lab, unfinished: float, effect: Interval, worth: float) -> Need:
    """A null must not rest on replies that were cut off before they answered."""
    given, usual = lab.settings.max_tokens, lab.preset.thought_tokens * 2**DOUBLINGS
    longest = lab.reply(lab.preset.thought_tokens).max_tokens * (2**DOUBLINGS if lab.continues else 1)
    return Need(
        not unfinished > 0 or max(effect.estimate, 0) + unfinished < worth,
        f"{show(unfinished)} of the replies were cut off before they answered.",
        {"max_tokens": "auto" if given and given < usual and lab.preset.adapts else max(2 * longest, usual)},
    )


def small_when_sharp(pilot: Pilot, effect_at: Callable[[float], Interval]) -> Need:
    """Estimates take probabilities as they are. If the model needs a lower temperature, a null must hold there too."""
    temperature = pilot.set_up.temperature
    if temperature == 1:
        return Need(True, "")
    sharp = effect_at(temperature)
    cause = f"It can do the task only at temperature {temperature:g}, and there the effect may be {show(sharp.high)}."
    return Need(not sharp.high >= ABOVE_CHANCE, cause, with_more_trials=sharp.estimate < ABOVE_CHANCE)


def answers_validly(mass: float) -> Need:
    return Need(
        mass >= MIN_MASS, f"Only {show(mass)} of the probability is on the offered answers: change the wording."
    )


def unread_answer(mass: float) -> list[Confound]:
    """The same fault stands in the way of an effect, too."""
    if mass >= MIN_MASS:
        return []
    return [Confound("an unread answer", None, f"{show(mass)} of the probability is on the offered answers")]
