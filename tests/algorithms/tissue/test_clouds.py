import numpy as np
import pytest

from mrviewer.algorithms.tissue.clouds import core, quantiles, spread


@pytest.mark.parametrize("contrasts", range(1, 7))
def test_the_core_of_a_gaussian_has_its_whole_variance(contrasts):
    centre, covariance = core(np.random.default_rng(0).normal(1, 0.2, (contrasts, 5900)).astype("f4"))
    np.testing.assert_allclose(centre, 1, atol=0.03)
    assert covariance.diagonal().mean() == pytest.approx(0.04, rel=0.07)


def test_quantiles_are_numpys_nearest():
    values, shares = np.random.default_rng(0).random((3, 200)), [0, 0.13, 0.9, 1]
    assert np.array_equal(quantiles(values, shares), np.quantile(values, shares, axis=1, method="nearest"))


def test_a_spread_sample_is_even_and_favours_no_column():
    chosen = spread(36_000, 3000)
    assert np.array_equal(chosen // 12, np.arange(3000))
    assert np.bincount(chosen % 12).min() > 240
    assert np.array_equal(spread(7, 10), np.arange(7))
