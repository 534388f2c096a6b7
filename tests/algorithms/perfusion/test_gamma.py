import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.algorithms.perfusion.gamma import GammaVariate, relaxation_change


@given(st.floats(0.1, 80), st.floats(2, 12), st.floats(1, 60))
def test_closed_forms_match_numerical_integrals(height, rise, alpha):
    gamma = GammaVariate(*map(np.array, (height, 30.0, rise, alpha)))
    times, step = np.linspace(0, 400, 80_001, retstep=True)
    curve = gamma(times)
    mean = np.average(times, weights=curve)
    assert (curve.max(), times[curve.argmax()]) == pytest.approx((height, 30))
    assert not curve[times < gamma.arrival].any()
    assert gamma.area == pytest.approx(curve.sum() * step, rel=1e-4)
    assert gamma.mean_time == pytest.approx(mean, rel=1e-4)
    assert gamma.width**2 == pytest.approx(np.average((times - mean) ** 2, weights=curve), rel=1e-4)


def test_relaxation_change_needs_positive_signal():
    change = relaxation_change(np.array([100, 100 / np.e, 0, -5, np.nan, np.inf]), 100, 0.025)
    np.testing.assert_allclose(change, [0, 40, *[np.nan] * 4], atol=1e-12)
