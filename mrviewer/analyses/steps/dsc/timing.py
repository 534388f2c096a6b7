"""A series' echo time, frame times and slice times: from the user or the file, and never assumed."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Use
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.volume import Volume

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

_FEWEST_FRAMES, _MOST_FRAMES = 10, 2000
_LIMITS = {"echo time": (0.0005, 0.3), "frame time": (0.05, 10.0)}
_FROM_USER = "given by the user"


@dataclass(frozen=True)
class Times:
    """The echo time, each frame's time from the first, and a note on the source of each."""

    echo: float
    frames: tuple[float, ...]
    notes: tuple[str, str]


def times_of(series: Volume, te: float | None, frame_time: float | None) -> Times:
    """The user's times, or else the file's. An image that is not a series is refused."""
    if series.frames == 1:
        raise InputError(
            f"{series.origin}: this is a single 3D image, but perfusion needs a 4D series "
            "that follows the contrast bolus over time."
        )
    if not _FEWEST_FRAMES <= series.frames <= _MOST_FRAMES:
        raise InputError(
            f"{series.origin}: it has {'only ' * (series.frames < _FEWEST_FRAMES)}{series.frames} frames, "
            f"and following a bolus takes {_FEWEST_FRAMES} to {_MOST_FRAMES}."
        )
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
    notes = (
        _checked(series, "echo time", "--te", echo_time, echo_source),
        _checked(series, "frame time", "--frame-time", round(float(np.median(steps)), 9), frame_source),
    )
    return Times(echo_time, tuple(time - times[0] for time in times), notes)


def _checked(series: Volume, name: str, flag: str, value: float, source: str) -> str:
    """The note on one time, which is refused if no DSC series could have it."""
    low, high = _LIMITS[name]
    if low <= value <= high:
        return f"{name.capitalize()} {value:g} s, {source}."
    advice = f"Enter it in seconds ({flag})."
    if low <= value / 1000 <= high:
        advice = f"It looks like milliseconds: enter it in seconds ({flag} {value / 1000:g})."
    raise InputError(
        f"{series.origin}: the {name} of {value:g} s, {source}, is outside the {low:g} to {high:g} s "
        f"of a DSC series. {advice}"
    )


def slice_lags(series: Volume, frame_time: float) -> Array:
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
