"""From evidence at several scales to separate findings, each outlined near half its own height."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.evidence import Evidence
from mrviewer.algorithms.change.filters import Filters
from mrviewer.algorithms.change.search import MOST_BY_CHANCE, TOUCHING, Finding, Search
from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.algorithms.kernel import kernel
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


def find_candidates(evidence: Evidence, search: Search, filters: Filters) -> list[Finding]:
    """Findings that do not overlap, strongest first."""
    voxels, strongest = filters.voxels, filters.voxelwise(evidence.strongest)
    least = max(search.height(MOST_BY_CHANCE), _EDGE_Z)
    steps = (np.argwhere(TOUCHING) - 1) @ voxels.steps
    places, stops = _zones(strongest, least, voxels.numbers.reshape(-1), voxels.flat, steps)

    def outline(zone: Array) -> Iterator[Finding]:
        sign, indices = float(np.sign(strongest[zone[0]])), voxels.indices(zone)
        corner, rows = indices.min(axis=1), (*evidence.z, *evidence.changes)
        boxed = np.zeros((len(rows), *(np.ptp(indices, axis=1) + 1)), np.float32)
        boxed[:, *(indices - corner[:, None])] = [sign * row[zone] for row in rows]
        z, changes = np.split(boxed, [len(evidence.z)])
        for where, top, height in _in_zone(z, changes, least, filters.spacing):
            flat = np.ravel_multi_index(tuple((where + corner).T), voxels.shape)
            yield Finding(flat, int(flat[top]), sign * height, search.by_chance(height))

    found = filters.task.map(lambda zone: [*outline(zone)], np.split(places, stops)[:-1], report=False)
    return sorted(chain(*found), key=lambda finding: -abs(finding.z))


@kernel
def _zones(z: Array, least: float, numbers: Array, flat: Array, steps: Array) -> tuple[Array, Array]:
    """The entries of each connected patch of one sign that reaches `least`, and where each patch's stop."""
    places, stops, taken = np.empty(len(z), np.int64), np.empty(len(z), np.int64), np.zeros(len(z), np.bool_)
    zones = done = count = np.int64(0)
    for seed in range(len(z)):
        if abs(z[seed]) > least and not taken[seed]:
            places[count], taken[seed], count = seed, True, count + 1
            while done < count:
                for step in steps:
                    place = numbers[flat[places[done]] + step]
                    if place >= 0 and not taken[place] and abs(z[place]) > _ZONE_Z and z[place] * z[seed] > 0:
                        places[count], taken[place], count = place, True, count + 1
                done += 1
            stops[zones], zones = count, zones + 1
    return places[:count], stops[:zones]


def _in_zone(z: Array, changes: Array, least: float, spacing: Array) -> Iterator[tuple[Array, int, float]]:
    """Each piece's voxels (n, 3), which of them is its peak, and that peak's z. All is 0 outside the zone."""
    heights = z.max(axis=(1, 2, 3))
    scale = int(np.minimum(heights, _CLEAR_Z).argmax())
    change = changes[0 if heights[0] > _SHARP_Z else scale + 1] * (z[scale] > _EDGE_Z)
    tops = (z * (z == ndimage.maximum_filter(z, (1, 3, 3, 3)))).max(axis=0)
    tops *= changes[1] > _SKIRT_SHARE * ndimage.maximum_filter(changes[1], _window(_SKIRT_MM, spacing))
    fragments, _ = ndimage.label(_above_half(change, spacing), TOUCHING)
    # A fragment with no peak of its own is noise beside the finding.
    fragments *= np.isin(fragments, fragments[tops > least])
    pieces = _bridged(fragments, spacing) * (z[0] != 0)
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
        gaussian(part, _REACH_MM / spacing, Task(), zero_beyond=True) for part in (change * core, core)
    )
    return (change > 0) & (change * count >= _LEVEL * total) & ~blurred_edge


def _bridged(fragments: Array, spacing: Array) -> Array:
    """Labels with narrow gaps between them filled, so that one lesion is not listed in fragments."""
    outlined, last = fragments > 0, fragments.max()
    if (fragments[outlined] == last).all():
        return fragments
    size = 2 * (_GAP_MM / 2 // spacing).astype(int) + 1
    lowest = ndimage.minimum_filter(np.where(outlined, fragments, last), size)
    return ndimage.label(outlined | (lowest < ndimage.maximum_filter(fragments, size)), TOUCHING)[0]


def _window(reach_mm: float, spacing: Array) -> Array:
    return 2 * np.ceil(reach_mm / spacing).astype(int) + 1
