import math
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import j1

import mrviewer
from mrviewer import Grid, InputError, Roi, Table, Volume
from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.algorithms.simulate.phantom import Phantom
from mrviewer.algorithms.simulate.scanner import PROTOCOLS
from mrviewer.analyses.qa import entry_of
from mrviewer.analyses.steps.qa.limits import verdicts
from mrviewer.analyses.steps.qa.scene import is_surely_phantom
from mrviewer.core.qa_entry import as_table
from mrviewer.core.volume import Acquisition

PLAIN = Phantom(shape=(96, 96, 5), spacing=(2.5, 2.5, 5.0), channels=4)
DESIGNS = [
    PLAIN,
    replace(PLAIN, form="cylinder", centre=(12, -9, 0), bubble=12, channels=1, snr=30, phase_axis=0),
    Phantom("inserts", (192, 192, 5), (1.3, 1.3, 10), 95, shading=0.4, ghost_shift=0.25),
    Phantom("sphere", (200, 200, 1), (1.2, 1.2, 8), 55, channels=8, snr=200),
]
FAULTS = [
    ({"gain": 0.9}, "gain_change", "signal_vs_baseline"),
    ({"noise": 1.3}, "noise_change", "snr_vs_baseline"),
    ({"ghost": 0.03}, "ghosting_change", "ghosting_vs_baseline"),
    ({"dead": (2,)}, "local_change", "shading_vs_baseline"),
]


def scans(*phantoms, seed=0):
    random = np.random.default_rng(seed)
    return [phantom.scan(random) for phantom in phantoms]


def values(result):
    return {key: measure.value for key, measure in result.measures.items()}


def rows(result):
    return {each.key: each for each in verdicts(result.tables["qa"])}


def on_day(scan, day, **protocol):
    recorded = {"StationName": "MR1", "ProtocolName": "QA", "EchoTime": 0.02} | protocol
    return replace(scan, acquisition=Acquisition(time=datetime(2024, 1, day), protocol=recorded))


@pytest.mark.parametrize("ghost", [0, 0.04])
@pytest.mark.parametrize("design", DESIGNS)
def test_measures_match_the_truth(design, ghost):
    phantom = replace(design, ghost=ghost)
    result = mrviewer.qa(scans(phantom, phantom))
    found, field = values(result), phantom.field[result.details.signal_roi.mask(phantom.grid)]
    for method in ("snr", "snr_air", "snr_image"):
        assert found[method] == pytest.approx(field.mean() / phantom.noise_sd, rel=0.03)
    assert found["uniformity"] == pytest.approx(200 * field.min() / (field.min() + field.max()), abs=1)
    assert found["ghosting"] == pytest.approx(100 * ghost, abs=0.5)
    assert result.failed == bool(ghost)
    labels = result.maps["rois"].data
    assert phantom.fluid[labels == 1].min() > 0.99 and phantom.fluid[labels > 1].max() == 0


def test_the_noise_of_many_channels_does_not_lift_a_low_snr():
    phantom = replace(PLAIN, form="cylinder", shape=(96, 96, 9), channels=16, snr=20)
    found = values(mrviewer.qa(scans(phantom, phantom)))
    true = phantom.field[48, 48, 0] / phantom.noise_sd
    assert [found[key] for key in ("snr", "snr_air", "snr_image")] == pytest.approx([true] * 3, rel=0.02)
    offset = [replace(scan, data=scan.data + 500) for scan in scans(PLAIN, PLAIN)]
    assert values(mrviewer.qa(offset))["snr"] == pytest.approx(1.5 * PLAIN.snr, rel=0.02)


@pytest.mark.parametrize(("snr", "shading"), [(25, 0), (200, 0.4)])
def test_coarse_pixels_give_the_whole_rois_uniformity_and_no_warning(snr, shading):
    phantom = Phantom(shape=(64, 64, 1), spacing=(3.9, 3.9, 5), radius=66, snr=snr, shading=shading)
    for result in map(mrviewer.qa, scans(*[phantom] * 4)):
        field = phantom.field[result.details.signal_roi.mask(phantom.grid)]
        true = 200 * field.min() / (field.min() + field.max())
        assert values(result)["uniformity"] == pytest.approx(true, abs=0.7) and not result.warnings


def test_the_plain_formulas_give_the_same_in_the_saved_rois():
    phantom = replace(PLAIN, ghost=0.05)
    first, second = pair = scans(phantom, phantom)
    result = mrviewer.qa(pair)
    signal, across, along = (result.maps["rois"].data == label for label in (1, 2, 3))
    mean = first.data[signal].mean()
    snr = math.sqrt(2) * mean / (first.data - second.data)[signal].std()
    assert values(result)["snr"] == pytest.approx(snr, rel=0.005)
    ratio = 100 * (first.data[along].mean() - first.data[across].mean()) / mean
    assert values(result)["ghosting_acr"] == pytest.approx(ratio, rel=1e-4)


@pytest.mark.parametrize("ghost", [0, 0.03])
def test_ringing_is_no_ghost_in_a_disc_made_in_k_space(ghost):
    kx, ky = np.meshgrid(*[np.fft.fftfreq(96, 2.5)] * 2, indexing="ij")
    k = np.hypot(kx, ky) + 1e-9
    lines = 90 * j1(2 * np.pi * 90 * k) / k / 2.5**2 * np.exp(-2j * np.pi * (120 * kx + 117 * ky))
    image = np.fft.ifft2(lines * (1 + ghost * (-1) ** np.arange(96)))
    noise = np.random.default_rng(0).normal(0, 0.004, (2, 96, 96))
    scan = Volume(
        np.abs(image + noise[0] + 1j * noise[1])[..., None], Grid((96, 96, 1), np.diag([2.5, 2.5, 5, 1]))
    )
    assert values(mrviewer.qa(scan))["ghosting"] == pytest.approx(100 * ghost, abs=1)


@pytest.mark.parametrize(("fault", "in_pair", "in_history"), FAULTS)
def test_each_fault_fails_in_a_pair_and_against_the_baseline(fault, in_pair, in_history):
    sound, faulty = scans(PLAIN, replace(PLAIN, **fault))
    assert rows(mrviewer.qa([sound, faulty]))[in_pair].status == "fail"
    past = as_table([entry_of(mrviewer.qa(on_day(sound, 1)))])
    result = mrviewer.qa(on_day(faulty, 8), past=past)
    assert result.failed and rows(result)[in_history].status == "fail"
    assert in_history not in rows(mrviewer.qa(on_day(faulty, 8, StationName="MR2"), past=past))


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.floats(20, 300), st.floats(0, 2), st.sampled_from([1, 5]))
def test_unchanged_pairs_never_fail_however_deep_the_shading(seed, snr, shading, slices):
    phantom = Phantom(shape=(64, 64, slices), spacing=(3.8, 3.8, 5), snr=snr, shading=shading, bubble=10)
    found = rows(mrviewer.qa(scans(phantom, phantom, seed=seed)))
    assert {each.status for key, each in found.items() if key != "uniformity"} == {"pass"}
    assert found["uniformity"].status == ("pass" if found["uniformity"].value >= 75 else "warn")


def test_a_move_is_measured_and_leaves_the_noise_unsmoothed_and_a_dead_element_is_placed():
    found = values(mrviewer.qa(scans(PLAIN, replace(PLAIN, centre=(6.2, -3.7, 0)))))
    assert found["motion"] == pytest.approx(math.hypot(6.2, 3.7), abs=0.4)
    assert found["snr"] == pytest.approx(found["snr_air"], rel=0.03) and abs(found["noise_change"]) < 4
    result = mrviewer.qa(scans(PLAIN, replace(PLAIN, dead=(0,))))
    local = result.maps["local_change"].data
    assert PLAIN.grid.to_world(np.unravel_index(np.nanargmin(local), local.shape))[0] > 60
    assert " R," in rows(result)["local_change"].reason


def test_axis_order_units_and_missing_voxels_change_nothing():
    phantom = replace(PLAIN, ghost=0.03, bubble=10)
    pair = scans(phantom, phantom)
    result = mrviewer.qa(pair)
    grid = Grid((5, 96, 96), phantom.grid.affine[:, [2, 0, 1, 3]]).cropped(np.s_[:, ::-1, :])
    turned = mrviewer.qa([Volume(grid.from_canonical(each.data).astype(np.int16), grid) for each in pair])
    assert values(turned) == pytest.approx(values(result), abs=1e-4)
    assert np.array_equal(grid.to_canonical(turned.maps["rois"].data), result.maps["rois"].data)
    assert entry_of(turned).scan == entry_of(result).scan
    for scale in (1e-12, 1e15):
        data = [each.data * np.float32(scale) for each in pair]
        data[0][48, 48, 2], data[1][40, 40, 2], data[0][5, 48, 1] = np.nan, np.inf, -np.inf
        found = values(mrviewer.qa([Volume(each, phantom.grid) for each in data]))
        for key in ("snr", "snr_air", "uniformity", "ghosting", "scattergram_slope"):
            assert found[key] == pytest.approx(values(result)[key], rel=0.01)


@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("part", ["all", "face"])
def test_a_zeroed_or_defaced_background_is_not_measurable(part, blank):
    (scan,) = scans(PLAIN)
    gone = (PLAIN.fluid == 0) & (np.arange(96)[:, None] > (60 if part == "face" else -1))
    found = rows(mrviewer.qa(replace(scan, data=np.where(gone, blank, scan.data))))
    for key in ("snr_air", "ghosting"):
        assert found[key].status == "not measurable" and "zeroed, defaced" in found[key].reason
    assert found["snr"].value == pytest.approx(PLAIN.snr, rel=0.03) and "estimate" in found["snr"].reason


def test_a_few_very_bright_voxels_are_neither_ghost_nor_change():
    first, second = scans(PLAIN, PLAIN)
    data = first.data.copy()
    data[40, 40, 2] = data[5, 48, 2] = 1e7
    result = mrviewer.qa([replace(first, data=data), second])
    assert result.notes[0].startswith("Pass") and values(result)["snr"] == pytest.approx(PLAIN.snr, rel=0.03)


def test_a_mask_chooses_the_subject():
    large, small = replace(PLAIN, radius=55, centre=(-45, 0, 0)), replace(PLAIN, radius=35, centre=(65, 0, 0))
    data = 1000 * large.fluid + 600 * small.fluid + np.random.default_rng(0).normal(0, 10, PLAIN.shape)
    scan, mask = Volume(data, PLAIN.grid), Volume(small.fluid, PLAIN.grid)
    assert [values(mrviewer.qa(scan, mask=each))["snr"] for each in (None, mask)] == pytest.approx(
        [100, 60], rel=0.04
    )
    assert is_surely_phantom(scan, mrviewer.Task())
    with pytest.raises(InputError, match=r"Corner.*no phantom"):
        mrviewer.qa(scan, mask=Roi.sphere("Corner", (90, 90, 0), 20))


def test_a_copy_is_no_repeat():
    (scan,) = scans(PLAIN)
    found = rows(mrviewer.qa([scan, replace(scan, data=scan.data.copy())]))
    assert "copies" in found["snr_difference"].reason and found["snr"].value == found["snr_air"].value


def test_protocols_are_compared_with_tolerance():
    first, second = scans(PLAIN, replace(PLAIN, shape=(80, 80, 5), spacing=(3, 3, 5)))
    pair = (
        on_day(first, 1, FlipAngle=90, RepetitionTime=0.5),
        on_day(second, 1, FlipAngle=70, RepetitionTime=0.5001),
    )
    result = mrviewer.qa(pair)
    assert result.tables["protocol"].texts("parameter") == ["FlipAngle", "Matrix", "VoxelSize"]
    assert rows(result)["snr_difference"].status == "not measurable" and not result.failed


def test_a_series_gives_drift_fluctuation_and_spikes():
    random = np.random.default_rng(0)
    phantom = Phantom(shape=(48, 48, 3), spacing=(5, 5, 5), snr=150)
    wobble = random.normal(0, 0.001, 40)
    gains = 1 + np.linspace(0, 0.015, 40) + wobble + 0.1 * (np.arange(40) == 0)
    data = np.stack([replace(phantom, gain=gain).scan(random).data for gain in gains], axis=3)
    found = values(mrviewer.qa(Volume(data.copy(), phantom.grid)))
    assert found["drift"] == pytest.approx(1.45, abs=0.15) and found["spikes"] == 0
    assert found["fluctuation"] == pytest.approx(100 * wobble.std(), rel=0.15)
    assert [found["snr"], found["sfnr"]] == pytest.approx([151, 151], rel=0.04)
    data[:, :, 0, 24] += 12 * np.cos(1.1 * np.arange(48))
    spikes = rows(mrviewer.qa(Volume(data, phantom.grid)))["spikes"]
    assert (spikes.value, spikes.status) == (1, "fail") and "Frames 25." in spikes.reason


def test_a_head_is_measured_in_its_tissues():
    head, random, task = make_head(voxel_size=2.5), np.random.default_rng(0), mrviewer.Task()
    clean, sd = PROTOCOLS["t1"].image(head) * Scanner().gain(head, "T1"), Scanner().noise_sd(PROTOCOLS["t1"])

    def scan(gain=1.0, noise=1.0):
        real, imaginary = random.normal(0, noise * sd, (2, *clean.shape))
        return Volume(np.hypot(gain * clean + real, imaginary).astype(np.float32), head.grid)

    first = scan()
    assert not is_surely_phantom(first, task)
    result = mrviewer.qa([first, scan()], task=task)
    found, (white, grey) = values(result), (first.data[head.fractions[key] > 0.9] for key in ("wm", "gm"))
    assert result.notes[0].startswith("Pass") and "as a head" in result.notes[1]
    assert found["snr"] == pytest.approx(white.mean() / sd, rel=0.03)
    assert found["cnr"] == pytest.approx((white.mean() - grey.mean()) / sd, rel=0.15)
    assert found["cjv"] == pytest.approx((white.std() + grey.std()) / (white.mean() - grey.mean()), rel=0.15)
    assert mrviewer.qa([first, scan(gain=0.9)], task=task).notes[0] == "Fail: Gain change."
    assert mrviewer.qa([first, scan(noise=1.3)], task=task).notes[0] == "Fail: Noise change."


def test_the_baseline_skips_failures_and_later_scans_and_can_start_again():
    gains = (1, 0.8, 1.01, 0.8, 0.8)
    days = [on_day(scan, day) for day, scan in enumerate(scans(*(replace(PLAIN, gain=g) for g in gains)), 1)]
    entries = []
    for scan in days:
        entries.append(entry_of(mrviewer.qa(scan, past=as_table(entries))))
    assert [entry.status for entry in entries] == ["pass", "fail", "pass", "fail", "fail"]
    assert entries[3].values["signal"] / entries[0].values["signal"] == pytest.approx(0.8, abs=0.01)
    assert "signal_vs_baseline" not in mrviewer.qa(days[0], past=as_table(entries)).measures
    entries[3] = replace(entries[3], new_baseline=True)
    result = mrviewer.qa(on_day(days[4], 5, EchoTime=0.03), past=as_table(entries))
    assert result.notes[0] == "Warn: Protocol vs baseline." and len(result.tables["trend"].rows) == 5
    lines = {series.name: series.y for series in result.charts["trend_signal"].series}
    assert lines["Baseline"][0] == entries[3].values["signal"]
    assert lines["Fail"][0] == pytest.approx(0.925 * lines["Baseline"][0])


def test_limits_replace_only_their_own_rows():
    limits = Table(("Measure", "Subject", "Fail below"), (("SNR", "", "200"), ("uniformity", "head", "99,5")))
    found = rows(mrviewer.qa(scans(PLAIN), limits=limits))
    assert (found["snr"].status, found["uniformity"].status) == ("fail", "pass")
    assert found["ghosting"].limits.fail_above == 2.5


@pytest.mark.parametrize(
    ("columns", "row", "cause"),
    [
        (("measure", "fail_below"), ("snrr", "1"), "snrr is not one of"),
        (("measure", "fail_below", "warn_belwo"), ("snr", "1", "2"), "warn_belwo is not one of"),
        (("measure", "minimum"), ("snr", "1"), "one or more of"),
        (("measure", "fail_below", "warn_below"), ("snr", "9", "2"), "must rise"),
        (("measure", "subject", "fail_below"), ("snr", "knee", "2"), "subject must be"),
    ],
)
def test_unsound_limits_are_refused_by_name(columns, row, cause):
    with pytest.raises(InputError, match=f"ours.*{cause}"):
        mrviewer.qa(scans(PLAIN), limits=Table(columns, (row,), name="ours"))


def test_unusable_scans_and_rois_are_refused_by_name():
    (scan,) = scans(PLAIN)
    with pytest.raises(InputError, match=r"Phantom.*constant"):
        mrviewer.qa(replace(scan, data=np.ones_like(scan.data)))
    with pytest.raises(InputError, match=r"Dot.*needs 20"):
        mrviewer.qa(scan, signal_roi=Roi.sphere("Dot", (0, 0, 0), 3))
    with pytest.raises(InputError, match="at most 2"):
        mrviewer.qa([scan] * 3)
