"""The inputs and the slow steps that `subtract` and `sensitivity` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image
from mrviewer.analyses.steps.findings import SignificanceField
from mrviewer.analyses.steps.placement import template_pose
from mrviewer.analyses.steps.prepare import AlignedField, MaskField, Prepared, prepare
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task

if TYPE_CHECKING:
    from mrviewer.algorithms.change.compare import Pair, Scan
    from mrviewer.algorithms.change.lattice import Lattice
    from mrviewer.algorithms.change.search import Finding

USUAL_SIGNIFICANCE = 0.05
_LEAST_VOXELS = 400
# With no template to go by, every voxel is treated like the border of white matter.
_UNKNOWN_WHITE = 0.7


@dataclass(frozen=True, eq=False)
class Visits:
    """Aligned scans as vectors over the mask. `white` is the prior chance of white matter."""

    prepared: Prepared
    lattice: "Lattice"
    before: tuple["Scan", ...]
    after: tuple["Scan", ...]
    white: Array
    has_template: bool


@dataclass(frozen=True, eq=False)
class Comparison:
    """`evidence` is unit normal where nothing changed, and `candidates` come strongest first."""

    visits: Visits
    pairs: tuple["Pair", ...]
    evidence: Array
    candidates: list["Finding"]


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
        prepared.require_enough(_LEAST_VOXELS, self.mask)
        return task.reuse(_gather, prepared)


def compare_visits(visits: Visits, task: Task) -> Comparison:
    from mrviewer.algorithms.change.compare import Pair, detect

    scans = zip(visits.before, visits.after, strict=True)
    matching = task.stage("Matching the scans", 0, 0.6)

    def match(scans: tuple["Scan", "Scan"]) -> Pair:
        return Pair.of(*scans, visits.white, visits.lattice, matching)

    # One contrast spreads its own work over the threads.
    pairs = matching.map(match, scans) if len(visits.after) > 1 else list(map(match, scans))
    evidence, candidates = detect(pairs, visits.white, visits.lattice, task.stage("Searching", 0.6, 1))
    return Comparison(visits, tuple(pairs), evidence.calibrated(), candidates)


def within_findings(candidates: Sequence["Finding"], significance: float, lattice: "Lattice") -> Mask:
    """For each entry of the lattice, whether it is in a significant finding."""
    inside = np.zeros(len(lattice), dtype=bool)
    for finding in candidates:
        if finding.p <= significance:
            inside[lattice.entries(finding.voxels)] = True
    return inside


def _gather(prepared: Prepared, task: Task) -> Visits:
    """`prepared` holds the later scans, then the earlier ones."""
    from mrviewer.algorithms.change.compare import Scan
    from mrviewer.algorithms.change.lattice import Lattice
    from mrviewer.algorithms.geometry.resample import resample
    from mrviewer.algorithms.template import template

    grid = prepared.grid
    lattice = Lattice.of(prepared.mask, grid.spacing)
    scans = tuple(
        Scan(
            lattice.gather(image),
            scan.grid.canonical.inverse @ (np.eye(4) if move is None else move) @ grid.affine,
        )
        for scan, image, move in zip(prepared.scans, prepared.images, prepared.transforms, strict=True)
    )
    white = np.full(len(lattice), _UNKNOWN_WHITE, np.float32)
    if (pose := _pose(prepared, task)) is not None:
        prior = resample(template().wm, grid, task, transform=np.linalg.inv(pose))
        white = np.nan_to_num(lattice.gather(prior))
    count = len(scans) // 2
    return Visits(prepared, lattice, scans[count:], scans[:count], white, pose is not None)


def _pose(prepared: Prepared, task: Task) -> Array | None:
    if prepared.pose is not None or prepared.basis in ("foreground", "skull"):
        return prepared.pose
    try:
        return template_pose(prepared.scans[0], task.stage("Finding the white matter", 1, 1))
    except InputError:
        return None
