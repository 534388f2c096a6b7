"""Scoring found change against the truth, and making a real pair harder."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

LEAST_ML = 0.015


def lesion_scores(found, truth, grid):
    """Lesion F1 over 26-connected parts of at least 15 mm³, and Dice over voxels."""

    def share_touched(mask, other):
        labels, _ = ndimage.label(mask, np.ones((3, 3, 3)))
        counted = np.flatnonzero(np.bincount(labels[mask], minlength=1) * grid.voxel_ml >= LEAST_ML)
        return np.isin(counted, labels[other]).mean() if len(counted) else 0.0

    recall, precision = share_touched(truth, found), share_touched(found, truth)
    f1 = 2 * recall * precision / (recall + precision) if recall + precision else 0.0
    return f1, 2 * (found & truth).sum() / (found.sum() + truth.sum())


def shaded(scan, seed):
    """With a smooth gain that is no polynomial, and runs from about 0.65 to 1.5."""
    random = np.random.default_rng(seed)
    axes = np.meshgrid(*(np.linspace(-1, 1, size) for size in scan.grid.shape), indexing="ij", sparse=True)
    waves = sum(
        np.cos(sum(random.normal(0, 1.3) * axis for axis in axes) + random.uniform(0, 6)) for _ in range(3)
    )
    return replace(
        scan, data=(scan.data * np.exp(0.22 * (waves - waves.mean()) / waves.std())).astype(np.float32)
    )
