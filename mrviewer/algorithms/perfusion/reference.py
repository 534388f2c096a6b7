"""Normal white matter, found from the perfusion maps alone: deep, even, prompt and poor in blood."""

import numpy as np
from scipy import ndimage
from scipy.signal import find_peaks

from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.algorithms.perfusion.status import Status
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
        return ndimage.uniform_filter(np.where(sound, values, 0).astype(np.float32), around)

    volume, time = (curves.to_image(values, np.nan) for values in (np.log(fits.rcbv), fits.gamma.mean_time))
    # Judged by its neighbours, so that a voxel's own noise does not decide whether it is chosen.
    near = (9 * local(volume) - volume) / 8
    whole = local(sound) > 0.99
    # Fluid is bright and has no blood, so a voxel that holds some would pass for white matter.
    usable = whole & (survey.baseline < 1.15 * np.median(survey.baseline[sound]))
    usable &= local(time) < np.median(time[sound]) + _LATEST
    reach = np.where(in_plane, np.minimum(_MARGIN_MM / spacing, np.array(shape) / 12), 0).round().astype(int)
    deep = usable & ndimage.minimum_filter(curves.to_image(np.ones(len(curves), bool), False), 2 * reach + 1)
    if deep.sum() < _FEWEST_VOXELS:
        return None
    spread = local(volume**2) - local(volume) ** 2
    level = _lowest_mode(near[deep & (spread <= np.percentile(spread[deep], 70))])
    if np.percentile(near[whole], 90) - level < np.log(_LEAST_CONTRAST):
        return None
    chosen = deep & (np.abs(near - level) < _WITHIN)
    chosen &= local(chosen) > 0.5
    return chosen if chosen.sum() >= _FEWEST_VOXELS else None


def _lowest_mode(values: Array) -> float:
    """The lowest of the main peaks in a histogram of ln(rCBV)."""
    edges = np.median(values) + np.linspace(-2, 2, 201)
    density = ndimage.gaussian_filter1d(np.histogram(values, edges)[0].astype(float), 4)
    peaks, _ = find_peaks(density, height=0.4 * density.max(), prominence=0.15 * density.max())
    return float(edges[peaks[0]] + 0.01 if peaks.size else np.median(values))
