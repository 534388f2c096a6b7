"""Aligning a scan with another or with the template, and what to tell the user about it."""

from dataclasses import dataclass

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Placement:
    """`transform` (4×4, RAS) takes a point of the fixed scan to the moving one. None is no move."""

    transform: Array | None
    shift_mm: float = 0.0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def pose(self) -> Array:
        return np.eye(4) if self.transform is None else self.transform

    @property
    def degrees(self) -> float:
        """How far it turns, any stretch aside."""
        left, _, right = np.linalg.svd(self.pose[:3, :3])
        return float(np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1))))


def place(moving: Volume, fixed: Volume, focus: Volume | None, task: Task) -> Placement:
    """Align `moving` with the part of `fixed` in the mask `focus`, or refuse."""
    from mrviewer.algorithms.geometry.rigid import align, can_align

    if not (can_align(moving.grid) and can_align(fixed.grid)):
        note = f"{moving.name} and {fixed.name} have too few voxels to align, and were left where they are."
        return Placement(None, notes=(note,))
    found = align(moving, fixed, task, focus)
    if not found.trusted:
        cause = "their anatomy differs" if found.related else "they show nothing in common"
        raise InputError(
            f"{moving.origin}: it could not be aligned with {fixed.origin}: {cause}."
            " Check that both are scans of the same subject. If they are in place already, an analysis can"
            ' skip this step: "Already aligned" (--aligned).'
        )
    doubt = f"{moving.name} matches {fixed.name} only roughly. Check the alignment by eye."
    warnings = (doubt,) if found.rough else ()
    partner = fixed.name + (" within the slice plane" if found.in_plane else "")
    if not found.moved:
        note = f"{moving.name} was already aligned with {partner}, and was not moved."
        return Placement(None, notes=(note,), warnings=warnings)
    move = f"moved {found.shift_mm:.1f} mm and turned {Placement(found.transform).degrees:.1f}°"
    note = f"{moving.name} was aligned with {partner}: it {move}."
    return Placement(found.transform, found.shift_mm, (note,), warnings)


def template_pose(scan: Volume, task: Task) -> Array:
    """The affine (4×4, RAS) that takes a point of the template to the same anatomy in `scan`, or refuse."""
    from mrviewer.algorithms.brain.extract import find_brain

    if (found := find_brain(scan, task)) is None:
        raise InputError(
            f"{scan.origin}: it could not be aligned with the template: no brain was recognised in it."
            " The template needs a head or a brain, in a slab at least 30 mm thick."
        )
    return found[1].pose
