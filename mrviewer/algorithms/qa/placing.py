"""The automatic ROIs: one for signal, and up to eight in the air."""

from itertools import product

import numpy as np

from mrviewer.algorithms.qa.subject import Subject, magnitude
from mrviewer.core.arrays import Array, Mask, as_vector
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Outline, Roi
from mrviewer.core.task import Task

_AREA_SHARE = 0.75
_MOST_CANDIDATES = 31
_TOLERATED_STRUCTURE = 0.06
_ENOUGH_VOXELS = 40_000
_FARTHEST_MM = 20.0
_CLEARANCE_MM, _CLEARANCE_PIXELS, _BORDER_PIXELS = 6.0, 3, 2
_SIDES = (("left", "right"), ("back", "front"), ("below", "above"))


def plainest_slice(subject: Subject, task: Task) -> int:
    """Of the wide, bright slices with least structure, the nearest to the subject's middle."""
    areas = np.array(
        [np.count_nonzero(magnitude(each) > subject.threshold) for each in np.moveaxis(subject.image, 2, 0)]
    )
    if subject.given is not None:
        areas = subject.given.sum(axis=(0, 1))
    middle = np.average(np.arange(areas.size), weights=areas + 1e-9)
    wide = np.flatnonzero(areas >= 0.7 * areas.max())
    nearest = int(wide[np.abs(wide - middle).round(1).argmin()])
    if subject[nearest].plain_share > 1 - _TOLERATED_STRUCTURE:
        return nearest
    candidates = sorted({nearest, *wide[:: -(-wide.size // _MOST_CANDIDATES)].tolist()})
    parts = subject.slices(candidates, task)
    usual = np.median([part.level for part in parts])
    shares = np.array([part.plain_share * (part.level >= 0.8 * usual) for part in parts])
    good = np.array(candidates)[shares >= shares.max() - _TOLERATED_STRUCTURE]
    return int(good[np.abs(good - middle).round(1).argmin()])


def slab_around(subject: Subject, index: int, *, alike: bool) -> slice:
    """Enough neighbours on both sides for a steady estimate of noise, while they are `alike` if asked."""
    first, area = subject[index], np.count_nonzero(subject[index].outline)

    def matches(other: int) -> bool:
        part = subject[other]
        return bool(
            abs(np.count_nonzero(part.outline) / area - 1) < 0.1
            and abs(part.level / first.level - 1) < 0.08
            and part.plain_share > first.plain_share - _TOLERATED_STRUCTURE
        )

    most = min(index, subject.grid.shape[2] - 1 - index, int(_FARTHEST_MM / subject.grid.spacing[2]))
    reach = 0
    while reach < most and (2 * reach + 1) * area * (_AREA_SHARE if alike else 0.2) < _ENOUGH_VOXELS:
        if alike and not (matches(index - reach - 1) and matches(index + reach + 1)):
            break
        reach += 1
    return slice(index - reach, index + reach + 1)


def _roi(name: str, outline: Outline, centre: Array, half: Array, slab: slice, grid: Grid) -> Roi:
    axes = grid.affine[:3, :3] * [*half, (slab.stop - slab.start) / 2]
    middle = grid.to_world([*centre, (slab.start + slab.stop - 1) / 2])
    return Roi(
        name,
        outline,
        as_vector(middle),
        (as_vector(axes[:, 0]), as_vector(axes[:, 1]), as_vector(axes[:, 2])),
    )


def signal_roi(outline: Mask, slab: slice, grid: Grid) -> Roi:
    """A centred ellipse over 75% of a round outline, and smaller where that would leave it."""
    points = np.argwhere(outline)
    low, high = points.min(axis=0), points.max(axis=0)
    # The box's centre, unlike the centre of mass, is not pushed aside by a bubble at the wall.
    centre, half = (low + high) / 2, (high - low + 1) / 2 * np.sqrt(_AREA_SHARE)
    x, y = np.ogrid[: outline.shape[0], : outline.shape[1]]
    for _ in range(12):
        inside = ((x - centre[0]) / half[0]) ** 2 + ((y - centre[1]) / half[1]) ** 2 <= 1
        if np.count_nonzero(inside & ~outline) <= 0.05 * np.count_nonzero(inside):
            break
        centre, half = (centre + points.mean(axis=0)) / 2, 0.93 * half
    return _roi("Signal", "ellipse", centre, half, slab, grid)


def silhouette(subject: Subject, slab: slice, task: Task) -> Mask:
    """(x, y): wherever any of these slices is not air."""
    return np.any(
        [each.bright | each.outline for each in subject.slices(range(slab.start, slab.stop), task)], axis=0
    )


def air_rois(subject: Subject, slab: slice, task: Task) -> tuple[Roi, ...]:
    """Beside the subject, where its ghosts fall, and in the corners, where none can. Each needs room."""
    grid, solid = subject.grid, silhouette(subject, slab, task)
    clearance = np.maximum(np.ceil(_CLEARANCE_MM / grid.spacing[:2]), _CLEARANCE_PIXELS).astype(int)
    points = np.argwhere(subject[(slab.start + slab.stop) // 2].outline)
    low, high = points.min(axis=0), points.max(axis=0)
    bands = [slice(a + (b - a) // 5, b - (b - a) // 5 + 1) for a, b in zip(low, high, strict=True)]

    def span(axis: int, side: int, is_corner: bool) -> slice:
        if side == 0:
            return bands[axis]
        lines = np.moveaxis(solid, axis, 0)
        taken = np.flatnonzero((lines if is_corner else lines[:, bands[1 - axis]]).any(axis=1))
        gap = int(taken[0] if side < 0 else len(lines) - 1 - taken[-1])
        # Ringing runs along the axes, so corners need no clearance. In a tight view both margins give way.
        inner = 1 if is_corner else min(clearance[axis], max(2, gap // 2))
        outer = min(_BORDER_PIXELS, max(1, gap // 5))
        return slice(outer, gap - inner) if side < 0 else slice(len(lines) - gap + inner, len(lines) - outer)

    world = np.abs(grid.affine[:3, :2]).argmax(axis=0)
    rois = []
    for sides in sorted(filter(any, product((-1, 0, 1), repeat=2)), key=all):
        ends = np.array([[each.start, each.stop] for each in (span(a, sides[a], all(sides)) for a in (0, 1))])
        if (sizes := ends[:, 1] - ends[:, 0]).min() >= 1:
            words = " ".join(_SIDES[world[axis]][sides[axis] > 0] for axis in (1, 0) if sides[axis])
            rois.append(_roi(f"Air {words}", "rectangle", ends.mean(axis=1) - 0.5, sizes / 2, slab, grid))
    return tuple(rois)
