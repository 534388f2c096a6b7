"""The noise's standard deviation: from a difference, from air, and from one image's finest detail."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.qa.subject import local_mean
from mrviewer.core.arrays import Array, Mask

_CLIP_SD = 4.5
_DETAIL_PIXELS = 5
_MOST_FLOOR = 0.25  # of the power. The correction is a series, which holds only so far.
_FEWEST_CHANNELS, _MOST_FOR_ONE_CHANNEL, _MOST_CHANNELS = 0.6, 1.25, 64


def clipped_sd(values: Array) -> float:
    """Of values around zero. Outliers are left out; of Gaussian noise, next to none is."""
    sd = float(np.sqrt(np.mean(values**2)))
    for _ in range(5):
        sd = float(np.sqrt(np.mean(values[np.abs(values) <= _CLIP_SD * sd] ** 2)))
    return sd


def polynomial_terms(where: Mask, known: int) -> tuple[Array, Array]:
    """A surface's terms (T, pixels) `where` in a slice, as many as `known` values can fit, and degrees."""
    x, y = ((each - each.mean()) / (each.std() + 1) for each in np.nonzero(where))
    rows = [np.ones((1, x.size))]
    for _ in range(4 if known > 300 else 2 if known > 60 else 0):
        rows.append(np.vstack([rows[-1] * x, rows[-1][-1] * y]))
    return np.vstack(rows), np.repeat(range(len(rows)), list(map(len, rows)))


def flattened(image: Array, inside: Mask) -> tuple[Array, int]:
    """Slices (x, y, n) less a least-squares surface each, and how many terms that took. 0 is outside."""
    residual, count = np.zeros(image.shape), 0
    for index in np.flatnonzero(inside.any(axis=(0, 1))):
        where = inside[:, :, index]
        values = image[where, index].astype(float)
        terms = polynomial_terms(where, len(values))[0]
        weights = np.linalg.lstsq(terms @ terms.T, terms @ values, rcond=1e-10)[0]
        residual[where, index], count = values - weights @ terms, count + len(terms)
    return residual, count


def difference_noise(difference: Array, inside: Mask) -> float:
    """sd(difference) / √2 over slices (x, y, n), without the smooth part that a change of gain leaves."""
    residual, terms = flattened(difference, inside)
    count = int(inside.sum())
    return clipped_sd(residual[inside]) * float(np.sqrt(count / max(count - terms, 1) / 2))


def detail(image: Array, inside: Mask) -> Array:
    """Each voxel `inside` less the mean of its neighbours in the slice, scaled to keep white noise's sd."""
    image = flattened(image, inside)[0]
    mean, count = local_mean(image, inside, (_DETAIL_PIXELS, _DETAIL_PIXELS, 1))
    return (image - mean)[inside] / np.sqrt(1 - 1 / np.maximum(count[inside], 2))


def noise_ratio(first: Array, second: Array) -> float:
    """σ₂/σ₁ from the `detail` of two scans. What they share cancels: var₂ - var₁ = σ₂² - σ₁²."""
    both = clipped_sd(second - first) ** 2
    excess = clipped_sd(second) ** 2 - clipped_sd(first) ** 2
    return float(np.sqrt((both + excess) / (both - excess))) if abs(excess) < both else np.nan


def without_floor(mean: float, sd: float, floor: float, *, sd_from_air: bool = False) -> float:
    """mean/sd of the signal under a magnitude image, whose air has the mean square `floor`.

    Each channel's noise adds its power to the magnitude's, which lifts the mean and narrows the spread.
    """
    is_noise = sd**2 < floor <= 2 * _MOST_CHANNELS * sd**2  # More is an offset or an artefact.
    added = min((floor - sd**2) / mean**2, _MOST_FLOOR) if is_noise else 0
    return mean / sd * (1 - added) ** (0.5 if sd_from_air else 0.75)


def blanked(image: Array) -> Mask:
    """Voxels in or beside a patch of one value, or with none: zeroed, defaced or padded."""
    known = np.isfinite(image)
    values, size = np.where(known, image, 0), (3, 3, 1)
    constant = ndimage.maximum_filter(values, size) == ndimage.minimum_filter(values, size)
    return ndimage.maximum_filter(constant, (5, 5, 1)) | ~known


def air_noise(air: Array) -> tuple[float, float]:
    """σ of one channel, and the number L of channels, from air's values. σ is NaN if they are not noise.

    In a root sum of squares M² is gamma-distributed with mean 2Lσ² and variance 4Lσ⁴. With L = 1 this is
    Rayleigh's distribution, whose sd is 0.655σ. Signed data are Gaussian.
    """
    if 0.25 < np.mean(air < 0) < 0.75:
        return clipped_sd(air - air.mean(dtype=float)), 1.0
    power = air.astype(float) ** 2
    power = power[power <= 20 * np.median(power)]
    if power.var() == 0:
        return np.nan, np.nan
    channels = float(power.mean() ** 2 / power.var())
    if channels < _FEWEST_CHANNELS:
        return np.nan, channels
    if channels < _MOST_FOR_ONE_CHANNEL + 4 / np.sqrt(power.size):
        channels = 1.0
    return float(np.sqrt(power.mean() / (2 * channels))), channels
