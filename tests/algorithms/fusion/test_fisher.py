import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from mrviewer.algorithms.fusion.fisher import combine, log_of_p
from mrviewer.core.task import Task

log_values = st.lists(st.floats(-100, 0, width=32), min_size=2, max_size=9)


def fused(log_p, correlation=0.0):
    dependence = np.full((len(log_p),) * 2, correlation)
    np.fill_diagonal(dependence, 1)
    return combine(np.array(log_p)[:, None], dependence, Task())[0]


@pytest.mark.parametrize(("p", "count"), [(0.05, 2), (0.1, 5), (1.0, 3)])
def test_independence_is_equation_6_as_printed(p, count):
    product = p**count
    printed = product * sum((-np.log(product)) ** i / np.prod(range(1, i + 1)) for i in range(count))
    assert np.exp(fused([np.log(p)] * count)) == pytest.approx(printed, rel=1e-6)


@given(log_values)
def test_independence_matches_scipy(log_p):
    assert np.exp(fused(log_p)) == pytest.approx(stats.combine_pvalues(np.exp(log_p)).pvalue, 1e-9, 1e-300)


@given(st.integers(2, 8), st.floats(1e-6, 0.999), st.floats(0.015625, 20, width=32))
def test_dependence_matches_the_phase_type_distribution(count, correlation, each):
    matrix = np.full((count, count), np.sqrt(correlation))
    np.fill_diagonal(matrix, 1)
    rates = 1 / np.linalg.eigvalsh(matrix)
    generator = np.diag(-rates) + np.diag(rates[:-1], 1)
    # The rates are nearly equal, which trips expm's shortcut for triangular matrices.
    turn = stats.ortho_group.rvs(count, random_state=0)
    shift = rates.min() * count * each
    scaled = turn @ linalg.expm(turn.T @ generator @ turn * count * each + shift * np.eye(count)) @ turn.T
    assert fused([-each] * count, correlation) == pytest.approx(np.log(scaled[0].sum()) - shift, abs=1e-4)


@given(log_values, st.floats(0, 1))
def test_a_smaller_input_gives_a_smaller_p(log_p, correlation):
    assert fused([log_p[0] - 1, *log_p[1:]], correlation) <= fused(log_p, correlation) + 1e-12 <= 1e-12


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
def test_hundreds_of_tiny_values_keep_their_order(correlation):
    assert -np.inf < fused([-100.0] * 400, correlation) < fused([-99.0] * 400, correlation)


def test_missing_values_are_left_out_with_their_dependence():
    log_p = np.array([[-2, -2, np.nan], [np.nan, np.nan, np.nan], [-3, np.nan, np.nan]])
    dependence = np.array([[1, 0.9, 0], [0.9, 1, 0.9], [0, 0.9, 1]])
    np.testing.assert_allclose(combine(log_p, dependence, Task()), [fused([-2, -3]), -2, np.nan])


def test_zero_is_finite_and_below_every_other_value():
    zero, tiny = log_of_p(np.array([0, 1e-44], dtype=np.float32))
    assert -np.inf < zero < tiny
