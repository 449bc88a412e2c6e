"""`whitebear trace`: which heads and MLPs carry a run's claim, or the difference between plain texts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebear.engine.sharing import common_length
from whitebear.errors import InputError, unknown
from whitebear.experiments import BUILTIN, load_experiment
from whitebear.files import path_of
from whitebear.findings import Finding, show
from whitebear.grading import load_grader
from whitebear.lab import Lab
from whitebear.pipeline.continuing import continued, open_vectors
from whitebear.pipeline.generating import Generator
from whitebear.pipeline.grades import Grades
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.reopening import subject_of_run, with_later_prompts
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.plan import Plan
from whitebear.preparing import prepare, subject_of
from whitebear.records import Cell
from whitebear.store.database import Store
from whitebear.store.folder import write_traces, writing
from whitebear.store.run import Run
from whitebear.traces import TEXTS, Trace
from whitebear.tracing import cost, texts, tracer
from whitebear.tracing.contrasts import Patcher
from whitebear.tracing.origin import Origin
from whitebear.tracing.studies import STUDIES
from whitebear.tracing.study import Study
from whitebear.vectors.recipes import Vectors


def trace(
    folder: str | Path,
    claim: str | None = None,
    *,
    model: Any = None,
    tokenizer: Any = None,
    every: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Trace:
    """Trace a claim at the cell where the run confirmed it. By default, the first claim with an effect.

    `model` is needed only if it has moved, or was passed in loaded. With `every`, each head is patched by itself.
    `settings` say how it loads, such as `device`, and name any `judge`.
    """
    with writing(path_of(folder)) as store, Progress(quiet=quiet) as progress:
        plan, findings = store.plan(), Run(store.folder).findings
        if not plan or not findings:
            raise InputError(f"{folder} has no findings to trace. Finish it with `whitebear run` first.")
        finding = _finding(findings, claim)
        if not _has_effect(finding):
            return _publish(store, _without_effect(finding, asked=bool(claim)))
        if plan.settings.judge != "offline" and "judge" not in settings:
            raise InputError(f"{folder} was graded by {plan.settings.judge}. Give a --judge for the trace's replies.")
        judging = [settings.pop(name, None) for name in ("judge", "judge_base_url", "judge_rubrics")]
        grades = Grades(store, load_grader(judging[0] or "offline", *judging[1:]), progress)
        subject = subject_of_run(store, plan, model, tokenizer, settings)
        own = [load_experiment(name) for name in plan.settings.experiments or () if name in BUILTIN]
        plan = replace(plan, settings=with_later_prompts(plan.settings, own), model=subject.info)
        vectors = Vectors.load(store.folder / "vectors.safetensors")

        def study_of(each: Finding) -> Study:
            lab = Lab(StoredBench(store, grades), plan, each.experiment, load_experiment(each.experiment).arms)
            return STUDIES[each.claim](
                each.claim, Origin(lab, Cell(each.layer or 0, each.strength or 0), subject.chat, vectors)
            )

        study = study_of(finding)
        traced = [each for each in findings if each.claim in store.traces() and each != finding and _has_effect(each)]
        earlier = [replace(study_of(each).ability, name=f"the claim `{each.claim}`") for each in traced]
        doubt = [f"The run's verdict on this claim is `{finding.verdict}`. {finding.reason}"]
        study = replace(study, others=[*study.others, *earlier], notes=doubt * (finding.verdict != "supported"))
        bench = StoredBench(store, grades, Generator(store, plan, subject, vectors, progress))
        found = _traced(bench, plan, study, study.choosing, every)
        return _publish(
            store, replace(found, experiment=finding.experiment, layer=finding.layer, strength=finding.strength)
        )


def trace_texts(
    model: Any,
    texts_file: str | Path,
    out: str | Path,
    *,
    tokenizer: Any = None,
    every: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Trace:
    """Trace the pairs of a .jsonl file, whose rows have `text`, `counterfactual`, `answer` and `rival`."""
    path = path_of(texts_file)
    pairs = texts.read_pairs(path)
    setup = prepare(*subject_of(model, settings), tokenizer)
    study = texts.study_of(path, pairs, setup.subject.chat, setup.plan.model.layers)
    with writing(path_of(out), create=True) as store, Progress(quiet=quiet) as progress:
        if store.query("SELECT 1 FROM trials WHERE stage NOT LIKE ? LIMIT 1", [f"{TEXTS}: %"]):
            raise InputError(f"{out} holds a run. Give the trace of these texts another --out.")
        plan = continued(store, setup.plan, setup.subject)
        vectors = open_vectors(store, plan, Vectors(), ())
        store.begin(plan, "offline")
        generator = Generator(store, plan, setup.subject, vectors, progress)
        bench = StoredBench(store, Grades(store, load_grader(), progress), generator)
        return _publish(store, _traced(bench, plan, study, [*study.choosing, *study.confirming], every))


def _finding(findings: Sequence[Finding], claim: str | None) -> Finding:
    traceable = [each for each in findings if each.claim in STUDIES and each.experiment in BUILTIN]
    named = [each.claim for each in traceable]
    if not traceable or (claim not in named and any(each.claim == claim for each in findings)):
        others = f"These can: {', '.join(named)}." if named else "Only those of the built-in experiments can."
        raise InputError(f"{f'`{claim}`' if claim else 'the claims of this run'} cannot be traced. {others}")
    if claim is None:
        return min(traceable, key=lambda each: (not _has_effect(each), each.verdict != "supported"))
    if claim not in named:
        raise unknown("claim", claim, named)
    return traceable[named.index(claim)]


def _has_effect(finding: Finding) -> bool:
    return finding.layer is not None and finding.low is not None and finding.low > 0


def _without_effect(finding: Finding, asked: bool) -> Trace:
    estimate, low, high = (show(each, finding.unit) for each in (finding.estimate, finding.low, finding.high))
    why = f"`{finding.claim}` is {finding.verdict}, at {estimate} ({low} to {high})"
    answer = f"{tracer.NO_MAP}: {why}{'' if asked else ', and no other claim has an interval above zero either'}."
    return Trace(finding.claim, answer, finding.experiment, finding.layer, finding.strength)


def _traced(bench: StoredBench, plan: Plan, study: Study, concepts: Sequence[str], every: bool) -> Trace:
    assert bench.generator
    generator, info, layers = bench.generator, plan.model, study.ability.layers
    chat, example = generator.subject.chat, study.ability.of(concepts[:1])[0]
    if not layers:
        return Trace(study.claim, "The injection is at the last block, so no head or MLP comes after it.")
    ours, theirs = (chat.prompt(each.conversation) for each in (example.affected, example.other))
    differs = example.span or example.cause
    tokens = len(ours.ids) - (ours.bounds(differs)[0] if differs else common_length([ours.ids, theirs.ids]))
    trials = cost.trials_of(len(layers), info.heads or 1, len(concepts), len(study.confirming), every)
    generator.progress.expect(cost.work_of(trials, tokens, len(layers), info.layers))
    generator.progress.say(f"{info.name}, {info.dtype} on {info.device}: about {trials:,} patched passes planned")
    if not generator.engine.has_components:
        info = replace(info, heads=None)
    return tracer.trace(Patcher(bench, chat, plan.fixed, study.claim), study, info, concepts, every)


def _publish(store: Store, found: Trace) -> Trace:
    store.add_trace(found)
    write_traces(store.folder, store.traces())
    Run(store.folder).write_report()
    return found
