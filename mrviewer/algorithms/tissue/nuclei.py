"""The deep grey nuclei, which myelin and iron make look like white matter, a mixture or an outlier.

The atlas says roughly where each is. The scans say what it looks like, and so where exactly it ends. A
nucleus that looks like the cortex needs nothing, and one that looks like the white matter around it is
left alone, so nothing is drawn that the scans do not show.
"""

import numpy as np

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.tissue.start import core, distance
from mrviewer.algorithms.tissue.tissues import GM, WM
from mrviewer.algorithms.tissue.voxels import Voxels
from mrviewer.algorithms.tissue.warp import Warp, atlas, look_up
from mrviewer.core.arrays import Array

_PALLIDUM = 3
_FEWEST_VOXELS = 30
_APART_SD = (0.7, 1.3)
_ALREADY_GREY = (0.9, 0.75)
_TYPICAL_SD = (4.0, 2.5)
# The most that intensities add to the atlas's log-odds, or take from them.
_MOST_EVIDENCE = 4.0


def find_claims(warp: Warp, voxels: Voxels, values: Array, contents: Array) -> Array:
    """The part (2, V) in 255ths of each voxel's white matter, and of its other contents, that is a nucleus.

    `values` (C, V) and `contents` (K + 1, V) are those of all voxels.
    """
    claims = np.zeros((2, len(voxels)), np.uint8)
    near = _near_nuclei(warp, voxels)
    places = warp.places(warp.lattice.nodes_at(voxels.indices.take(near, axis=1)))
    odds = look_up(atlas().nuclei, places)
    around = (odds.sum(axis=0) < 0.1) & (look_up(atlas().tissue, places)[1] > 0.8)
    if np.count_nonzero(around) < _FEWEST_VOXELS:
        return claims
    white, white_covariance = core(voxels.local_means(values, near[around][::4], warp.lattice.spacing))
    for nucleus, share in enumerate(odds):
        chosen, share = near[share > 0.03], share[share > 0.03]
        heart = share > 0.7
        if np.count_nonzero(heart) < _FEWEST_VOXELS:
            continue
        # The pallidum is so myelinated that it counts as white matter wherever it passes for it.
        grey, white_too = contents[GM, chosen[heart]], contents[WM, chosen[heart]]
        need = _ramp(np.mean(grey + white_too) if nucleus == _PALLIDUM else np.median(grey), *_ALREADY_GREY)
        if need == 0:
            continue
        seen = voxels.local_means(values, chosen, warp.lattice.spacing)
        mean, covariance = core(seen[:, heart])
        towards = np.linalg.solve((covariance + white_covariance) / 2, mean - white)
        apart = np.sqrt(towards @ (mean - white))
        evidence = np.einsum("c,cv->v", towards, seen - ((mean + white) / 2)[:, None])
        log_odds = 1.5 * np.log(share / (1.01 - share)) + np.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        claim = need * _ramp(apart, *_APART_SD) / (1 + np.exp(-log_odds))
        typical = _ramp(np.sqrt(distance(seen, mean, covariance + white_covariance)), *_TYPICAL_SD)
        claims[:, chosen] = np.maximum(claims[:, chosen], np.rint(255 * np.array([claim, claim * typical])))
    return claims


def _near_nuclei(warp: Warp, voxels: Voxels) -> Array:
    """The places in the list of the voxels whose nearest node is at or beside a nucleus."""
    lattice = warp.lattice
    near = np.zeros(lattice.inside.shape, bool)
    near[lattice.inside] = look_up(atlas().nuclei, warp.places(lattice.nodes)).sum(axis=0) > 0.004
    if not near.any():
        return np.empty(0, np.int32)
    box, nearest = [], []
    for axis, span in enumerate(bounding_box(near)):
        start, step = int(lattice.starts[axis]), int(lattice.steps[axis])
        low, high = (
            start + step * max(span.start - 1, 0),
            min(start + step * span.stop, voxels.mask.shape[axis]),
        )
        box.append(slice(low, max(high, low + 1)))
        nodes = (np.arange(low, box[-1].stop) - start + step // 2) // step
        nearest.append(np.minimum(nodes, near.shape[axis] - 1))
    numbers = voxels.numbers[tuple(box)][near[np.ix_(*nearest)]]
    return numbers[numbers > 0] - 1


def _ramp(value: Array, none: float, full: float) -> Array:
    return np.clip((value - none) / (full - none), 0, 1)
