"""Which frame each image belongs to, and when each frame was taken."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.volume import Timing
from mrviewer.io.dicom.image import Image, is_mosaic
from mrviewer.io.formats.bids_sidecar import SHORTEST_VOLUME_SECONDS

# For each frame, the image of each slice that it has.
Frames = list[dict[int, Image]]
_Label = Callable[[Image], float]
_Clock = Callable[[Image], float | None]

_DAY = 86_400
_JITTER_SECONDS = 0.05
_DRIFT = 0.01


def into_frames(images: Sequence[Image], slices: Sequence[int]) -> Frames:
    by_slice: dict[int, list[Image]] = defaultdict(list)
    for image, place in zip(images, slices, strict=True):
        by_slice[place].append(image)
    counts = {len(repeats) for repeats in by_slice.values()}
    if counts == {1}:
        return [{place: image for place, (image,) in by_slice.items()}]
    stamps = _stamps(images)
    for repeats in by_slice.values():
        repeats.sort(key=lambda image: _order(image, stamps[image]))
    for label in _labels(by_slice, stamps):
        if all(
            label(one) < label(later) for repeats in by_slice.values() for one, later in pairwise(repeats)
        ):
            frames = _arranged(by_slice, label)
            if len(frames) == max(counts):
                return frames
    # Nothing but their order tells the frames apart, which is enough unless an earlier one is lost.
    rank = {image: index for repeats in by_slice.values() for index, image in enumerate(repeats)}
    frames = _arranged(by_slice, rank.__getitem__)
    spans = [[(stamps[image], _instance(image)) for image in frame.values()] for frame in frames]
    if len(counts) == 1 or all(max(one) < min(later) for one, later in pairwise(spans)):
        return frames
    raise InputError(
        f"some slices have {max(counts)} images and others {min(counts)}, "
        "and it is not recorded which are missing"
    )


def _stamps(images: Sequence[Image]) -> dict[Image, float]:
    stamps = {image: image.stamp or 0.0 for image in images}
    first, last = min(stamps.values()), max(stamps.values())
    if last - first > _DAY / 2 and first // _DAY == last // _DAY:
        # It ran past midnight, and the date did not follow.
        return {image: stamp + _DAY * (stamp % _DAY < _DAY / 2) for image, stamp in stamps.items()}
    return stamps


def _instance(image: Image) -> float:
    return image.header.number("InstanceNumber")


def _order(image: Image, stamp: float) -> tuple[object, ...]:
    number = image.header.number
    return (
        image.temporal_index,
        number("FrameReferenceTime"),
        stamp,
        number("TriggerTime"),
        number("AcquisitionNumber"),
        _instance(image),
        image.header.numbers("DimensionIndexValues"),
        image.index,
    )


def _labels(by_slice: dict[int, list[Image]], stamps: dict[Image, float]) -> Iterator[_Label]:
    """Where images are lost, the ways of telling which frame each of the rest is in, the surest first."""
    fullest = max(by_slice.values(), key=len)
    if len(stamps) == len(fullest) * len(by_slice):
        return
    yield lambda image: image.temporal_index
    yield lambda image: image.header.number("AcquisitionNumber")
    first = min(1, *map(_instance, stamps))
    yield lambda image: (_instance(image) - first) // len(by_slice)
    yield lambda image: (_instance(image) - first) % len(fullest)
    elapsed = {image: stamps[image] - stamps[each[0]] for each in by_slice.values() for image in each}
    usual = np.array([elapsed[image] for image in fullest])
    starts = [stamps[repeats[0]] for repeats in by_slice.values()]
    if max(starts) - min(starts) < usual[1]:  # So the first frame is whole.
        yield {image: float(np.abs(usual - time).argmin()) for image, time in elapsed.items()}.__getitem__


def _arranged(by_slice: dict[int, list[Image]], label: _Label) -> Frames:
    frames: dict[float, dict[int, Image]] = defaultdict(dict)
    for place, repeats in by_slice.items():
        for image in repeats:
            frames[label(image)][place] = image
    return [frames[key] for key in sorted(frames)]


def frame_numbers(frames: Frames) -> list[int]:
    """Each frame's place in the scanner's own count, from 0. A gap is a volume that is missing."""
    firsts = [next(iter(frame.values())) for frame in frames]
    slices = max(map(len, frames))
    counters: list[_Label] = [
        lambda image: image.temporal_index,
        lambda each: (_instance(each) - 1) // slices,
    ]
    for counter in counters:
        steps = [int(counter(later) - counter(earlier)) for earlier, later in pairwise(firsts)]
        if steps and min(steps) == 1 and sum(steps) < 3 * len(steps):
            return [0, *np.cumsum(steps).tolist()]
    return list(range(len(frames)))


def frame_times(frames: Frames, numbers: list[int]) -> Timing:
    """From the images' own times. Where those only jitter about the repetition time, from that."""
    if len(frames) == 1:
        return Timing()
    header = next(iter(frames[0].values())).header
    repetition = header.number("RepetitionTime") / 1000
    stamps = _stamps([image for frame in frames for image in frame.values()])
    clocks: dict[str, _Clock] = {
        "acquisition times": stamps.get,
        "trigger times": lambda image: image.header.number("TriggerTime") / 1000,
        "frame reference times": lambda image: image.header.number("FrameReferenceTime") / 1000,
    }
    regular = repetition * np.array(numbers)
    for source, clock in clocks.items():
        steps = np.array([_step(earlier, later, clock) for earlier, later in pairwise(frames)])
        if (steps <= 0).any():
            continue
        times = np.concatenate([[0], np.cumsum(steps)])
        # A multiband series' first mosaic bears the time of the calibration before it.
        start = int(is_mosaic(header))
        lag = (times - regular)[start:]
        whole_seconds = repetition % 1 > 0.01 and not (steps % 1).any()
        allowed = (1.0 if whole_seconds else _JITTER_SECONDS) + _DRIFT * regular[start:]
        if repetition >= SHORTEST_VOLUME_SECONDS and (np.abs(lag - lag[0]) <= allowed).all():
            break
        return _timing(times, source)
    else:
        if (resolution := header.number("TemporalResolution") / 1000) > repetition < SHORTEST_VOLUME_SECONDS:
            return _timing(resolution * np.array(numbers), "temporal resolution")
    return _timing(regular, "repetition time") if repetition >= SHORTEST_VOLUME_SECONDS else Timing()


def _step(earlier: dict[int, Image], later: dict[int, Image], clock: _Clock) -> float:
    """Slice by slice, since the slices of one frame are taken at different times."""
    shared = [place for place in earlier if place in later]
    return median([(clock(later[place]) or 0) - (clock(earlier[place]) or 0) for place in shared] or [0.0])


def _timing(times: Array, source: str) -> Timing:
    return Timing(tuple(np.round(times, 5).tolist()), f"DICOM {source}")
