"""The rules that hold for every experiment, built in or not, so that none can forget them."""

from dataclasses import replace

from whitebear.analysis import Analysis
from whitebear.claims import Claim, Need
from whitebear.experiments import BUILTIN, Experiment, nulls
from whitebear.experiments.controls import grader_error, instrument
from whitebear.grading.accuracy import READINGS
from whitebear.lab import Lab
from whitebear.pipeline import history
from whitebear.stats import Interval


def checked(experiment: Experiment, lab: Lab) -> Analysis:
    """The experiment's analysis, with what any null needs added to its claims."""
    analysis = experiment.run(lab)
    needs = [*instrument.needs(lab), *lab.decisions.needs, _has_all_trials(lab)]
    claims = []
    for claim in analysis.claims:
        # A built-in claim says for itself which of its replies must be whole, and which grades it rests on.
        whole = []
        if experiment.name not in BUILTIN:
            whole, claim = _replies_are_whole(lab, claim), _with_any_error(lab, claim)
        claims.append(replace(claim, needs=[*needs, *whole, *claim.needs]))
    return replace(analysis, claims=claims, experiment=experiment.name, title=experiment.title)


def _has_all_trials(lab: Lab) -> Need:
    """Another grader may call for trials that `whitebear grade` cannot run."""
    lacking = [arm for arm in sorted(lab.arms.left_out) if arm in lab.earlier.arms and lab.arms.may_run(arm, True)]
    return Need(not lacking, f"Trials of {history.listed(lacking)} have not run: repeat `whitebear run`.")


def _replies_are_whole(lab: Lab, claim: Claim) -> list[Need]:
    """In every arm, injected replies are mostly coherent, and too few were cut off to hide the effect."""
    needs = []
    for replies in (part.replies for part in lab.evidence.values() if part.replies["graded"]):
        coherent, unfinished = (replies[kind] / replies["graded"] for kind in ("coherent", "unfinished"))
        needs += [
            nulls.survives(lab, Interval(coherent), Interval(1)),
            nulls.had_time(lab, unfinished, claim.effect, claim.worth),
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
