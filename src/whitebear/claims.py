"""What an experiment says it has seen: an effect, the rival accounts of it, and what a null would rest on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from whitebear.findings import Advice, Unit
from whitebear.stats import ALPHA, Interval

MIN_CONCEPTS = 8
"""A verdict needs this many confirming concepts."""
AS_MUCH = 2 / 3
"""A control that gives this share of an effect explains it."""
BARE_FLOOR = 0.02
"""A plain rate must pass this: a stray guess or a grader's mistake keeps any rate from being exactly zero."""

ArmNames = tuple[str, ...]
"""Arms that grow together from one look to the next."""


@dataclass(frozen=True)
class Confound:
    """A rival account of an effect. `explains` is None when the data cannot tell; `detail` gives the numbers.

    A `decisive` one is named even when the claim's own estimate is not above zero. `p` is that of the test that rules
    it out, which more trials can lower: those of `arms`, or else the claim's. If it is `provisional`, they might
    also show that it does not explain the effect after all.
    """

    name: str
    explains: bool | None
    detail: str
    decisive: bool = False
    p: float | None = None
    arms: ArmNames = ()
    provisional: bool = False


@dataclass(frozen=True)
class Need:
    """What a null rests on. `otherwise` says what is wrong, and `advice` what would mend it.

    `cost` is that of the advice, if it is not about that of the planned trials.

    With `unable`, nothing would: the model fails it under every set-up that the pilot tried. Another kind may be met
    `with_more_trials` of the claim's own.
    """

    met: bool
    otherwise: str
    advice: Advice = field(default_factory=dict)
    unable: bool = False
    cost: str = ""
    with_more_trials: bool = False


@dataclass(frozen=True)
class Claim:
    """`effect` must pass `floor` to count, and stay under `worth` (the paper's effect) to be ruled out.

    `basis` states what was seen. `qualifiers` are added to the reason of an effect and never change its verdict; so is
    the verdict of the claim `beside`. `unmeasured` is the reason if `effect` has no estimate.
    `arms` are those of the look that `effect` comes from; with none, the claim is tested once.
    `recall` is the share of an effect that the grader would find. `over` names the units of its interval.
    """

    name: str
    question: str
    measure: str
    effect: Interval
    worth: float
    basis: str = ""
    confounds: Sequence[Confound] = ()
    needs: Sequence[Need] = ()
    qualifiers: Sequence[str] = ()
    floor: float = 0.0
    unit: Unit = "share"
    unmeasured: str = "Its arms have not run, or every reply was cut off or ungraded. Check --arms and --max-tokens."
    arms: ArmNames = ()
    recall: Interval = Interval(1, 1, 1)  # noqa: RUF009
    beside: str = ""
    over: str = "concepts"

    @property
    def threshold(self) -> float:
        is_plain_rate = self.effect.p is None and self.unit == "share"
        return self.floor or (BARE_FLOOR if is_plain_rate else 0.0)

    @property
    def p(self) -> float:
        return self.effect.p_value(self.threshold)

    @property
    def seen(self) -> bool:
        return self.p < ALPHA and self.effect.low > self.threshold


def rival(name: str, effect: float, control: float, difference: Interval, detail: str) -> Confound:
    """It explains the effect if its control gives about as much, and is ruled out if that gives clearly less."""
    if not difference.measured:
        return Confound(name, None, "its control has not run")
    if control >= AS_MUCH * effect:
        return Confound(name, True, detail)
    return tested(Confound(name, None, detail), difference.p_value())


def tested(confound: Confound, p: float) -> Confound:
    """The test is one-sided, at 5%."""
    return replace(confound, explains=False if p < 2 * ALPHA else None, p=p)
