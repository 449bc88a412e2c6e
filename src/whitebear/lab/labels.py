"""What a trial counts as: a person's label, else what the grader is sure of."""

from typing import Any

from whitebear.records import JUDGED, certain

BY_GRADER = "grader:"
"""Where labels were drawn at random, a column with this prefix holds what the grader alone said."""


def settled(row: dict[str, Any]) -> dict[str, Any]:
    """`outcome`, `named` and `doubtful` stay the grader's, as the report's cards show them."""
    if row.get("doubtful"):
        row = certain(row) | {"grading": "doubtful"}
    if not (label := row.get("label")):
        return row
    ours = {name: row.get(name) for name in JUDGED if name in label}
    theirs = {name: label[name] for name in ours}
    overruled = any(value is not None and value != theirs[name] for name, value in ours.items())
    # Equal replies share a label, but only one of them was drawn.
    status = {"grading": "labelled", "overruled": overruled, "drawn": label["drawn"] == row["id"]}
    return row | theirs | status | {BY_GRADER + name: value for name, value in ours.items()}
