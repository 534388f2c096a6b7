"""Flat images with a known number of grey levels."""

from typing import Literal

import numpy as np
from scipy import ndimage

from mrviewer.core.arrays import Array

Pattern = Literal["cells", "bands", "blobs", "discs"]


def patch_labels(pattern: Pattern, count: int, size: int, rng: np.random.Generator) -> Array:
    """(size, size) labels from 0, in regions from about 8 to 60 pixels across."""

    def smooth_noise() -> Array:
        return ndimage.gaussian_filter(rng.standard_normal((size, size)), width, mode="wrap")

    width, points = rng.uniform(6, 14), np.indices((size, size))
    if pattern == "bands":
        field = smooth_noise()
        return np.searchsorted(np.quantile(field, np.arange(1, count) / count), field)
    if pattern == "blobs":
        return np.argmax([smooth_noise() for _ in range(count)], axis=0)
    seeds = rng.uniform(0, size, (rng.integers(20, 60), 2, 1, 1))
    distances = np.hypot(*np.moveaxis(points - seeds, 1, 0))
    nearest = distances.argmin(axis=0)
    if pattern == "cells" or count == 1:
        return nearest % count
    return np.where(distances.min(axis=0) < width + 3, nearest % (count - 1) + 1, 0)


def patch_image(
    labels: Array, separation: float, rng: np.random.Generator, blur: float = 0, noise_blur: float = 0
) -> Array:
    """Levels `separation` apart, blurred by `blur` pixels, plus noise whose sd is 1 after its own blur."""
    noise = ndimage.gaussian_filter(rng.standard_normal(labels.shape), noise_blur)
    return (
        100 + ndimage.gaussian_filter(separation * labels.astype(float), blur) + noise / noise.std()
    ).astype(np.float32)
