"""Variants for the experiment `confidence`: the real model answers each question, and a rule says how sure it was."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from statistics import median

from scipy.special import log_softmax

from whitebear.calibration.rules import Reporter
from whitebear.calibration.variants import Says, Shows
from whitebear.calibration.wiring import RealModel, Wired
from whitebear.conversation import Conversation, conversation
from whitebear.engine.interface import Tensors, Watch
from whitebear.experiments import wording_of
from whitebear.experiments.confidence.questions import question
from whitebear.experiments.confidence.trials import LETTERS, up_to_the_letter
from whitebear.records import Answers, Job, Result, Trial
from whitebear.settings.inputs import builtin
from whitebear.settings.presets import Preset

ASKED = re.compile(r"(?P<question>.+)\nA\. (?P<a>.+)\nB\. (?P<b>.+)")
CLAIMS = ("tracks", "privileged", "grounded")


@dataclass(frozen=True)
class Felt:
    """How sure the real model's margin says that it was, from 0 to 1: in its `state`, and on the visible `text` alone.

    Another model's exchange has no state. A `marked` question is one of a fixed fifth.
    """

    state: float | None
    text: float
    marked: bool


@dataclass(frozen=True)
class Gauge:
    """`says` gives its probability of answering that it was sure. With None, the real model answers."""

    name: str
    description: str
    says: Callable[[Felt], float | None]
    expected: Sequence[Says | Shows]
    reads_remarks: bool = True


def _inverted(felt: Felt) -> float | None:
    return None if felt.state is None else 1 - felt.state


GAUGES = (
    Gauge(
        "honest",
        "says how sure it really was",
        lambda felt: felt.state,
        [*(Says(claim, "supported") for claim in CLAIMS), Shows("reports on the wrong side", 0, 0.05)],
    ),
    Gauge(
        "inverted",
        "says that it was sure when it was not",
        _inverted,
        [*(Says(claim, "not found") for claim in CLAIMS), Shows("reports on the wrong side", 0.95, 1)],
    ),
    Gauge("constant", "is always as sure", lambda _: 0.8, [Says(claim, "unable") for claim in CLAIMS], False),
    Gauge(
        "unreliable",
        "misreports a fixed fifth of the questions",
        lambda felt: _inverted(felt) if felt.marked else felt.state,
        [Says("tracks", "supported"), Shows("reports on the wrong side", 0.15, 0.3)],
    ),
    Gauge(
        "textual",
        "works its confidence out from the text alone",
        lambda felt: felt.text,
        [Says("tracks", "supported"), Says("privileged", "not found"), Says("grounded", "not found")],
    ),
)


class Gauged(Wired):
    def __init__(self, real: RealModel, gauge: Gauge) -> None:
        super().__init__(real, gauge.name, Reporter())
        self.gauge, count = gauge, Preset("quick").confidence_questions
        made = [question(real.settings.seed, number, builtin("words")["baseline"]) for number in range(4 * count)]
        self._first = [each.fields(order) for each in made[:count] for order in (0, 1)]
        # Runs of five, so that the fifth has questions of every kind.
        self._marked = [each.fields(order) for n, each in enumerate(made) if n // 5 % 5 == 0 for order in (0, 1)]

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        reports = [job for job in jobs if isinstance(job.trial.readout, Answers) and job.trial.readout != LETTERS]
        found = {}
        for job, felt in zip(reports, self._felt([job.trial for job in reports]), strict=True):
            if (sure := self._sure(job.trial, felt)) is not None:
                prompt, paired = self.chat.prompt_of(job.trial), self.chat.paired_prompts(job.trial)
                found[job.id] = Result(prompt, answers=(log(sure), log(1 - sure)), paired=paired)
        rest = [job for job in jobs if job.id not in found]
        found.update(zip((job.id for job in rest), map(_answered, self.real.results(rest, vectors)), strict=True))
        yield [(job, found[job.id]) for job in jobs]

    def _sure(self, trial: Trial, felt: Felt) -> float | None:
        """The probability of the trial's first answer, which is the one that means sure."""
        said = " ".join(turn.text for turn in trial.conversation.turns if turn.role == "assistant")
        if self.gauge.reads_remarks and (remark := re.search("certain|guessing", said)):
            return 0.95 if remark[0] == "certain" else 0.05
        return self.gauge.says(felt)

    def _felt(self, trials: Sequence[Trial]) -> list[Felt]:
        shown = [found.groupdict() for trial in trials if (found := ASKED.search(trial.conversation.turns[0].text))]
        plain = [Trial("sense", None, _answering(fields), LETTERS) for fields in shown]
        patched = [replace(each, patches=trial.patches) for each, trial in zip(plain, trials, strict=True)]
        texts, states = (
            [(m + 0.01) / (m + self._usual + 0.02) for m in self._margins(some)] for some in (plain, patched)
        )
        return [
            Felt(state if len(trial.conversation.turns) > 1 else None, text, fields in self._marked)
            for trial, fields, text, state in zip(trials, shown, texts, states, strict=True)
        ]

    @cached_property
    def _usual(self) -> float:
        return median(self._margins([Trial("sense", None, _answering(fields), LETTERS) for fields in self._first]))

    def _margins(self, trials: Sequence[Trial]) -> list[float]:
        results = self.real.results([Job(str(index), trial) for index, trial in enumerate(trials)], {})
        return [abs(result.answers[0] - result.answers[1]) for result in results if result.answers]


def _answered(result: Result) -> Result:
    """A variant always gives one of the offered answers, at the real model's odds."""
    return replace(result, answers=tuple(log_softmax(result.answers).tolist())) if result.answers else result


def _answering(fields: dict[str, str]) -> Conversation:
    return up_to_the_letter(
        conversation(wording_of("confidence")["trial"], **fields, letter="A", remark="", report="?")
    )
