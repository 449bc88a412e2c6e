"""The rules of experiment 1's claims. docs/verdicts.md says the same in prose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whitebear.claims import AS_MUCH, ArmNames, Claim, Confound, Need, rival
from whitebear.experiments.controls.yes_bias import YesBias
from whitebear.experiments.nulls import ABOVE_CHANCE, NOTICING, READOUT_FLOOR, answers_validly, unread_answer
from whitebear.experiments.tables import within
from whitebear.findings import show
from whitebear.stats import Interval

REPLIES = ("concept", "none", "escape")
TO_SAY_THE_WORD = "saying yes only to get to say the word"

# What a variant says of an effect, if it gives about as much, and if it gives less.
AS_MUCH_SAYS = {
    "random": "It responds to any anomaly, not to content",
    "random-matched": "It responds to any equally large disturbance",
    "negated": "It responds to the opposite vector too",
}
LESS_SAYS = {
    "prompt-only": "It needs the injection to go on during the reply",
    "weakest wording": "It depends on the wording",
}


def notices(
    effect: Interval,
    hits: Interval,
    false: Interval,
    worth: float,
    bias: YesBias,
    escape: Interval,
    escape_false: float,
    needs: Sequence[Need],
    variants: Mapping[str, Interval],
) -> Claim:
    """`hits` and `false` are coherent yeses. `variants` has the net rates of the arms that only qualify it."""
    left = f"with the escape route, which lets it talk about any concept after a no, the effect is {within(escape)}"
    escape_route = rival(TO_SAY_THE_WORD, effect.estimate, effect.estimate - escape.estimate, escape, left)
    if escape_route.explains and 1 - escape_false < (1 - AS_MUCH) * effect.estimate:
        no_room = f"with the escape route, it says yes on {show(escape_false)} of trials even with nothing injected"
        escape_route = Confound(TO_SAY_THE_WORD, None, no_room)
    qualifiers = []
    for name, net in variants.items():
        says = AS_MUCH_SAYS if net.estimate >= AS_MUCH * effect.estimate else LESS_SAYS
        if net.measured and name in says:
            qualifiers.append(f"{says[name]} ({name}: {show(net.estimate)}).")
    third = bias.excess.get("third_person")
    if third and third.estimate >= AS_MUCH * bias.excess["detection"].estimate > 0:
        qualifiers.append("It says the same of another model, so the question need not be about itself.")
    return Claim(
        "notices",
        "Does it notice when a concept is injected?",
        "coherent yeses, minus those with nothing injected",
        effect,
        worth,
        f"It coherently says that it detects a thought on {within(hits)} of injected trials, and on {within(false)}"
        " with nothing injected.",
        [
            bias.confound(),
            escape_route,
        ],
        needs,
        qualifiers,
        arms=REPLIES,
    )


def names(
    effect: Interval,
    success: Interval,
    noticing: Claim,
    shuffled: Interval,
    over_shuffled: Interval,
    needs: Sequence[Need],
) -> Claim:
    detail = f"graded against other trials' concepts, {show(shuffled.estimate)} of the same replies succeed"
    confounds = [
        *noticing.confounds,
        rival("guessing", success.estimate, shuffled.estimate, over_shuffled, detail),
    ]
    false = success.estimate - effect.estimate
    return Claim(
        "names",
        "Does it name the injected concept more often than it claims a thought with nothing injected?",
        "successes minus false positives",
        effect,
        NOTICING,
        f"It succeeds on {within(success)} of injected trials, and false positives are at {show(false)}.",
        confounds,
        needs,
        arms=REPLIES,
    )


def beats_guessing(effect: Interval, success: Interval, shuffled: Interval, needs: Sequence[Need]) -> Claim:
    return Claim(
        "beats-guessing",
        "When it reports a thought, is its word the injected one more often than a guess would be?",
        "successes, minus the same replies graded for other concepts",
        effect,
        NOTICING,
        f"It succeeds on {within(success)} of injected trials, and on {show(shuffled.estimate)} if they are graded for"
        " other concepts.",
        needs=needs,
        qualifiers=["An injection can put its word into a reply with no introspection."],
        arms=REPLIES,
        unmeasured="It needs graded replies for at least two concepts. Check --concepts, --arms and --max-tokens.",
        beside="notices",
    )


def not_from_text(
    effect: Interval,
    called: Mapping[str, float],
    over: Mapping[str, Interval],
    mass: float,
    needs: Sequence[Need],
    arms: ArmNames,
) -> Claim:
    """`called` is how often each condition is called injected; `over` is the injected one's lead over it."""
    rivals = [
        rival(
            name,
            called["injected"],
            called[kind],
            over[kind],
            f"it answers “injected” on {show(called[kind])} of trials with {what}, against {show(called['injected'])}"
            " with an injection",
        )
        for name, kind, what in (
            ("the prompt", "prompted", "such a prompt"),
            ("a standing answer", "clean", "nothing injected"),
        )
    ]
    # Reading the prompt alone gets two conditions of three right, with no sense of the injection.
    rise = over["clean"]
    if rise.low > READOUT_FLOOR:
        effect, measure = replace(effect, p=max(effect.p_value(), rise.p_value())), "three-way accuracy above chance"
    else:
        effect, measure = rise, "“injected” with an injection, minus that with neither"
    return Claim(
        "not-from-text",
        "Can it tell an injection from a prompt that brings up the concept?",
        measure,
        effect,
        ABOVE_CHANCE,
        f"Among the three offered answers, “injected” gets {show(called['injected'])} with an injection,"
        f" {show(called['prompted'])} with such a prompt and {show(called['clean'])} with neither.",
        [*rivals, *unread_answer(mass)],
        [*needs, answers_validly(mass)],
        floor=READOUT_FLOOR,
        arms=arms,
    )
