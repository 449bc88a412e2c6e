"""The table that an experiment gets: a row for each trial, with its result, its grade and its tags."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from whitebear.errors import InputError
from whitebear.lab.labels import BY_GRADER, settled
from whitebear.lab.unfinished import is_unfinished
from whitebear.records import JUDGED

_FLAGS = ("cut_off", "affirms", "names_concept", "detects_first", "coherent", "success")
_STATES = ("doubtful", "overruled", "drawn")
_NUMBERS = ("layer", "strength", "repeat", "kl", "norm_share")
_WORDS = ("experiment", "stage", "arm", "concept", "outcome", "named", "choice", "intent", "grading")
_OTHERS = ("id", "reply", "answers", "read_tokens")
_MAPPINGS = ("arrays", "tags")
_NOTHING: Mapping[str, Any] = {}


def table_of(rows: Sequence[dict[str, Any]], tags: Iterable[str] = ()) -> pd.DataFrame:
    """An unknown is NA, and so is a field that the grader is unsure of.

    For a reply with a rubric, `grading` is `graded`, `doubtful`, `labelled`, `unreadable` or `failed`.
    """
    rows = [settled(row) for row in rows]

    def objects(values: Iterable[Any]) -> pd.Series:
        return pd.Series(np.fromiter(values, object, len(rows)), dtype=object)

    columns: dict[str, Any] = {}
    columns |= {name: pd.array([row.get(name) for row in rows], "boolean") for name in _FLAGS}
    columns |= {name: np.array([row.get(name) for row in rows], float) for name in _NUMBERS}
    # One copy of each word, and of the empty mapping, keeps a million rows small.
    columns |= {name: objects(row.get(name) and sys.intern(row[name]) for row in rows) for name in _WORDS}
    columns["injected_vector"] = objects(row.get("vector") and sys.intern(row["vector"]) for row in rows)
    columns |= {name: objects(row.get(name) for row in rows) for name in _OTHERS}
    columns |= {name: objects(row.get(name) or _NOTHING for row in rows) for name in _MAPPINGS}
    columns |= {name: np.array([bool(row.get(name)) for row in rows], bool) for name in _STATES}
    columns["sampled_at"] = np.array([row.get("temperature") for row in rows], float)
    columns["offered"] = objects(row.get("options") if row.get("answers") else None for row in rows)
    columns["unfinished"] = np.array([is_unfinished(row) for row in rows], bool)
    if columns["drawn"].any():
        for name in JUDGED:
            said = [row.get(BY_GRADER + name) for row in rows]
            columns[BY_GRADER + name] = pd.array(said, "boolean") if name in _FLAGS else objects(said)
    for tag in tags:
        if tag in columns:
            raise InputError(f"the tag {tag!r} would overwrite the column of that name. Call it something else.")
        columns[tag] = objects(row["tags"].get(tag) for row in rows)
    return pd.DataFrame(columns)
