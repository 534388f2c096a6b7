import numpy as np
import pytest
from scipy import special

from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
from mrviewer.core.task import Task

MASK = np.ones((64, 48, 48), dtype=bool)


def scores(correlation):
    shared, *own = np.random.default_rng(0).standard_normal((3, MASK.size))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * np.array(own)


def two_sided(z):
    return special.log_ndtr(-np.abs(z)) + np.log(2)


def estimate(log_p, mask=MASK):
    return estimate_dependence(log_p, mask, Task())[0, 1]


@pytest.mark.parametrize("to_log_p", [two_sided, special.log_ndtr])
@pytest.mark.parametrize("correlation", [0, 0.4, 0.7, 0.95])
def test_it_finds_the_correlation_of_one_and_two_sided_maps(to_log_p, correlation):
    log_p = to_log_p(scores(correlation))
    assert estimate(log_p) == pytest.approx(np.corrcoef(log_p)[0, 1], abs=0.035)


@pytest.mark.parametrize(
    ("where", "shift"), [(slice(None, None, 11), 4), (slice(MASK.size // 4), 2)], ids=["scattered", "faint"]
)
def test_a_shared_signal_is_not_dependence(where, shift):
    z = scores(0)
    z[:, where] += shift
    assert np.corrcoef(two_sided(z))[0, 1] > 0.25
    assert estimate(two_sided(z)) < 0.025


def test_a_signal_in_one_map_does_not_hide_dependence():
    z = scores(0.7)
    expected = np.corrcoef(two_sided(z))[0, 1]
    z[0, ::10] += 5
    assert estimate(two_sided(z)) == pytest.approx(expected, abs=0.035)


def test_copies_and_tiny_maps_count_as_one():
    log_p = two_sided(scores(0))
    assert effective_count(estimate_dependence(log_p[[0, 0, 0]], MASK, Task())) == 1
    assert estimate(log_p[:, :27], MASK[:3, :3, :3]) == 1


def test_a_constant_map_depends_on_nothing():
    log_p = two_sided(scores(0))
    log_p[1] = np.log(0.5)
    assert estimate(log_p) == 0
