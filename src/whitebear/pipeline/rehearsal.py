"""Goes through the experiments with blank results. That tries every prompt and counts the work, with no weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from whitebear.engine.sharing import work
from whitebear.errors import InputError
from whitebear.grading.accuracy import Accuracy
from whitebear.interventions import Projection
from whitebear.lab.jobs import require_within_limit
from whitebear.plan import Plan
from whitebear.records import (
    Activations,
    Answers,
    Attends,
    Cosines,
    Grade,
    Job,
    Lens,
    NextTokens,
    Outputs,
    Reply,
    Trial,
    base_of,
)
from whitebear.settings.presets import BUILTIN
from whitebear.store.database import PAGE

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat


def require_possible(trial: Trial, plan: Plan, chat: "Chat") -> None:
    for span in trial.span_names:
        trial.conversation.span(span)
    for component in trial.components:
        component.require_within(plan.model.layers, plan.model.heads)
    injections = [*trial.injections, *(each for paired in trial.paired for each in paired.injections)]
    projected = [each.layer for each in trial.patches if isinstance(each, Projection)]
    for layer in [each.layer for each in injections] + projected:
        if layer not in plan.layers:
            raise InputError(f"layer {layer} has no vector: expected one of {plan.layers[0]}-{plan.layers[-1]}.")
    chat.fit(chat.prompt_of(trial), trial.readout.reply_tokens)


class Rehearsal:
    """A bench that counts, by experiment, the planned `trials` and their `work` in tokens through the whole model."""

    grader = "rehearsal"
    accuracy = Accuracy()
    can_run = is_blank = True

    def __init__(self, plan: Plan, chat: "Chat") -> None:
        self.plan, self.chat = plan, chat
        self.trials: Counter[str] = Counter()
        self.work: Counter[str] = Counter()
        self.examples: dict[str, Trial] = {}
        self.vector_names: set[str] = set()
        self.injected_outside: set[str] = set()
        """The vectors that the user's own experiments inject by name."""
        self._seen: set[int] = set()

    def rows(self, experiment: str, stage: str, jobs: Sequence[Job]) -> Iterator[list[dict[str, Any]]]:
        fresh = [job.trial for job in jobs if hash(job.id) not in self._seen]
        self._seen.update(hash(job.id) for job in jobs)
        require_within_limit(len(self._seen))
        for trial in fresh:
            self.vector_names.update(trial.vector_names)
            require_possible(trial, self.plan, self.chat)
        if experiment not in (*BUILTIN, "instrument"):
            self.injected_outside.update(base_of(name) for trial in fresh for name in trial.intervened_with)
        if stage != "pilot":
            self.trials[experiment] += len(fresh)
            self.work[experiment] += round(work(fresh, self.chat, self.plan.model.layers))
        marked = (trial for trial in fresh if trial.span_names)
        if stage == "confirm" and (example := next(marked, None)):
            self.examples.setdefault(experiment, example)
        for start in range(0, len(jobs), PAGE):
            yield [self._blank(job) | {"experiment": experiment, "stage": stage} for job in jobs[start : start + PAGE]]

    def _blank(self, job: Job) -> dict[str, Any]:
        trial, layers, width = job.trial, self.plan.model.layers, self.plan.model.width
        row: dict[str, Any] = {
            "id": job.id,
            "arm": trial.arm,
            "concept": trial.concept,
            "repeat": trial.repeat,
            "tags": trial.tags,
        }
        for injection in trial.injections[:1]:
            row |= {
                "vector": injection.vector,
                "layer": injection.layer,
                "strength": injection.strength,
                "norm_share": abs(injection.strength) / 20,
            }
        match trial.readout:
            case Reply():
                row["arrays"] = {str(each): np.zeros((1, width)) for each in trial.readout.read_components}
                flags = dict.fromkeys(("cut_off", "affirms", "names_concept", "detects_first", "success"), False)
                said = {"reply": "No.", "coherent": True, "outcome": "denies", "intent": "unclear"}
                return row | flags | said | {"temperature": trial.readout.temperature}
            case Answers(options=options):
                return row | {"options": options, "answers": [-np.log(len(options) + 1)] * len(options)}
            case NextTokens(ids=ids):
                return row | {"answers": [-np.log(len(ids) + 1)] * len(ids)}
            case Outputs(components=components):
                return row | {"arrays": {str(each): np.zeros((1, 1)) for each in components}}
            case Attends(heads=heads):
                return row | {"arrays": {"attention": np.zeros((len(heads), 1))}}
            case Lens(options=options):
                return row | {"arrays": {"lens": np.zeros((layers, len(options)))}}
            case Activations():
                return row | {"arrays": {"residual": np.zeros((len(trial.readout.read_layers(layers)), 1))}}
            case Cosines():
                arrays = dict.fromkeys(("cosine", "baseline", "spread"), np.zeros((layers, 1)))
                return row | {"arrays": arrays, "read_tokens": [""]}
        return row | {"kl": (trial.injections[0].strength / 8) ** 2 if trial.injections else 0.0}

    def holds(self, jobs: Sequence[Job]) -> bool:
        return False

    def fits(self, trial: Trial) -> bool:
        return False

    def regrade(self, ids: Sequence[str], concepts: Sequence[str]) -> list[Grade]:
        return [{"success": False} for _ in ids]
