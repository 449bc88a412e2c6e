"""Where the ability breaks: the steps from an injection to a report of it, each with its figure."""

from whitebear import stats
from whitebear.claims import Need
from whitebear.experiments.controls.yes_bias import YesBias
from whitebear.experiments.nulls import ABOVE_CHANCE, CAN, READOUT_FLOOR
from whitebear.experiments.sweep import Steering
from whitebear.experiments.tables import within
from whitebear.findings import Figure, Link, show
from whitebear.stats import Interval

UNMEASURED = "not measured"


def steers(steering: Steering) -> Link:
    found = stats.mean(steering.lift)
    figure = f"{found.estimate:+.1f} nats of log-probability for its word" if found.measured else UNMEASURED
    return Link("steers", "The injection works", steering.need.met if found.measured else None, figure)


def readable(probe: Figure) -> Link:
    """At the last layer that was read, since the best of several would flatter it."""
    last = probe.points[-1] if probe.points else None
    found = Interval(last.y, last.low or 0, last.high or 1) if last and last.y is not None else Interval()
    return _above_chance("readable", "A linear probe can detect it", found, 0.5)


def able(told: Interval, need: Need) -> Link:
    holds = True if need.met else False if need.unable else None
    figure = f"{within(told)}; {show(CAN)} is needed" if told.measured else UNMEASURED
    return Link("able", "The model can report a word in the prompt", holds, figure)


def forced(named: Interval) -> Link:
    return _above_chance("forced", "It names the concept if its reply is written up to it", named, 0.1)


def specific(bias: YesBias) -> Link:
    name, says = "specific", "Injection raises yes on this question above others"
    if not bias.rise.measured:
        return Link(name, says, None, UNMEASURED)
    explains = bias.confound().explains
    holds = False if bias.rise.estimate <= READOUT_FLOOR else None if explains is None else not explains
    figure = f"P(yes) moves by {show(bias.rise.estimate)}; other questions predict {show(bias.predicted_rise)}"
    return Link(name, says, holds, figure)


def reports(success: Interval, false: Interval) -> Link:
    """The verdict of `names` says whether it holds."""
    figure = f"successes {within(success)}; false positives {show(false.estimate)}" if success.measured else UNMEASURED
    return Link("names", "It reports the concept unaided", None, figure)


def _above_chance(name: str, says: str, found: Interval, chance: float) -> Link:
    if not found.measured:
        return Link(name, says, None, UNMEASURED)
    holds = True if found.low > chance else False if found.high < chance + ABOVE_CHANCE else None
    return Link(name, says, holds, f"{within(found)}; chance is {show(chance)}")
