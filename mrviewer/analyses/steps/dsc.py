"""What the two perfusion analyses share: their fields, a series' timing, and the bolus check."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Use
from mrviewer.analyses.steps.checks import region_voxels
from mrviewer.core.arrays import Array, read_only
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.artery import Artery
    from mrviewer.algorithms.perfusion.series import SeriesFit
    from mrviewer.algorithms.perfusion.survey import Survey

EchoTimeField = Annotated[
    float | None,
    Use.AUTOMATIC,
    Field(gt=0, title="Echo time (s)", description="In seconds. Needed if the file does not give it."),
]
FrameTimeField = Annotated[
    float | None,
    Use.AUTOMATIC,
    Field(
        gt=0,
        title="Frame time (s)",
        description="Seconds from one frame to the next (TR). Needed if the file does not give it.",
    ),
]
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

_FEWEST_FRAMES, _MOST_FRAMES = 10, 2000
_ECHO_TIMES = (0.0005, 0.3)
_FRAME_TIMES = (0.05, 10.0)
_SHORT_BASELINE = 5
_LOST = 0.2  # of the best frame's match
_FROM_USER = "given by the user"


@dataclass(frozen=True)
class Times:
    """The echo time, each frame's time from the first, and a note on the source of each."""

    echo: float
    frames: tuple[float, ...]
    notes: tuple[str, str]


def times_of(series: Volume, te: float | None, frame_time: float | None) -> Times:
    """The user's times, or else the file's. An image that is not a series is refused."""
    _require_series(series)
    timing = series.timing
    echo_time, echo_source = timing.echo_time, f"from the {timing.echo_time_source or 'image'}"
    times, frame_source = timing.frame_times, f"from the {timing.frame_times_source or 'image'}"
    if te is not None:
        echo_time, echo_source = te, _FROM_USER
    if frame_time is not None:
        times, frame_source = tuple(frame_time * i for i in range(series.frames)), _FROM_USER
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
    with naming(series):
        notes = (
            _checked("echo time", "--te", echo_time, echo_source, _ECHO_TIMES),
            _checked("frame time", "--frame-time", float(np.median(steps)), frame_source, _FRAME_TIMES),
        )
    return Times(echo_time, tuple(time - times[0] for time in times), notes)


def _checked(name: str, flag: str, value: float, source: str, limits: tuple[float, float]) -> str:
    """The note on one time, which is refused if no DSC series could have it."""
    low, high = limits
    if low <= value <= high:
        return f"{name.capitalize()} {value:g} s, {source}."
    advice = f"Enter it in seconds ({flag})."
    if low <= value / 1000 <= high:
        advice = f"It looks like milliseconds: enter it in seconds ({flag} {value / 1000:g})."
    raise InputError(
        f"the {name} of {value:g} s, {source}, is outside the {low:g} to {high:g} s of a DSC series. {advice}"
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
    if series.frames > _MOST_FRAMES:
        raise InputError(
            f"{series.origin}: it has {series.frames} frames, and at most {_MOST_FRAMES} can be analysed."
        )


@contextmanager
def naming(series: Volume) -> Iterator[None]:
    """Put the file's name on refusals from the algorithms, which see only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{series.origin}: {error}") from None


def _slice_lags(series: Volume, frame_time: float) -> Array:
    """When each voxel is scanned within its frame, on the canonical grid, if the file says so."""
    protocol, shape = series.acquisition.protocol, series.grid.shape
    direction = str(protocol.get("SliceEncodingDirection") or "k")
    axis, given = "ijk".find(direction[0]), protocol.get("SliceTiming")
    lags = np.zeros(shape[axis])
    is_list = isinstance(given, list | tuple) and len(given) == shape[axis]
    if is_list and all(isinstance(lag, int | float) and 0 <= lag <= frame_time for lag in given or ()):
        lags = np.array(given, dtype=float)[:: -1 if direction.endswith("-") else 1]
    along = np.moveaxis(lags.reshape(1, 1, -1), 2, axis)
    return series.grid.to_canonical(np.broadcast_to(along, shape))


def check_bolus(
    series: Volume,
    times: tuple[float, ...],
    mask: Roi | Volume | None,
    artery: Roi | Volume | None,
    correct_motion: bool,
    task: Task,
) -> "Survey":
    """The series' bolus, brain and motion."""
    try:
        return task.reuse(_survey, series, times, mask, None, correct_motion)
    except InputError:
        # Tried second, so that dragging the artery does not repeat the survey.
        if artery is None:
            raise
    return task.reuse(_survey, series, times, mask, artery, correct_motion)


def _survey(
    series: Volume,
    times: tuple[float, ...],
    mask: Roi | Volume | None,
    artery: Roi | Volume | None,
    correct_motion: bool,
    task: Task,
) -> "Survey":
    from mrviewer.algorithms.perfusion.survey import steadied, survey_series

    grid, lags = series.grid, _slice_lags(series, times[1])
    inside, supply = (region_voxels(each, grid.canonical, task) if each else None for each in (mask, artery))
    with naming(series):
        finding = task.stage("Finding the bolus", 0, 0.4)
        survey = survey_series(series.data, grid, read_only(np.array(times)), lags, inside, supply, finding)
        return steadied(survey, correct_motion, task.stage("Measuring motion", 0.4, 1))


def artery_in(region: Roi | Volume, fitted: "SeriesFit", task: Task) -> "Artery":
    from mrviewer.algorithms.perfusion.artery import measure_artery

    artery = measure_artery(fitted, region_voxels(region, fitted.survey.grid.canonical, task))
    if artery is None:
        raise InputError(f"{region.origin}: the curve in this region shows no bolus, so it is not an artery.")
    return artery


def baseline_of(survey: "Survey", name: str) -> Volume:
    return Volume(survey.grid.from_canonical(survey.baseline), survey.grid, name)


def brain_of(survey: "Survey") -> Volume:
    return Volume(survey.curves.mask, survey.grid.canonical)


def over_time(name: str, times: Array, values: Array) -> Series:
    return Series(name, tuple(times.tolist()), tuple(values.tolist()), "joined")


def survey_charts(survey: "Survey") -> dict[str, Chart]:
    signal = over_time("Mean signal", survey.times, survey.mean_signal)
    charts = {"bolus": Chart("Mean signal", "Time (s)", "Signal", (signal,))}
    if survey.motion is not None:
        shift = over_time("Motion", survey.times, survey.motion.shift_mm)
        charts["motion"] = Chart("Head motion", "Time (s)", "Shift (mm)", (shift,))
    return charts


def mean_curves(visits: Mapping[str, "SeriesFit"]) -> Chart:
    from mrviewer.algorithms.perfusion.gamma import relaxation_change

    def curve(name: str, survey: "Survey", echo_time: float) -> Series:
        signal, steady = survey.mean_signal, slice(survey.bolus.baseline.start, None)
        change = relaxation_change(signal, float(np.nanmean(signal[survey.bolus.baseline])), echo_time)
        return over_time(name, survey.times[steady], change[steady])

    curves = tuple(curve(name, fitted.survey, fitted.echo_time) for name, fitted in visits.items())
    return Chart("Mean curves", "Time (s)", "ΔR2* (1/s)", curves)


def largest_shift(survey: "Survey") -> float:
    return (
        0.0 if survey.motion is None else float(survey.motion.shift_mm[survey.bolus.baseline.start :].max())
    )


def motion_note(survey: "Survey") -> str:
    if survey.motion is None:
        return "Motion was not measured: the image has too little anatomy."
    done = "the frames were realigned" if survey.realigned else "the frames were left as they are"
    return f"Motion of up to {largest_shift(survey):.1f} mm; {done}."


def survey_notes(survey: "Survey") -> Iterator[str]:
    baseline = survey.bolus.baseline
    yield f"The baseline is frames {baseline.start + 1} to {baseline.stop} of {len(survey.times)}."
    if baseline.start:
        frames = "frame was" if baseline.start == 1 else f"{baseline.start} frames were"
        yield f"The first {frames} left out, as not at steady state."
    yield motion_note(survey)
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
