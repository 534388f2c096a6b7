from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import StandardScaler

from mrviewer.algorithms.parzen.density import Kernel, Tails, fit, leave_one_out
from mrviewer.core.task import Task
from tests.cohorts import drawn


@pytest.mark.parametrize("width", [0.3, 1.0, 2.5])
def test_plain_densities_are_those_of_scikit_learn(width):
    cohort, new = drawn((40, 15, 25)), drawn((5, 5, 5), seed=1)
    scaler = StandardScaler().fit(cohort.features)
    known, asked = scaler.transform(cohort.features), scaler.transform(new.features)
    oracle = KernelDensity(bandwidth=width, leaf_size=1000)
    expected = np.transpose([oracle.fit(known[cohort.labels == k]).score_samples(asked) for k in range(3)])
    found = fit(cohort, Kernel(width, plain=True)).log_densities(new.features, new.ages, Task())
    np.testing.assert_allclose(found, expected - np.log(scaler.scale_).sum(), atol=1e-6)


@pytest.mark.parametrize("short_tails", [False, True])
def test_a_likelihood_integrates_to_one_in_the_features_own_units(short_tails):
    cohort = drawn((30, 12), features=2)
    cohort = replace(cohort, features=cohort.features @ [[1, 30], [0, 50]])
    kernel = Kernel(0.55, Tails.of(cohort.features) if short_tails else None)
    x, y = np.meshgrid(np.arange(-25, 25, 0.2), np.arange(-1500, 1500, 10))
    points = np.column_stack([x.ravel(), y.ravel()])
    found = fit(cohort, kernel).log_densities(points, np.zeros(len(points)), Task()) + kernel.log_slope(
        points
    )
    np.testing.assert_allclose(np.exp(found).sum(axis=0) * 0.2 * 10, 1, atol=2e-3)


@given(st.integers(0, 1000), st.sampled_from([0.25, 1.0]), st.booleans(), st.integers(1, 3))
def test_leaving_out_by_subtraction_is_a_whole_refit_without_that_person(seed, width, plain, visits):
    cohort, kernel = drawn((9, 4, 6), seed=seed, visits=visits, ageing=0.1), Kernel(width, plain=plain)
    cohort.labels[0] = 1  # With several visits, someone who changes class.
    rows = np.array([0, 1, len(cohort) - 1])
    for row, found in zip(rows, leave_one_out(cohort, kernel, rows, Task()), strict=True):
        refit = fit(cohort[cohort.people != cohort.people[row]], kernel)
        expected = refit.log_densities(cohort.features[[row]], cohort.ages[[row]], Task())[0]
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_the_age_trend_is_the_normal_class_s_least_squares_line():
    cohort = drawn((30, 30), ageing=0.2)
    cohort.features[30:] -= cohort.ages[30:, None]
    line = np.polyfit(cohort.ages[:30], cohort.features[:30], 1)
    np.testing.assert_allclose(fit(cohort, Kernel(1.0)).slopes, line[0])
