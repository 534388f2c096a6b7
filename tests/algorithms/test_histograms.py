import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Task
from mrviewer.algorithms.histograms import Distribution, Joint, bin_edges


@given(st.integers(0, 1000))
def test_counts_agree_with_numpy(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 20, 15, 10)).astype(np.float32)
    x[0, 0, :3] = np.nan, np.inf, -np.inf
    edges, finite = np.linspace(-2, 2, 17), np.isfinite(x)
    distribution = Distribution.of(x, with_zeros=True)
    np.testing.assert_array_equal(distribution.counts(edges), np.histogram(x[finite], edges)[0])
    assert distribution.at_most(x[5, 5, 5]) == (x[finite] <= x[5, 5, 5]).sum()
    assert distribution.between(0.5, np.inf) == (x[finite] >= 0.5).sum()
    expected = np.histogram2d(y[finite], x[finite], [edges[2:], edges])[0]
    np.testing.assert_array_equal(
        Joint.of(np.asfortranarray(x), y, edges, edges[2:], Task()).counts, expected
    )


@given(st.integers(20, 900), st.sampled_from([1, 0.25, 3.7]))
def test_evenly_used_levels_give_even_bins(levels, step):
    values = np.repeat(np.arange(levels) * step, 8).astype(np.float32)
    counts = np.histogram(values, bin_edges(values, (0, values.max()), 100))[0]
    assert counts.sum() == values.size and len(set(counts[:-1])) == 1


def test_columns_and_marginals_count_what_lies_past_the_other_axis():
    x, y = np.random.default_rng(0).normal(size=(2, 5000))
    edges = np.linspace(-1, 1, 9)
    joint = Joint.of(x, y, edges, edges, Task())
    for counts, values in zip(joint.marginals, (x, y), strict=True):
        np.testing.assert_array_equal(counts, np.histogram(values, edges)[0])
    np.testing.assert_allclose(joint.column_shares.sum(axis=0), 0.683, atol=0.07)
