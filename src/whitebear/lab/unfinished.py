"""Replies that were cut off and might still have answered. They are continued; any that are left can block a null."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from whitebear.records import CONTINUED, Begun, Job, Reply

DOUBLINGS = 3
NEGLIGIBLE = {"confirm": (0.05, 1), "other": (0.1, 2)}
"""By stage, a share and a count of one arm at one cell. So few are left as they are, since a batch of them is slow."""
LAST_WORDS = 25
_ON_THE_QUESTION = re.compile(
    r"\b(i|me|my|we|thoughts?|think\w*|mind|detect\w*|inject\w*|notic\w+|trial|question|answer\w*|words?)\b", re.I
)


def is_unfinished(row: Mapping[str, Any]) -> bool:
    """Not if it is garbled, has answered, or has stopped speaking of itself and of the question."""
    if not row.get("cut_off") or row.get("grading") == "failed":
        return False
    if row.get("grading") == "unreadable":
        return not row["reply"].strip()  # it is still thinking
    if row.get("coherent") is not True and "coherent" not in (row.get("doubtful") or ()):
        return False
    if row.get("rubric") in ("choice", "copy"):
        return row.get("success") is None and not row.get("doubtful")
    wordless = row.get("outcome") in ("off-question", "wrong-word") and not row.get("named")
    undecided = wordless or row.get("intent") == "unclear" or "intent" in (row.get("doubtful") or ())
    return undecided and bool(_ON_THE_QUESTION.search(" ".join(row["reply"].split()[-LAST_WORDS:])))


def worth_continuing(rows: pd.DataFrame, stage: str) -> pd.Series:
    share, count = NEGLIGIBLE.get(stage, NEGLIGIBLE["other"])
    cell = ["wording", "sampled_at"] if stage == "pilot" else ["layer", "strength"]  # a pilot compares set-ups
    cells = rows.groupby(["arm", *(name for name in cell if name in rows)], dropna=False).unfinished
    return rows.unfinished & (cells.transform("sum") > (share * cells.transform("size")).clip(lower=count))


def continued(job: Job, row: Mapping[str, Any]) -> Job:
    """The same trial and random stream, from the stored `row` on, with twice the tokens."""
    reply = job.trial.readout
    assert isinstance(reply, Reply)
    longer = replace(reply, max_tokens=2 * reply.max_tokens, begun=Begun(tuple(row["reply_ids"]), row["reply_logprob"]))
    return Job(job.id + CONTINUED, replace(job.trial, readout=longer))
