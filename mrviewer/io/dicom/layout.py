"""A series put in order from its headers alone, with whatever it lacks named."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median

from mrviewer.core.volume import Timing
from mrviewer.io.dicom.frames import Frames, frame_numbers, frame_times, into_frames
from mrviewer.io.dicom.geometry import Stack, stack
from mrviewer.io.dicom.image import Image

_MOST_NAMED = 6


@dataclass(frozen=True)
class Layout:
    stack: Stack
    frames: Frames
    timing: Timing
    warnings: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stack.grid.shape + ((len(self.frames),) if len(self.frames) > 1 else ())


def lay_out(images: Sequence[Image], *, whole_series: bool) -> Layout:
    """Raises `InputError` with the cause alone. Counts in a header apply only to a `whole_series`."""
    placed = stack(images)
    frames = into_frames(images, placed.slices)
    present = set(placed.slices)
    warnings = list(placed.warnings)
    count = placed.grid.shape[2]
    if not placed.tiles_across and (lost := set(range(count)) - present):
        warnings.append(f"{_named('slice', lost)} of {count} {_verb(lost)} missing, and left empty.")
    if len(frames) > 1 and len(frames[-1]) < len(present):
        warnings.append(
            f"the last volume ({len(frames)}) is incomplete, with {len(frames[-1])} of {len(present)} slices"
            " and the rest missing, as when a scan is aborted. It is left out."
        )
        frames = frames[:-1]
    elif len(frames) < (planned := int(images[0].header.number("NumberOfTemporalPositions"))):
        warnings.append(
            f"only {len(frames)} of the {planned} planned volumes are here; the rest are missing."
        )
    gappy = [(index, present - set(frame)) for index, frame in enumerate(frames) if len(frame) < len(present)]
    warnings += [
        f"{_named('slice', lost)} of volume {index + 1} {_verb(lost)} missing, and left empty."
        for index, lost in gappy[:_MOST_NAMED]
    ]
    if len(gappy) > _MOST_NAMED:
        warnings.append(f"slices are missing from {len(gappy) - _MOST_NAMED} more volumes.")
    if whole_series and not placed.tiles_across:
        warnings += _lost_ends(images, count, single=len(images) == len(present))
    numbers = frame_numbers(frames)
    timing = frame_times(frames, numbers)
    if lost := set(range(numbers[-1])) - set(numbers) or _skipped(timing, images[0]):
        warnings.append(f"{_named('volume', lost)} {_verb(lost)} missing. The others keep their true times.")
    if images[0].header.text("LossyImageCompression") == "01":
        warnings.append("it was compressed with loss, so its values are not the scanner's own.")
    if echo := images[0].echo_milliseconds:
        timing = replace(timing, echo_time=round(echo / 1000, 9), echo_time_source="DICOM header")
    return Layout(placed, frames, timing, tuple(warnings))


def _lost_ends(images: Sequence[Image], count: int, *, single: bool) -> list[str]:
    """Slices lost from the top or bottom leave no gap, and show only in the header's counts."""
    header = images[0].header
    expected = header.number("NumberOfSlices") or header.number("PhilipsSlices")
    if single and not expected and not images[0].file.frames:
        numbers = [image.header.number("InstanceNumber") for image in images]
        counted_from_one = max(numbers) - min(numbers) == count - 1 and min(numbers) <= count
        expected = max(header.number("ImagesInAcquisition"), max(numbers) * counted_from_one)
    if expected <= count:
        return []
    return [f"the header counts {expected:.0f} slices, so {expected - count:.0f} may be missing at an end."]


def _skipped(timing: Timing, image: Image) -> set[int]:
    """The volumes that a series taken every repetition time has no images of, where nothing counts them."""
    repetition, times = image.header.number("RepetitionTime") / 1000, timing.frame_times
    if not times or not repetition:
        return set()
    steps = [(later - earlier) / repetition for earlier, later in pairwise(times)]
    if abs(median(steps) - 1) > 0.05 or any(abs(step - round(step)) > 0.05 or step > 100 for step in steps):
        return set()
    present = {round(time / repetition) for time in times}
    return set(range(max(present))) - present


def _named(noun: str, indices: Iterable[int]) -> str:
    """Such as "slices 3, 7–9", counted from 1."""
    ordered = sorted(indices)
    runs = [
        [index + 1 for _, index in run] for _, run in groupby(enumerate(ordered), lambda at: at[1] - at[0])
    ]
    words = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = " and others" if len(words) > _MOST_NAMED else ""
    return f"{noun}{'s' if len(ordered) > 1 else ''} {', '.join(words[:_MOST_NAMED])}{more}"


def _verb(lost: set[int]) -> str:
    return "is" if len(lost) == 1 else "are"
