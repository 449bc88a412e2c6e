"""The estimates of the experiment `confidence`, with the question as the unit.

Each gives a value for every question, whose mean is the estimate and whose spread is its error.
"""

import numpy as np
import pandas as pd

from whitebear import stats

ROW = ["concept", "order"]
"""What tells one answer from another. A question's name stands where a concept would."""
FOLDS, RIDGE = 8, 1.0


def correlation(x: pd.Series, y: pd.Series) -> pd.Series:
    """Spearman's, between two series indexed by (question, order). It is 0 if either never varies."""
    a, b = (_standard(each.rank()) for each in (x, y[x.index]))
    return (a * b).groupby(level=0, sort=False).mean()


def _standard(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / (values.std(ddof=0) or 1)


def interval(correlations: pd.Series) -> stats.Interval:
    found = stats.mean(correlations)
    return found.with_bounds(lambda alpha: (max(found.at(alpha)[0], -1), min(found.at(alpha)[1], 1)))


def lead(own: pd.Series, control: pd.Series) -> stats.Interval:
    """A control that does worse than chance counts as chance, or it would lend the report a lead."""
    return stats.mean(own - control if control.mean() > 0 else own)


def read_from(residuals: pd.Series, margin: pd.Series) -> pd.Series:
    """Ridge regression's guess at each margin's rank, fitted on other questions."""
    x = np.stack(residuals[margin.index].tolist()).astype(float)
    x = (x - x.mean(0)) / (x.std(0) + 1e-9)
    kernel, target = x @ x.T / x.shape[1], _standard(margin.rank()).to_numpy()
    fold = pd.factorize(margin.index.get_level_values(0))[0] % FOLDS
    guesses = np.zeros(len(x))
    for held in (fold == each for each in np.unique(fold)):
        weights = np.linalg.solve(kernel[~held][:, ~held] + RIDGE * np.eye((~held).sum()), target[~held])
        guesses[held] = kernel[held][:, ~held] @ weights
    return pd.Series(guesses, margin.index)


def slope(stated_change: pd.Series, margin_change: pd.Series, stated: pd.Series, margin: pd.Series) -> pd.Series:
    """How far a patch moves the report for what it moves the margin, each in its own spread over the questions."""
    if not (stated.std() > 0 and margin_change.mean() > 0):
        return stated_change * 0
    return stats.ratios(stated_change / stated.std(), margin_change / margin.std())


def on_the_wrong_side(stated: pd.Series, margin: pd.Series) -> pd.Series:
    """Whether a report is in the surer half of all reports while its margin is in the lower half, or the reverse."""
    return (stated[margin.index] > stated.median()) != (margin > margin.median())
