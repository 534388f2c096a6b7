"""What is learnt of a series before any fit: its bolus, its brain and its motion."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mrviewer.algorithms.geometry.motion import Motion, estimate_motion
from mrviewer.algorithms.geometry.realign import realign
from mrviewer.algorithms.perfusion.bolus import Bolus, find_bolus, with_baseline
from mrviewer.algorithms.perfusion.brain import brain_mask, bright_voxels, is_mostly
from mrviewer.algorithms.perfusion.curves import Curves, mean_image, mean_signal
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_ROUGH_FRAMES = 8
_ROUGH_CURVES = 10_000
# A frame has moved if it lies this many voxels off, and this many more for each unit of signal drop.
_STILL_VOXELS = 0.1
_STILL_VOXELS_PER_DROP = 0.5
_LEAST_EXPLAINED = 0.25


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays are on the canonical form of `grid`.

    `curves` may hold more than the `wanted` voxels: a small mask needs the rest of the brain for its
    artery and its normal tissue. `lag` is how many seconds after its frame's time each voxel is scanned.
    """

    grid: Grid
    times: Array
    lag: Array
    curves: Curves
    wanted: Mask
    mean_signal: Array
    bolus: Bolus
    baseline: Array
    motion: Motion | None = None
    realigned: bool = False

    @cached_property
    def is_wanted(self) -> Mask:
        """For each curve."""
        return self.wanted[self.curves.voxels]

    @property
    def has_background(self) -> bool:
        """False for a block of curves, which has no anatomy to align."""
        return not is_mostly(bright_voxels(self.baseline))

    def image(self, values: Array, outside: float = np.nan) -> Array:
        """One value for each curve, as an image on the series' stored grid."""
        return self.grid.from_canonical(
            self.curves.to_image(np.where(self.is_wanted, values, outside), outside)
        )


def survey_series(
    data: Array, grid: Grid, times: Array, lag: Array, mask: Mask | None, artery: Mask | None, task: Task
) -> Survey:
    """Find the bolus and the brain in `data` on `grid`. The other images are on `grid.canonical`.

    The bolus is sought in `artery` if it shows nowhere else. Raises `InputError` with the reason, but no
    file name, if there is no usable one.
    """
    series = grid.to_canonical(data)
    rough = mean_image(series, range(0, len(times), max(1, len(times) // _ROUGH_FRAMES)), task)
    if not (rough if mask is None else rough[mask]).any():
        place = "" if mask is None else " inside the mask"
        raise InputError(f"it has no positive signal{place}. The magnitude images of the series are needed.")
    # The brain is found in the baseline, and the baseline from the brain; so start from the whole head.
    head = bright_voxels(rough)
    early = _first_bolus(series, [head, mask, artery], rough, times, task.stage("Finding the bolus", 0, 0))
    baseline = mean_image(series, early.baseline, task)
    inside = brain_mask(baseline, grid.canonical.spacing, task.stage("Finding the brain", 0.3, 0.7))
    wanted = inside if mask is None else mask
    inside = wanted if wanted.sum() > inside.sum() / 2 else inside | wanted
    regions = [inside, head, mask, artery]
    bolus = _first_bolus(series, regions, rough, times, task.stage("Finding the bolus", 0.7, 0.7))
    curves = Curves.within(series, inside)
    mean = mean_signal(curves, rough, task.stage("Finding the bolus", 0.7, 1))
    if bolus.baseline != early.baseline:
        baseline = mean_image(series, bolus.baseline, task)
    return Survey(grid, times, lag, curves, wanted, mean, bolus, baseline)


def _first_bolus(series: Array, regions: list[Mask | None], rough: Array, times: Array, task: Task) -> Bolus:
    """The bolus of the first region that shows one, or else the first region's refusal."""
    refusals = []
    for region in regions:
        if region is not None and (region & (rough > 0)).any():
            sample = Curves.within(series, region, _ROUGH_CURVES)
            try:
                return find_bolus(mean_signal(sample, rough, task), times)
            except InputError as refusal:
                refusals.append(refusal)
    raise refusals[0]


def steadied(survey: Survey, correct: bool, task: Task) -> Survey:
    """Measure the head's motion, and undo it if there is some and `correct` is set."""
    series, spacing = survey.curves.series, survey.grid.canonical.spacing
    if not survey.has_background:
        return survey
    # The frames just before the bolus: a long baseline may itself be blurred by motion.
    stop = max(survey.bolus.baseline.stop, survey.bolus.baseline.start + 2)
    steady = range(survey.bolus.baseline.start, stop)[-6:]
    halves = (mean_image(series, steady[::2], task), mean_image(series, steady[1::2], task))
    motion = estimate_motion(series, halves, spacing, task.stage("Measuring motion", 0, 0.4))
    if motion is None:
        return survey
    drop = np.nan_to_num(np.abs(1 - survey.mean_signal / survey.mean_signal[survey.bolus.baseline][-1]))
    moved = motion.shift_mm > spacing.min() * (_STILL_VOXELS + _STILL_VOXELS_PER_DROP * drop)
    moved &= motion.explained > _LEAST_EXPLAINED
    if not (correct and moved[survey.bolus.baseline.start :].any()):
        return replace(survey, motion=motion)
    still = realign(series, motion.poses, _head(survey), task.stage("Correcting motion", 0.4, 0.9))
    survey = replace(survey, motion=motion, realigned=True)
    return _on_curves(survey, Curves(still, survey.curves.voxels), task.stage("Correcting motion", 0.9, 1))


def _head(survey: Survey) -> Mask:
    """All that is worth resampling. An artery may lie outside the brain."""
    head = survey.baseline > 0.1 * np.median(survey.baseline[survey.curves.voxels])
    head[survey.curves.voxels] = True
    return head


def brought_to(target: Survey, survey: Survey, data: Array, transform: Array | None, task: Task) -> Survey:
    """`survey` of `data`, in the voxels of `target`. Any motion is undone in the same one interpolation.

    `transform` (4×4) takes a world point of `target` to the same anatomy in the survey's own world.
    """
    series, lag, own, grid = survey.curves.series, survey.lag, survey.grid.canonical, target.grid.canonical
    if transform is not None or not own.matches(grid):
        to_own = own.inverse @ (np.eye(4) if transform is None else transform) @ grid.affine
        still = np.broadcast_to(np.eye(4), (len(survey.times), 4, 4))
        poses, head = survey.motion.poses if survey.motion and survey.realigned else still, _head(target)
        series = realign(survey.grid.to_canonical(data), poses @ to_own, head, task)
        lag = realign(lag[..., None], to_own[None], head, task.stage("Moving", 1, 1))[..., 0]
        if not series[..., survey.bolus.peak][target.curves.voxels].any():
            raise InputError("it covers none of the brain in the other visit.")
    moved = replace(survey, grid=target.grid, lag=lag, wanted=target.wanted)
    return _on_curves(moved, Curves(series, target.curves.voxels), task.stage("Moving", 1, 1))


def _on_curves(survey: Survey, curves: Curves, task: Task) -> Survey:
    """The same bolus, in other voxels or in a moved copy of the series."""
    baseline = mean_image(curves.series, survey.bolus.baseline, task)
    return replace(survey, curves=curves, baseline=baseline, mean_signal=mean_signal(curves, baseline, task))


def retimed(survey: Survey, start: float | None, arrival: float | None, task: Task) -> Survey:
    """With the user's start of the baseline and arrival of the bolus, in seconds from the first frame."""
    if start is None and arrival is None:
        return survey
    bolus = with_baseline(survey.bolus, survey.mean_signal, survey.times, start, arrival)
    return replace(survey, bolus=bolus, baseline=mean_image(survey.curves.series, bolus.baseline, task))
