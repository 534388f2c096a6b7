"""From evidence at several scales to separate findings, each outlined near half its own height."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.evidence import Evidence
from mrviewer.algorithms.change.filters import blur
from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.search import MOST_BY_CHANCE, TOUCHING, Finding
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_ZONE_Z = 2.5
_EDGE_Z = 3.5
# A finding is outlined at the finest scale that shows it this clearly, and sharply if it is clearer still.
_CLEAR_Z = 7.0
_SHARP_Z = 8.0
_REACH_MM = 2.5
# A little under a half, since smoothing shrinks the half-height contour of anything round.
_LEVEL = 0.45
# As a share of the tissue's brightness. A brighter core would otherwise push out its own plain fringe.
_FULL_CHANGE = 0.45
_BLUR_MM = 1.25
_GAP_MM = 4.5
# Tissue pushed aside by a large change, and ringing, give faint peaks beside it.
_SKIRT_MM = 8.0
_SKIRT_SHARE = 0.2


def outline_findings(evidence: Evidence, lattice: Lattice, task: Task) -> list[Finding]:
    """Candidates that do not overlap, strongest first."""
    strongest = lattice.boxed(evidence.strongest, 0)
    order = np.zeros(lattice.inside.shape, np.int32)
    order.reshape(-1)[lattice.indices] = np.arange(len(lattice))
    least = max(evidence.search.height(MOST_BY_CHANCE), _EDGE_Z)

    def of_sign(sign: int) -> Iterator[Finding]:
        size = sign * strongest
        zones, _ = ndimage.label(size > _ZONE_Z, TOUCHING)
        boxes = ndimage.find_objects(zones)
        for zone in np.unique(zones[size > least]):
            task.check()
            box = boxes[zone - 1]
            within = sign * (zones[box] == zone).astype(np.float32)
            z, changes = evidence.z[:, order[box]] * within, evidence.changes[:, order[box]] * within
            for where, top, height in _in_zone(z, changes, least, lattice.spacing):
                corner = lattice.corner + [part.start for part in box]
                voxels = np.ravel_multi_index(tuple((where + corner).T), lattice.shape)
                yield Finding(voxels, int(voxels[top]), sign * height, evidence.search.by_chance(height))

    brighter, darker = task.map(lambda sign: list(of_sign(sign)), (1, -1), report=False)
    return sorted(brighter + darker, key=lambda finding: -abs(finding.z))


def _in_zone(z: Array, changes: Array, least: float, spacing: Array) -> Iterator[tuple[Array, int, float]]:
    """Each piece's voxels (n, 3), which of them is its peak, and that peak's z. All is 0 outside the zone."""
    heights = z.max(axis=(1, 2, 3))
    scale = int(np.minimum(heights, _CLEAR_Z).argmax())
    change = changes[0 if heights[0] > _SHARP_Z else scale + 1] * (z[scale] > _EDGE_Z)
    pieces = _bridged(_above_half(change, spacing), spacing) * (z[0] != 0)
    tops = (z * (z == ndimage.maximum_filter(z, (1, 3, 3, 3)))).max(axis=0)
    tops *= tops > _SKIRT_SHARE * ndimage.maximum_filter(z.max(axis=0), _window(_SKIRT_MM, spacing))
    boxes = ndimage.find_objects(pieces)
    for piece in np.unique(pieces[(tops > least) & (pieces > 0)]):
        box = boxes[piece - 1]
        inside = pieces[box] == piece
        own = tops[box][inside]
        yield np.argwhere(inside) + [part.start for part in box], int(own.argmax()), float(own.max())


def _above_half(change: Array, spacing: Array) -> Mask:
    """Where the change is over about half the mean of the core nearby, so a faint lobe keeps its size."""
    blurred_edge = change < _LEVEL * ndimage.maximum_filter(change, 2 * (_BLUR_MM // spacing).astype(int) + 1)
    change = change.clip(0, _FULL_CHANGE)
    core = change > ndimage.maximum_filter(change, _window(_REACH_MM, spacing)) / 2
    total, count = (
        blur(np.array(part, np.float32, order="C"), _REACH_MM / spacing) for part in (change * core, core)
    )
    return (change > 0) & (change * count >= _LEVEL * total) & ~blurred_edge


def _bridged(outlined: Mask, spacing: Array) -> Array:
    """Labels, with narrow gaps filled, so that one lesion is not listed in fragments."""
    pieces, count = ndimage.label(outlined, TOUCHING)
    if count < 2:
        return pieces
    size = 2 * (_GAP_MM / 2 // spacing).astype(int) + 1
    lowest = ndimage.minimum_filter(np.where(outlined, pieces, count), size)
    return ndimage.label(outlined | (lowest < ndimage.maximum_filter(pieces, size)), TOUCHING)[0]


def _window(reach_mm: float, spacing: Array) -> Array:
    return 2 * np.ceil(reach_mm / spacing).astype(int) + 1
