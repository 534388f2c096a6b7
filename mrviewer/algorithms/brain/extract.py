"""The automatic mask: a head's brain, a stripped scan's own outline, or else the foreground."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.brain.locate import Location, locate, placed_at
from mrviewer.algorithms.brain.outline import dark_under_surface, foreground, padding_value, unpadded
from mrviewer.algorithms.brain.surface import Surfaces, fit_surfaces
from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.algorithms.geometry.pyramid import blur, coarsen
from mrviewer.algorithms.geometry.resample import dense, resample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# What a mask follows: the user's region, a head's brain, a stripped scan's outline, a skull found without
# the template, whatever is not air, or the field of view less its padding.
Basis = Literal["given", "brain", "outline", "skull", "foreground", "view"]

_FEWEST_SLICES = 5
_THINNEST_MM = 30.0
_NARROWEST_MM = 100.0
_MOST_BEYOND_A_STRIPPED_BRAIN = 0.15
_LARGEST_BRAIN_ML, _SMALLEST_HEAD_ML = 1900, 2600
# Shares of `dark_under_surface`. Wide sulci can reach the second, and a thin skull fall below it.
_PLAINLY_STRIPPED, _LIKELY_STRIPPED = 0.07, 0.14
_SLACK_MM = 4.0


@dataclass(frozen=True, eq=False)
class Extraction:
    """`mask` lies on the scan's canonical grid, and `basis` says what it follows.

    `location` and `surfaces` are the template's fit, if the mask needed one.
    """

    mask: Mask
    basis: Basis
    location: Location | None = None
    surfaces: Surfaces | None = None

    def traced_in(self, images: Sequence[Array], grid: Grid, task: Task) -> Mask | None:
        """The intracranial mask from the image with the brightest CSF, if that is not the first, this one's.

        Only bright CSF shows plainly where the skull begins.
        """
        if self.location is None or self.surfaces is None or self.location.look.has_bright_fluid:
            return None
        pose = self.location.pose
        others = (Volume(dense(image, task), grid) for image in images[1:])
        placed = ((scan, placed_at(scan, pose)) for scan in others)
        bright = [(scan, seen) for scan, seen in placed if seen.is_brain and seen.look.has_bright_fluid]
        if not bright:
            return None
        scan, location = max(bright, key=lambda pair: np.divide(*pair[1].look.levels[:2]))
        skull = fit_surfaces(_smoothed(scan, task), location, task).intracranial
        cavity = _inside(np.maximum(skull, self.surfaces.brain), pose, grid, task)
        gained = np.unravel_index(np.flatnonzero(cavity & ~self.mask), grid.shape)
        cavity[gained] = images[0][gained] != padding_value(images[0])
        return cavity


def extract_brain(scan: Volume, intracranial: bool, task: Task) -> Extraction:
    """Mask a 3D scan of any contrast. `intracranial` keeps the CSF between brain and skull."""
    scan = scan.canonical()
    outline = unpadded(scan.data)
    task.report(0.1)
    dark = dark_under_surface(scan, outline, task)
    is_small = np.count_nonzero(outline) * scan.grid.voxel_ml < _SMALLEST_HEAD_ML
    if dark < _PLAINLY_STRIPPED and is_small:
        return Extraction(outline, "outline")
    if found := _from_template(scan, outline, intracranial, task):
        return found
    if dark < (_LIKELY_STRIPPED if is_small else _PLAINLY_STRIPPED):
        return Extraction(outline, "outline")
    return _without_template(scan, outline, intracranial, task)


def has_room_for_a_brain(grid: Grid) -> bool:
    view = np.sort(grid.spacing * grid.shape)
    return bool(min(grid.shape) >= _FEWEST_SLICES and view[0] >= _THINNEST_MM and view[1] >= _NARROWEST_MM)


def find_brain(scan: Volume, task: Task) -> tuple[Volume, Location] | None:
    """The smoothed copy of a scan in which the template was fitted, and the fit. None if it is no brain."""
    if not has_room_for_a_brain(scan.grid):
        return None
    small = _smoothed(scan, task)
    location = locate(small, task)
    return (small, location) if location.is_brain else None


def _smoothed(scan: Volume, task: Task) -> Volume:
    return coarsen(scan, 1.2, 0.6, task)


def _inside(heights: Array, pose: Array, grid: Grid, task: Task) -> Mask:
    """The voxels within the atlas's envelope, once its patches have moved out by `heights`."""
    model, to_template = atlas(), np.linalg.inv(pose)
    depth = blur(Volume(heights[model.patch] - model.height, model.grid), 1.5, task)
    rim = grid.to_voxel(apply_affine(pose, model.centres + (heights[:, None] + _SLACK_MM) * model.normals))
    box = tuple(slice(max(int(axis.min()), 0), max(int(axis.max()) + 2, 1)) for axis in rim.T)
    inside = np.zeros(grid.shape, bool)
    np.greater(resample(depth, grid.cropped(box), task, transform=to_template), 0, out=inside[box])
    return inside


def _without_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction:
    from mrviewer.algorithms.brain.peel import peel

    subject = foreground(scan, outline, task)
    if (inside := peel(scan, subject, intracranial, task)) is not None:
        return Extraction(inside & outline, "skull")
    # A rim of dark CSF can pass for bone, but a whole head does not fit in so small an outline.
    is_whole = not any(outline.take([0, -1], axis).any() for axis in range(3))
    is_small = np.count_nonzero(outline) * scan.grid.voxel_ml < _LARGEST_BRAIN_ML
    is_stripped = is_whole and is_small and np.array_equal(subject, outline)
    return Extraction(subject, "outline" if is_stripped else "foreground")


def _from_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction | None:
    # Blank slices, as in a slab that was resampled onto a whole head's grid, are out of view and not dark.
    box = bounding_box(outline)
    scanned = Volume(scan.data[box], scan.grid.cropped(box))
    if (found := find_brain(scanned, task.stage("Finding the brain", 0.15, 0.7))) is None:
        return None
    small, location = found
    surfaces = fit_surfaces(small, location, task)
    task.report(0.85)
    some = np.s_[::2, ::2, ::2]
    cavity = _inside(surfaces.intracranial, location.pose, scan.grid.cropped(some), task)
    beyond = np.count_nonzero(outline[some] & ~cavity)
    if beyond < _MOST_BEYOND_A_STRIPPED_BRAIN * np.count_nonzero(cavity) and not outline.all():
        return Extraction(outline, "outline", location)
    mask = _inside(surfaces.intracranial if intracranial else surfaces.brain, location.pose, scan.grid, task)
    return Extraction(mask & outline, "brain", location, surfaces)
