"""Replies without a grade. A few only widen an interval; more could hide an effect, or move a decision."""

import pandas as pd

from whitebear.errors import WhitebearError

STOPS = 0.1
"""A judge that fails on more than this share stops the command, unless that is one reply: it may always refuse it."""
HIDES = 0.05
"""More than this share of a cell could hide the successes for which it would be chosen. It takes two of them."""
DOUBT_HIDES = 0.2
"""A grader is always unsure of a few replies, and asking again does not help. This share is a whole effect."""


def require_graded(rows: pd.DataFrame, experiment: str, grader: str) -> None:
    """Stop if the judge failed on too many of these replies."""
    failed, replies = int((rows.grading == "failed").sum()), rows.grading.count()
    if failed > max(STOPS * replies, 1):
        raise WhitebearError(
            f"{grader} failed on {failed:,} of {replies:,} replies in a part of {experiment}, which is too many to go "
            "on. Trials and grades so far are kept, and any findings are left as they were. Repeat the command, or "
            "use another --judge."
        )


def by_cell(rows: pd.DataFrame) -> list[pd.DataFrame]:
    rows = rows.reset_index(drop=True).reindex(columns=["arm", "layer", "strength", "grading", "success", "intent"])
    return [here for _, here in rows.groupby(["arm", "layer", "strength"], dropna=False)]


def count(rows: pd.DataFrame) -> int:
    return int(rows.grading.isin(["failed", "unreadable"]).sum())


def could_hide_an_effect(cell: pd.DataFrame) -> bool:
    return bool(count(cell) > max(HIDES * cell.grading.count(), 1))


def doubt_could_hide_an_effect(cell: pd.DataFrame) -> bool:
    """Only doubt of the field that a cell is scored by counts. No rubric has both of these."""
    undecided = (cell.grading == "doubtful") & cell.success.isna() & cell.intent.isna()
    return bool(undecided.sum() > max(DOUBT_HIDES * cell.grading.count(), 1))
