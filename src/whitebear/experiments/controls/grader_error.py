"""A grader's false yeses could make an effect, and the ones that it misses could hide one. See docs/grader-error.md."""

from dataclasses import replace
from math import hypot

import pandas as pd

from whitebear.claims import Claim, Confound, Need, rival
from whitebear.experiments.tables import with_labels
from whitebear.findings import show
from whitebear.grading.accuracy import READINGS, Count, Errors
from whitebear.lab import Lab
from whitebear.stats import Interval
from whitebear.verdicts import GRADER_ERROR

LABEL = "label replies with `whitebear view`"


def allowed_for(lab: Lab, claim: Claim, reading: str, injected: pd.DataFrame, *controls: pd.DataFrame) -> Claim:
    """For a claim that the column `reading` is higher in `injected` than in `controls`."""
    labels = with_labels(injected, reading).labels
    # Where labels have corrected the rate, the grader's error is in its interval already.
    trusted = 0.0 if labels else float((injected.grading != "labelled").sum() / max(len(injected), 1))
    said = [claim.basis]
    if labels:
        said.append(f"The rate under injection is corrected by {labels:,} blind labels.")
    if doubtful := sum(int((rows.grading == "doubtful").sum()) for rows in (injected, *controls)):
        said.append(f"The grader is unsure of {doubtful:,} of these replies, which can widen the interval: {LABEL}.")
    return with_error(lab, replace(claim, basis=" ".join(said)), reading, trusted)


def with_error(lab: Lab, claim: Claim, reading: str, trusted: float = 1.0) -> Claim:
    """`trusted` is the share of the injected replies that are taken on the grader's word."""
    if not (claim.effect.measured and trusted):
        return claim
    errors, plural = lab.bench.accuracy.errors.get(reading, Errors()), READINGS[reading].plural
    confound = _false_yeses(claim.effect, errors.worst_false, trusted, plural)
    claim = replace(claim, confounds=[*claim.confounds, confound])
    if not errors.recall.of:
        unmeasured = Need(False, f"It is not measured how many {plural} the grader misses: {LABEL}.")
        return replace(claim, needs=[*claim.needs, unmeasured])
    found, at_least = (1 - trusted * (1 - share) for share in (errors.recall.share, errors.recall.low))
    recall = Interval(found, at_least)
    return replace(claim, recall=min(recall, claim.recall, key=lambda each: each.low))


def _false_yeses(effect: Interval, false: Count, trusted: float, plural: str) -> Confound:
    """Injected text is unlike clean text, so the grader may err on it alone: a control arm does not cancel this."""
    if not false.of:
        return Confound(GRADER_ERROR, None, f"it is not measured for {plural}: {LABEL}")
    made, at_most = trusted * false.share, trusted * false.high
    left = effect.estimate - made
    beyond = Interval(left, left - hypot(effect.estimate - effect.low, at_most - made))
    detail = f"it takes {show(false.share)} of other replies for {plural}, and at most {show(false.high)}"
    return rival(GRADER_ERROR, effect.estimate, made, beyond, detail)
