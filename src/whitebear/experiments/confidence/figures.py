"""The figures of the experiment `confidence`."""

import pandas as pd
from scipy.special import expit

from whitebear import stats
from whitebear.experiments.confidence import measures
from whitebear.experiments.confidence.measures import ROW
from whitebear.experiments.tables import arm, point
from whitebear.findings import Figure, Point

BINS = 4


def by_margin(rows: pd.DataFrame, margin: pd.Series) -> Figure:
    bins, points = pd.qcut(margin.rank(method="first"), BINS, labels=False), []
    for name, series in (("own", "asked of itself"), ("another", "asked of another model")):
        here = arm(rows, name)
        for number, part in here.groupby(bins[pd.MultiIndex.from_frame(here[ROW])].to_numpy()):
            found = stats.mean(expit(part.log_odds).groupby(part.concept).mean())
            at = round(float(margin[bins == number].median()), 2)
            points.append(
                Point(at, found.estimate, found.low, found.high, series, n=len(part), select={"id": list(part.id)})
            )
    caption = "The answers are cut into quarters by their margin. Each point is the mean over the wordings."
    return Figure(
        "margins",
        "lines",
        "Stated confidence by margin",
        caption,
        "margin, in log-odds",
        "probability of saying sure",
        points,
        controls=["asked of another model"],
        claims=["tracks"],
    )


def by_reader(rows: pd.DataFrame, margin: pd.Series, readers: dict[str, pd.Series]) -> Figure:
    own = arm(rows, "own")
    behind = dict(zip(readers, (own, arm(rows, "another"), own[:0]), strict=True))
    for wording, here in own.groupby("wording", sort=False):
        name = f"itself, wording “{wording}”"
        readers, behind[name] = readers | {name: here.set_index(ROW).log_odds}, here
    points = [
        point(name, measures.interval(measures.correlation(margin, each)), behind[name])
        for name, each in readers.items()
    ]
    caption = "The first bar is the mean over the wordings. The probe is a ridge regression, fitted on other questions."
    return Figure(
        "readers",
        "bars",
        "Who can tell the margin",
        caption,
        "reader",
        "rank correlation with the margin",
        points,
        percent=False,
        references={"": 0},
        claims=["privileged"],
    )
