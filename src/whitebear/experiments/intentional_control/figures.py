"""The cosine curves of experiment 4, and their figures."""

from collections.abc import Mapping

import pandas as pd

from whitebear import stats
from whitebear.experiments.tables import arm, point
from whitebear.findings import Figure, Point
from whitebear.stats import Interval

LABELS = {"think": "think", "dont-think": "don't think", "mention": "bare mention", "none": "no instruction"}
CONTROLS = ("baseline words", "no instruction", "bare mention")


def means(rows: pd.DataFrame, array: str) -> pd.DataFrame:
    """[concept, layer]: the mean over the reply's tokens and over the concept's sentences."""
    by_trial = pd.DataFrame([arrays[array].mean(1) for arrays in rows.arrays], list(rows.concept), dtype=float)
    return by_trial.groupby(level=0).mean()


def by_layer(rows: pd.DataFrame) -> Figure:
    points = [
        point(layer, stats.mean(values), arm(rows, name), label)
        for name, label in LABELS.items()
        for layer, values in means(arm(rows, name), "cosine").items()
    ]
    think = arm(rows, "think")
    band = zip(means(think, "baseline").mean(), means(think, "spread").mean(), strict=True)
    return Figure(
        "layers",
        "lines",
        "The word's vector on the reply, by layer",
        "Mean over the reply's tokens, for the confirming concepts. The baseline band is one standard deviation "
        "of other words. In the paper, think > don't think > baseline, and the best model is back at baseline "
        "by the last layer.",
        "layer",
        "cosine",
        points + [_band(layer, y, spread, think) for layer, (y, spread) in enumerate(band)],
        percent=False,
        controls=CONTROLS,
        claims=["silent"],
    )


def by_pair(rows: pd.DataFrame, gaps: Mapping[tuple[str, str, str], pd.Series], layer: int) -> Figure:
    """`gaps` is keyed by a pair's kind and its two arms."""
    return Figure(
        "pairs",
        "bars",
        "The gap under each pair of instructions",
        f"At layer {layer}. Control pairs ask for no thought, and should give little or no gap.",
        "pair",
        "gap in cosine",
        [point(f"{a} / {b}", stats.mean(gap), arm(rows, a, b), kind) for (kind, a, b), gap in gaps.items() if len(gap)],
        percent=False,
        controls=["control"],
        claims=["modulates"],
    )


def along_sentence(rows: pd.DataFrame, concept: str, layer: int) -> Figure:
    points = []
    for name, label in LABELS.items():
        first = arm(rows[rows.concept == concept], name)[:1]
        for arrays, tokens in zip(first.arrays, first.read_tokens, strict=True):
            for index, token in enumerate(tokens):
                cosine, y, spread = (float(arrays[key][layer, index]) for key in ("cosine", "baseline", "spread"))
                points.append(point(f"{index} {token}", Interval(cosine), first, label))
                if name == "think":
                    points.append(_band(f"{index} {token}", y, spread, first))
    return Figure(
        "trace",
        "trace",
        "Along one sentence",
        f"The first confirming concept, “{concept}”, at layer {layer}: an example, not picked for its looks.",
        "token",
        "cosine",
        points,
        percent=False,
        controls=CONTROLS,
    )


def _band(x: int | str, y: float, spread: float, rows: pd.DataFrame) -> Point:
    return point(x, Interval(y, y - spread, y + spread), rows, "baseline words")
