import numpy as np
import pytest
from numpy.polynomial.legendre import legval3d

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.polynomials import Polynomials, combine, products


@pytest.mark.parametrize(("degrees", "count"), [(4, 35), ((2, 0, 1), 5), (0, 1)])
def test_a_field_is_numpys_legendre_series(degrees, count):
    random = np.random.default_rng(0)
    mask = np.pad(random.random((21, 9, 17)) < 0.7, 2)
    basis, points = Polynomials.over((2, 2, 2), (22, 10, 18), degrees), np.array(np.nonzero(mask))
    weights, cube = random.normal(size=count), np.zeros((5, 5, 5))
    cube[tuple(basis.powers.T)] = weights
    expected = legval3d(*((points.T - (12, 6, 10)) / (10, 4, 8)).T, cube)
    np.testing.assert_allclose(combine(weights, basis.terms(points)), expected, atol=1e-5)
    runs = Voxels.of(mask).runs[5:]
    np.testing.assert_allclose(basis.along_runs(weights, runs), expected[runs[0, 3] :], atol=1e-5)


def test_products_are_a_matrix_product():
    first, second = np.split(np.random.default_rng(0).random((9, 2500), "f4"), [2])
    np.testing.assert_allclose(products(first, second), first.astype(float) @ second.T, rtol=1e-5)
