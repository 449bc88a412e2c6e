"""A whole run, from settings to report; and grading one again."""

from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from whitebear.bench import StoredBench, Unfinished
from whitebear.errors import InputError
from whitebear.experiments import BUILTIN, Experiment, load_experiment
from whitebear.findings import Section
from whitebear.folder import open_vectors, require_same_run, write_config, writing
from whitebear.grading import load_grader
from whitebear.lab import Bench, Lab, Plan
from whitebear.preparing import Setup, prepare, rehearse, subject_of
from whitebear.progress import Progress
from whitebear.records import ModelInfo
from whitebear.runs import Run
from whitebear.settings import Settings
from whitebear.store import PAGE, Store
from whitebear.verdicts import judge


def run(
    model: Any = None,
    tokenizer: Any = None,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Run, resume or extend an audit, and write its report.

    `model` is a Hugging Face id, a folder, or a loaded model with its `tokenizer`. `settings` are those of the
    command line, such as `preset="quick"` or `layers=[12, "66%"]`.
    """
    given, loaded = subject_of(model, settings, config)
    folder = Path(out or Path("runs") / f"{Path(str(given.model)).name}-{given.preset}").expanduser()
    load_grader(given.judge, given.judge_base_url)  # a missing key should not wait for the model
    if loaded is None:
        given = _as_started(given, folder)
    return audit(prepare(given, loaded, tokenizer), folder, quiet)


def _as_started(given: Settings, folder: Path) -> Settings:
    """A resume keeps the commit and dtype that the run began with, though the hub or the hardware has changed."""
    if not (folder / "run.db").is_file() or not (folder / "run.db").stat().st_size:
        return given
    with Store(folder) as store:
        began = store.get("model")
    if not began or began["name"] != given.model:
        return given
    pinned = {"revision": began["revision"]} if given.revision is None and not Path(began["name"]).is_dir() else {}
    return given.model_copy(update=pinned | ({"dtype": began["dtype"]} if given.dtype == "auto" else {}))


def audit(setup: Setup, folder: Path, quiet: bool = False) -> Run:
    plan, settings = setup.plan, setup.plan.settings
    grader, rehearsal = load_grader(settings.judge, settings.judge_base_url), rehearse(setup)
    with writing(folder, create=True) as store, Progress(rehearsal.work.total(), quiet) as progress:
        require_same_run(store, plan)
        vectors = open_vectors(store, plan, setup.imported)
        about = {
            "settings": settings.model_dump(),
            "model": vars(plan.model),
            "layers": plan.layers,
            "grader": grader.name,
            "versions": {name: version(name) for name in ("whitebear", "torch", "transformers", "numpy")},
        }
        # An earlier analysis keeps its own settings until the new one replaces it.
        store.set(**({} if store.get("sections") else about), identity=plan.identity, finished=False)
        write_config(folder, settings)
        progress.say(
            f"{plan.model.name}, {plan.model.dtype} on {plan.model.device}: about"
            f" {rehearsal.trials.total():,} trials in {folder}"
        )
        bench = StoredBench(store, plan, grader, progress, setup.subject, vectors)
        analysis = _analyse(bench, plan, setup.experiments)
        store.publish(bench.used, **about, **analysis, finished=True)
        return _refreshed(folder)


def grade(folder: str | Path, judge: str = "offline", base_url: str | None = None, own: list[str] | None = None) -> Run:
    """Grade a run with `judge`, beside its earlier grades, and refresh the findings and the report.

    `own` names the files of your own experiments in it: a run folder's word is not enough to run code.
    """
    grader, folder = load_grader(judge, base_url), Path(folder)
    with writing(folder) as store:
        settings = Settings.parse(store.get("settings"))
        plan = Plan(settings, ModelInfo(**store.get("model")), store.get("layers"))
        bench = StoredBench(store, plan, grader, Progress())
        given = {Path(path).name: path for path in own or ()}
        names = [name if name in BUILTIN else given.get(Path(name).name) for name in settings.experiments or ()]
        if None in names:
            raise InputError("this run has experiments of your own. Name their files with --experiments.")
        # All at once, so that a judge's calls are counted before the first is made.
        rows = store.rows(
            grader.name,
            "t.case_key IS NOT NULL AND g.data IS NULL" + (" AND t.id IN current" if store.get("sections") else ""),
        )
        while cases := [store.case(row) for row in islice(rows, 50 * PAGE)]:
            bench.grade(cases)
        if not store.get("sections"):
            raise Unfinished(
                f"its replies are graded, but {folder} has not finished. Repeat the `whitebear run` command."
            )
        analysis = _analyse(bench, plan, [load_experiment(str(name)) for name in names])
        store.publish(bench.used, **analysis, grader=grader.name)
        return _refreshed(folder)


def _analyse(bench: Bench, plan: Plan, experiments: list[Experiment]) -> dict[str, Any]:
    labs = [Lab(bench, plan, experiment.name, experiment.arms) for experiment in experiments]
    analyses = [experiment.run(lab) for experiment, lab in zip(experiments, labs, strict=True)]
    pairs = list(zip(labs, analyses, strict=True))
    findings = judge([(lab.name, claim, lab.looks) for lab, analysis in pairs for claim in analysis.claims])
    cells = {lab.name: cell for lab in labs if (cell := lab.frozen or lab.decisions.get("cell"))}
    sections = []
    for experiment, (lab, analysis) in zip(experiments, pairs, strict=True):
        layer, strength = cells.get(lab.name, (None, None))
        sections.append(
            Section(
                lab.name,
                experiment.title,
                analysis.method,
                [replace(f, layer=layer, strength=strength or None) for f in findings if f.experiment == lab.name],
                [figure for figure in analysis.figures if any(point.y is not None for point in figure.points)],
                [point for point in analysis.measures if point.y is not None],
                analysis.depth,
                [*filter(None, analysis.notes), *lab.notes],
            )
        )
    choosing = sorted({concept for lab in labs for concept in lab.choosing})
    return {"sections": [asdict(section) for section in sections], "cells": cells, "choosing": choosing}


def _refreshed(folder: Path) -> Run:
    done = Run(folder)
    done.write_findings()
    done.write_report()
    return done
