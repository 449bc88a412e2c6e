"""`whitebear.measure`: any trials on a model, from Python, with no folder."""

from collections.abc import Iterable
from typing import Any

from whitebear.digests import digest
from whitebear.pipeline.rehearsal import require_possible
from whitebear.preparing import prepare, subject_of
from whitebear.records import Job, Result, Trial


def measure(model: Any, trials: Iterable[Trial], *, tokenizer: Any = None, **settings: Any) -> list[Result]:
    """Their results, in order. The vectors that they name are made as in a run, or taken from `vectors`."""
    setup = prepare(*subject_of(model, settings), tokenizer)
    plan, vectors = setup.plan, setup.imported
    jobs = [Job(digest(plan.settings.seed, trial), trial) for trial in trials]
    for job in jobs:
        require_possible(job.trial, plan, setup.subject.chat)
    vectors.make({name for job in jobs for name in job.trial.vector_names}, plan.settings, setup.subject.engine)
    return setup.subject.engine.results(jobs, vectors.tensors)
