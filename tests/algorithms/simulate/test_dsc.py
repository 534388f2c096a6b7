import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.simulate import Scanner
from mrviewer.algorithms.simulate.dsc import Visit, make_perfusion
from mrviewer.algorithms.simulate.shapes import axes_of
from mrviewer.core.grid import apply_affine

LATE = Visit("late", dose=0.8, injection=2, stenosis=3)


@pytest.fixture(scope="module")
def clean(head):
    return make_perfusion(head, Scanner(noise=0), voxel_size=5, tumour=True)


def relaxation(series):
    return np.log(series.data[..., :1] / (series.data + 1e-20) + 1e-20) / series.timing.echo_time


def test_the_curves_have_the_true_area_and_timing_and_recirculate(clean):
    change, truth = relaxation(clean.scan(LATE)), clean.truth(LATE)
    times = 1.5 * np.arange(change.shape[-1])
    for voxel in map(tuple, np.argwhere((clean.cbv > 1) & (clean.tumour == 0))[::300]):
        area, ttm, width = (truth[key].data[voxel] for key in ("rcbv", "ttm", "width"))
        first_pass = change[voxel] * (times < ttm + 3 * width)
        assert 1.5 * first_pass.sum() == pytest.approx(area, rel=0.03)
        assert np.average(times, weights=first_pass) == pytest.approx(ttm, abs=0.3)
        assert 0.02 < change[voxel][-1] / change[voxel].max() < 0.2
    assert (change[clean.tumour > 0.9][:, -1] < -2).all()


def test_only_the_left_side_is_delayed_and_the_tumour_is_on_the_right(clean):
    delay, right = np.nan_to_num(clean.truth(LATE)["delay"].data), axes_of(clean.head.grid)[0] > 0
    assert delay.max() == pytest.approx(3)
    assert not (delay * right).any() and not (clean.tumour * ~right).any()
    assert (delay > 2.9).sum() * clean.head.grid.voxel_ml > 100


def test_arteries_are_early_and_strong(clean):
    artery, grey = clean.arteries > 0.7, clean.head.fractions["gm"] == 1
    rcbv, ttm = (clean.truth(LATE)[key].data for key in ("rcbv", "ttm"))
    assert rcbv[artery].mean() > 2 * rcbv[grey].mean()
    assert ttm[artery].mean() < ttm[grey].mean() - 2


def test_the_head_lies_where_its_poses_say(clean):
    visit = Visit("late", jolt=3)
    still, moved = (
        clean.head.grid.to_world(ndimage.center_of_mass(clean.scan(each).data[..., -1] * 1.0))
        for each in (Visit("late"), visit)
    )
    np.testing.assert_allclose(apply_affine(clean.poses(visit)[-1], still)[:2], moved[:2], atol=0.4)
    assert np.linalg.norm(moved - still) > 2


def test_the_baseline_has_the_stated_noise(head):
    study = make_perfusion(head, voxel_size=6)
    series = study.scan(Visit(""))
    baseline = series.data[study.head.intracranial][:, :8]
    assert np.sqrt(baseline.var(axis=1, ddof=1).mean()) == pytest.approx(study.noise_sd, rel=0.02)
    assert series.timing.frame_times_source == series.timing.echo_time_source == "simulator"
