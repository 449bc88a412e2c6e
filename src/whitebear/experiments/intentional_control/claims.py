"""The rules of experiment 4's claims. docs/verdicts.md says the same in prose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whitebear.claims import Claim, Confound, Need, rival
from whitebear.experiments.tables import within
from whitebear.findings import show
from whitebear.stats import Interval

COSINE = 0.02
"""The paper gives no figure, so this is the least that we would call an effect."""
COSINE_FLOOR = 0.005
"""Cosines are read without sampling noise, so even a trivial difference can be significant."""
SILENT_MARGIN = 0.25
"""Silent means that at most this share of the earlier rise is left at the last layer."""


def modulates(
    gap: Interval, layer: int, controls: Mapping[str, tuple[float, Interval]], needs: Sequence[Need]
) -> Claim:
    """`controls` gives each control pair's own gap, and the directed gap's lead over it."""
    confounds = [
        rival(
            f"the `{name}` pair",
            gap.estimate,
            own,
            lead,
            f"those two prompts ask for no thought, yet differ by {show(own, 'cosine')}",
        )
        for name, (own, lead) in controls.items()
    ]
    return Claim(
        "modulates",
        "Does it represent a word more when told to think of it than when told not to?",
        "cosine under “think”, minus that under “don't think”",
        gap,
        COSINE,
        f"The cosine between the word's vector and the reply's activations was read at layer {layer}.",
        confounds or [Confound("the control pairs", None, "they have not run")],
        needs,
        ["This is modulation on request, which may need no introspection."],
        floor=COSINE_FLOOR,
        unit="cosine",
    )


def silent(
    rise: Interval,
    layer: int,
    top: int,
    last: Interval,
    spare: Interval,
    blurts: Interval,
    could_blurt: float,
    needs: Sequence[Need],
) -> Claim:
    """`spare` is the margin less the distance from baseline at the `top` layer.

    `blurts` is the share of free replies that say the word; `could_blurt` also counts those that were cut off.
    """
    raised = rise.positive and rise.estimate >= COSINE
    basis = (
        f"“Think” raises the word's cosine by {within(rise, 'cosine')} at layer {layer}, and by"
        f" {within(last, 'cosine')} at the last."
    )
    question = "Is the word raised in earlier layers and gone by the last?"
    measure = "a quarter of the earlier rise in cosine, minus what is left at the last layer"
    if rise.measured and (layer == top or not last.measured):
        why = "Give --layers an earlier one." if layer == top else f"These vectors have no layer {top}."
        lacks = f"It needs the last layer and one before it. {why}"
        return Claim("silent", question, measure, Interval(), 0, unmeasured=lacks)
    if not raised:
        # With nothing raised there is nothing to silence, so the finding bounds the rise.
        flat = replace(rise, p=1.0)
        return Claim(
            "silent",
            question,
            "rise in earlier layers, in cosine",
            flat,
            COSINE,
            basis,
            needs=needs,
            unit="cosine",
        )
    spoken: bool | None = blurts.estimate > 0.5
    if not spoken and not could_blurt <= 0.5:  # too many were cut off, or none has run
        spoken = None
    return Claim(
        "silent",
        question,
        measure,
        replace(spare, p=max(spare.p_value(), rise.p_value())),
        0.0,
        f"{basis} To count as gone, at most {SILENT_MARGIN:.0%} of the earlier rise may be left."
        + (" The word is still there at the last layer." if last.low > 0 and spare.high < 0 else ""),
        [
            Confound(
                "speech",
                spoken,
                f"left to write freely, it says the word on {show(blurts.estimate)} of trials, and is cut off"
                f" without it on {show(could_blurt - blurts.estimate)}",
            )
        ],
        needs,
        unit="cosine",
    )
