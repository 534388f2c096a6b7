import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mrviewer.algorithms.change.ridge import Ridge
from mrviewer.algorithms.change.scattergram import Scattergram, cells_of

COUNT = 100_000


def single_voxel_p(before, after, fitted=slice(None)):
    before, after = before.astype(np.float32), after.astype(np.float32)
    ridge = Ridge.fit(before[fitted], after[fitted])
    centre, spread, columns = ridge.at(before)
    cells = cells_of(columns, (after - centre) / spread)
    return Scattergram.of(ridge, cells[fitted]).p(cells, np.random.default_rng(0).random(len(cells)))


@given(st.integers(0, 1000), st.sampled_from([0, 0.3, 5]), st.booleans(), st.sampled_from([1e-6, 1, 1e7]))
def test_p_is_flat_for_any_pair(seed, noise, whole, scale):
    random = np.random.default_rng(seed)
    anatomy = random.lognormal(3, random.uniform(0.1, 1.5), 20_000) - 20
    pair = np.array([anatomy, np.abs(anatomy) ** 0.8]) + noise * random.standard_normal((2, len(anatomy)))
    p = single_voxel_p(*(scale * (pair.round() if whole else pair)))
    assert 0 < p.min() <= p.max() <= 1
    assert stats.kstest(p, "uniform").statistic < 0.015


def test_a_gaussian_column_gives_the_two_sided_p():
    random = np.random.default_rng(0)
    before, z = random.uniform(0, 100, COUNT), random.standard_normal(COUNT)
    p = single_voxel_p(before, 500 - 0.03 * before**2 + (1 + before / 50) * z)
    # A cell near the ridge holds a tenth of its column, which sets the accuracy.
    assert np.abs(p - 2 * special.ndtr(-np.abs(z))).mean() < 0.07
    assert np.mean(p[np.abs(z) > 2.8] < 0.015) > 0.9


def test_a_value_between_two_ridges_is_rare():
    random = np.random.default_rng(0)
    after = random.choice([-6, 6], COUNT) + random.standard_normal(COUNT)
    after[:20] = 0
    assert single_voxel_p(random.uniform(0, 1, COUNT), after)[:20].max() < 0.02


def test_very_bright_voxels_stand_out_only_if_they_changed():
    random = np.random.default_rng(0)
    anatomy = random.uniform(50, 100, COUNT)
    anatomy[:50] = np.geomspace(300, 1e6, 50)
    before, after = np.array([anatomy, 2 * anatomy]) + random.standard_normal((2, COUNT))
    after[50:55] = 1e9
    before[55:60] = 1000
    p = single_voxel_p(before, after)
    assert p[:50].min() > 0.1
    assert p[50:60].max() < 0.01


def test_a_fit_serves_voxels_that_it_never_saw():
    before, after = np.random.default_rng(0).standard_normal((2, COUNT), dtype=np.float32)
    before[:2], after[:2] = 0, (0, 50)
    p = single_voxel_p(before, after, fitted=slice(2, None))
    assert p[0] == pytest.approx(1, abs=0.3)
    assert 0 < p[1] < 0.001
