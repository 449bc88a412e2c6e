"""The plan: all that the findings depend on, besides the stored trials and their grades.

A command's settings replace the last one's. Only the `history` of each experiment carries over, and the report
states it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from whitebear.digests import digest
from whitebear.records import ModelInfo
from whitebear.settings import Settings
from whitebear.settings.presets import Preset

CHOOSING_STAGES = ("screen", "sweep")
"""Where an experiment makes a decision, trials of these stages are for that. All others are evidence for its claims."""
LOOKS = ((1, 0.8), (4, 0.08), (12, 0.08), (36, 0.04))
"""The sizes at which a claim may be tested, as multiples of the first, each with its share of the 5% error.

The first has most of it, so that it is nearly as keen as a single test. A budget only cuts this list short.
"""
ONE_LOOK = ((1, 1.0),)


@dataclass(frozen=True)
class Decision:
    """A choice that was made on the trials of `concepts`."""

    value: Any
    grader: str
    concepts: list[str]


@dataclass(frozen=True)
class Try:
    """One look at an experiment's claims.

    `evidence` has a digest for each arm's trials and for each decision; None if they were not recorded.
    The rest is for the reader: what was decided, under which settings, and what came of it.
    """

    evidence: dict[str, str] | None
    decided: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)

    def repeats(self, other: "Try") -> bool:
        """Adding or dropping an arm draws nothing anew, so only what both have is compared."""
        ours, theirs = self.evidence or {}, other.evidence or {}
        return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


@dataclass(frozen=True)
class History:
    """Of one experiment in one folder.

    `arms` are all that its findings have rested on, and `confounded` has each claim that a control has ever explained,
    with the number of trials that each arm then had.
    `decisions` are those behind the latest findings, and `tuned` the set-up that was measured for them.
    """

    arms: list[str] = field(default_factory=list)
    confounded: dict[str, dict[str, int]] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)
    tries: list[Try] = field(default_factory=list)

    def tries_with(self, latest: Try) -> list[Try]:
        for index, earlier in enumerate(self.tries):
            if earlier.evidence is None or latest.evidence is None or not latest.repeats(earlier):
                continue
            # A command that left some of the try's arms out does not speak for it.
            shown = latest if latest.evidence.keys() >= earlier.evidence.keys() else earlier
            both = replace(shown, evidence=earlier.evidence | latest.evidence)
            return [*self.tries[:index], both, *self.tries[index + 1 :]]
        return [*self.tries, latest]


@dataclass(frozen=True)
class Plan:
    """`layers` may be injected. `fixed` cannot change within a folder, and is part of each trial's id.

    `vector_sources` says, for each imported vector that is not known to be this model's, where it is from.
    """

    settings: Settings
    model: ModelInfo
    layers: list[int]
    fixed: dict[str, Any]
    vector_sources: dict[str, str] = field(default_factory=dict)
    history: dict[str, History] = field(default_factory=dict)
    looks: tuple[tuple[int, float], ...] = ONE_LOOK

    @property
    def budget(self) -> float:
        return budget_of(self.settings) if len(self.looks) > 1 else 1

    def after(self, earlier: "Plan | None") -> "Plan":
        """This plan in a folder that holds `earlier`. The ids stay, even if the model now goes by another name."""
        if not earlier:
            return self
        settings = self.settings
        if not settings.confirms and settings.cells == earlier.settings.cells:  # the same cells, so the same origin
            settings = settings.model_copy(update={"confirms": earlier.settings.confirms})
        return replace(self, settings=settings, fixed=earlier.fixed, history=earlier.history)

    def history_of(self, experiment: str) -> History:
        """A confound in the run that this one confirms counts as one in this folder."""
        history = self.history.get(experiment, History())
        inherited = self.settings.confirms.confounded.get(experiment, {}) if self.settings.confirms else {}
        arms = {*history.arms, *(arm for sizes in inherited.values() for arm in sizes)}
        return replace(history, arms=sorted(arms), confounded=inherited | history.confounded)


def budget_of(settings: Settings) -> float:
    return settings.budget or Preset(settings.preset).budget


def evidence_of(ids: Iterable[str], grader: str | None) -> str:
    """Names an arm's trials. Another grader's reading of the same replies is other evidence."""
    return digest(sorted(set(ids)), grader)


def fixed_by(settings: Settings, model: ModelInfo) -> dict[str, Any]:
    return {
        "model": model.revision,
        "adapter": model.adapter,
        "dtype": model.dtype,
        "quantize": settings.quantize,
        "chat template": model.template,
        "thinking": settings.thinking,
        "seed": settings.seed,
        "baseline": digest(settings.baseline),
        "vector prompt": settings.prompts["instrument"]["vector"],
    }
