"""Registration, rigid between scans and affine to the template, as a command and as a step."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import LPS_TO_RAS, Grid, rms_shift
from mrviewer.core.result import Measure, Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Placement:
    """`transform` (4×4, RAS) takes a point of the fixed scan to the moving one. None is no move."""

    transform: Array | None
    shift_mm: float = 0.0
    degrees: float = 0.0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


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
    warnings = (doubt,) if found.marginal else ()
    partner = fixed.name + (" within the slice plane" if found.in_plane else "")
    if not found.moved:
        note = f"{moving.name} was already aligned with {partner}, and was not moved."
        return Placement(None, notes=(note,), warnings=warnings)
    note = (
        f"{moving.name} was aligned with {partner}:"
        f" it moved {found.shift_mm:.1f} mm and turned {found.degrees:.1f}°."
    )
    return Placement(found.transform, found.shift_mm, found.degrees, (note,), warnings)


def template_pose(scan: Volume, task: Task) -> Array:
    """The affine (4×4, RAS) that takes a point of the template to the same anatomy in `scan`, or refuse."""
    from mrviewer.algorithms.brain.extract import find_brain

    if (found := find_brain(scan, task)) is None:
        raise InputError(
            f"{scan.origin}: it could not be aligned with the template: no brain was recognised in it."
            " The template needs a head or a brain, in a slab at least 30 mm thick."
        )
    return found[1].pose


class Register(Analysis):
    """Align one scan with another of the same subject, or with the template."""

    command = "register"

    moving: Annotated[Image, Use.POSITIONAL, Field(title="Scan to move", description="The scan to align.")]
    fixed: Annotated[
        Image | Literal["template"],
        Use.POSITIONAL,
        Field(
            title="Reference scan",
            description="The scan that stays where it is; or the word template, for an affine to MNI space.",
        ),
    ]
    mask: Annotated[
        Region | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(
            description="Match this region of the reference scan instead of its brain."
            " With the template, it is the brain."
        ),
    ] = None
    aligned: Annotated[
        bool,
        Use.EXPERT,
        Field(title="Already aligned", description="Trust the scans' positions, and only resample."),
    ] = False

    def compute(self, task: Task) -> Result:
        require_3d(self.moving)
        require_contrast(self.moving)
        if not isinstance(self.fixed, Volume):
            return self._to_template(task)
        require_3d(self.fixed)
        require_contrast(self.fixed)
        require_overlap(self.moving, self.fixed)
        placed = Placement(None, notes=(f"{self.moving.name} was placed by its header alone.",))
        if not self.aligned:
            focus = self._focus(self.fixed, task.stage("Finding the brain", 0, 0.55))
            placed = place(self.moving, self.fixed, focus, task.stage("Aligning", 0.55, 0.95))
        return self._result(placed, self.fixed.grid, task)

    def _focus(self, fixed: Volume, task: Task) -> Volume | None:
        from mrviewer.algorithms.brain.extract import extract_brain

        grid = fixed.grid.canonical
        if self.mask is not None:
            return Volume(region_voxels(self.mask, grid, task), grid)
        brain = extract_brain(fixed, False, task)
        return Volume(brain.mask, grid) if brain.basis == "brain" else None

    def _to_template(self, task: Task) -> Result:
        from mrviewer.algorithms.template import template

        scan, brain = self.moving, template()
        if self.mask is not None:
            scan = replace(scan, data=np.where(region_voxels(self.mask, scan.grid, task), scan.data, 0))
        if self.aligned:
            require_overlap(scan, brain.t1)
        pose = np.eye(4) if self.aligned else template_pose(scan, task.stage("Finding the brain", 0, 0.9))
        points = brain.grid.to_world(4 * np.argwhere(brain.mask.data[::4, ::4, ::4]))
        shift = rms_shift(pose, points)
        left, sizes, right = np.linalg.svd(pose[:3, :3])
        degrees = float(np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1))))
        means = "its header alone" if self.aligned else "an affine"
        note = f"{scan.name} was placed on the ICBM152 2009a template by {means}."
        result = self._result(Placement(pose, shift, degrees, (note,)), brain.grid, task)
        scale = Measure("Volume, relative to the template's", float(sizes.prod()))
        return replace(
            result,
            maps=result.maps | {"template": brain.t1},
            measures=result.measures | {"volume_ratio": scale},
        )

    def _result(self, placed: Placement, grid: Grid, task: Task) -> Result:
        from mrviewer.algorithms.geometry.resample import resample

        data = grid.from_canonical(resample(self.moving, grid.canonical, task, transform=placed.transform))
        if self.moving.kind not in ("p", "parameter"):
            data = np.where(np.isnan(data), np.float32(0), data)
        registered = replace(
            self.moving, data=data, grid=grid, name=f"{self.moving.name} aligned", source=None, warnings=()
        )
        pose = np.eye(4) if placed.transform is None else placed.transform
        return Result(
            maps={"registered": registered},
            measures={
                "shift_mm": Measure("Movement", placed.shift_mm, "mm"),
                "rotation_degrees": Measure("Rotation", placed.degrees, "degrees"),
            },
            documents={"transform.tfm": _transform_file(pose)},
            notes=placed.notes,
            warnings=placed.warnings,
            details=placed,
        )


def _transform_file(pose: Array) -> str:
    """The text of an ITK `.tfm` file, which maps fixed points to moving ones in LPS millimetres."""
    lps = LPS_TO_RAS @ pose @ LPS_TO_RAS
    parameters = " ".join(repr(float(value)) for value in (*lps[:3, :3].ravel(), *lps[:3, 3]))
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n"
    )
