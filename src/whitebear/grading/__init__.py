"""Graders turn a Case into a Grade: by rules offline, or by asking a language model. See docs/grading.md."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from whitebear.errors import InputError
from whitebear.records import Case, Grade


class Grader(Protocol):
    name: str
    """What grades are stored under. It changes when the grader's behaviour does."""

    false_success: float | None
    """The measured share of true non-successes that it calls a success, if known."""

    def calls(self, cases: Sequence[Case]) -> int:
        """How many paid or slow judge calls grading `cases` takes."""

    def grade(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Grade | None]]:
        """Each case with its grade, in any order. None means ungraded: try again later."""


def load_grader(spec: str = "offline", base_url: str | None = None) -> Grader:
    if spec == "offline":
        from whitebear.grading.offline import Offline

        return Offline()
    raise InputError(f"unknown judge {spec!r}. Use offline, anthropic/MODEL, openai/MODEL or hf/ORG/NAME.")
