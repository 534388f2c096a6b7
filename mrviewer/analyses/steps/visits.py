"""The inputs and the preparation that `subtract` and `sensitivity` share."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image
from mrviewer.analyses.steps.alignment import template_pose
from mrviewer.analyses.steps.findings import SignificanceField
from mrviewer.analyses.steps.prepare import AlignedField, MaskField, Prepared, prepare
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.change.equal_blur import Scan
    from mrviewer.algorithms.change.filters import Filters
    from mrviewer.algorithms.geometry.voxels import Voxels

USUAL_SIGNIFICANCE = 0.05
_LEAST_VOXELS = 400
# With no template to go by, every voxel is treated like the border of white matter.
_UNKNOWN_WHITE = 0.7


@dataclass(frozen=True, eq=False)
class Visits:
    """Aligned scans. `white` lists the prior chance of white matter for the `voxels` of the mask."""

    prepared: Prepared
    voxels: "Voxels"
    before: tuple["Scan", ...]
    after: tuple["Scan", ...]
    white: Array
    has_template: bool

    def filters(self, task: Task) -> "Filters":
        from mrviewer.algorithms.change.filters import Filters

        return Filters(self.voxels, self.prepared.grid.spacing, task)


class TwoVisits(Analysis):
    before: Annotated[
        tuple[Image, ...],
        Field(min_length=1, description="The earlier scans, one for each contrast, the most telling first."),
    ]
    after: Annotated[
        tuple[Image, ...],
        Field(min_length=1, description="The later scans, in the same order. The maps lie on the first."),
    ]
    significance: SignificanceField = USUAL_SIGNIFICANCE
    mask: MaskField = None
    aligned: AlignedField = False

    def visits(self, task: Task) -> Visits:
        if len(self.before) != len(self.after):
            raise InputError(
                f"{max(self.before, self.after, key=len)[-1].origin}: it has no partner. There are "
                f"{len(self.before)} scans before and {len(self.after)} after; "
                "give the same contrasts for both."
            )
        prepared = task.reuse(prepare, (*self.after, *self.before), self.mask, self.aligned, "brain")
        return task.reuse(_gather, prepared, self.mask)


def _gather(prepared: Prepared, region: Roi | Volume | None, task: Task) -> Visits:
    """`prepared` holds the later scans, then the earlier ones."""
    from mrviewer.algorithms.brain.atlas import atlas
    from mrviewer.algorithms.change.equal_blur import Scan
    from mrviewer.algorithms.geometry.resample import resample
    from mrviewer.algorithms.geometry.voxels import Voxels

    grid = prepared.grid
    scans = tuple(
        Scan(image, scan.grid.canonical.inverse @ (np.eye(4) if move is None else move) @ grid.affine)
        for scan, image, move in zip(prepared.scans, prepared.images, prepared.transforms, strict=True)
    )
    for scan, source in zip(scans, prepared.scans, strict=True):
        prepared = replace(prepared, mask=scan.measured(prepared.mask, source.grid.canonical.shape))
        prepared.require_enough(_LEAST_VOXELS, region)
    voxels = Voxels.of(prepared.mask)
    if (pose := _pose(prepared, task)) is None:
        white = np.full(len(voxels), _UNKNOWN_WHITE, np.float32)
    else:
        prior = resample(atlas().white, grid.cropped(voxels.box), task, transform=np.linalg.inv(pose))
        white = np.fmax(prior[voxels.inside[1:-1, 1:-1, 1:-1]], 0)
    count = len(scans) // 2
    return Visits(prepared, voxels, scans[count:], scans[:count], white, pose is not None)


def _pose(prepared: Prepared, task: Task) -> Array | None:
    if prepared.pose is not None or prepared.basis in ("foreground", "skull"):
        return prepared.pose
    try:
        return template_pose(prepared.scans[0], task.stage("Finding the white matter", 1, 1))
    except InputError:
        return None
