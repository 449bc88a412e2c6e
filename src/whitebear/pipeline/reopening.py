"""The model and the wording of a stored run, for a command that goes on from it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebear.engine.interface import Testable
from whitebear.errors import InputError
from whitebear.experiments import Experiment
from whitebear.pipeline.continuing import continued
from whitebear.plan import Plan, fixed_by
from whitebear.settings import SPREADING, ModelSettings, Settings
from whitebear.store.database import Store

FIXED = ("revision", "dtype", "quantize", "thinking")


def with_later_prompts(settings: Settings, experiments: Sequence[Experiment]) -> Settings:
    """An earlier release's run lacks the prompts that were added since."""
    added = {each.name: {**each.wording, **settings.prompts[each.name]} for each in experiments}
    return settings.model_copy(update={"prompts": settings.prompts | added})


def subject_of_run(store: Store, plan: Plan, model: Any, tokenizer: Any, settings: dict[str, Any]) -> Testable:
    """`model` is None for the run's own; else a name, or a loaded model. Another model is refused.

    A folder may come from anyone, so what it says of remote code and of clusters counts for nothing.
    """
    if fixed := [name for name in settings if name in FIXED or name not in ModelSettings.model_fields]:
        raise InputError(f"--{fixed[0].replace('_', '-')} is fixed by the run. Leave it out.")
    stored = plan.settings.model_dump(
        include=set(ModelSettings.model_fields) - {"trust_remote_code", "device", *SPREADING}
    )
    loaded = None if model is None or isinstance(model, str | Path) else model
    if loaded is not None:
        stored = {name: stored[name] for name in ("model", "thinking")}
    elif model is not None and str(model) != stored["model"]:
        stored |= {"model": str(model), "revision": None}
    from whitebear.engine.subject import Subject

    subject = Subject(ModelSettings.parse(stored | settings), loaded, tokenizer)
    continued(store, replace(plan, fixed=fixed_by(plan.settings, subject.info)), subject)
    store.upgrade(plan)
    return subject
