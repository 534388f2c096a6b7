"""The bolus check, which comes before any fit, and what the user is told of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Use
from mrviewer.analyses.steps.checks import region_voxels
from mrviewer.analyses.steps.dsc.timing import slice_lags
from mrviewer.core.arrays import Array, read_only
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.survey import Survey

CutoffField = Annotated[
    float,
    Field(
        gt=0,
        le=0.8,
        title="Cut-off",
        description="Fits end where the curve falls to this share of its peak, before recirculation.",
    ),
]
MotionField = Annotated[
    bool, Use.EXPERT, Field(title="Correct motion", description="Realign the frames if the head moved.")
]

_SHORT_BASELINE = 5
_LOST = 0.2  # of the best frame's match


@contextmanager
def naming(series: Volume) -> Iterator[None]:
    """Put the file's name on refusals from the algorithms, which see only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{series.origin}: {error}") from None


def check_bolus(
    series: Volume,
    times: tuple[float, ...],
    mask: Roi | Volume | None,
    artery: Roi | Volume | None,
    correct_motion: bool,
    task: Task,
) -> "Survey":
    """The series' bolus, brain and motion."""
    from mrviewer.algorithms.perfusion.survey import steadied, survey_series

    grid, lags = series.grid, slice_lags(series, times[1])
    inside, supply = (region_voxels(each, grid.canonical, task) if each else None for each in (mask, artery))
    with naming(series):
        finding = task.stage("Finding the bolus", 0, 0.4)
        survey = survey_series(series.data, grid, read_only(np.array(times)), lags, inside, supply, finding)
        return steadied(survey, correct_motion, task.stage("Measuring motion", 0.4, 1))


def over_time(name: str, times: Array, values: Array) -> Series:
    return Series(name, tuple(times.tolist()), tuple(values.tolist()), "joined")


def survey_charts(survey: "Survey") -> dict[str, Chart]:
    signal = over_time("Mean signal", survey.times, survey.mean_signal)
    charts = {"bolus": Chart("Mean signal", "Time (s)", "Signal", (signal,))}
    if survey.motion is not None:
        shift = over_time("Motion", survey.times, survey.motion.shift_mm)
        charts["motion"] = Chart("Head motion", "Time (s)", "Shift (mm)", (shift,))
    return charts


def largest_shift(survey: "Survey") -> float:
    return float(survey.motion.shift_mm[survey.bolus.baseline.start :].max()) if survey.motion else 0.0


def survey_notes(survey: "Survey") -> Iterator[str]:
    baseline = survey.bolus.baseline
    yield f"The baseline is frames {baseline.start + 1} to {baseline.stop} of {len(survey.times)}."
    if baseline.start:
        frames = "frame was" if baseline.start == 1 else f"{baseline.start} frames were"
        yield f"The first {frames} left out, as not at steady state."
    if survey.motion is None:
        yield "Motion was not measured: the image has too little anatomy."
    else:
        done = "realigned" if survey.realigned else "left as they are"
        yield f"Motion of up to {largest_shift(survey):.1f} mm; the frames were {done}."
    if survey.lag.any():
        yield "Times allow for when each slice was scanned."


def survey_warnings(survey: "Survey") -> Iterator[str]:
    if (frames := len(survey.bolus.baseline)) < _SHORT_BASELINE:
        count = "one steady frame precedes" if frames == 1 else f"{frames} steady frames precede"
        yield f"Only {count} the bolus, so rCBV is less certain than usual."
    if missing := int(np.isnan(survey.mean_signal).sum()):
        yield f"Frames with no signal in most voxels were left out: {missing} in all."
    if survey.motion is not None:
        match = survey.motion.match[np.isfinite(survey.mean_signal)]
        if lost := int((match < _LOST * match.max()).sum()):
            yield f"{lost} of the frames match the baseline in no position. Look at the series in cine."
    if (shift := largest_shift(survey)) > survey.grid.spacing.min():
        remedy = "Realigning cannot undo all of that" if survey.realigned else "It was not corrected"
        yield f"The head moved by up to {shift:.1f} mm, more than a voxel. {remedy}, so distrust the edges."
