"""QA's measures, read in the ROIs."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.planes import place_text
from mrviewer.algorithms.qa import ghosts, noise, placing, stability, uniformity
from mrviewer.algorithms.qa.subject import Subject
from mrviewer.analyses.steps.qa.limits import SNR_METHODS, Reading, unmeasured
from mrviewer.analyses.steps.qa.scene import Brain, Scene, Second, on_stack, plain, spikes_in
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task

Readings = dict[str, Reading]

FEWEST_VOXELS = 20
_FEWEST_AIR_VOXELS, _AMPLE_AIR_VOXELS = 60, 8000
_MOST_BLANKED = 0.1
_LEAST_USABLE = 0.1
_SAME_NOISE = 0.03
_AXES = ("left-right", "front-back", "head-foot")
_NO_AIR = "There is too little air in view."
_BLANKED = "The background has been zeroed, defaced or masked, so it does not show noise or ghosts."
_NOISELESS = "The image has no noise there."


def _slab_of(mask: Mask) -> slice:
    used = np.flatnonzero(mask.any(axis=(0, 1)))
    return slice(int(used[0]), int(used[-1]) + 1) if used.size else slice(0, 1)


class Signal:
    """The voxels of the signal ROI that count, within its `slab` of slices. `floor` is the air's power."""

    def __init__(self, scene: Scene, drawn: Mask, origin: str, floor: float) -> None:
        self.floor = floor
        self.slab = _slab_of(drawn)
        self.image = scene.subject.image[:, :, self.slab]
        self.drawn = drawn[:, :, self.slab] & np.isfinite(self.image)
        if (count := np.count_nonzero(self.drawn)) < FEWEST_VOXELS:
            raise InputError(f"{origin}: the signal ROI holds {count} voxels, and needs {FEWEST_VOXELS}.")
        usable = self.drawn & scene.usable(self.slab)
        # An ROI that is nearly all on something else was put there on purpose.
        self.is_as_drawn = np.count_nonzero(usable) < max(FEWEST_VOXELS, _LEAST_USABLE * count)
        self.inside = self.drawn if self.is_as_drawn else usable
        self.mean = abs(float(self.image[self.inside].mean(dtype=float)))
        if self.mean == 0:
            raise InputError(f"{origin}: the signal ROI holds no signal. Move it onto the phantom or head.")

    @cached_property
    def detail_sd(self) -> float:
        return noise.clipped_sd(noise.detail(self.image, self.inside))

    def snr(self, sd: float, how: str, mean: float | None = None, *, sd_from_air: bool = False) -> Reading:
        if not sd > 1e-6 * self.mean:
            return Reading(math.nan, _NOISELESS)
        return Reading(noise.without_floor(mean or self.mean, sd, self.floor, sd_from_air=sd_from_air), how)


class Air:
    """The air ROIs of one scan. Where a voxel lies decides its use: beside the subject, or in a corner."""

    def __init__(self, subject: Subject, drawn: Mask, task: Task) -> None:
        self.slab = _slab_of(drawn)
        self.image, self.solid = subject.image[:, :, self.slab], placing.silhouette(subject, self.slab, task)
        self.axis_names = [_AXES[axis] for axis in np.abs(subject.grid.affine[:3, :2]).argmax(axis=0)]
        clear = drawn[:, :, self.slab] & ~ndimage.maximum_filter(self.solid, 3)[..., None]
        clear &= ~(np.abs(self.image) > subject.threshold)
        air = clear & ~noise.blanked(self.image)
        in_line = [np.expand_dims(self.solid.any(axis=axis), (axis, 2)) for axis in (0, 1)]
        parts = (in_line[0] & ~in_line[1], in_line[1] & ~in_line[0], ~in_line[0] & ~in_line[1])
        one, other, self.corners = (
            air & part & (np.count_nonzero(air & part) >= FEWEST_VOXELS) for part in parts
        )
        self.beside = (one, other)
        self.inside = one | other | self.corners
        self.problem = ""
        if np.count_nonzero(air) < (1 - _MOST_BLANKED) * np.count_nonzero(clear):
            self.problem = _BLANKED
        elif np.count_nonzero(self.inside) < _FEWEST_AIR_VOXELS:
            self.problem = _NO_AIR

    @cached_property
    def quiet(self) -> Array:
        """The corners' values. If they are few, also those along an axis that is no brighter."""
        if np.count_nonzero(self.corners) >= _AMPLE_AIR_VOXELS:
            return self.image[self.corners].astype(float)
        parts = [self.image[each].astype(float) for each in (self.corners, *self.beside) if each.any()]
        powers = [np.mean(part**2) for part in parts]
        return np.concatenate(
            [
                part
                for part, power in zip(parts, powers, strict=True)
                if power <= min(powers) + 2.5 * np.std(part**2) / np.sqrt(min(map(len, parts)))
            ]
        )

    @property
    def floor(self) -> float:
        return 0.0 if self.problem else float(np.mean(self.quiet**2))

    def snr(self, signal: Signal) -> Reading:
        if self.problem:
            return Reading(math.nan, self.problem)
        sd, channels = noise.air_noise(self.quiet)
        if math.isnan(sd):
            return Reading(math.nan, "The air holds artefacts, or has been filtered: it is not plain noise.")
        coil = "one channel" if channels == 1 else f"about {channels:.2g} channels"
        return signal.snr(sd, f"From air, whose noise is that of {coil}.", sd_from_air=True)

    @cached_property
    def ghost(self) -> ghosts.Ghost | None:
        if self.problem or sum(each.any() for each in (*self.beside, self.corners)) < 2:
            return None
        return ghosts.strongest_ghost(self.image, self.solid, self.beside, self.corners)

    def ghosting(self, signal: float) -> Readings:
        if self.ghost is None:
            reason = self.problem or "It needs air beside the subject, and other air to compare that with."
            return unmeasured(reason, "ghosting", "ghosting_acr")
        ratio = ghosts.plain_ratio(self.image, self.beside, self.corners, signal)
        names = self.axis_names
        unseen = "".join(
            f" There is no air in view along the {name} axis."
            for name, air in zip(names, self.beside, strict=True)
            if not air.any()
        )
        found = Reading(ratio, f"None is seen; noise could hide {self.ghost.faintest_seen:.1f}%.{unseen}")
        if self.ghost.is_seen:
            found = Reading(self.ghost.percent, f"Along the {names[self.ghost.axis]} axis.{unseen}")
        return {
            "ghosting": found,
            "ghosting_acr": Reading(ratio, "The noise floor hides part of a faint ghost."),
        }


def scan_readings(scene: Scene, signal: Signal, air: Air) -> Readings:
    counts = signal.inside.sum(axis=(0, 1))
    full = np.flatnonzero(counts >= counts.max() / 2)
    middle = full[len(full) // 2]
    image, inside, drawn = (each[:, :, middle] for each in (signal.image, signal.inside, signal.drawn))
    even = uniformity.integral_uniformity(image, inside, drawn, scene.subject.grid.spacing)
    where = "white matter" if scene.brain and not signal.is_as_drawn else "the signal ROI"
    readings = {
        "signal": Reading(signal.mean, f"The mean in {where}."),
        "uniformity": Reading(even, f"Of {where}."),
        "snr_air": air.snr(signal),
        "snr_image": signal.snr(signal.detail_sd, "An estimate from one image's finest detail."),
        **unmeasured("It needs a second scan.", "snr_difference"),
        **air.ghosting(signal.mean),
    }
    if scene.kind == "head" and scene.brain is None:
        readings |= unmeasured("No brain was recognised. It needs a slab at least 30 mm thick.", "cnr", "cjv")
    return readings


def best_snr(readings: Readings) -> Reading:
    measured = (readings[key] for key in SNR_METHODS if math.isfinite(readings[key].value))
    return next(measured, readings[SNR_METHODS[-1]])


def tissue_readings(brain: Brain, sd: float) -> Readings:
    grey, white = brain.grey.astype(float), brain.white.astype(float)
    contrast = abs(white.mean() - grey.mean()) or math.nan
    how = _NOISELESS if math.isnan(sd) else "The difference of their means, over the noise behind the SNR."
    cjv = (white.std() + grey.std()) / contrast
    return {"cnr": Reading(contrast / sd, how), "cjv": Reading(cjv, "Lower is better.")}


def _difference_snr(signal: Signal, difference: Array, inside: Mask, how: str) -> Reading:
    sd = noise.difference_noise(difference, inside)
    if sd <= _SAME_NOISE * signal.detail_sd:
        return Reading(math.nan, "The images have the same noise, so they are copies and not repeats.")
    # The sd of n values is uncertain by 1/√(2n), whatever the estimator.
    error = 100 / math.sqrt(2 * np.count_nonzero(inside))
    how += f" So few voxels leave it uncertain by {error:.1f}%." * (error > 1)
    return signal.snr(sd, how, float(abs(signal.image[inside].mean(dtype=float))))


def pair_readings(scene: Scene, second: Second, signal: Signal, airs: tuple[Air, Air]) -> Readings:
    other, placement = second.subject.image[:, :, signal.slab], second.placement
    inside = signal.inside & np.isfinite(other)
    if scene.kind != "head" and not signal.is_as_drawn:
        # A bubble may have moved between the scans.
        clear = inside & plain(second.subject, signal.slab)
        inside = clear if np.count_nonzero(clear) > np.count_nonzero(inside) / 2 else inside
    if np.count_nonzero(inside) < FEWEST_VOXELS:
        keys = ("snr_difference", "gain_change", "noise_change")
        readings = unmeasured("The rescan does not cover the signal ROI.", *keys)
    else:
        gain = abs(other[inside].mean(dtype=float) / signal.image[inside].mean(dtype=float))
        readings = {"gain_change": Reading(100 * (gain - 1), "Of the mean in the signal ROI.")}
        if second.has_same_voxels:
            moved = " The subject moved, which can lower it." if placement.shift_mm > 1 else ""
            how = f"√2 × mean / sd of the difference of the two scans.{moved}"
            readings["snr_difference"] = _difference_snr(signal, other - signal.image, inside, how)
            readings["noise_change"] = _noise_change(scene, (signal.image, other), inside, airs)
        else:
            readings |= unmeasured("The scans' voxels differ in size.", "snr_difference", "noise_change")
    readings["ghosting_change"] = _ghosting_change(*airs)
    readings["motion"] = Reading(placement.shift_mm, "Between the two scans.")
    if scene.kind == "head":
        readings["rotation"] = Reading(placement.degrees)
    return readings | _difference_readings(scene, second)


def _noise_change(scene: Scene, images: tuple[Array, Array], inside: Mask, airs: tuple[Air, Air]) -> Reading:
    """Anatomy has fine detail of its own, so a head's noise is read in air if there is any."""
    if scene.kind == "head" and not any(air.problem for air in airs):
        one, other = (np.median(np.abs(air.quiet)) for air in airs)
        if one > 0:
            return Reading(100 * (other / one - 1), "In air.", 100 / math.sqrt(airs[0].quiet.size))
    ratio = noise.noise_ratio(*(noise.detail(image, inside) for image in images))
    if math.isnan(ratio):
        return Reading(ratio, "One scan is a copy of the other, or has no noise.")
    return Reading(100 * (ratio - 1), "In the signal ROI.", 100 / math.sqrt(np.count_nonzero(inside)))


def _ghosting_change(first: Air, second: Air) -> Reading:
    one, other = first.ghost, second.ghost
    if one is None or other is None:
        return Reading(math.nan, first.problem or second.problem or _NO_AIR)
    before, after = (ghost.percent if ghost.is_seen else 0 for ghost in (one, other))
    error = 100 * math.hypot(one.error, other.error)
    surety = 100 * abs(other.power - one.power) / error if error else math.inf
    change = after - before
    return Reading(change, f"From {before:.1f}% to {after:.1f}%.", abs(change) / max(surety, 1))


def _difference_readings(scene: Scene, second: Second) -> Readings:
    found = second.difference
    if found is None:
        keys = ("scattergram_slope", "scattergram_width", "local_change")
        return unmeasured("The scans have too little in common.", *keys)
    how = "No part differs by more than noise, beyond the overall gain."
    if found.place is not None:
        point = scene.subject.grid.to_world(found.place)
        how = (
            f"Greatest at {', '.join(place_text(point, axis) for axis in range(3))}, beyond the overall gain."
        )
    return {
        "scattergram_slope": Reading(found.slope, "Of the rescan against the scan."),
        "scattergram_width": Reading(found.width, "The sd across the ridge, over the mean signal."),
        "local_change": Reading(found.worst, how),
    }


def series_readings(scene: Scene, signal: Signal, task: Task) -> tuple[Readings, Result]:
    series = on_stack(scene.scan, scene.subject.grid)[:, :, signal.slab]
    inside = signal.inside & np.isfinite(series).all(axis=3)
    keys = ("drift", "fluctuation", "sfnr", "spikes")
    if np.count_nonzero(inside) < FEWEST_VOXELS:
        return unmeasured("Some frames have no values in the signal ROI.", *keys), Result()
    first = stability.unsettled_frames(series[inside].mean(axis=0, dtype=float))
    series = series[..., first:]
    difference = stability.alternating_difference(series)
    readings = {
        "snr_difference": _difference_snr(signal, difference, inside, "From odd frames less even ones.")
    }
    if series.shape[3] < stability.FEWEST_FRAMES:
        reason = f"It needs {stability.FEWEST_FRAMES} frames, and there are {series.shape[3]}."
        return readings | unmeasured(reason, *keys), Result()
    found, spikes = stability.stability(series, inside), task.reuse(spikes_in, scene.scan, first)
    frames = np.unique(spikes[:, 1]) + 1
    readings |= {
        "drift": Reading(found.drift, "The range of a parabola through the mean signal."),
        "fluctuation": Reading(found.fluctuation, "The sd of the mean signal about that parabola."),
        "sfnr": Reading(found.sfnr, _NOISELESS if math.isnan(found.sfnr) else "Signal over its sd in time."),
        "spikes": Reading(frames.size, f"Frames {', '.join(map(str, frames[:20]))}." if frames.size else ""),
    }
    x = tuple(map(float, range(first + 1, scene.scan.frames + 1)))
    lines = (
        Series("Mean", x, tuple(found.course.tolist())),
        Series("Trend", x, tuple(found.trend.tolist()), "dashed"),
    )
    notes = (f"The first {first} of the frames had not settled, and were left out.",) if first else ()
    chart = Chart("Signal in time", "Frame", "Mean signal", lines)
    return readings, Result(charts={"time_course": chart}, notes=notes)
