from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import mrviewer
from mrviewer.analyses.fuse import Fuse
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume

GRID = Grid((60, 50, 40), np.eye(4))


def p_maps(count, correlation=0.0):
    shared, *own = np.random.default_rng(1).standard_normal((count + 1, *GRID.shape))
    z = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * np.array(own)
    return (2 * special.ndtr(-np.abs(z))).astype(np.float32)


def fuse(*maps, **options):
    volumes = tuple(p if isinstance(p, Volume) else Volume(p, GRID, f"map{n}") for n, p in enumerate(maps))
    return Fuse(maps=volumes, **options).run()


def shifted(millimetres):
    affine = np.eye(4)
    affine[0, 3] = millimetres
    return Grid(GRID.shape, affine)


def test_independent_matches_scipy_and_nests():
    p = p_maps(4)
    inner = fuse(*p[:3], independent=True).maps["p"]
    np.testing.assert_allclose(inner.data, stats.combine_pvalues(p[:3].astype(float)).pvalue, rtol=1e-5)
    outer = fuse(inner, p[3], independent=True)
    assert stats.kstest(outer.maps["p"].data.ravel(), "uniform").statistic < 0.006
    assert not outer.warnings


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("correlation", [0, 0.4, 0.7])
def test_dependent_maps_fuse_to_the_nominal_rate(count, correlation):
    p = p_maps(count, correlation)
    result = fuse(*p)
    assert np.mean(result.maps["p"].data < 0.02) / 0.02 == pytest.approx(1, abs=0.2)
    reported = result.tables["dependence"].rows[0][-1]
    assert reported == pytest.approx(np.corrcoef(np.log(p[:2]).reshape(2, -1))[0, 1], abs=0.04)


def test_assuming_independence_wrongly_is_pointed_out():
    assert "not independent" in fuse(*p_maps(2, 0.7), independent=True).warnings[0]


def test_the_same_map_twice_comes_back():
    (p,) = p_maps(1)
    result = fuse(p, p)
    np.testing.assert_allclose(result.maps["p"].data, p, rtol=1e-5)
    assert result.measures["effective_maps"].value == 1


def test_tiny_and_zero_values_keep_their_ranking():
    p = p_maps(3)
    p[:, 0, 0, :3] = [0, 1e-35, 1e-30]
    result = fuse(*p, independent=True)
    assert (np.diff([0, *result.maps["p"].data[0, 0, :3]]) > 0).all()
    zero, smaller, small = result.maps["neg_log10_p"].data[0, 0, :3]
    assert np.inf > zero > smaller > small
    assert small == pytest.approx(-np.log10(stats.combine_pvalues([1e-30] * 3).pvalue), rel=1e-5)
    assert "exactly 0" in result.warnings[0]


@pytest.mark.parametrize("background", [0, 1])
def test_a_background_of_zeros_or_ones_is_neither_a_finding_nor_dependence(background):
    inner = p_maps(2)[:, 10:-10, 10:-10, 10:-10]
    inner[0, 5, 5, 5] = 0
    result = fuse(*np.pad(inner, [(0, 0), *[(10, 10)] * 3], constant_values=background))
    p = result.maps["p"].data
    np.testing.assert_array_equal(p[:10], 1 if background else np.nan)
    assert p[15, 15, 15] < 1e-30 and result.measures["effective_maps"].value > 1.9
    assert [warning[:28] for warning in result.warnings] == ["map0: 1 voxels are exactly 0"]


def test_double_precision_survives_another_grid():
    first, second = p_maps(2).astype(float)
    first[30, 5, 5], second[10, 5, 5] = 1e-100, 1e-150
    p = fuse(first, Volume(second, shifted(20.3)), independent=True).maps["p"].data
    assert np.log(p[30, 5, 5]) == pytest.approx(np.log(stats.combine_pvalues([1e-100, 1e-150]).pvalue))


def test_other_grids_are_placed_and_gaps_use_the_other_maps():
    first, second = p_maps(2)
    first[[0, 30]] = np.nan
    flipped = GRID.cropped((slice(None), slice(None, None, -1), slice(None)))
    result = fuse(Volume(first[:, ::-1], flipped), Volume(second, shifted(20.3)), independent=True)
    assert result.maps["p"].grid is flipped
    p = result.maps["p"].data[:, ::-1]
    np.testing.assert_allclose(p[:20], first[:20], rtol=1e-5)
    np.testing.assert_allclose(p[30], second[10], rtol=1e-5)
    np.testing.assert_allclose(p[40], stats.combine_pvalues([first[40], second[20]]).pvalue, rtol=1e-4)


@pytest.mark.parametrize(
    ("data", "grid", "cause"),
    [
        (np.full(GRID.shape, 1.2), GRID, "between 0 and 1"),
        (np.full(GRID.shape, -0.1), GRID, "between 0 and 1"),
        (np.full(GRID.shape, np.inf), GRID, "between 0 and 1"),
        (np.full(GRID.shape, np.nan), GRID, "no voxel holds a number"),
        (np.full((*GRID.shape, 2), 0.5), GRID, "series of 2 frames"),
        (np.full(GRID.shape, 0.5), shifted(500), "does not overlap"),
        (np.where(np.indices(GRID.shape)[0] > 50, 0.5, np.nan), shifted(30), "none of its values overlap"),
    ],
)
def test_bad_maps_are_refused_by_name(data, grid, cause):
    with pytest.raises(InputError, match=f"^culprit: .*{cause}"):
        fuse(*p_maps(1), Volume(data, grid, "culprit"))


def posterior(likelihood_ratio, prior, name="posterior"):
    odds = likelihood_ratio * prior / (1 - prior)
    return Volume((odds / (1 + odds)).astype(np.float32), GRID, name, "fraction", prior=prior)


def test_posteriors_fuse_to_what_bayes_rule_gives_from_both_likelihoods(tmp_path):
    one, other = np.exp(np.random.default_rng(0).standard_normal((2, *GRID.shape)))
    mrviewer.save(mrviewer.Result({"a": posterior(one, 0.2), "b": posterior(other, 0.2)}), tmp_path)
    fused = mrviewer.fuse([tmp_path / "a.nii.gz", tmp_path / "b.nii.gz"]).maps["p"]
    np.testing.assert_allclose(fused.data, posterior(one * other, 0.2).data, atol=1e-5)
    assert fused.prior == 0.2
    foreign = fuse(posterior(one, 0.2).data, posterior(other, 0.2).data, prior=0.2).maps["p"]
    np.testing.assert_array_equal(foreign.data, fused.data)


@pytest.mark.parametrize(
    ("meaning", "cause"),
    [
        ({"prior": 0.3}, "its prior is 0.3, but that of posterior is 0.2"),
        ({"prior": None}, "this map records none"),
        ({"prior": None, "kind": "p"}, "cannot be fused with posteriors"),
    ],
)
def test_posteriors_without_one_shared_prior_are_refused(meaning, cause):
    first = posterior(np.ones(GRID.shape), 0.2)
    with pytest.raises(InputError, match=f"^culprit: .*{cause}"):
        fuse(first, replace(first, name="culprit", **meaning))


def test_the_self_test_tells_flat_from_excess_from_wrong_from_untestable():
    flat, changed, wrong, ranked = p_maps(4)
    changed[:3] = 1e-4
    result = fuse(flat, changed, wrong**2, Volume(ranked, GRID, kind="p", flat_by_construction=True))
    tests = result.tables["self_test"]
    assert tests.texts("key") == ["input_1", "input_2", "input_3", "input_4", "p"]
    assert tests.texts("outcome")[:4] == ["Flat", "Excess below 0.02", "Not flat", "Flat by construction"]
    counts = np.histogram(changed, np.linspace(0, 1, 51))[0]
    np.testing.assert_allclose(result.charts["self_test_input_2"].series[0].y, counts, atol=1)
    np.testing.assert_array_equal(result.maps["lowest_bin"].data, result.maps["p"].data < 0.02)
