"""Registration, rigid between scans and affine to the template, as a command."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.alignment import Placement, place, template_pose
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.core.arrays import Array
from mrviewer.core.grid import LPS_TO_RAS, Grid, rms_shift
from mrviewer.core.result import Measure, Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FOCUS_MM = 2.0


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
        from mrviewer.algorithms.brain.extract import extract_brain, has_room_for_a_brain
        from mrviewer.algorithms.geometry.pyramid import shrink

        if self.mask is not None:
            return Volume(region_voxels(self.mask, fixed.grid.canonical, task), fixed.grid.canonical)
        if not has_room_for_a_brain(fixed.grid):
            return None
        small = shrink(fixed, _FOCUS_MM, task)
        brain = extract_brain(small, False, task)
        return Volume(brain.mask, small.grid) if brain.basis == "brain" else None

    def _to_template(self, task: Task) -> Result:
        from mrviewer.algorithms.template import template

        scan, brain = self.moving, template()
        if self.mask is not None:
            scan = replace(scan, data=np.where(region_voxels(self.mask, scan.grid, task), scan.data, 0))
        if self.aligned:
            require_overlap(scan, brain.t1)
        pose = np.eye(4) if self.aligned else template_pose(scan, task.stage("Finding the brain", 0, 0.9))
        points = brain.grid.to_world(4 * np.argwhere(brain.mask.data[::4, ::4, ::4]))
        means = "its header alone" if self.aligned else "an affine"
        note = f"{scan.name} was placed on the ICBM152 2009a template by {means}."
        result = self._result(Placement(pose, rms_shift(pose, points), (note,)), brain.grid, task)
        scale = Measure("Volume, relative to the template's", float(np.linalg.det(pose)))
        return replace(
            result,
            maps=result.maps | {"template": brain.t1},
            measures=result.measures | {"volume_ratio": scale},
        )

    def _result(self, placed: Placement, grid: Grid, task: Task) -> Result:
        from mrviewer.algorithms.geometry.resample import resample

        data = grid.from_canonical(resample(self.moving, grid.canonical, task, transform=placed.transform))
        if self.moving.kind not in ("p", "parameter") and (missing := np.isnan(data)).any():
            data = np.where(missing, np.float32(0), data)
        registered = replace(
            self.moving, data=data, grid=grid, name=f"{self.moving.name} aligned", source=None, warnings=()
        )
        return Result(
            maps={"registered": registered},
            measures={
                "shift_mm": Measure("Movement", placed.shift_mm, "mm"),
                "rotation_degrees": Measure("Rotation", placed.degrees, "degrees"),
            },
            documents={"transform.tfm": _transform_file(placed.pose)},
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
