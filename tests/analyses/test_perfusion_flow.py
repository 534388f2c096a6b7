"""Leakage, white matter and flow."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.perfusion import simulate
from benchmarks.perfusion_maps import block, delayed, measured_curves, osipi, with_artery
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.algorithms.simulate.dsc import Visit, make_perfusion
from mrviewer.analyses.perfusion import Perfusion
from mrviewer.core.errors import InputError
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Volume

FINE = np.arange(0, 120, 0.01)
ARTERY = 40 * stats.gamma(4, 20, 1.3).pdf(FINE) + 8 * stats.gamma(4, 34, 3).pdf(FINE)
RESIDUES = {
    "exponential": lambda t: np.exp(-t),
    "triangle": lambda t: np.clip(1 - t / 2, 0, 1),
    "box": lambda t: 1.0 * (t < 1),
}


def signal(change, copies=1, snr=300):
    clean = np.tile(np.exp(-change[::150] / 3), (copies, 1))
    return clean + np.random.default_rng(0).normal(0, 1 / snr, clean.shape) * (copies > 1)


def tissue(cbf, mtt, delay=0.0, residue="exponential"):
    response = cbf / 6000 * RESIDUES[residue](np.maximum(FINE - delay, 0) / mtt) * (delay <= FINE)
    return 0.01 * np.convolve(ARTERY, response)[: len(FINE)]


@pytest.mark.parametrize(
    ("cbf", "mtt", "delay", "residue"),
    [
        (60, 4, 0, "exponential"),
        (60, 4, -3, "exponential"),
        (12, 20, 8, "exponential"),
        (25, 6, 2.2, "triangle"),
        (40, 6, 1, "box"),
    ],
)
def test_flow_against_a_finely_sampled_convolution(cbf, mtt, delay, residue):
    curve = np.roll(tissue(cbf, mtt, 0, residue), round(100 * delay))
    curve[:1000] = 0
    maps = with_artery(signal(ARTERY), signal(curve, 40), 1.5)
    found = {key: np.median(maps[key]) for key in ("cbf", "cbv", "mtt", "tmax")}
    assert found["cbv"] == pytest.approx(cbf * mtt / 60, rel=0.08)
    assert (found["cbf"], found["mtt"]) == pytest.approx(
        (cbf, mtt), rel=0.1 if residue == "exponential" else 0.3
    )
    assert found["tmax"] == pytest.approx(delay, abs=0.4 if residue == "exponential" else 0.8)
    np.testing.assert_allclose(maps["cbf"] * maps["mtt"], 60 * maps["cbv"], rtol=1e-5)


def test_the_svd_is_the_truncated_block_circulant_one():
    curves = np.vstack([signal(tissue(60, 4, delay)) for delay in (0, 6)])
    maps = with_artery(signal(ARTERY), curves, 1.5, deconvolution="svd", haematocrit_factor=0.73)
    column = 1.5 * np.append(ARTERY[::150], np.zeros(80))
    inverse = np.linalg.pinv(np.array([np.roll(column, n) for n in range(160)]).T, 0.15)
    residue = inverse @ np.append(tissue(60, 4)[::150], np.zeros(80))
    np.testing.assert_allclose(maps["cbf"], 0.73 * 6000 * residue.max(), rtol=0.05)
    assert np.diff(maps["tmax"])[0] == pytest.approx(6, abs=0.4)


def test_an_artery_outside_the_mask_serves_tissue_too_faint_to_time_the_bolus():
    series = block(np.vstack([signal(ARTERY), signal(tissue(2, 4), 199, snr=5000)]), (200, 1, 1))
    first = np.arange(200).reshape(-1, 1, 1) == 0
    regions = {"aif_roi": Volume(first, series.grid), "mask": Volume(~first, series.grid)}
    flow = Perfusion(series=series, **regions).run().maps["cbf"].data.ravel()
    assert np.isnan(flow[0])
    assert np.median(flow[1:]) == pytest.approx(2, rel=0.1)


def test_noise_has_no_flow_and_is_not_an_artery():
    noise = signal(0 * FINE, 200, snr=50)
    maps = with_artery(signal(ARTERY), np.vstack([noise, signal(tissue(60, 4), 200)]), 1.5)
    assert np.isfinite(maps["cbf"][:200]).mean() < 0.03
    with pytest.raises(InputError, match="shows no bolus"):
        with_artery(noise[0], signal(tissue(60, 4), 20), 1.5)


@pytest.mark.parametrize("k2", [3, -2])
def test_a_leak_is_measured_and_corrected_and_sound_tissue_is_left_alone(k2):
    truth = simulate(1200)
    leaks = np.arange(1200) < 240
    leaked = k2 / 60 * 1.5 * (truth.change.mean(axis=0).cumsum() - truth.change.mean(axis=0) / 2)
    series = block(replace(truth, change=truth.change - np.outer(leaks, leaked)).signal(snr=100), (30, 40, 1))
    maps = {key: volume.data.ravel() for key, volume in Perfusion(series=series).run().maps.items()}
    plain, corrected = (abs(maps[key] / truth.rcbv - 1) for key in ("rcbv", "rcbv_corrected"))
    assert np.nanmedian(corrected[leaks]) < 0.07 < 0.2 < np.nanmedian(plain[leaks])
    assert np.nanmedian(maps["k2"][leaks]) == pytest.approx(k2, rel=0.1)
    assert np.nanmedian(corrected[~leaks]) < np.nanmedian(plain[~leaks]) + 0.01


def test_a_curve_that_loses_its_end_is_not_taken_for_a_leak():
    curves = simulate(240).signal(snr=100)
    curves[:40, 30:] = 0
    maps = {
        key: volume.data.ravel()[:40] for key, volume in Perfusion(series=block(curves)).run().maps.items()
    }
    assert np.isnan(maps["k2"]).all() and np.isfinite(maps["rcbv"]).mean() > 0.8
    np.testing.assert_array_equal(maps["rcbv_corrected"], maps["rcbv"])


@pytest.fixture(scope="module")
def patient():
    head = make_head(0, 4)
    study, visit = make_perfusion(head, voxel_size=(3, 3, 5), tumour=True), Visit("", stenosis=3, jolt=1)
    series = study.scan(visit)
    result = Perfusion(series=series, anatomy=Scanner().scan(head, "t1")).run()
    return study, study.truth(visit), series, result


def test_a_moving_head_with_a_tumour_and_a_late_side(patient):
    study, truth, _, result = patient
    maps = {key: volume.data for key, volume in result.maps.items()}
    assert "realigned" in " ".join(result.notes)
    assert study.arteries[maps["aif"] > 0].mean() > 0.8
    assert study.head.fractions["wm"][maps["reference"] > 0].mean() > 0.85
    assert np.corrcoef(maps["anatomy"].ravel(), maps["baseline"].ravel())[0, 1] > 0.7
    tumour = study.tumour > 0.8
    assert np.median(maps["rcbv_normalised"][tumour]) == pytest.approx(3.5, rel=0.12)
    for region in (tumour, study.head.fractions["gm"] > 0.8, study.territory * study.cbv > 3):
        for key in ("cbv", "cbf", "mtt"):
            assert np.nanmedian(maps[key][region] / truth[key].data[region]) == pytest.approx(1, abs=0.2)
        assert np.nanmedian(abs(maps["tmax"] - truth["tmax"].data)[region]) < 0.6


def test_a_small_mask_keeps_the_brain_as_its_reference_and_a_drawn_reference_wins(patient):
    study, _, series, whole = patient
    tumour = Volume(study.tumour > 0.8, series.grid)
    small = Perfusion(series=series, mask=tumour).run().maps
    assert np.array_equal(np.isfinite(small["rcbv_normalised"].data), tumour.data)
    for key in ("rcbv_normalised", "cbf"):
        np.testing.assert_allclose(small[key].data[tumour.data], whole.maps[key].data[tumour.data], rtol=0.01)
    drawn = Perfusion(series=series, reference_roi=tumour, scale="artery").run()
    assert drawn.maps["rcbv_normalised"].data[tumour.data].mean() == pytest.approx(1, abs=1e-4)
    assert any("higher than a brain's" in warning for warning in drawn.warnings)


def test_an_empty_reference_is_refused():
    with pytest.raises(InputError, match=r"^far: the region is empty"):
        Perfusion(series=block(simulate(240).signal()), reference_roi=Roi.sphere("far", (90, 0, 0), 2)).run()


def test_osipi_curves_are_well_within_their_tolerances(data):
    for found, true in osipi(data).values():
        np.testing.assert_allclose(found, true, rtol=0.23)


@pytest.mark.parametrize("flow", [10, 40, 70])
def test_a_published_delay_moves_tmax_and_not_flow(data, flow):
    prompt, late = (delayed(data, flow, delay) for delay in (0, 6))
    assert np.nanmean(late["cbf"]) == pytest.approx(np.nanmean(prompt["cbf"]), rel=0.1)
    assert np.nanmean(late["tmax"]) - np.nanmean(prompt["tmax"]) == pytest.approx(6, abs=0.5)


def test_measured_artery_white_matter_and_leaking_tumour(data):
    curves = measured_curves(data)
    result = Perfusion(series=block(curves, (4, 1, 1))).run()
    maps = {name: volume.data.ravel() for name, volume in result.maps.items()}
    assert maps["status"].tolist() == [Status.FITTED, Status.FITTED, Status.OVERSHOOT, Status.STAYS_HIGH]
    assert maps["k2"][2] > 1 > -1 > maps["k2"][3]
    assert 2 * maps["rcbv"][2] < maps["rcbv_corrected"][2] < maps["rcbv_corrected"][3] < maps["rcbv"][3]
    alone = Perfusion(series=block(curves[2], (1, 1, 1))).run()
    assert alone.maps["rcbv"].data.item() == pytest.approx(maps["rcbv"][2], rel=0.1)
    assert "no corrected rCBV" in alone.warnings[0]
