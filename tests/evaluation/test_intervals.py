import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from enmf.evaluation.intervals import Estimate


def half_width(result):
    low, high = result.confidence_interval()
    return (high - low) / 2


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 3))
def test_margins_are_those_of_t_tests_however_often_a_run_is_repeated(seed, users, runs):
    first, second = map(pd.Series, np.random.default_rng(seed).random((2, users)))
    ours = Estimate.average([Estimate.of_mean(first)] * runs)
    assert ours.value == pytest.approx(first.mean())
    assert ours.margin() == pytest.approx(half_width(stats.ttest_1samp(first, 0)))
    lead = ours - Estimate.of_mean(second[::-1])
    assert lead.margin() == pytest.approx(half_width(stats.ttest_rel(first, second)))


def test_ratios_and_errors_vary_as_much_as_their_margins_say():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        counts, level = pd.Series(rng.integers(1, 20, 300)), rng.exponential(size=300)
        rmse = Estimate.of_mean(counts * level, counts).root()
        ratio = Estimate.of_mean(pd.Series(level + rng.random(300))) / Estimate.of_mean(counts / 10)
        found.append([[one.value, one.margin()] for one in (rmse, ratio)])
    values, margins = np.moveaxis(found, 2, 0)
    np.testing.assert_allclose(margins.mean(axis=0), 1.96 * values.std(axis=0), rtol=0.12)


def test_no_hit_is_no_certainty():
    exact = stats.binomtest(0, 50).proportion_ci().high
    assert Estimate.of_mean(pd.Series([0.0] * 50)).margin() == pytest.approx(exact)
    assert math.isnan(Estimate.of_mean(pd.Series([1.0])).margin())
