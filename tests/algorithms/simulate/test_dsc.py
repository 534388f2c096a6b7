import numpy as np
import pytest
from scipy import optimize, stats

from mrviewer.algorithms.simulate import Scanner, make_perfusion
from mrviewer.algorithms.simulate.shapes import axes_of


@pytest.fixture(scope="module")
def clean(head):
    return make_perfusion(head, Scanner(noise=0), voxel_size=4)


def relaxation(series, voxel):
    signal = series.data[tuple(voxel)].astype(float)
    return np.log(signal[0] / signal) / series.timing.echo_time


@pytest.mark.parametrize("visit", ["before", "after"])
def test_a_fit_of_the_first_pass_gives_back_the_truth(clean, visit):
    series = getattr(clean, visit)
    times = np.array(series.timing.frame_times)

    def gamma(t, area, shape, start, scale):
        return area * stats.gamma.pdf(t, shape, start, scale)

    for voxel in np.argwhere(clean.truth["rcbv"].data > 20)[::700]:
        curve = relaxation(series, voxel)
        peak = curve.argmax()
        end = peak + np.argmax(curve[peak:] < 0.2 * curve[peak])
        guess = (curve.sum(), 4, times[peak] - 4.5, 1.5)
        fitted, *_ = optimize.leastsq(lambda p, t, c: gamma(t, *p) - c, guess, (times[:end], curve[:end]))
        area, shape, start, scale = fitted
        truth = {name: volume.data[tuple(voxel)] for name, volume in clean.truth.items()}
        assert area == pytest.approx(truth["rcbv"], rel=0.01)
        assert start + shape * scale == pytest.approx(truth[f"ttm_{visit}"], abs=0.05)
        assert scale * np.sqrt(shape) == pytest.approx(truth["width"], rel=0.02)


def test_the_agent_recirculates(clean):
    curve = relaxation(clean.before, np.argwhere(clean.head.fractions["gm"] == 1)[0])
    assert 0.02 < curve[-1] / curve.max() < 0.2


def test_only_the_left_side_is_delayed(clean):
    delay = np.nan_to_num(clean.truth["delay"].data)
    assert delay.max() == pytest.approx(3)
    assert not (delay * (axes_of(clean.before.grid)[0] > 0)).any()
    assert (delay > 2.9).sum() * clean.before.grid.voxel_ml > 100


def test_arteries_are_early_and_strong(clean):
    artery, grey = clean.truth["arteries"].data > 0.7, clean.head.fractions["gm"] == 1
    rcbv, ttm = clean.truth["rcbv"].data, clean.truth["ttm_before"].data
    assert rcbv[artery].mean() > 2 * rcbv[grey].mean()
    assert ttm[artery].mean() < ttm[grey].mean() - 2


def test_the_baseline_has_the_stated_noise(head):
    study = make_perfusion(head, voxel_size=6)
    baseline = study.before.data[study.head.intracranial][:, :8]
    assert np.sqrt(baseline.var(axis=1, ddof=1).mean()) == pytest.approx(study.noise_sd, rel=0.02)
    assert study.before.timing.frame_times_source == study.before.timing.echo_time_source == "simulator"
