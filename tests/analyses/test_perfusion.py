import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.perfusion import simulate
from benchmarks.perfusion_maps import block
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.analyses.perfusion import Perfusion
from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Timing
from mrviewer.io.images import load

TRUTH = simulate(240)
PARAMETERS = ("rcbv", "ttm", "width", "arrival", "ttp", "rcbv_sd", "ttm_sd", "r_squared")
CORNER = Roi("corner", "rectangle", (1, 1, 0), ((1, 0, 0), (0, 1, 0), (0, 0, 0.5)))


SERIES = block(TRUTH.signal())


def run(series, **options):
    return Perfusion.build({"series": series, **options}, load).run()


def test_maps_match_the_truth_and_say_where_the_times_came_from():
    result = run(SERIES)
    maps = {name: volume.data.ravel() for name, volume in result.maps.items()}
    assert set(maps) == {*PARAMETERS, "status", "baseline", "rcbv_corrected", "k2", "status_corrected"}
    assert np.median(abs(maps["rcbv"] / TRUTH.rcbv - 1)) < 0.06
    assert np.median(abs(maps["ttm"] - TRUTH.ttm)) < 0.4
    assert np.median(abs(maps["width"] - TRUTH.width)) < 0.4
    assert np.median(abs(maps["arrival"] + maps["ttp"] - TRUTH.times[TRUTH.change.argmax(axis=1)])) < 0.6
    np.testing.assert_allclose(maps["baseline"], 1000, rtol=0.03)
    assert result.notes[:2] == ("Echo time 0.03 s, from the sidecar.", "Frame time 1.5 s, from the header.")
    assert [warning[:23] for warning in result.warnings] == ["No arterial input was f"]
    assert "No normal white matter" in result.notes[-1]


def test_the_users_times_win():
    plain, given = run(SERIES), run(SERIES, te=0.06, frame_time=0.75)
    np.testing.assert_allclose(given.maps["rcbv"].data, plain.maps["rcbv"].data / 4, rtol=0.02)
    assert given.notes[:2] == (
        "Echo time 0.06 s, given by the user.",
        "Frame time 0.75 s, given by the user.",
    )


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (replace(SERIES, data=SERIES.frame(0)), {}, "single 3D image"),
        (block(TRUTH.signal()[:, :5]), {}, "only 5 frames"),
        (replace(SERIES, timing=Timing()), {}, "--te and --frame-time"),
        (replace(SERIES, timing=Timing()), {"te": 0.03}, r"frame time in seconds \(--frame-time\)"),
        (replace(SERIES, timing=Timing((0.0,) * 80)), {"te": 0.03}, "do not rise"),
        (SERIES, {"te": 30}, "milliseconds.*--te 0.03"),
        (block(TRUTH.signal(), step=1500), {}, "from the header.*milliseconds.*--frame-time 1.5"),
        (block(TRUTH.signal()[:, :15]), {}, "no bolus"),
        (block(np.ones((240, 30))), {}, "no bolus"),
        (block(TRUTH.signal()[:, :22]), {}, "cut off by the end"),
        (block(TRUTH.signal()[:, :26]), {}, "cut off by the end"),
        (SERIES, {"arrival": 60}, "cannot arrive at 60 s"),
        (SERIES, {"baseline_start": 30}, "Start the baseline earlier"),
        (block(-TRUTH.signal()), {}, "no positive signal"),
        (block(np.full((240, 30), np.nan)), {}, "no positive signal"),
    ],
)
def test_refusals_name_the_series_and_the_cause(series, options, message):
    with pytest.raises(InputError, match=f"^dsc: .*{message}"):
        run(series, **options)


def test_unsteady_and_missing_frames_are_left_out_and_reported():
    truth = simulate(240, arrival=5)
    signal = truth.signal()
    signal[:, 0] *= 1.3
    signal[:, 9] = np.nan
    signal[::3, 2] = 0
    result = run(block(signal))
    assert np.nanmedian(abs(result.maps["rcbv"].data.ravel() / truth.rcbv - 1)) < 0.07
    assert "The first frame was left out, as not at steady state." in result.notes
    assert "steady frames precede" in result.warnings[0]
    assert "left out: 1" in result.warnings[1]
    assert result.details.curve((0, 0, 0)).used[:10].tolist() == [
        frame not in (0, 2, 9) for frame in range(10)
    ]


def test_curves_agree_with_the_maps():
    signal = TRUTH.signal()
    signal[0] = 1000
    result = run(block(signal), mask=CORNER)
    details = result.details
    assert (result.maps["status"].data > 0).sum() == 9
    assert details.curve((5, 5, 1)) is None
    assert details.curve((-12, 0, 0)) is None

    curve = details.curve((2, 1, 0))
    np.testing.assert_allclose(curve.measured, TRUTH.change.reshape(12, 10, 2, -1)[2, 1, 0], atol=3)
    assert np.trapezoid(curve.fitted, curve.fit_times) == pytest.approx(
        result.maps["rcbv"].data[2, 1, 0], 1e-3
    )
    assert curve.cutoff_level == pytest.approx(0.2 * curve.fitted.max(), 1e-3)
    assert curve.used[curve.measured.argmax()]
    assert not curve.used[40:].any()

    failed = details.curve((0, 0, 0))
    assert failed.status == result.maps["status"].labels[Status.NO_BOLUS]
    assert failed.fitted.size == failed.fit_times.size == 0
    assert all(np.isnan(result.maps[name].data[0, 0, 0]) for name in PARAMETERS)


def test_a_region_without_flow_gets_reasons_not_a_refusal():
    data = SERIES.data.copy()
    data[:3, :3] = np.random.default_rng(0).normal(1000, 20, data[:3, :3].shape)
    result = run(replace(SERIES, data=data), mask=CORNER)
    assert result.measures["failed_percent"].value == 100
    assert "no bolus above the noise" in result.warnings[0]


def test_stored_axis_order_does_not_matter():
    affine = np.array([[0, 0, -1, 11], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    grid = Grid((10, 2, 12), affine)
    plain = run(SERIES)
    turned = run(replace(SERIES, data=np.ascontiguousarray(grid.from_canonical(SERIES.data)), grid=grid))
    for name, volume in turned.maps.items():
        np.testing.assert_array_equal(volume.canonical().data, plain.maps[name].data)
    np.testing.assert_array_equal(
        turned.details.curve((3, 1, 0)).fitted, plain.details.curve((11, 3, 1)).fitted
    )


def test_the_series_is_not_copied():
    series = block(np.tile(TRUTH.signal(), (600, 1)), (120, 120, 10))
    run(SERIES)
    tracemalloc.start()
    run(series)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < series.data.nbytes


def test_progress_rises_and_the_task_can_be_cancelled():
    seen = []
    Perfusion(series=SERIES).run(Task(lambda fraction, _: seen.append(round(fraction, 9))))
    assert seen == sorted(seen)
    task = Task(lambda fraction, _: task.cancel() if fraction > 0.3 else None)
    with pytest.raises(Cancelled):
        Perfusion(series=SERIES).run(task)


def test_the_declaration_imports_nothing_heavy():
    code = "import sys, mrviewer.analyses.perfusion; sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_users_baseline_wins():
    data = SERIES.data.copy()
    data[..., :6] *= np.linspace(0.9, 1.1, 12)[:, None, None, None]  # The mean signal does not show this.
    series = replace(SERIES, data=data)
    found, chosen = run(series), run(series, baseline_start=9, arrival=22.5)
    assert "The baseline is frames 7 to 15 of 80." in chosen.notes
    assert chosen.measures["bolus_arrival_s"].value == 22.5
    plain, better = (np.nanmedian(abs(r.maps["rcbv"].data.ravel() / TRUTH.rcbv - 1)) for r in (found, chosen))
    assert better < 0.06 < plain


@pytest.mark.parametrize(("direction", "lags"), [("k", (0, 0.75)), ("k-", (0.75, 0))])
def test_times_allow_for_when_each_slice_was_scanned(direction, lags):
    protocol = {"SliceTiming": [0, 0.75], "SliceEncodingDirection": direction}
    timed = run(replace(SERIES, acquisition=Acquisition(protocol=protocol)))
    shift = timed.maps["ttm"].data - run(SERIES).maps["ttm"].data
    np.testing.assert_allclose(np.nanmean(shift, axis=(0, 1)), lags, atol=1e-4)


@pytest.mark.parametrize("flow", [20, 40, 70])
def test_a_published_delay_moves_ttm_and_not_rcbv(data, flow):
    prompt, late = (
        run(data / f"dsc-delay/cbf{flow}_delay{delay}s.nii", te=0.029, frame_time=1.243).measures
        for delay in (0, 6)
    )
    assert late["median_ttm_s"].value - prompt["median_ttm_s"].value == pytest.approx(6, abs=0.7)
    assert late["median_rcbv"].value == pytest.approx(prompt["median_rcbv"].value, rel=0.05)
    assert late["failed_percent"].value <= 1
