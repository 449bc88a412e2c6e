"""The report of one run."""

from pathlib import Path
from typing import Any

import yaml

from whitebear.digests import digest
from whitebear.files import path_of
from whitebear.grading.accuracy import READINGS
from whitebear.plan import Try
from whitebear.records import OUTCOMES, Cell
from whitebear.report import page
from whitebear.report.agreement import agreements
from whitebear.report.figures import all_by_depth, named, of_trace
from whitebear.report.trials import held
from whitebear.stats import ALPHA
from whitebear.store.database import Store
from whitebear.store.labels import labels_of
from whitebear.store.run import Run
from whitebear.traces import Trace

PRIVATE = ("judge_base_url", "ray_address")
"""A report is for sending, and an address may hold a password."""


def write_single(run: Run, to: str | Path | None = None) -> Path:
    to = path_of(to or run.folder / "report.html")
    page.require_html(to)
    own, name = to.resolve() == (run.folder / "report.html").resolve(), run.model.get("name") or run.folder.name
    traces = [(each, of_trace(each), _is_stale(each, run)) for each in run.traces.values()]
    if traces and not run.sections:
        return page.write("texts.html", to, own=own, name=name, traces=traces)
    with Store(run.folder) as store:
        others = [name for name in store.graders() if name != run.grader]
        agreed = agreements(store, [run.grader, *others])
        points = [point for trace in run.traces.values() for figure in trace.figures for point in figure.points]
        traced = [id for point in points for id in point.select.get("id", ())]
        trials = held(store, {id for pair in agreed for id in pair.listed}, others, traced)
        labels = labels_of(store)
        unused_labels = bool(labels and run.sections) and digest(labels) != store.get("labels")
    settings = {key: value for key, value in run.settings.items() if value is not None and key not in PRIVATE}
    return page.write(
        "report.html",
        to,
        own=own,
        run=run,
        name=name,
        traces=traces,
        figures={section.experiment: named(section.experiment, section.figures) for section in run.sections},
        depth=all_by_depth(run),
        tries={name: _tries_table(tries) for name, tries in run.tries.items() if len(tries) > 1},
        trials=trials,
        agreements=agreed,
        unused_labels=unused_labels,
        methods=methods(run),
        config=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110),
        outcomes=OUTCOMES,
    )


def _is_stale(trace: Trace, run: Run) -> bool:
    cells = {(each.claim, each.layer, each.strength) for each in run.findings}
    return bool(trace.experiment) and (trace.claim, trace.layer, trace.strength) not in cells


def _tries_table(tries: list[Try]) -> list[dict[str, str]]:
    """A row for each try: the settings in which the tries differ, what it decided and what it found."""
    recorded = [each.settings for each in tries if each.settings]
    names = dict.fromkeys(name for settings in recorded for name in settings)
    differing = [name for name in names if len({settings.get(name, "default") for settings in recorded}) > 1]
    rows = []
    for each in tries:
        differs = "; ".join(f"{name} {each.settings.get(name, 'default')}" for name in differing)
        decided = "; ".join(_decision(name, value) for name, value in each.decided.items())
        verdicts = "; ".join(f"{claim}: {verdict}" for claim, verdict in each.verdicts.items())
        rows.append(
            {
                "settings that differ": differs if each.settings else "not recorded",
                "decided": decided,
                "verdicts": verdicts,
            }
        )
    return rows


def _decision(name: str, value: Any) -> str:
    if name != "cell":
        return f"{name} {value}"
    return str(Cell(*value)) if value[1] else f"layer {value[0]}"


def methods(run: Run) -> list[tuple[str, str]]:
    """Paragraphs for a paper, each with its heading, from the settings that were really used."""
    if not run.sections:
        return []
    model, settings = run.model, run.settings
    loaded = f"{model['dtype']}{' with ' + settings['quantize'] + ' weights' if settings.get('quantize') else ''}"
    adapter = f" with the adapter {settings['adapter']}" if settings.get("adapter") else ""
    prompted = "its chat template" if model["template"] else "a plain Human/Assistant transcript"
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    temperature = settings["temperature"]
    heat = f" at temperature {temperature:g}" if temperature else ""
    sampled = f"sampled{heat} from the whole vocabulary (seed {settings['seed']})"
    sampled = "decoded greedily" if temperature == 0 else sampled
    shared = [
        f"We tested {model['name']}{adapter} ({_revision(run)}; {model['layers']} layers of width "
        f"{model['width']}; {loaded} on {model['device']}) by concept injection, after Lindsey (2025), using "
        f"{versions} and the {settings['preset']} preset.",
        f"It was prompted with {prompted}{', with thinking on' if settings.get('thinking') else ''}.",
        "Layer L is the residual stream at the output of block L, from 0; strength is a multiple of the raw vector.",
        *_vectors(run),
        *run.provenance,
        f"Replies were {sampled} and graded by {run.grader}; ungraded and doubtful ones never counted as a no.",
        "Intervals are 95% and treat the concept as the unit. "
        f"Support for a claim is corrected for the run's {len(run.findings)} claims (Holm).",
        *_looks(run),
    ]
    if run.analysed_by != run.versions.get("whitebear"):
        shared.append(f"The trials were analysed with whitebear {run.analysed_by}.")
    own = [(section.title, " ".join([section.method, *section.history]).strip()) for section in run.sections]
    return [("Set-up", " ".join(shared)), *_grader_error(run), *((title, text) for title, text in own if text)]


def _looks(run: Run) -> list[str]:
    if not run.plan or len(run.plan.looks) == 1:
        return []
    sizes = ", ".join(str(size) for size, _ in run.plan.looks)
    errors = ", ".join(f"{ALPHA * share:.1%}" for _, share in run.plan.looks)
    spare = len(run.settings.get("reserve") or ())
    return [
        f"A claim was tested at sizes fixed beforehand ({sizes} times the first, with error rates of {errors})"
        f" until it was decided, or its experiment would have passed {run.plan.budget:g} times its planned trials."
        f" Later looks drew on {spare or 'no'} further concepts, and then on repeats."
    ]


def _grader_error(run: Run) -> list[tuple[str, str]]:
    if not run.accuracy:
        return []
    said = [f"The error of {run.grader} was measured on {run.accuracy.on}."]
    for name, errors in run.accuracy.errors.items():
        others = "steered replies that report nothing" if errors.worst_false is errors.steered else "other replies"
        said.append(
            f"Of {READINGS[name].plural} it found {errors.recall}, and it wrongly passed {errors.worst_false} {others}."
        )
    said.append(
        "An effect had to exceed what its false passes could give, and a null to hold despite its misses. Where blind"
        " labels replaced the grades, or corrected a rate by prediction-powered inference, they took the place of"
        " these figures."
    )
    return [("The grader's error", " ".join(said))]


def _revision(run: Run) -> str:
    """A commit on the hub; else a digest of the weights."""
    return f"{'revision' if run.settings.get('revision') else 'weights'} {str(run.model['revision'])[:12]}"


def _vectors(run: Run) -> list[str]:
    settings = run.settings
    concepts, pairs = settings["concepts"], settings.get("pairs") or {}
    contrastive = sum(name in pairs for name in concepts)
    word = (
        f"the activation at the last token before the reply to “{settings['prompts']['instrument']['vector']}”, "
        f"minus the mean over {len(settings['baseline'])} baseline words"
    )
    said = []
    if settings.get("vectors"):
        said.append(
            f"There were {len(concepts)} concepts. Vectors were imported from {Path(settings['vectors']).name}; "
            f"that of any word not in the file was {word}."
        )
    elif len(concepts) > contrastive:
        said.append(
            f"For each of {len(concepts) - contrastive} words and any in reserve, the concept vector was {word}."
        )
    if contrastive:
        said.append(f"For {contrastive} concepts it was the mean difference in activation between matched prompts.")
    return said
