"""The automatic mask: a head's brain, a stripped scan's own outline, or else the foreground."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from mrviewer.algorithms.brain.outline import air_level, foreground, plainly_stripped, unpadded
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.algorithms.geometry.resample import resample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.brain.locate import Location

Basis = Literal["brain", "outline", "foreground"]

_FEWEST_SLICES = 5
_THINNEST_MM = 30.0
_NARROWEST_MM = 100.0
_MOST_BEYOND_A_STRIPPED_BRAIN = 0.15


@dataclass(frozen=True, eq=False)
class Extraction:
    """`mask` lies on the scan's canonical grid, and `basis` says what it follows.

    If the template was fitted on the way, `pose` (4×4) takes its points to the scan's world.
    """

    mask: Mask
    basis: Basis
    pose: Array | None = None


def extract_brain(scan: Volume, intracranial: bool, task: Task) -> Extraction:
    """Mask a 3D scan of any contrast. `intracranial` keeps the CSF between brain and skull."""
    scan = scan.canonical()
    outline = unpadded(scan.data)
    task.report(0.1)
    if plainly_stripped(scan, outline):
        return Extraction(outline, "outline")
    found = _from_template(scan, outline, intracranial, task)
    return found or Extraction(foreground(scan, outline), "foreground")


def find_brain(scan: Volume, task: Task) -> "tuple[Volume, Location] | None":
    """The smoothed copy of a scan in which the template was fitted, and the fit. None if it is no brain."""
    view = np.sort(scan.grid.spacing * scan.grid.shape)
    if min(scan.grid.shape) < _FEWEST_SLICES or view[0] < _THINNEST_MM or view[1] < _NARROWEST_MM:
        return None
    from mrviewer.algorithms.brain.locate import locate

    small = blur(shrink(scan, 1.2), 0.6)
    small = Volume(small.data - np.float32(air_level(small.data)), small.grid)
    location = locate(small, task)
    return (small, location) if location.is_brain else None


def _from_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction | None:
    if (found := find_brain(scan, task.stage("Finding the brain", 0.15, 0.7))) is None:
        return None
    from mrviewer.algorithms.brain.atlas import atlas
    from mrviewer.algorithms.brain.surface import fit_surfaces

    model, (small, location) = atlas(), found
    surfaces = fit_surfaces(small, location, task)
    task.report(0.85)

    def inside(heights: Array) -> Mask:
        depth = blur(Volume(heights.astype(np.float32)[model.patch] - model.height, model.grid), 1.5)
        return resample(depth, scan.grid, task, transform=np.linalg.inv(location.pose)) > 0

    cavity = inside(surfaces.intracranial)
    beyond = np.count_nonzero(outline & ~cavity)
    if beyond < _MOST_BEYOND_A_STRIPPED_BRAIN * np.count_nonzero(cavity) and not outline.all():
        return Extraction(outline, "outline", location.pose)
    return Extraction((cavity if intracranial else inside(surfaces.brain)) & outline, "brain", location.pose)
