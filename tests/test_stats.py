import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from whitebear import stats
from whitebear.plan import LOOKS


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


@pytest.mark.parametrize(("hits", "n"), [(0, 20), (1, 8), (4, 20), (20, 20), (150, 3000)])
@pytest.mark.parametrize("alpha", [0.05, 0.002])
def test_for_zeros_and_ones_the_paired_interval_is_clopper_pearsons(hits, n, alpha):
    found = stats.paired(pd.Series([1.0] * hits + [0.0] * (n - hits)), pd.Series(np.zeros(n)), least=0)
    assert found.at(alpha) == pytest.approx(proportion_confint(hits, n, alpha, method="beta"), abs=0.003)


@pytest.mark.parametrize("n", [8, 30, 200])
def test_the_paired_interval_is_gaffkes(n):
    rng = np.random.default_rng(n)
    a, b = rng.beta(4, 2, n), rng.beta(1, 3, n)
    weights = rng.dirichlet(np.ones(n + 1), 40_000)
    lows, highs = (weights @ np.append(a - b, end) for end in (-1, 1))
    found = stats.paired(pd.Series(a), pd.Series(b))
    assert (found.low, found.high) == pytest.approx((np.quantile(lows, 0.025), np.quantile(highs, 0.975)), abs=0.01)
    assert found.at(max(found.p, 1e-12))[0] == pytest.approx(0, abs=1e-4) or found.p < 1e-12


def test_a_paired_interval_does_not_jump_at_zero():
    below, above = (stats.paired(pd.Series(np.full(20, 0.5 + x)), pd.Series(np.full(20, 0.5))) for x in (-1e-4, 1e-4))
    assert (below.low, below.high) == pytest.approx((above.low, above.high), abs=3e-4)
    assert above.low < -0.1 and not above.positive


@pytest.mark.parametrize("n", [10, 20, 50])
def test_a_paired_interval_covers_when_a_tenth_of_the_concepts_are_far_below(n):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        found = stats.paired(pd.Series(np.where(rng.random(n) < 0.1, 0, 0.9)), pd.Series(np.full(n, 0.8)))
        covered.append(found.low <= 0.9 * 0.9 - 0.8 <= found.high)
    assert np.mean(covered) >= 0.95


def test_an_interval_over_looks_holds_wherever_the_run_stops():
    """It stops as soon as the interval leaves the truth, which is the worst that a stopping rule can do."""
    rng, fooled, naive = np.random.default_rng(0), [], []
    for _ in range(1500):
        values = rng.standard_normal(20 * LOOKS[-1][0])
        looks = [(stats.mean(values[: 20 * size]), share) for size, share in LOOKS]
        found = stats.over_looks(looks)
        fooled.append(any(not low <= 0 <= high for low, high in (each.at(0.05 * share) for each, share in looks)))
        naive.append(any(not each.low <= 0 <= each.high for each, _ in looks))
        assert found.positive == (found.p < 0.05) == any(each.at(0.05 * share)[0] > 0 for each, share in looks)
        assert fooled[-1] or found.low <= 0 <= found.high
    assert np.mean(fooled) < 0.06 < 0.12 < np.mean(naive)


@pytest.mark.parametrize("alpha", [0.04, 0.002])
def test_every_kind_of_interval_can_be_had_at_another_level(alpha):
    assert stats.rate([1] * 3 + [0] * 17).at(alpha) == pytest.approx(proportion_confint(3, 20, alpha, method="beta"))
    values = np.arange(12.0)
    assert stats.mean(values).at(alpha) == pytest.approx(
        scipy_stats.ttest_1samp(values, 0).confidence_interval(1 - alpha)
    )
    net = stats.net([1] * 12 + [0] * 18, range(30), [1] * 2 + [0] * 98)
    assert net.at(net.p)[0] == pytest.approx(0, abs=1e-6) and net.at(alpha)[1] > net.high


def test_holm():
    p = [0.01, 0.2, 0.03, 0.011, 1.0]
    assert stats.holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_the_lesser_of_two_rises_is_bounded_above_as_often_as_it_says():
    """Two equal rises with independent errors: the lesser of their plain upper bounds would miss twice as often."""
    errors = np.random.default_rng(0).normal(size=(4000, 2))
    highs = [stats.weaker(*(stats.Interval(x, x - 1.96, x + 1.96) for x in pair)).high for pair in errors]
    assert 0.015 < np.mean(np.array(highs) < 0) < 0.033
