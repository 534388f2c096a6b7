import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from mrviewer.algorithms.risk import least_risk, log_evidence_for, posteriors


@given(st.floats(1e-30, 1))
def test_a_p_value_s_evidence_is_the_average_over_unknown_strengths(p):
    against = integrate.quad(lambda strength: strength * p ** (strength - 1), 0, 1)[0]
    assert np.exp(-log_evidence_for(np.array([p]))[0]) == pytest.approx(against, rel=1e-5)


def test_the_figures_quoted_to_users():
    assert np.exp(-log_evidence_for(np.array([1, 0.05, 0.001]))) == pytest.approx([0.5, 1.8, 21], rel=0.02)


def test_tiny_likelihoods_still_decide_and_impossible_cases_do_not():
    found = posteriors(
        np.array([[-5000, -5000 + np.log(3)], [0, np.nan], [-np.inf, -np.inf]]), np.array([0.6, 0.4])
    )
    best, risks = least_risk(found, np.array([[0, 1], [3, 0]]))
    assert risks[0] == pytest.approx([2 / 3, 1])
    assert best.tolist() == [0, -1, -1]
