"""Runs the experiments on a bench and turns all their claims into findings.

The result is a function of the plan, the trials and their grades. The rules here hold for every experiment, built in
or not, so that none can forget them.
"""

from collections.abc import Sequence
from dataclasses import replace

from whitebear.analysis import Analysis
from whitebear.experiments import BUILTIN, Experiment, nulls
from whitebear.experiments.controls import grader_error, instrument
from whitebear.findings import Finding
from whitebear.grading.accuracy import READINGS
from whitebear.lab import Lab
from whitebear.lab.bench import Bench
from whitebear.pipeline import history
from whitebear.plan import Plan
from whitebear.stats import Interval
from whitebear.verdicts import Circumstances, Claim, Confound, Need, findings_of


def analyse(bench: Bench, plan: Plan, experiments: Sequence[Experiment]) -> tuple[Plan, list[Analysis]]:
    """The plan with this analysis in its history, and each experiment's section of the report."""
    labs = [Lab(bench, plan, experiment.name, experiment.arms) for experiment in experiments]
    analyses = [checked(experiment, lab) for experiment, lab in zip(experiments, labs, strict=True)]

    claims = []
    for lab, analysis in zip(labs, analyses, strict=True):
        how = _circumstances(lab)
        claims += [(claim, how) for claim in analysis.claims]
    findings = findings_of(claims)

    histories, sections = dict(plan.history), []
    for lab, analysis in zip(labs, analyses, strict=True):
        own = [finding for finding in findings if finding.experiment == lab.name]
        histories[lab.name] = history.after(lab, own)
        sections.append(_section(lab, analysis, own))
    return replace(plan, history=histories), sections


def checked(experiment: Experiment, lab: Lab) -> Analysis:
    """The experiment's analysis, with what any null needs and what any effect must rule out added to its claims."""
    analysis = experiment.run(lab)
    needs = [*instrument.needs(lab), *lab.decisions.needs, _has_all_trials(lab)]
    claims = []
    for claim in analysis.claims:
        # A built-in claim says for itself which of its replies must be whole, and which grades it rests on.
        whole = []
        if experiment.name not in BUILTIN:
            whole, claim = _replies_are_whole(lab, claim), _with_any_error(lab, claim)
        confounds = [*claim.confounds, *_earlier_confounds(lab, claim)]
        claims.append(replace(claim, needs=[*needs, *whole, *claim.needs], confounds=confounds))
    return replace(analysis, claims=claims, experiment=experiment.name, title=experiment.title)


def _has_all_trials(lab: Lab) -> Need:
    """Another grader, or a later release, may call for trials that `whitebear grade` cannot run."""
    lacking = [arm for arm in sorted(lab.arms.left_out) if lab.arms.may_run(arm, needed=True)]
    return Need(not lacking, f"Trials of {history.listed(lacking)} have not run: repeat `whitebear run`.")


def _replies_are_whole(lab: Lab, claim: Claim) -> list[Need]:
    """In every arm, injected replies are mostly coherent, and too few were cut off to hide the effect."""
    needs = []
    for replies in (part.replies for part in lab.evidence.values() if part.replies["graded"]):
        coherent, unfinished = (replies[kind] / replies["graded"] for kind in ("coherent", "unfinished"))
        needs += [
            nulls.text_survives(Interval(coherent), Interval(1)),
            nulls.had_time(unfinished, claim.effect, claim.worth),
        ]
    return needs


def _with_any_error(lab: Lab, claim: Claim) -> Claim:
    """Which grades a claim rests on cannot be seen from here, so it must bear the error of each that the run has."""
    parts = [part for part in lab.evidence.values() if part.judged and claim.unit == "share"]
    rubrics = {"detection" if rubric == "open" else rubric for part in parts for rubric in part.judged}
    trusted = max((1 - len(part.labelled) / len(set(part.ids)) for part in parts), default=0)
    for name, reading in READINGS.items():
        if reading.rubric in rubrics:
            claim = grader_error.with_error(lab, claim, name, trusted)
    return claim


def _earlier_confounds(lab: Lab, claim: Claim) -> list[Confound]:
    """Running less of a control must not undo what it showed."""
    if not (thinner := history.thinner_arms(lab, claim.name)):
        return []
    return [Confound("what confounded it earlier", None, f"{history.listed(thinner)} then had more trials")]


def _circumstances(lab: Lab) -> Circumstances:
    choosing = {concept for decision in lab.decisions.made.values() for concept in decision.concepts}
    if lab.settings.confirms:
        choosing.update(lab.settings.confirms.choosing)
    return Circumstances(lab.name, len(history.tries(lab, {})), frozenset(choosing), bool(lab.frozen))


def _section(lab: Lab, analysis: Analysis, findings: list[Finding]) -> Analysis:
    if lab.cell:
        findings = [replace(each, layer=lab.cell.layer, strength=lab.cell.strength or None) for each in findings]
    return replace(
        analysis,
        claims=(),
        findings=findings,
        figures=[figure for figure in analysis.figures if any(point.y is not None for point in figure.points)],
        measures=[point for point in analysis.measures if point.y is not None],
        notes=[*analysis.notes, *lab.notes],
        history=history.stated(lab, findings),
    )
