"""The automatic mask: a head's brain, a stripped scan's own outline, or else the foreground."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from mrviewer.algorithms.brain.outline import air_level, foreground, plainly_stripped, unpadded
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.algorithms.geometry.resample import resample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.brain.locate import Location
    from mrviewer.algorithms.brain.surface import Surfaces

Basis = Literal["brain", "outline", "skull", "foreground"]

_FEWEST_SLICES = 5
_THINNEST_MM = 30.0
_NARROWEST_MM = 100.0
_MOST_BEYOND_A_STRIPPED_BRAIN = 0.15
_LARGEST_BRAIN_ML = 1900


@dataclass(frozen=True, eq=False)
class Extraction:
    """`mask` lies on the scan's canonical grid, and `basis` says what it follows.

    `location` and `surfaces` are the template's fit, if the mask needed one.
    """

    mask: Mask
    basis: Basis
    location: "Location | None" = None
    surfaces: "Surfaces | None" = None


def extract_brain(scan: Volume, intracranial: bool, task: Task) -> Extraction:
    """Mask a 3D scan of any contrast. `intracranial` keeps the CSF between brain and skull."""
    scan = scan.canonical()
    outline = unpadded(scan.data)
    task.report(0.1)
    if plainly_stripped(scan, outline):
        return Extraction(outline, "outline")
    found = _from_template(scan, outline, intracranial, task)
    return found or _without_template(scan, outline, intracranial, task)


def find_brain(scan: Volume, task: Task) -> "tuple[Volume, Location] | None":
    """The smoothed copy of a scan in which the template was fitted, and the fit. None if it is no brain."""
    view = np.sort(scan.grid.spacing * scan.grid.shape)
    if min(scan.grid.shape) < _FEWEST_SLICES or view[0] < _THINNEST_MM or view[1] < _NARROWEST_MM:
        return None
    from mrviewer.algorithms.brain.locate import locate

    small = _smoothed(scan)
    location = locate(small, task)
    return (small, location) if location.is_brain else None


def cavity_from_bright_fluid(others: list[Volume], first: Extraction, task: Task) -> Mask | None:
    """The intracranial mask from whichever of `others` has the brightest CSF, if that beats the first scan.

    They lie on the first scan's canonical grid. Only bright CSF shows plainly where the skull begins.
    """
    from mrviewer.algorithms.brain.locate import describe
    from mrviewer.algorithms.brain.surface import fit_surfaces

    if first.location is None or first.surfaces is None or first.location.has_bright_fluid:
        return None
    pose = first.location.pose
    seen = task.map(lambda scan: describe(_airless(scan), pose), others, report=False)
    bright = [
        pair for pair in zip(seen, others, strict=True) if pair[0].is_brain and pair[0].has_bright_fluid
    ]
    if not bright:
        return None
    location, scan = max(bright, key=lambda pair: pair[0].levels[0] / pair[0].levels[1])
    skull = fit_surfaces(_smoothed(scan), location, task).intracranial
    return _inside(np.maximum(skull, first.surfaces.brain), pose, scan.grid, task)


def _airless(scan: Volume) -> Volume:
    return Volume(scan.data - np.float32(air_level(scan.data)), scan.grid)


def _smoothed(scan: Volume) -> Volume:
    return _airless(blur(shrink(scan, 1.2), 0.6))


def _inside(heights: Array, pose: Array, grid: Grid, task: Task) -> Mask:
    """The voxels within the atlas's envelope, once its patches have moved out by `heights`."""
    from mrviewer.algorithms.brain.atlas import atlas

    model = atlas()
    depth = blur(Volume(heights.astype(np.float32)[model.patch] - model.height, model.grid), 1.5)
    return resample(depth, grid, task, transform=np.linalg.inv(pose)) > 0


def _without_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction:
    from mrviewer.algorithms.brain.peel import peel

    subject = foreground(scan, outline)
    if (inside := peel(scan, subject, intracranial, task)) is not None:
        return Extraction(inside, "skull")
    # A rim of dark CSF can pass for bone, but a whole head does not fit in so small an outline.
    is_whole = not any(outline.take([0, -1], axis).any() for axis in range(3))
    is_small = np.count_nonzero(outline) * scan.grid.voxel_ml < _LARGEST_BRAIN_ML
    is_stripped = is_whole and is_small and np.array_equal(subject, outline)
    return Extraction(subject, "outline" if is_stripped else "foreground")


def _from_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction | None:
    if (found := find_brain(scan, task.stage("Finding the brain", 0.15, 0.7))) is None:
        return None
    from mrviewer.algorithms.brain.surface import fit_surfaces

    small, location = found
    surfaces = fit_surfaces(small, location, task)
    task.report(0.85)
    cavity = _inside(surfaces.intracranial, location.pose, scan.grid, task)
    beyond = np.count_nonzero(outline & ~cavity)
    if beyond < _MOST_BEYOND_A_STRIPPED_BRAIN * np.count_nonzero(cavity) and not outline.all():
        return Extraction(outline, "outline", location)
    mask = cavity if intracranial else _inside(surfaces.brain, location.pose, scan.grid, task)
    return Extraction(mask & outline, "brain", location, surfaces)
