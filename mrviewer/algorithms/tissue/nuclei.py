"""The deep grey nuclei, which myelin and iron make look like white matter, a mixture or an outlier.

The atlas says roughly where each is. The scans say what it looks like, and so where exactly it ends. A
nucleus that looks like the cortex needs nothing, and one that looks like the white matter around it is
left alone, so nothing is drawn that the scans do not show.
"""

import numpy as np

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.tissue.atlas import atlas, log_odds, look_up
from mrviewer.algorithms.tissue.clouds import core, distance, quantiles, thinned
from mrviewer.algorithms.tissue.context import contents_alone, place_cells
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.sample import neighbour_steps
from mrviewer.algorithms.tissue.tissues import GM, WM
from mrviewer.algorithms.tissue.warp import Warp
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_PALLIDUM = 3
_FEWEST_VOXELS, _TYPICAL_VOXELS, _CHUNK = 30, 4000, 1 << 15
_APART_SD = (0.3, 0.7)
_ALREADY_GREY = (0.9, 0.75)
_TYPICAL_SD = (4.0, 2.5)
# The most that intensities add to the atlas's log-odds, or take from them.
_MOST_EVIDENCE = 4.0


def find_claims(model: Mixture, warp: Warp, voxels: Voxels, values: Array, task: Task) -> Array:
    """The part (2, V) in 255ths of each voxel's white matter, and of its other contents, that is a nucleus.

    `values` (C, V) are those of all voxels.
    """
    claims, lattice, near = np.zeros((2, len(voxels)), np.uint8), warp.lattice, _near_nuclei(warp, voxels)
    if near.shape[1] < _FEWEST_VOXELS:
        return claims

    def look(part: slice) -> Array:
        places = warp.places(lattice.nodes_at(near[:, part]))
        return np.vstack([look_up(atlas().nuclei, places), look_up(atlas().tissue, places)[1]])

    *shares, whiteness = np.hstack(task.map_chunks(look, near.shape[1], _CHUNK, report=False))
    around = near.compress((sum(shares) < 0.1) & (whiteness > 0.8), axis=1)
    if around.shape[1] < _FEWEST_VOXELS:
        return claims
    white, white_covariance = core(
        _local_means(values, voxels, thinned(around, _TYPICAL_VOXELS), lattice.spacing)
    )
    alone = contents_alone(model)

    def claim(nucleus: int) -> tuple[Array, Array] | None:
        share = shares[nucleus]
        heart = thinned(near.compress(share > 0.7, axis=1), _TYPICAL_VOXELS)
        if heart.shape[1] < _FEWEST_VOXELS:
            return None
        cells = place_cells(np.zeros(1, np.uint16), log_odds(*warp.tissue(lattice.nodes_at(heart))))
        contents = alone.expected(values.take(voxels.places(heart), axis=1), cells)
        # The pallidum is so myelinated that it counts as white matter wherever it passes for it.
        passing = (
            np.mean(contents[GM] + contents[WM]) if nucleus == _PALLIDUM else quantiles(contents[GM], 0.5)
        )
        if (need := _ramp(passing, *_ALREADY_GREY)) == 0:
            return None
        mean, covariance = core(_local_means(values, voxels, heart, lattice.spacing))
        towards = np.linalg.solve((covariance + white_covariance) / 2, mean - white)
        apart = np.sqrt(towards @ (mean - white))
        chosen, share = near.compress(share > 0.03, axis=1), share[share > 0.03]
        seen = _local_means(values, voxels, chosen, lattice.spacing)
        evidence = towards.dot(seen) - towards @ (mean + white) / 2
        odds = 1.5 * np.log(share / (1.01 - share)) + np.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        part = 255 * need * _ramp(apart, *_APART_SD) / (1 + np.exp(-odds))
        typical = _ramp(np.sqrt(distance(seen, mean, covariance + white_covariance)), *_TYPICAL_SD)
        return voxels.places(chosen), np.rint([part, part * typical])

    for places, parts in filter(None, task.map(claim, range(len(shares)), report=False)):
        claims[:, places] = np.maximum(claims[:, places], parts)
    return claims


def _near_nuclei(warp: Warp, voxels: Voxels) -> Array:
    """The indices (3, n) of the voxels at or beside a nucleus."""
    lattice = warp.lattice
    share = lattice.image(look_up(atlas().nuclei, warp.places(lattice.nodes)).sum(axis=0))
    near = (share > 0.004).astype(np.float32)
    if not near.any():
        return np.empty((3, 0), int)
    box = tuple(
        slice(start + step * max(span.start - 1, 0), min(start + step * span.stop, size))
        for span, start, step, size in zip(
            bounding_box(near > 0), lattice.starts, lattice.steps, voxels.shape, strict=True
        )
    )
    chosen = (lattice.interpolated(near, box) >= 0.4) & voxels.mask[box]
    return np.array(np.nonzero(chosen)) + [[part.start] for part in box]


def _local_means(values: Array, voxels: Voxels, indices: Array, spacing: Array) -> Array:
    """Lists (C, V) at the voxels `indices`, averaged with their neighbours, but not across thick slices."""
    steps = neighbour_steps(spacing)
    lengths, own = np.abs(steps) @ spacing, voxels.places(indices)
    around = [voxels.places(indices + step[:, None]) for step in steps[lengths < 2 * lengths.min()]]
    return values.take([own, *(np.where(places < 0, own, places) for places in around)], axis=1).mean(axis=1)


def _ramp(value: Array, none: float, full: float) -> Array:
    return np.clip((value - none) / (full - none), 0, 1)
