"""Normal white matter, found from the perfusion maps alone: deep, prompt and poor in blood."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.perfusion.curves import concentration, map_curves
from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.algorithms.perfusion.status import Status
from mrviewer.algorithms.perfusion.survey import Survey
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_FEWEST_ACROSS = 12
_FEWEST_VOXELS = 12
_MARGIN_MM = 10.0
_LATEST = 3.0  # seconds after the median voxel
# A brain has grey matter too, with at least this many times white matter's blood.
_LEAST_CONTRAST = 1.4
_WITHIN = 0.15


def find_white_matter(fitted: SeriesFit, task: Task) -> Mask | None:
    """The reference on the canonical grid, or None where there is no such tissue."""
    survey, fits = fitted.survey, fitted.fits
    curves, shape, spacing = survey.curves, survey.baseline.shape, survey.grid.canonical.spacing
    sound = curves.to_image(fits.status <= Status.LEVELLED, False)
    if sorted(shape)[1] < _FEWEST_ACROSS or sound.sum() < _FEWEST_VOXELS:
        return None
    across = int(np.argmin(shape)) if min(shape) < 3 else 2 - int(np.argmax(spacing[::-1].round(2)))
    in_plane = np.arange(3) != across
    around = np.where(in_plane, 3, 1)

    def local(values: Array) -> Array:
        task.check()
        return ndimage.uniform_filter(values.astype(np.float32), around, mode="nearest")

    inside = curves.mask
    leaks = curves.to_image(np.isin(fits.status, (Status.OVERSHOOT, Status.STAYS_HIGH)), False)
    blood, time = curves.to_image(_bolus_sizes(survey, task), 0), curves.to_image(fits.gamma.mean_time, 0)
    # Judged by its neighbours, so that a voxel's own noise does not decide whether it is chosen.
    near = np.log(np.maximum(9 * local(blood) - blood, 1e-3) / 8)
    whole = (local(inside) > 0.99) & (local(sound) > 0.2) & (local(leaks) < 0.3)
    # Fluid is bright and has no blood, so a voxel that holds some would pass for white matter.
    usable = whole & (survey.baseline < 1.15 * np.median(survey.baseline[sound]))
    usable &= local(np.where(sound, time - np.median(time[sound]) - _LATEST, 0)) < 0
    reach = np.where(in_plane, np.minimum(_MARGIN_MM / spacing, np.array(shape) / 12), 0).round().astype(int)
    deep = usable & ndimage.minimum_filter(inside, 2 * reach + 1)
    if deep.sum() < _FEWEST_VOXELS:
        return None
    level = _lowest_mode(near[deep])
    if np.percentile(near[whole], 90) - level < np.log(_LEAST_CONTRAST):
        return None
    chosen = deep & (np.abs(near - level) < _WITHIN)
    chosen &= sound & (local(chosen) > 0.4)
    return chosen if chosen.sum() >= _FEWEST_VOXELS else None


def _bolus_sizes(survey: Survey, task: Task) -> Array:
    """Each curve's first pass as a multiple of the mean one. Unlike a fit, it exists however weak it is."""
    bolus = survey.bolus
    used = slice(bolus.baseline.stop, bolus.peak + 1 + round(1.5 * bolus.frames_wide))
    mean = concentration(survey.mean_signal[None], bolus.baseline)[0, used]

    def size(part: slice) -> tuple[Array]:
        return (concentration(survey.curves[part][:, : used.stop], bolus.baseline)[:, used] @ mean,)

    return map_curves(size, len(survey.curves), task)[0] / (mean @ mean + 1e-12)


def _lowest_mode(values: Array) -> float:
    """The lowest peak or shoulder of a histogram. Mixtures with grey matter often fill in the valley."""
    edges = np.median(values) + np.linspace(-2, 2, 201)
    density = ndimage.gaussian_filter1d(np.histogram(values, edges)[0].astype(float), 3)
    level = float(edges[(density >= 0.35 * density.max()).argmax()])
    for _ in range(3):
        level = float(np.average(values, weights=np.exp(-(((values - level) / _WITHIN) ** 2)) + 1e-300))
    return level
