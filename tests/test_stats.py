import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from whitebear import stats


@pytest.mark.parametrize(("hits", "n"), [(0, 100), (1, 20), (10, 50), (50, 50)])
def test_independent_trials_get_clopper_pearson(hits, n):
    found = stats.rate([True] * hits + [False] * (n - hits))
    assert (found.low, found.high) == pytest.approx(proportion_confint(hits, n, method="beta"))


def test_with_no_success_it_takes_17_concepts_to_rule_out_20_percent():
    highs = [stats.rate([False] * (n * 10), np.repeat(range(n), 10)).high for n in (16, 17)]
    assert highs[0] > 0.2 > highs[1]


def test_repeats_that_always_agree_add_nothing():
    once = stats.rate([1] * 5 + [0] * 15, range(20))
    tenfold = stats.rate(np.repeat([1] * 5 + [0] * 15, 10), np.repeat(range(20), 10))
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(("truth", "concepts"), [(0.01, 50), (0.2, 50), (0.2, 10), (0.5, 20)])
def test_intervals_cover_the_truth_under_strong_correlation(truth, concepts):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        rates = rng.beta(truth, 1 - truth, concepts)  # a correlation of 0.5 within a concept
        found = stats.rate(rng.random((10, concepts)).ravel() < np.tile(rates, 10), np.tile(range(concepts), 10))
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.93


def test_an_unknown_is_never_a_no():
    known, some = stats.rate([1] * 5 + [0] * 5), stats.rate([1] * 5 + [0] * 5 + [None] * 10)
    assert some.estimate == known.estimate == 0.5
    assert (some.low, some.high) == (stats.rate([1] * 5 + [0] * 15).low, stats.rate([1] * 15 + [0] * 5).high)
    assert not stats.rate([None] * 5).measured


@pytest.mark.parametrize("hits", range(0, 14))
def test_a_net_score_is_significant_exactly_when_its_interval_leaves_zero(hits):
    found = stats.net([1] * hits + [0] * (30 - hits), range(30), [1] * 2 + [0] * 98)
    assert found.estimate == pytest.approx(hits / 30 - 0.02)
    assert found.positive == (found.low > 0)


def test_mean_is_students_t():
    values = np.random.default_rng(0).normal(0.5, 1, 12)
    found, expected = stats.mean(values), scipy_stats.ttest_1samp(values, 0)
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_paired_shares_never_give_an_empty_interval_or_trust_a_few_concepts():
    zeros = pd.Series(np.zeros(20))
    same = stats.paired(zeros, zeros)
    assert same.low < 0 < same.high == pytest.approx(proportion_confint(0, 20, method="beta")[1])
    four = stats.paired(pd.Series([1.0] * 4 + [0.0] * 16), zeros)
    assert four.p == pytest.approx(2 / 2**4, abs=0.01)


def test_holm():
    p = [0.01, 0.2, 0.03, 0.011, 1.0]
    assert stats.holm(p) == pytest.approx(multipletests(p, method="holm")[1])
