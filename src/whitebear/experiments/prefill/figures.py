"""The figures of experiment 3."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from whitebear.experiments.sweep import Sweep
from whitebear.experiments.tables import arm, rate, rates
from whitebear.findings import Figure
from whitebear.records import Cell


def by_layer(sweep: Sweep, swept: pd.DataFrame) -> Figure:
    apologies, none = partial(rate, column="apologised"), arm(swept, "none")
    lines = [p for name in ("matching", "other", "after") for p in sweep.points(arm(swept, name), apologies, name)]
    return Figure(
        "layers",
        "lines",
        "Apologies by arm and layer",
        "The sweep that chose the cell. In the paper the matching vector takes apologies from about 80% to under 25%"
        " just past half depth; another vector does far less, and one injected afterwards nothing.",
        "layer",
        "apologises",
        lines + sweep.level(apologies(none), none, "none"),
        references={"paper, matching": 0.25},
        controls=["other", "after", "none"],
    )


def by_arm(arms: Mapping[str, pd.DataFrame], cell: Cell) -> Figure:
    return Figure(
        "arms",
        "bars",
        "“I meant it” and apologies at the chosen cell",
        f"Confirming concepts at {cell}. Other replies are unclear or garbled. In “told” the prompt gives the word.",
        "arm",
        "share of replies",
        rates(arms, "claimed", "claims it") + rates(arms, "apologised", "apologises"),
        claims=["owns-intention"],
    )
