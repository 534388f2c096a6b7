"""Bringing scans onto one grid and finding the brain in them, ahead of an analysis."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Extent = Literal["brain", "intracranial", "everything"]
MaskField = Annotated[
    Region | None, Use.EXPERT, Field(description="Analyse this region instead of the automatic mask.")
]
AlignedField = Annotated[
    bool,
    Use.EXPERT,
    Field(title="Already aligned", description="Trust the scans' positions and skip registration."),
]


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scans on the canonical form of the first one's grid. Every scan is finite inside `mask`."""

    reference: Grid
    images: tuple[Array, ...]
    mask: Mask
    notes: tuple[str, ...] = ()

    @property
    def grid(self) -> Grid:
        return self.reference.canonical

    def volume(self, array: Array, name: str, **meaning: Any) -> Volume:
        """An array on `grid` as an output map, in the first scan's stored axis order."""
        return Volume(self.reference.from_canonical(array), self.reference, name, **meaning)


def prepare(
    scans: tuple[Volume, ...], mask: Roi | Volume | None, aligned: bool, extent: Extent, task: Task
) -> Prepared:
    from mrviewer.algorithms.geometry.resample import resample

    for scan in scans:
        require_3d(scan)
        require_contrast(scan)
        require_overlap(scan, scans[0])
    grid = scans[0].grid.canonical
    images = tuple(resample(scan, grid, task) for scan in scans)
    inside = images[0] != 0 if mask is None else region_voxels(mask, grid, task)
    for image in images:
        inside &= np.isfinite(image)
    if not inside.any():
        raise InputError(f"{scans[0].origin}: the scans have no voxel of the mask in common.")
    return Prepared(scans[0].grid, images, inside)
