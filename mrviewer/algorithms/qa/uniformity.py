"""How evenly one slice is lit."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.qa.noise import clipped_sd, detail, polynomial_terms
from mrviewer.algorithms.qa.subject import local_mean
from mrviewer.core.arrays import Array, Mask

SECTORS = 8
_WINDOW_MM = 10.0
_BEYOND_NOISE_SD, _FOLLOWING_SD = 4.5, 2.0


def integral_uniformity(values: Array, inside: Mask, roi: Mask, spacing: Array) -> float:
    """100·(1 - (high - low)/(high + low)), of means over about 1 cm² of the pixels `inside` the `roi`.

    The extremes of noisy means would make a noisy scan seem uneven. So a mean counts in full only where it
    departs from a smooth surface by much more than noise can, and elsewhere the surface stands for it.
    """
    sd = clipped_sd(detail(values[..., None], inside[..., None]))
    # The margin left at an edge is wide in coarse pixels, so those that follow the surface count too.
    covered = roi & ndimage.maximum_filter(inside, 5)
    smooth = np.zeros(values.shape)
    smooth[covered] = _surface(values[inside], inside[covered], covered, sd)
    covered &= inside | (np.abs(values - smooth) < _FOLLOWING_SD * sd)
    size = tuple(np.maximum(2 * np.rint((_WINDOW_MM / spacing[:2] - 1) / 2).astype(int) + 1, 3))
    mean, count = local_mean(values - smooth, inside, size)
    chance = _BEYOND_NOISE_SD * sd / np.sqrt(np.maximum(count, 1))
    beyond = inside & (np.abs(mean) > chance)
    smooth[beyond] += mean[beyond] * (1 - (chance[beyond] / mean[beyond]) ** 4)
    low, high = np.abs(smooth[covered]).min(), np.abs(smooth[covered]).max()
    return float(200 * low / (high + low)) if high else np.nan


def _surface(values: Array, known: Mask, where: Mask, sd: float) -> Array:
    """Through the `known` ones of the pixels `where`. Each degree counts as far as it stands above noise."""
    terms, degrees = polynomial_terms(where, len(values))
    root = np.linalg.cholesky(terms[:, known] @ terms[:, known].T + 1e-6 * np.eye(len(terms)))
    scores = np.linalg.solve(root, terms[:, known] @ values)
    chance = sd**2 * np.bincount(degrees) / (np.bincount(degrees, scores**2) + 1e-300)
    return np.linalg.solve(root.T, scores * np.maximum(1 - chance, 0)[degrees]) @ terms


def sector_levels(image: Array, inside: Mask, roi: Mask) -> Array:
    """The mean in each eighth of the ROI's outer half, in % of the whole's. A dead element dims a few."""
    centre, spread = (statistic(np.argwhere(roi)[:, :2], axis=0) for statistic in (np.mean, np.std))
    x, y = ((np.argwhere(inside)[:, :2] - centre) / (2 * spread + 0.1)).T
    outer, values = x**2 + y**2 > 0.5, image[inside].astype(float)
    sectors = np.rint(np.arctan2(y, x)[outer] * SECTORS / (2 * np.pi)).astype(int) % SECTORS
    counts, sums = (np.bincount(sectors, weights, SECTORS) for weights in (None, values[outer]))
    is_covered = (counts > max(counts.max() / 2, 10)) & (values.mean() != 0)
    return np.divide(100 * sums, counts * values.mean(), out=np.full(SECTORS, np.nan), where=is_covered)
