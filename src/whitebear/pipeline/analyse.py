"""Runs the experiments on a bench, look by look, until every claim is decided or can go no further.

The result is a function of the plan, the trials and their grades.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from whitebear.analysis import Analysis
from whitebear.claims import Claim
from whitebear.experiments import Experiment
from whitebear.findings import Finding, Link, flags
from whitebear.lab.bench import Bench
from whitebear.pipeline import history
from whitebear.pipeline.course import Course
from whitebear.plan import Plan
from whitebear.verdicts import Circumstances, Judgement, finding_of, judged

HOLDS = {"supported": True, "confounded": False, "not found": False}
NO_LOOK_LEFT = "No further look can help here: label the doubtful replies with `whitebear view`, or use --confirm-from."


class Analysed(NamedTuple):
    """The plan with this analysis in its history, each experiment's section of the report, and the trials' ids."""

    plan: Plan
    sections: list[Analysis]
    used: set[str]


class Standing(NamedTuple):
    course: Course
    claim: Claim
    how: Circumstances
    judgement: Judgement


def analyse(bench: Bench, plan: Plan, experiments: Sequence[Experiment]) -> Analysed:
    courses = [Course(bench, plan, experiment) for experiment in experiments]
    standings = _standings(courses)
    while sum(_go_on(course, standings) for course in courses):
        standings = _standings(courses)

    histories, sections = dict(plan.history), []
    for course in courses:
        findings = [_finding(each) for each in standings if each.course is course]
        sizes = {claim.name: course.sizes_for(claim) for claim in course.analysis.claims}
        histories[course.lab.name] = history.after(course.lab, course.evidence, sizes, findings)
        sections.append(_section(course, findings))
    return Analysed(
        replace(plan, history=histories), sections, set().union(*(each.lab.used.values() for each in courses))
    )


def _standings(courses: Sequence[Course]) -> list[Standing]:
    claims = [(course, claim, how) for course in courses for how in [_circumstances(course)] for claim in course.claims]
    judgements = judged([(claim, how) for _, claim, how in claims])
    return [Standing(*each, judgement) for each, judgement in zip(claims, judgements, strict=True)]


def _go_on(course: Course, standings: Sequence[Standing]) -> bool:
    own = [each for each in standings if each.course is course and not course.is_stalled(each.claim)]
    return course.go_on(arms for each in own for arms in each.judgement.wants)


def _circumstances(course: Course) -> Circumstances:
    lab = course.lab
    choosing = {concept for decision in lab.decisions.made.values() for concept in decision.concepts}
    if lab.settings.confirms:
        choosing.update(lab.settings.confirms.choosing)
    return Circumstances(
        experiment=lab.name,
        tries=len(history.tries(lab, course.evidence, {})),
        choosing=frozenset(choosing),
        frozen=bool(lab.frozen),
        concepts=lab.most_concepts,
        covers=lab.swept.covers,
    )


def _finding(standing: Standing) -> Finding:
    course, claim, how, judgement = standing
    finding = finding_of(claim, how, judgement)
    if cell := course.lab.cell:
        finding = replace(finding, layer=cell.layer, strength=cell.strength or None)
    if finding.verdict != "inconclusive":
        return finding
    advice, cost = course.remedy(claim, judgement)
    if advice:
        return replace(finding, reason=f"{finding.reason} To settle it, add {flags(advice)}: {cost}.", advice=advice)
    if judgement.wants:
        return replace(finding, reason=f"{finding.reason} {NO_LOOK_LEFT if claim.arms else 'Add --concepts.'}")
    return finding


def _section(course: Course, findings: list[Finding]) -> Analysis:
    analysis, lab = course.analysis, course.lab
    return replace(
        analysis,
        claims=(),
        findings=findings,
        method=f"{analysis.method} {course.method()}".strip(),
        figures=[figure for figure in analysis.figures if any(point.y is not None for point in figure.points)],
        measures=[point for point in analysis.measures if point.y is not None],
        notes=[*analysis.notes, *lab.notes],
        chain=[_with_verdict(link, findings) for link in analysis.chain],
        history=history.stated(lab, findings),
    )


def _with_verdict(link: Link, findings: Sequence[Finding]) -> Link:
    """A link that has a claim's name holds if that claim is supported."""
    verdicts = [finding.verdict for finding in findings if finding.claim == link.name]
    return replace(link, holds=HOLDS.get(verdicts[0])) if verdicts else link
