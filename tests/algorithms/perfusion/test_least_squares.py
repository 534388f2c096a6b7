import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.algorithms.perfusion.least_squares import Prior, penalty, propose


def step_from_zero(jacobian, residuals, priors, variance=1.0):
    both, at = np.column_stack([jacobian, residuals]), np.zeros(len(priors))
    trial, normal = at.copy(), np.triu(both.T @ both)
    return trial, *propose(normal, at, np.array(priors), variance, 0.0, np.empty_like(normal), trial)


@given(st.integers(0, 10**6), st.floats(0.1, 10))
def test_one_step_solves_a_linear_problem_and_keeps_its_promise(seed, sd):
    *columns, residuals = np.random.default_rng(seed).standard_normal((4, 20))
    jacobian, priors = np.transpose(columns), [Prior(), Prior(2, 0.5), Prior()]
    trial, promise, share = step_from_zero(jacobian, residuals, priors, sd**2)
    expected = np.linalg.lstsq(np.vstack([jacobian / sd, [0, 2, 0]]), np.append(residuals / sd, 4))[0]
    assert trial == pytest.approx(expected) and share == 1
    before, after = (
        ((residuals - jacobian @ at) ** 2).sum() / sd**2 + penalty(at, np.array(priors))
        for at in (0 * trial, trial)
    )
    assert promise == pytest.approx(before - after)


def test_a_parameter_at_its_bound_stays_there_and_a_long_step_is_shortened():
    jacobian, residuals = np.array([[1.0, 1], [0, 1]]), np.array([-1.0, 4])
    assert step_from_zero(jacobian, residuals, [Prior(low=0), Prior()])[0] == pytest.approx([0, 1.5])
    assert step_from_zero(jacobian, residuals, [Prior(), Prior(reach=1)])[0] == pytest.approx([-1.25, 1])
