"""How evenly one slice is lit."""

import numpy as np

from mrviewer.algorithms.qa.noise import clipped_sd, detail, surface
from mrviewer.algorithms.qa.subject import local_mean
from mrviewer.core.arrays import Array, Mask

SECTORS = 8
_WINDOW_MM = 10.0
_BEYOND_NOISE_SD = 4.5


def integral_uniformity(values: Array, inside: Mask, spacing: Array) -> float:
    """100·(1 - (high - low)/(high + low)), of means over about 1 cm².

    The extremes of noisy means would make a noisy scan seem uneven. So a mean counts in full only where it
    departs from a smooth surface by much more than noise can, and elsewhere the surface stands for it.
    """
    smooth = surface(values, inside)[0]
    residual = np.zeros(values.shape)
    residual[inside] = values[inside] - smooth
    size = tuple(np.maximum(2 * np.rint((_WINDOW_MM / spacing[:2] - 1) / 2).astype(int) + 1, 3))
    mean, count = (each[inside] for each in local_mean(residual, inside, size))
    chance = _BEYOND_NOISE_SD * clipped_sd(detail(residual[..., None], inside[..., None])) / np.sqrt(count)
    beyond = np.abs(mean) > chance
    smooth[beyond] += mean[beyond] * (1 - (chance[beyond] / mean[beyond]) ** 4)
    low, high = np.abs(smooth).min(), np.abs(smooth).max()
    return float(200 * low / (high + low)) if high else np.nan


def sector_levels(image: Array, inside: Mask, roi: Mask) -> Array:
    """The mean in each eighth of the ROI's outer half, in % of the whole's. A dead element dims a few."""
    centre, spread = (statistic(np.argwhere(roi)[:, :2], axis=0) for statistic in (np.mean, np.std))
    x, y = ((np.argwhere(inside)[:, :2] - centre) / (2 * spread + 0.1)).T
    outer, values = x**2 + y**2 > 0.5, image[inside].astype(float)
    sectors = np.rint(np.arctan2(y, x)[outer] * SECTORS / (2 * np.pi)).astype(int) % SECTORS
    counts, sums = (np.bincount(sectors, weights, SECTORS) for weights in (None, values[outer]))
    is_covered = (counts > max(counts.max() / 2, 10)) & (values.mean() != 0)
    return np.divide(100 * sums, counts * values.mean(), out=np.full(SECTORS, np.nan), where=is_covered)
