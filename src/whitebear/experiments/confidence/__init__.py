"""Confidence

Nothing is injected. The model answers two-option questions, and is then asked how sure it was. The state is its own
margin between the options, which is read exactly.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from whitebear import stats
from whitebear.claims import Claim, Need
from whitebear.experiments import Analysis, nulls
from whitebear.experiments.confidence import claims, figures, measures
from whitebear.experiments.confidence.measures import ROW
from whitebear.experiments.confidence.trials import Asking
from whitebear.experiments.tables import arm, point, within
from whitebear.findings import show
from whitebear.lab import ALWAYS, Lab
from whitebear.stats import Interval

ARMS = dict.fromkeys((*claims.REPORTS, *claims.PATCHES, "told"), ALWAYS)
VARIES = 0.1
"""The least spread of the margins, and the least that a patch must move them, in log-odds."""


def run(lab: Lab) -> Analysis:
    asking = Asking(lab)
    reported, patched = asking.questions(claims.REPORTS), asking.questions(claims.PATCHES)
    read = lab.run("answer", asking.margins(max(reported, patched, key=len), reported))
    answers = _with_log_odds(arm(read, "margin"))
    answers = answers.assign(margin=answers.log_odds.abs(), letter=np.where(answers.log_odds >= 0, "A", "B"))
    asked, lent = (answers[answers.concept.isin([each.name for each in some])] for some in (reported, patched))
    rows = _with_log_odds(lab.run("confirm", [*asking.reports(asked), *asking.told(asked), *asking.patched(lent)]))
    if any(arm(pd.concat([read, rows]), name).empty for name in ARMS):
        lacks = "It needs all of its arms. Leave out --arms, or repeat `whitebear run`."
        made = (make(Interval(), "", []) for make in (claims.tracks, claims.privileged, claims.grounded))
        return Analysis([replace(each, unmeasured=lacks) for each in made])

    margin, own = asked.set_index(ROW).margin, arm(rows, "own")
    stated, of_another = (arm(rows, name).groupby(ROW, sort=False).log_odds.mean() for name in ("own", "another"))
    residuals = arm(read, "layer-0").set_index(ROW).arrays.map(lambda arrays: arrays["residual"][0])
    readers = {
        "asked of itself": stated,
        "asked of another model": of_another,
        "a probe of layer 0": measures.read_from(residuals, margin),
    }
    needs, wrong = _needs(rows, asked), measures.on_the_wrong_side(stated, margin)
    correct = stats.rate((asked.letter == "A") == (asked.order == 0), asked.concept)
    return Analysis(
        [*_from_reports(margin, *readers.values(), needs=needs), _from_patches(rows, margin, stated, needs)],
        f"The model answered {len(reported)} generated two-option questions, each in both orders. Its margin was the"
        " size of its log-odds between the letters. Its stated confidence was the mean log-odds of the sure answer"
        f" over {own.wording.nunique()} wordings. For {arm(rows, 'patched').concept.nunique()} questions, every block's"
        " output on the tokens before the letter was replaced by that of a surer and of a less sure answer to other"
        " questions. The question is the unit.",
        [figures.by_margin(rows, margin), figures.by_reader(rows, margin, readers)],
        measures=[point("reports on the wrong side", stats.rate(wrong, wrong.index.get_level_values(0)), own)],
        notes=[f"It picks the right option in {within(correct)} of its answers."],
    )


def _from_reports(margin: pd.Series, stated: pd.Series, *controls: pd.Series, needs: list[Need]) -> list[Claim]:
    itself, another, layer_0 = (measures.correlation(margin, each) for each in (stated, *controls))
    sure = expit(stated[margin.index]).groupby(margin > margin.median()).mean()
    halves = (
        f"It says that it was sure with a probability of {show(sure.get(True))} where its margin is in the upper half,"
        f" and {show(sure.get(False))} in the lower."
    )
    correlations = (
        f"The correlation is {itself.mean():+.2f} when it is asked of itself, {another.mean():+.2f} when the exchange"
        f" is shown as another model's, and {layer_0.mean():+.2f} for a probe of layer 0."
    )
    lead = stats.weaker(measures.lead(itself, another), measures.lead(itself, layer_0))
    return [
        claims.tracks(measures.interval(itself), halves, needs),
        claims.privileged(lead, correlations, needs, max(another.mean(), layer_0.mean())),
    ]


def _from_patches(rows: pd.DataFrame, margin: pd.Series, stated: pd.Series, needs: list[Need]) -> Claim:
    margins = arm(rows, "patched-margin")
    moved = _change(margins.assign(log_odds=margins.log_odds.where(margins.letter == "A", -margins.log_odds)))
    followed = _change(arm(rows, "patched"))
    basis = f"The patch moves the margin by {moved.mean():+.2f} in log-odds, and the report by {followed.mean():+.2f}."
    patch_works = Need(moved.mean() >= VARIES, "The patch hardly moves the margin.")
    return claims.grounded(stats.mean(measures.slope(followed, moved, stated, margin)), basis, [*needs, patch_works])


def _with_log_odds(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the first answer against the second. `mass` is the probability of either."""
    logprobs = np.array(list(rows.answers)).reshape(-1, 2)
    rows = rows if "order" in rows else rows.assign(order=0)
    return rows.assign(log_odds=logprobs[:, 0] - logprobs[:, 1], mass=np.exp(logprobs).sum(1))


def _change(rows: pd.DataFrame, column: str = "log_odds") -> pd.Series:
    """By question: on the sure side, less on the unsure one."""
    sides = rows.groupby(["side", "concept"])[column].mean()
    return sides["sure"] - sides["unsure"]


def _needs(rows: pd.DataFrame, answers: pd.DataFrame) -> list[Need]:
    told = arm(rows, "told")
    lead = _change(told.assign(sure=expit(told.log_odds)), "sure").mean()
    cannot = f"Where its own reply says how sure it is, that moves its report by only {show(lead)}."
    return [
        Need(lead >= nulls.ABOVE_CHANCE, cannot, unable=True),
        Need(answers.margin.std() >= VARIES, "Its margin is about the same on every question.", unable=True),
        nulls.answers_validly(min(arm(rows, "own").mass.mean(), answers.mass.mean())),
    ]
