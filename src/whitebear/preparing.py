"""All that a command settles before it runs anything: the settings, the model's shape, and a rehearsal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from whitebear.engine.interface import Testable
from whitebear.errors import InputError
from whitebear.experiments import BUILTIN, DEFAULT, Experiment, load_experiments, wording_of
from whitebear.files import path_of
from whitebear.lab import Lab
from whitebear.lab.jobs import require_within_limit
from whitebear.pipeline import sources
from whitebear.pipeline.checks import checked
from whitebear.pipeline.rehearsal import Rehearsal
from whitebear.plan import LOOKS, ONE_LOOK, Plan, budget_of, fixed_by
from whitebear.settings import Settings
from whitebear.settings.config import merge
from whitebear.settings.resolve import layers_of, resolve
from whitebear.vectors.recipes import Vectors

MANY_CONCEPTS = 300


@dataclass(frozen=True)
class Setup:
    """A plan, with what carries it out."""

    plan: Plan
    subject: Testable
    experiments: list[Experiment]
    imported: Vectors


def subject_of(model: Any, settings: dict[str, Any], config: str | Path | None = None) -> tuple[Settings, Any]:
    """The settings with the model's name in them, and the model itself if it is already loaded."""
    loaded = None if model is None or isinstance(model, str | Path) else model
    name = model if loaded is None else getattr(loaded, "name_or_path", "") or type(loaded).__name__
    return merge(settings | {"model": name}, config), loaded


def prepare(given: Settings, loaded: Any = None, tokenizer: Any = None) -> Setup:
    if given.vectors is None:
        completed(given)  # most mistakes can be named before torch is even imported
    from whitebear.engine.subject import Subject

    return prepare_with(given, Subject(given, loaded, tokenizer))


def prepare_with(given: Settings, subject: Testable) -> Setup:
    """Weights are loaded only if vectors or cells come from a model that cannot otherwise be told from this one."""
    info = subject.info
    imported = sources.imported_vectors(given, subject)
    settings, experiments = completed(given, list(imported.tensors))
    own = [name for name in settings.concepts if name in imported.tensors]
    asked = layers_of(settings.layers, info.layers) if settings.layers else None
    usable = _usable_layers([imported.tensors[name] for name in own], info.layers)
    for layer in [*(asked or ()), *(layer for layer, _ in (settings.cells or {}).values())]:
        if layer not in usable:
            raise InputError(f"there is no vector for layer {layer}. These layers have one: {usable}.")
    cells = len(asked or [0]) * len(settings.strengths or [0])
    # The least that a sweep can hold. The rehearsal counts exactly, but would take minutes to reach the limit.
    require_within_limit(len(settings.concepts) // 3 * (settings.samples or 1) * cells)
    if given.confirm_from:
        sources.require_same_model(given.confirm_from, subject)

    pinned = {
        "dtype": info.dtype,
        "revision": info.revision,
        "layers": [str(layer) for layer in asked] if asked else None,
        "vectors": absolute(given.vectors) if isinstance(given.vectors, str) else None,
        "judge_rubrics": absolute(given.judge_rubrics),
    }
    settings = settings.model_copy(update=pinned)
    looks = LOOKS if budget_of(settings) > 1 else ONE_LOOK
    return Setup(Plan(settings, info, usable, fixed_by(settings, info), looks=looks), subject, experiments, imported)


def completed(given: Settings, imported: list[str] | None = None) -> tuple[Settings, list[Experiment]]:
    """Settings with every list and prompt written out, and their experiments. `imported` names the user's vectors."""
    given = sources.with_earlier_cells(given)
    names = list(dict.fromkeys(given.experiments or given.cells or DEFAULT))
    experiments = load_experiments(names, given)
    wordings = {"instrument": wording_of("instrument")} | {each.name: each.wording for each in experiments}
    settings = resolve(given, wordings, imported or ())
    paths = [name if name in BUILTIN else absolute(name) for name in names]
    return settings.model_copy(update={"experiments": paths}), experiments


def absolute(path: str | Path | None) -> str | None:
    """So that a run's config.yaml holds in any working directory."""
    return str(path_of(path).resolve()) if path else None


def _usable_layers(vectors: list[np.ndarray], blocks: int) -> list[int]:
    usable = [layer for layer in range(blocks) if not any(np.isnan(vector[layer, 0]) for vector in vectors)]
    if not usable:
        raise InputError(
            "the given vectors have no layer in common, where each is finite and not zero. Run them apart."
        )
    return usable


def rehearse(setup: Setup, say: Callable[[str], None] = lambda _: None) -> Rehearsal:
    """With a long list of concepts it takes minutes, so it first says so, or refuses a run that is too large."""
    if len(setup.plan.settings.concepts) > MANY_CONCEPTS:
        trials = _trials_by_extrapolation(setup)
        require_within_limit(round(0.95 * trials))
        say(f"Trying the prompts of about {trials:,} trials before the model loads.")
    rehearsal = Rehearsal(setup.plan, setup.subject.chat)
    for experiment in setup.experiments:
        checked(experiment, Lab(rehearsal, setup.plan, experiment.name, experiment.arms))
    return rehearsal


def _trials_by_extrapolation(setup: Setup) -> int:
    """Past the caps on small arms, each concept adds as many trials as the last."""
    concepts, counts = setup.plan.settings.concepts, []
    few, more = 60, 78
    for size in (few, more):
        settings = setup.plan.settings.model_copy(update={"concepts": concepts[:size]})
        counts.append(rehearse(replace(setup, plan=replace(setup.plan, settings=settings))).trials.total())
    return round(counts[0] + (counts[1] - counts[0]) / (more - few) * (len(concepts) - few))
