"""Perfusion maps from a dynamic susceptibility contrast (DSC) series."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.analyses.base import Analysis, Image, Use
from mrviewer.analyses.steps.checks import region_voxels
from mrviewer.analyses.steps.prepare import MaskField
from mrviewer.core.arrays import read_only
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.series import SeriesFit, Survey

_FEWEST_FRAMES = 10
_ECHO_TIMES = (0.0005, 0.3)
_FRAME_TIMES = (0.05, 10.0)
_SHORT_BASELINE = 5
_FROM_USER = "given by the user"


class Perfusion(Analysis):
    """Map blood volume and bolus timing from a DSC series.

    A gamma-variate is fitted to the first pass of contrast through each voxel.
    """

    command = "perfusion"

    series: Annotated[
        Image, Use.POSITIONAL, Field(title="DSC series", description="The 4D series of the contrast bolus.")
    ]
    te: Annotated[
        float | None,
        Field(gt=0, title="Echo time (s)", description="In seconds. Needed if the file does not give it."),
    ] = None
    frame_time: Annotated[
        float | None,
        Field(
            gt=0,
            title="Frame time (s)",
            description="Seconds from one frame to the next (TR). Needed if the file does not give it.",
        ),
    ] = None
    cutoff: Annotated[
        float,
        Field(
            gt=0,
            le=0.8,
            title="Cut-off",
            description="Fits end where the curve falls to this share of its peak, before recirculation.",
        ),
    ] = 0.2
    mask: MaskField = None

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.perfusion.series import fit_series

        _require_series(self.series)
        echo_time, times, sources = self._timing()
        survey = task.stage("Finding the bolus", 0, 0.4).reuse(_survey, self.series, times, self.mask)
        with _naming(self.series):
            fitted = fit_series(survey, echo_time, self.cutoff, task.stage("Fitting the curves", 0.4, 0.95))
        return Result(
            maps=_maps(fitted),
            measures=_measures(fitted),
            tables={"status": _status_table(fitted)},
            notes=(*sources, *_bolus_notes(survey)),
            warnings=tuple(_warnings(fitted)),
            details=fitted,
        )

    def _timing(self) -> tuple[float, tuple[float, ...], tuple[str, str]]:
        """The echo time, each frame's time from the first, and a note on the source of each."""
        series, timing = self.series, self.series.timing
        echo_time, echo_source = timing.echo_time, f"from the {timing.echo_time_source or 'image'}"
        times, frame_source = timing.frame_times, f"from the {timing.frame_times_source or 'image'}"
        if self.te is not None:
            echo_time, echo_source = self.te, _FROM_USER
        if self.frame_time is not None:
            times, frame_source = tuple(self.frame_time * i for i in range(series.frames)), _FROM_USER
        if echo_time is None or times is None:
            missing = [("echo time", "--te", "EchoTime")] if echo_time is None else []
            if times is None:
                missing.append(("frame time", "--frame-time", "RepetitionTime"))
            names, flags, keys = (" and ".join(words) for words in zip(*missing, strict=True))
            raise InputError(
                f"{series.origin}: the file does not give the {names}. Enter the {names} in seconds "
                f"({flags}), or put {keys} in a JSON sidecar beside it."
            )
        steps = np.diff(times)
        if len(times) != series.frames or not (steps > 0).all():
            raise InputError(
                f"{series.origin}: its frame times do not rise from each frame to the next. "
                "Enter the frame time in seconds (--frame-time)."
            )
        step = float(np.median(steps))
        notes = (
            self._checked("echo time", "--te", echo_time, echo_source, _ECHO_TIMES),
            self._checked("frame time", "--frame-time", step, frame_source, _FRAME_TIMES),
        )
        return echo_time, tuple(time - times[0] for time in times), notes

    def _checked(self, name: str, flag: str, value: float, source: str, limits: tuple[float, float]) -> str:
        """The note on one time, which is refused if no DSC series could have it."""
        low, high = limits
        if low <= value <= high:
            return f"{name.capitalize()} {value:g} s, {source}."
        advice = f"Enter it in seconds ({flag})."
        if low <= value / 1000 <= high:
            advice = f"It looks like milliseconds: enter it in seconds ({flag} {value / 1000:g})."
        raise InputError(
            f"{self.series.origin}: the {name} of {value:g} s, {source}, is outside the "
            f"{low:g} to {high:g} s of a DSC series. {advice}"
        )


def _require_series(series: Volume) -> None:
    if series.frames == 1:
        raise InputError(
            f"{series.origin}: this is a single 3D image, but perfusion needs a 4D series "
            "that follows the contrast bolus over time."
        )
    if series.frames < _FEWEST_FRAMES:
        raise InputError(
            f"{series.origin}: it has only {series.frames} frames, "
            f"and at least {_FEWEST_FRAMES} are needed to follow a bolus."
        )


@contextmanager
def _naming(series: Volume) -> Iterator[None]:
    """Put the file's name on refusals from the algorithms, which see only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{series.origin}: {error}") from None


def _survey(series: Volume, times: tuple[float, ...], mask: Roi | Volume | None, task: Task) -> "Survey":
    from mrviewer.algorithms.perfusion.series import survey_series

    inside = None if mask is None else region_voxels(mask, series.grid.canonical, task)
    with _naming(series):
        return survey_series(series.data, series.grid, read_only(np.array(times)), inside, task)


def _maps(fitted: "SeriesFit") -> dict[str, Volume]:
    fits, gamma, grid = fitted.fits, fitted.fits.gamma, fitted.survey.grid
    parameters = {
        "rcbv": ("rCBV", "", fits.rcbv),
        "ttm": ("Time to mean (TTM)", "s", gamma.mean_time),
        "width": ("Bolus width", "s", gamma.width),
        "arrival": ("Bolus arrival", "s", gamma.arrival),
        "ttp": ("Time to peak, from arrival", "s", gamma.rise),
        "rcbv_sd": ("rCBV standard error", "", fits.rcbv_sd),
        "ttm_sd": ("TTM standard error", "s", fits.ttm_sd),
        "r_squared": ("Goodness of fit (R²)", "", fits.r_squared),
    }
    maps = {
        key: Volume(fitted.image(values.astype(np.float32)), grid, name, "parameter", unit)
        for key, (name, unit, values) in parameters.items()
    }
    maps["status"] = Volume(fitted.image(fits.status, 0), grid, "Fit status", "labels", labels=STATUS_TEXT)
    maps["baseline"] = Volume(grid.from_canonical(fitted.survey.baseline), grid, "Baseline signal", "scan")
    return maps


def _measures(fitted: "SeriesFit") -> dict[str, Measure]:
    survey, fits, good = fitted.survey, fitted.fits, fitted.fits.succeeded
    measures = {
        "bolus_arrival_s": Measure("Bolus arrival", float(survey.times[survey.bolus.arrival]), "s"),
        "signal_drop_percent": Measure("Mean signal drop", 100 * survey.bolus.drop, "%"),
        "mask_ml": Measure("Volume analysed", len(survey.curves) * survey.grid.voxel_ml, "ml"),
        "failed_percent": Measure("Voxels without a fit", 100 * float(np.mean(~good)), "%"),
    }
    if good.any():
        measures["median_rcbv"] = Measure("Median rCBV", float(np.median(fits.rcbv[good])))
        measures["median_ttm_s"] = Measure("Median TTM", float(np.median(fits.gamma.mean_time[good])), "s")
    return measures


def _status_table(fitted: "SeriesFit") -> Table:
    counts = np.bincount(fitted.fits.status, minlength=len(Status) + 1)
    rows = tuple((label, text, int(counts[label])) for label, text in STATUS_TEXT.items())
    return Table(("label", "status", "voxels"), rows)


def _bolus_notes(survey: "Survey") -> Iterator[str]:
    baseline = survey.bolus.baseline
    yield f"The baseline is frames {baseline.start + 1} to {baseline.stop} of {len(survey.times)}."
    if baseline.start:
        frames = "frame was" if baseline.start == 1 else f"{baseline.start} frames were"
        yield f"The first {frames} left out, as not at steady state."


def _warnings(fitted: "SeriesFit") -> Iterator[str]:
    status, frames = fitted.fits.status, len(fitted.survey.bolus.baseline)
    if frames < _SHORT_BASELINE:
        count = "one steady frame precedes" if frames == 1 else f"{frames} steady frames precede"
        yield f"Only {count} the bolus, so rCBV is less certain than usual."
    if missing := int(np.isnan(fitted.survey.mean_signal).sum()):
        yield f"Frames with no signal in most voxels were left out: {missing} in all."
    failed = status[~fitted.fits.succeeded]
    if len(failed) > 0.2 * len(status):
        reason = STATUS_TEXT[int(np.bincount(failed).argmax())].removeprefix("Failed: ")
        yield f"{len(failed) / len(status):.0%} of voxels have no fit. The commonest reason: {reason}."
    if (share := np.isin(status, (Status.OVERSHOOT, Status.STAYS_HIGH)).mean()) > 0.005:
        yield (
            f"In {share:.1%} of voxels the signal settles far from its baseline after the bolus, as when "
            "contrast leaks. rCBV is not corrected for leakage; the fit status map shows where it is biased."
        )
