"""Bringing scans onto one grid and finding the brain in them, ahead of an analysis."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Region, Use
from mrviewer.analyses.steps.alignment import Placement, place
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.brain.extract import Basis, Extraction

Extent = Literal["brain", "intracranial", "everything"]
MaskField = Annotated[
    Region | None,
    Use.EXPERT,
    Use.AUTOMATIC,
    Field(description="Analyse this region instead of the automatic mask."),
]
AlignedField = Annotated[
    bool,
    Use.EXPERT,
    Field(title="Already aligned", description="Trust the scans' positions and skip registration."),
]

_PADDED_SHARE_OF_MASK = 0.005
_NOTABLE_LOSS = 0.05
_NOTES = {
    "brain": "The {extent} mask was found automatically in {name}.",
    "outline": "{name} has nothing around its subject, as in a skull-stripped scan, so it keeps its outline.",
    "skull": "The {extent} mask is what lies within the dark layer of the skull in {name}.",
    "foreground": "{name} is a single slice, a thin slab or not a head, so the mask is its foreground.",
    "view": "The mask is the whole of {name}, less any constant padding.",
}
_WARNINGS = {
    "skull": "{name}: the template could not guide the mask, as in a single slice. Check it by eye.",
    "foreground": "{name}: no brain was recognised, so any skull and scalp are analysed too."
    " Give a mask to leave them out.",
}


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scans on the canonical form of the first one's grid. Every scan is finite inside `mask`.

    Each of `transforms` takes a world point of the first scan to the same anatomy in that scan's own
    world. It is None for a scan that was not moved, and is what `resample` takes as `transform`.
    `pose` takes the template's points to the first scan's world, if masking needed the template.
    """

    scans: tuple[Volume, ...]
    images: tuple[Array, ...]
    mask: Mask
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    transforms: tuple[Array | None, ...] = ()
    basis: "Basis" = "given"
    pose: Array | None = None

    @property
    def reference(self) -> Grid:
        return self.scans[0].grid

    @property
    def moved(self) -> dict[Volume, Array]:
        placed = zip(self.scans, self.transforms, strict=True)
        return {scan: transform for scan, transform in placed if transform is not None}

    @property
    def grid(self) -> Grid:
        return self.reference.canonical

    def volume(self, array: Array, name: str, **meaning: Any) -> Volume:
        """An array on `grid` as an output map, in the first scan's stored axis order."""
        return Volume(self.reference.from_canonical(array), self.reference, name, **meaning)

    def require_enough(self, voxels: int, region: Roi | Volume | None) -> None:
        """Refuse a mask that is too small to fit a model in, or a scan with no contrast there."""
        if (count := np.count_nonzero(self.mask)) < voxels:
            named = (region or self.scans[0]).origin
            raise InputError(
                f"{named}: the mask holds only {count} voxels, and at least {voxels} are needed."
            )
        used = np.flatnonzero(self.mask.any(axis=(1, 2)))
        for scan, image in zip(self.scans, self.images, strict=True):
            level = image[used[0]][self.mask[used[0]]][0]
            if not any((image[plane][self.mask[plane]] != level).any() for plane in used):
                raise InputError(f"{scan.origin}: the image is constant in the mask, so it shows nothing.")


def prepare(
    scans: tuple[Volume, ...], mask: Roi | Volume | None, aligned: bool, extent: Extent, task: Task
) -> Prepared:
    """Mask the first scan, and register the others to it unless they are `aligned`."""
    from mrviewer.algorithms.geometry.resample import resample

    first, grid = scans[0], scans[0].grid.canonical
    for scan in scans:
        require_3d(scan)
        require_contrast(scan)
        require_overlap(scan, first)
    masked_by = 1.0 if len(scans) == 1 else 0.6
    found = _first_mask(first, mask, extent, task.stage("Finding the brain", 0, masked_by))
    inside, basis = found.mask, found.basis
    notes = [_NOTES[basis].format(name=first.name, extent=extent)] if basis in _NOTES else []
    warnings = [_WARNINGS[basis].format(name=first.name)] if basis in _WARNINGS else []

    placements = [Placement(None)] * len(scans)
    if not aligned and len(scans) > 1:
        # A region drawn for analysis may be far too small to align on.
        guides = basis == "brain" or (basis == "given" and np.count_nonzero(inside) * grid.voxel_ml > 600)
        focus = Volume(inside, grid) if guides else None
        placements[1:] = _place_all(scans[1:], first, focus, task.stage("Aligning", masked_by, 1))
    transforms = tuple(placed.transform for placed in placements)
    notes += [note for placed in placements for note in placed.notes]
    warnings += [warning for placed in placements for warning in placed.warnings]
    images = tuple(
        resample(scan, grid, task, transform=transform)
        for scan, transform in zip(scans, transforms, strict=True)
    )
    if (
        basis == "brain"
        and extent == "intracranial"
        and (cavity := found.traced_in(images, grid, task)) is not None
    ):
        inside = cavity
        notes.append("The skull was traced in the scan with the brightest CSF.")

    for scan, image in zip(scans, images, strict=True):
        task.check()
        kept = inside if (finite := np.isfinite(image)).all() else inside & finite
        if mask is None and scan is not first:
            kept = _without_padding(kept, image, scan)
        if not kept.any():
            raise InputError(f"{scan.origin}: the scans have no voxel of the mask in common.")
        if (lost := 1 - np.count_nonzero(kept) / np.count_nonzero(inside)) > _NOTABLE_LOSS:
            warnings.append(f"{scan.name} does not cover {lost:.0%} of the mask, which was left out.")
        inside = kept
    pose = found.location.pose if found.location else None
    return Prepared(scans, images, inside, tuple(notes), tuple(warnings), transforms, basis, pose)


def _first_mask(scan: Volume, given: Roi | Volume | None, extent: Extent, task: Task) -> "Extraction":
    from mrviewer.algorithms.brain.extract import Extraction, extract_brain
    from mrviewer.algorithms.brain.outline import unpadded

    if given is not None:
        return Extraction(region_voxels(given, scan.grid.canonical, task), "given")
    if extent == "everything":
        return Extraction(unpadded(scan.canonical().data), "view")
    return extract_brain(scan, extent == "intracranial", task)


def _place_all(scans: tuple[Volume, ...], first: Volume, focus: Volume | None, task: Task) -> list[Placement]:
    from mrviewer.algorithms.geometry.rigid import can_align, reference

    if len(scans) == 1:
        return [place(scans[0], first, focus, task)]
    if can_align(first.grid):
        task.reuse(reference, first, focus)
    quiet = replace(task, on_progress=lambda *_: None)
    return task.map(lambda scan: place(scan, first, focus, quiet), scans)


def _without_padding(inside: Mask, image: Array, scan: Volume) -> Mask:
    """A later scan may be stripped or cropped more tightly than the first."""
    from mrviewer.algorithms.brain.outline import padding_value, unpadded

    values = image[::2, ::2, ::2][inside[::2, ::2, ::2]]
    padded = np.count_nonzero(values == padding_value(scan.data))
    return inside & unpadded(image) if padded > _PADDED_SHARE_OF_MASK * values.size else inside
