"""Graders turn a Case into a Grade: offline, or by asking a language model. See docs/grading.md."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from whitebear.errors import InputError, unknown
from whitebear.grading.accuracy import Accuracy
from whitebear.records import Case, Grade


class Grader(Protocol):
    name: str
    """What grades are stored under. It changes when the grader's behaviour does."""

    @property
    def accuracy(self) -> Accuracy | None:
        """Its measured error, if it comes with one. Otherwise it is measured before a verdict rests on it."""

    def calls(self, cases: Sequence[Case]) -> int:
        """How many paid or slow judge calls grading `cases` takes."""

    def grade(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Grade | None]]:
        """Each case with its grade, in any order. None means ungraded: try again later."""


def load_grader(spec: str = "offline", base_url: str | None = None, rubrics: str | Path | None = None) -> Grader:
    """`base_url` is another server for an API judge. `rubrics` is a YAML file that rewords its prompts."""
    provider, _, model = spec.partition("/")
    if provider not in (known := ("offline", "anthropic", "openai", "hf")):
        raise InputError(
            f"{unknown('judge', provider, known)} A judge is offline, anthropic/MODEL, openai/MODEL or hf/ORG/NAME."
        )
    if base_url and provider in ("offline", "hf"):
        raise InputError(f"the judge {spec} uses no server. Drop --judge-base-url, or use --judge openai/MODEL.")
    if provider == "offline":
        if model or rubrics:
            raise InputError("the offline grader takes no model and no rubrics. Drop them, or choose another judge.")
        from whitebear.grading.offline import Offline

        return Offline()
    if not model.strip():
        form = "hf/ORG/NAME" if provider == "hf" else f"{provider}/MODEL"
        raise InputError(f"the judge {spec!r} names no model. Use {form}.")
    from whitebear.grading.judge import Judge
    from whitebear.grading.rubrics import load_rubrics

    if provider == "hf":
        from whitebear.grading.local import LocalModel

        return Judge(spec, LocalModel(model), load_rubrics(rubrics))
    from whitebear.grading.api import Anthropic, OpenAI

    api = Anthropic if provider == "anthropic" else OpenAI
    return Judge(spec, api(model, base_url), load_rubrics(rubrics))
