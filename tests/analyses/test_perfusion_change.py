from dataclasses import replace

import numpy as np
import pytest

from benchmarks.perfusion import simulate
from benchmarks.perfusion_maps import block, marked_by_quarter, visits
from mrviewer.algorithms.simulate import make_head, rigid_move
from mrviewer.algorithms.simulate.dsc import Visit, make_perfusion
from mrviewer.analyses.perfusion_change import PerfusionChange
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Timing

NOWHERE = np.zeros((64, 64, 4), bool)
TINY = visits("gamma", np.zeros((4, 3, 1), bool))[:2]


def run(before, after, **options):
    return PerfusionChange(before=before, after=after, **options).run()


def test_no_change_is_flat_in_weak_and_strong_voxels_unlike_the_poisson_model():
    before, after, peaks = visits("lognormal", NOWHERE)
    result = run(before, after)
    assert marked_by_quarter(result, peaks) == pytest.approx((1, 1), abs=0.4)
    assert result.measures["findings"].value == 0
    assert result.measures["dose_ratio"].value == pytest.approx(0.8, abs=0.01)
    assert result.measures["injection_delay_s"].value == pytest.approx(2.2, abs=0.05)
    weak, strong = marked_by_quarter(run(before, after, errors="poisson"), peaks)
    assert weak > 3 > 1 > strong


@pytest.mark.parametrize("columns", [4, 26])
def test_a_regional_delay_is_found_and_does_not_move_the_overall_one(columns):
    late = NOWHERE | (np.arange(64) < columns)[:, None, None]
    result = run(*visits("gamma", late)[:2])
    p, table = result.maps["p"].data, result.tables["findings"]
    assert np.mean(p[late] < 0.02) > 0.85
    assert np.mean(p[~late] < 0.02) < 0.028
    assert np.mean((result.maps["findings"].data == 1) == late) > 0.98
    assert table.texts("direction") == ["later"]
    assert table.numbers("ttm_change_s")[0] == pytest.approx(2.5, abs=0.15)


def test_a_change_in_the_strongest_voxels_is_not_taken_for_their_spread():
    truth, tumour = simulate(NOWHERE.size), NOWHERE.copy()
    tumour[20:32, 20:32] = True
    strong = np.where(
        tumour.reshape(-1, 1), 45 * truth.change / truth.change.max(axis=1)[:, None], truth.change
    )
    before, after = (
        block(
            replace(truth, change=strong * np.where(tumour, gain, 1).reshape(-1, 1)).signal(seed=seed),
            tumour.shape,
        )
        for seed, gain in enumerate((1, 0.7))
    )
    result = run(before, after)
    assert np.mean(result.maps["p_cbv"].data[tumour] < 0.02) > 0.9
    assert result.tables["findings"].texts("direction") == ["less blood"]
    assert result.tables["findings"].numbers("cbv_change_percent")[0] == pytest.approx(-30, abs=3)


def test_a_leak_that_sealed_is_not_more_blood():
    truth, tumour = simulate(2048), np.zeros((32, 32, 2), bool)
    tumour[10:20, 10:20] = True
    leaked = 3 / 60 * 1.5 * (truth.change.mean(axis=0).cumsum() - truth.change.mean(axis=0) / 2)
    before, after = (
        block(replace(truth, change=truth.change - np.outer(leaks, leaked)).signal(100, seed), tumour.shape)
        for seed, leaks in enumerate((tumour, 0 * tumour))
    )
    result = run(before, after)
    assert abs(np.nanmedian(result.maps["cbv_change"].data[tumour])) < 4
    assert result.measures["findings"].value == 0


def test_the_carotid_story_in_a_head_that_lay_elsewhere():
    study, pose = make_perfusion(make_head(0, 4), voxel_size=(3, 3, 5)), rigid_move((3, -2, 4), (3, -4, 2))
    before, after = study.scan(Visit("before", stenosis=3, pose=pose)), study.scan(Visit("after", 0.85, 2))
    result = run(before, after)
    np.testing.assert_allclose(result.transforms[before], pose, atol=0.3)
    table, p = result.tables["findings"], result.maps["p"].data
    assert (table.texts("side"), table.texts("direction")) == (["left"], ["earlier"])
    assert np.mean(p[(study.territory > 0.96) & (study.cbv > 1.5)] < 0.02) > 0.85
    assert np.mean(p[(study.territory == 0) & np.isfinite(p)] < 0.02) == pytest.approx(0.02, rel=0.4)


def test_a_failed_fit_has_no_p_value_in_a_few_voxels():
    before, after = TINY
    data = before.data.copy()
    data[0, 0] = 1000
    result = run(replace(before, data=data), after, aif_roi=Roi.sphere("artery", (2, 1, 0), 1))
    for key in ("p", "p_cbv", "p_ttm"):
        assert np.isnan(result.maps[key].data).ravel().tolist() == [True] + [False] * 11
    assert np.nanmin(result.maps["p"].data) > 1e-3
    assert result.measures["arterial_delay_s"].value == pytest.approx(2.2, abs=0.4)


def test_stored_axis_order_does_not_matter():
    before, after, _ = visits("gamma", np.zeros((12, 10, 2), bool))
    grid = Grid((10, 2, 12), np.array([[0, 0, -1, 11], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]))
    turned = run(before, replace(after, data=grid.from_canonical(after.data), grid=grid)).maps["p"]
    np.testing.assert_array_equal(turned.canonical().data, run(before, after).maps["p"].data)


def test_a_series_against_itself_shows_nothing():
    result = run(TINY[0], TINY[0])
    assert result.maps["p"].data.min() > 0.99
    assert "identical" in result.warnings[0]


def test_a_refusal_names_the_visit_at_fault():
    with pytest.raises(InputError, match=r"^early: .*echo time"):
        run(replace(TINY[0], name="early", timing=Timing(TINY[0].timing.frame_times)), TINY[1])
    with pytest.raises(InputError, match=r"^early: no bolus"):
        run(replace(TINY[0], name="early", data=np.ones_like(TINY[0].data)), TINY[1])
