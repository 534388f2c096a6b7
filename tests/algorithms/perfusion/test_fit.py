from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, stats

from benchmarks.perfusion import BASELINE, ECHO_TIME, curve_fit_loop, fit, simulate
from mrviewer.algorithms.perfusion.fit import fit_first_pass
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.core.task import Task

USUAL = simulate(300)


def fit_beside_usual(signal):
    """Fit odd curves with the bolus of a normal brain."""
    bolus = fit(USUAL.signal(), USUAL.times)[1]
    return fit_first_pass(signal, USUAL.times, ECHO_TIME, bolus, 0.2, Task())


def errors(fits, truth):
    return np.nanmedian(abs(fits.rcbv / truth.rcbv - 1)), np.nanmedian(abs(fits.gamma.mean_time - truth.ttm))


def test_noiseless_curves_are_recovered():
    truth = simulate(300, recirculation=0)
    fits, _ = fit(truth.signal(snr=1e8), truth.times)
    np.testing.assert_allclose(fits.rcbv, truth.rcbv, rtol=1e-3)
    np.testing.assert_allclose(fits.gamma.mean_time, truth.ttm, atol=0.01)
    np.testing.assert_allclose(fits.gamma.width, truth.width, atol=0.01)


@pytest.mark.parametrize(
    "case",
    [{}, {"shape": "lognormal"}, {"shape": "dispersed"}, {"arrival": 3}, {"frame_time": 2.5, "frames": 40}],
    ids=str,
)
def test_accuracy_at_snr_50_with_recirculation(case):
    truth = simulate(3000, **case)
    fits, _ = fit(truth.signal(), truth.times)
    rcbv, ttm = errors(fits, truth)
    assert rcbv < 0.06
    assert ttm < 0.4
    assert fits.succeeded.mean() > 0.99


def test_no_larger_error_than_curve_fit():
    signal = USUAL.signal()
    fits, bolus = fit(signal, USUAL.times)
    rcbv, ttm, _ = curve_fit_loop(signal, USUAL.times, bolus, fits.end)
    assert np.nanmean(abs(fits.rcbv / USUAL.rcbv - 1)) < np.nanmean(abs(rcbv / USUAL.rcbv - 1))
    assert np.nanmean(abs(fits.gamma.mean_time - USUAL.ttm)) < np.nanmean(abs(ttm - USUAL.ttm))


def test_answer_and_covariance_match_scipy_in_other_parameters():
    truth = simulate(40, recirculation=0)
    signal = truth.signal(snr=1000)
    fits, _ = fit(signal, truth.times)

    def model(times, baseline, area, ttm, shape, beta):
        return baseline * np.exp(-ECHO_TIME * area * stats.gamma.pdf(times, shape, ttm - shape * beta, beta))

    ratios = []
    for row, end in enumerate(fits.end):
        start = (BASELINE, truth.rcbv[row], truth.ttm[row], 4.5, 2)
        peak = truth.change[row].argmax()
        share = truth.change[row, peak:end] / fits.gamma.height[row]
        last_weight = np.log(share[-2] / 0.2) / np.log(share[-2] / share[-1])
        noise = np.append(np.ones(end - 1), np.clip(last_weight, 1e-3, 1) ** -0.5)
        found, covariance = optimize.curve_fit(
            model, truth.times[:end], signal[row, :end], start, noise, absolute_sigma=True
        )
        sds = np.sqrt(covariance.diagonal()[1:3])
        assert fits.rcbv[row] == pytest.approx(found[1], abs=0.2 * sds[0])
        assert fits.gamma.mean_time[row] == pytest.approx(found[2], abs=0.2 * sds[1])
        ours = (fits.rcbv_sd[row], fits.ttm_sd[row], fits.rcbv_ttm_covariance[row])
        ratios.append(np.divide(ours, (*sds, covariance[1, 2])))
    np.testing.assert_allclose(np.median(ratios, axis=0), 1, atol=0.1)


@pytest.mark.parametrize("case", [{}, {"shape": "dispersed"}, {"arrival": 3}], ids=str)
def test_standard_errors_predict_the_difference_between_repeats(case):
    truth = simulate(6000, **case)
    one, other = (fit(truth.signal(seed=seed), truth.times)[0] for seed in (1, 2))
    rcbv = (one.rcbv - other.rcbv) / np.hypot(one.rcbv_sd, other.rcbv_sd)
    ttm = (one.gamma.mean_time - other.gamma.mean_time) / np.hypot(one.ttm_sd, other.ttm_sd)
    weakest, *_, strongest = np.split(truth.change.max(axis=1).argsort(), 4)
    for quarter in (weakest, strongest):
        assert np.nanstd(rcbv[quarter]) == pytest.approx(1, abs=0.12)
        assert np.nanstd(ttm[quarter]) == pytest.approx(1, abs=0.14)
    predicted = np.nanmean(one.rcbv_ttm_covariance / (one.rcbv_sd * one.ttm_sd))
    assert np.nanmean(rcbv * ttm) == pytest.approx(predicted, abs=0.1)


@pytest.mark.parametrize("cutoff", [0.1, 0.2, 0.5])
def test_the_fit_ends_at_the_cutoff_and_ignores_what_follows(cutoff):
    truth = simulate(100, recirculation=0)
    signal = truth.signal(snr=1e6)
    fits, _ = fit(signal, truth.times, cutoff)
    share = truth.change / fits.gamma.height[:, None]
    assert (share[range(100), fits.end - 1] < cutoff + 0.01).all()
    assert (share[range(100), fits.end - 2] > cutoff - 0.01).all()
    signal[np.arange(80) > fits.end[:, None] + 2] *= 0.99
    np.testing.assert_allclose(fit(signal, truth.times, cutoff)[0].rcbv, truth.rcbv, rtol=0.02)


def test_voxels_twenty_seconds_late_are_fitted():
    late = simulate(1000, arrival=44)
    fits = fit_beside_usual(late.signal())
    rcbv, ttm = errors(fits, late)
    assert fits.succeeded.mean() > 0.99
    assert rcbv < 0.06
    assert ttm < 0.4


@pytest.mark.parametrize(("leak", "status"), [(0.8, Status.STAYS_HIGH), (-0.5, Status.OVERSHOOT)])
def test_leaking_curves_are_cut_after_the_first_pass_and_marked(leak, status):
    truth = simulate(500, recirculation=0)
    leaked = leak * truth.change.max(axis=1, keepdims=True) * truth.change.cumsum(axis=1) * 1.5
    fits = fit_beside_usual(
        replace(truth, change=truth.change + leaked / truth.rcbv[:, None]).signal(snr=100)
    )
    assert np.mean(fits.status == status) > 0.9
    assert np.mean(truth.times[fits.end - 1] < truth.ttm + 3 * truth.width) > 0.9


@pytest.mark.parametrize("gap", [np.nan, np.inf, 0, -3])
def test_frames_without_signal_are_left_out(gap):
    signal = USUAL.signal()
    signal[:, [4, 21, 60]] = gap
    fits = fit_beside_usual(signal)
    assert fits.succeeded.mean() > 0.98
    assert errors(fits, USUAL)[0] < 0.06


def test_each_failure_has_its_reason_and_no_values():
    good = simulate(1).signal()[0]
    frames = np.arange(len(good))
    cases = {
        Status.NO_SIGNAL: np.zeros_like(good),
        Status.NO_BOLUS: np.full_like(good, 100),
        Status.MISSING_FRAMES: np.where((frames > 19) & (frames < 27), np.nan, good),
        Status.NO_WASHOUT: np.where(frames > 20, 500, 1000),
    }
    fits = fit_beside_usual(np.array(list(cases.values())))
    assert fits.status.tolist() == list(cases)
    for values in (fits.rcbv, fits.gamma.mean_time, fits.rcbv_sd, fits.ttm_sd, fits.r_squared):
        assert np.isnan(values).all()


def test_noise_and_single_dark_frames_are_rarely_taken_for_a_bolus():
    signal = np.random.default_rng(0).normal(BASELINE, 20, (4000, 80))
    assert fit_beside_usual(signal).succeeded.mean() < 0.01
    signal[:, 22] = 0.6 * BASELINE
    assert fit_beside_usual(signal).succeeded.mean() < 0.05


@given(st.integers(-20, 20))
def test_the_intensity_scale_does_not_matter(power):
    signal = USUAL.signal()
    scaled, plain = (fit(signal * np.float32(scale), USUAL.times)[0] for scale in (10.0**power, 1))
    np.testing.assert_allclose(scaled.rcbv, plain.rcbv, rtol=2e-3)


@given(arrays(np.float32, (4, 80), elements=st.floats(width=32)))
def test_any_numbers_give_a_value_or_a_reason(signal):
    fits = fit_beside_usual(signal)
    assert set(fits.status) <= set(Status)
    for values in (fits.rcbv, fits.rcbv_sd, fits.ttm_sd):
        np.testing.assert_array_equal(np.isfinite(values), fits.succeeded)
