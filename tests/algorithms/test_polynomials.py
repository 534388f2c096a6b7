import numpy as np
import pytest
from numpy.polynomial.legendre import legval3d

from mrviewer.algorithms.polynomials import Polynomials


@pytest.mark.parametrize(("degrees", "count"), [(4, 35), ((2, 0, 1), 5), (0, 1)])
def test_a_field_is_numpys_legendre_series(degrees, count):
    random = np.random.default_rng(0)
    mask = np.pad(random.random((21, 9, 17)) < 0.7, 2)
    basis, points = Polynomials.over((2, 2, 2), (22, 10, 18), degrees), np.array(np.nonzero(mask))
    weights, cube = random.normal(size=count), np.zeros((5, 5, 5))
    cube[tuple(basis.powers.T)] = weights
    expected = legval3d(*((points.T - (12, 6, 10)) / (10, 4, 8)).T, cube)
    np.testing.assert_allclose(weights @ basis.terms(points), expected, atol=1e-5)
    box = np.s_[2:23, 2:11, 2:19]
    np.testing.assert_allclose(basis.in_box(weights, box)[mask[box]], expected, atol=1e-5)
