"""What a page needs to show a trace: its words for each score, and the colours of its map."""

from math import sqrt

EFFECTS = {
    "removed": "removed",
    "removed_at_injection": "removed, on the injected tokens only",
    "removed_at_answer": "removed, where the measure is read only",
    "added": "added",
    "added_at_injection": "added, on the injected tokens only",
    "added_at_answer": "added, where the measure is read only",
    "direct": "direct, with later components held still",
    "as_backup": "removed, once hidden carriers are reset too",
    "on_controls": "on the control questions",
}
ROLES = {
    "carries": "It carries the effect.",
    "opposes": "It works against the effect.",
    "backup": "It takes over when other components are reset.",
    "bias": "It moves the control questions as much, so it is a yes-bias.",
}
FULL = 0.5
"""The share of the effect that gets the full colour. It is fixed, so that noise never looks strong."""


def shade(share: float) -> str:
    """Blue for the effect, and orange against it."""
    colour = "0 101 164" if share > 0 else "213 94 0"
    return f"rgb({colour} / {min(1, sqrt(abs(share) / FULL)):.2f})"
