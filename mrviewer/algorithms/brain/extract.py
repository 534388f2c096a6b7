"""The automatic mask: a head's brain, a stripped scan's own outline, or else the foreground."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mrviewer.algorithms.brain.outline import air_level, foreground, plainly_stripped, unpadded
from mrviewer.algorithms.geometry.pyramid import blur, shrink
from mrviewer.algorithms.geometry.resample import resample
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Basis = Literal["brain", "outline", "foreground"]

_FEWEST_SLICES = 5
_THINNEST_MM = 30.0
_NARROWEST_MM = 100.0
_MOST_BEYOND_A_STRIPPED_BRAIN = 0.15


@dataclass(frozen=True, eq=False)
class Extraction:
    """`mask` lies on the scan's canonical grid, and `basis` says what it follows."""

    mask: Mask
    basis: Basis


def extract_brain(scan: Volume, intracranial: bool, task: Task) -> Extraction:
    """Mask a 3D scan of any contrast. `intracranial` keeps the CSF between brain and skull."""
    scan = scan.canonical()
    outline = unpadded(scan.data)
    task.report(0.1)
    if plainly_stripped(scan, outline):
        return Extraction(outline, "outline")
    view = np.sort(scan.grid.spacing * scan.grid.shape)
    roomy = min(scan.grid.shape) >= _FEWEST_SLICES and view[0] >= _THINNEST_MM and view[1] >= _NARROWEST_MM
    found = _from_template(scan, outline, intracranial, task) if roomy else None
    return found or Extraction(foreground(scan, outline), "foreground")


def _from_template(scan: Volume, outline: Mask, intracranial: bool, task: Task) -> Extraction | None:
    from mrviewer.algorithms.brain.atlas import atlas
    from mrviewer.algorithms.brain.locate import locate
    from mrviewer.algorithms.brain.surface import fit_surfaces

    small = blur(shrink(scan, 1.2), 0.6)
    small = Volume(small.data - np.float32(air_level(small.data)), small.grid)
    task.report(0.15)
    model = atlas()
    location = locate(small, task.stage("Finding the brain", 0.2, 0.7))
    if not location.is_brain:
        return None
    surfaces = fit_surfaces(small, location, task)
    task.report(0.85)

    def inside(heights: Array) -> Mask:
        depth = blur(Volume(heights.astype(np.float32)[model.patch] - model.height, model.grid), 1.5)
        return resample(depth, scan.grid, task, transform=np.linalg.inv(location.pose)) > 0

    cavity = inside(surfaces.intracranial)
    beyond = np.count_nonzero(outline & ~cavity)
    if beyond < _MOST_BEYOND_A_STRIPPED_BRAIN * np.count_nonzero(cavity) and not outline.all():
        return Extraction(outline, "outline")
    return Extraction((cavity if intracranial else inside(surfaces.brain)) & outline, "brain")
