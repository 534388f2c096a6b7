"""The slow part of `segment` and `compare-priors`: preparing the scans and fitting the densities."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.tissues import CSF, GM, WM
from mrviewer.analyses.base import Analysis, DocumentFile, Image, Region, TableFile, Use
from mrviewer.analyses.steps.checks import identical, region_voxels
from mrviewer.analyses.steps.prepare import AlignedField, Extent, MaskField, Prepared, prepare
from mrviewer.core.arrays import Array, Mask, Vector
from mrviewer.core.errors import InputError
from mrviewer.core.harmless_names import harmless_part
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Document, Table, folded
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.tissue.segmentation import Segmentation

PriorsChoice = Literal["fitted", "equal"] | TableFile | DocumentFile
PriorsSource = str | Table | Document | Roi | Volume

# A tissue is all but removed when its prior falls to this part of what the whole mask gives it.
_ALL_BUT_REMOVED = 0.1
_BARELY_APART_SD, _FAIRLY_APART_SD = 2.0, 3.0
_FEWEST_VOXELS = 500
_MOST_UNEXPLAINED = 0.2


@dataclass(frozen=True, eq=False)
class Glance:
    """A quick answer during a drag: maps at the voxels `indices` (3, n) of the canonical grid alone.

    The figures in `result` are estimates from a sample.
    """

    indices: Array
    values: dict[str, Array]
    result: Result


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that does not depend on the priors asked for."""

    prepared: Prepared
    plan: Plan
    segmentation: "Segmentation"

    @property
    def contrasts(self) -> tuple[str, ...]:
        return tuple(scan.name for scan in self.prepared.scans)

    @property
    def outputs(self) -> dict[str, str]:
        """The name of each row of fractions, by its key."""
        tissues = self.plan.tissues
        return dict(zip((*tissues.keys, "outlier"), (*tissues.names, "Unexplained"), strict=True))

    @cached_property
    def scans(self) -> tuple[Volume, ...]:
        """The contrasts, aligned and with shading removed; NaN outside the mask."""
        found = self.segmentation
        images = (found.voxels.scatter(values, np.nan, Task()) for values in found.corrected(slice(None)))
        return tuple(map(self.prepared.volume, images, self.contrasts))

    def shading(self, task: Task) -> dict[str, Volume]:
        if (shading := self.segmentation.learnt.shading) is None:
            return {}
        return {
            f"shading_{at + 1}": self.prepared.volume(
                shading.image(at, task), f"Shading of {name}", kind="parameter", unit="gain"
            )
            for at, name in enumerate(self.contrasts)
        }

    @cached_property
    def mask(self) -> Mask:
        """In the order of an ROI's mask, with which each frame of a drag combines it."""
        return np.ascontiguousarray(self.prepared.mask)

    def planes_through(self, point: Vector) -> tuple[Array, Array]:
        """The indices (3, n) and places in the list of the voxels in the three slices through a point."""
        grid, planes = self.prepared.grid, []
        index = np.clip(np.floor(grid.to_voxel(point) + 0.5), 0, np.array(grid.shape) - 1).astype(int)
        for axis, at in enumerate(index):
            planes.append(np.insert(np.nonzero(np.moveaxis(self.mask, axis, 0)[at]), axis, at, axis=0))
        indices = np.hstack(planes)
        return indices, self.segmentation.voxels.places(indices)

    def under(self, source: PriorsSource, task: Task) -> tuple[Mixture, Mask | None, tuple[str, ...]]:
        """The model with a `source`'s priors, any region behind them, and warnings of what they suppress."""
        from mrviewer.analyses.steps.tissue_files import read_priors

        found, region = self.segmentation, None
        if isinstance(source, str):
            return (found.with_equal_priors() if source == "equal" else found.model), region, ()
        whole = found.described(found.model)
        if isinstance(source, Table | Document):
            model = found.with_table(read_priors(source, whole))
        else:
            region = region_voxels(source, self.prepared.grid, task, self.mask)
            model = found.with_priors_from(region)
        warnings = tuple(
            f"{name} is all but absent from {source.name or 'the table'} ({share:.1%}, against {usual:.0%} of"
            " the whole mask), so these priors suppress it everywhere."
            for name, share, usual in zip(
                whole.names, found.described(model).shares, whole.shares, strict=True
            )
            if share < _ALL_BUT_REMOVED * usual
        )
        return model, region, warnings

    @property
    def notes(self) -> tuple[str, ...]:
        learnt, notes = self.segmentation.learnt, list(self.prepared.notes)
        if learnt.warp is not None:
            notes.append("The template's grey and white matter served as a weak guide.")
        if learnt.recovered and self.plan.spatial:
            notes.append(
                "A first fit was implausible, so the usual proportions of grey and white matter guided it."
            )
        if self.plan.saved is not None:
            pairs = ", ".join(
                f"{name} is {at + 1}" for name, at in zip(self.contrasts, learnt.order, strict=True)
            )
            notes.append(
                f"The saved densities were kept, at these scans' gains. Of their contrasts, {pairs}."
            )
        return tuple(notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        learnt, model = self.segmentation.learnt, self.segmentation.model
        apart, doubts = model.separations, list(self.prepared.warnings)
        if not model.has_brain:
            return tuple(doubts)
        if learnt.recovered and not self.plan.spatial:
            doubts.append(
                "With each tissue free to spread, one of grey and white matter swallowed the other, so they"
                " were given one covariance. Using neighbours is more reliable on scans like these."
            )
        elif apart[GM, WM] < (_FAIRLY_APART_SD if learnt.recovered else _BARELY_APART_SD):
            doubts.append(
                "Grey and white matter are hard to tell apart in these scans, so only their sum is"
                " reliable. Another contrast usually helps, and a T1 most."
            )
        if not learnt.surely_named:
            doubts.append(
                "The anatomy in the mask does not settle which is grey and which white matter:"
                " check the maps."
            )
        if min(apart[CSF, GM], apart[CSF, WM]) < _BARELY_APART_SD:
            doubts.append(
                "CSF is hard to tell from the brain's tissue in these scans, so its map is unreliable."
            )
        return tuple(doubts)


def misfit(unexplained: float) -> tuple[str, ...]:
    """A warning if this share of the mask is too much to be lesions and the mask's edge."""
    doubt = (
        f"The model leaves {unexplained:.0%} of the mask unexplained, so it does not describe these scans."
    )
    return (doubt,) if unexplained > _MOST_UNEXPLAINED else ()


class TissueAnalysis(Analysis):
    """The fields that decide the densities."""

    scans: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Field(
            min_length=1,
            max_length=6,
            description="One to six contrasts of one head, in any order. Maps are on the first one's grid.",
        ),
    ]
    tissues: Annotated[
        Literal["brain", "head"] | TableFile | DocumentFile,
        Field(
            description="CSF, grey and white matter; the head adds air and bone, soft tissue and fat."
            " Or a table of your own tissues, or a saved model.json."
        ),
    ] = "brain"
    seed_rois: Annotated[
        tuple[Region, ...],
        Use.EXPERT,
        Field(title="Seed ROIs", description="Hold a tissue's mean at what each of these regions shows."),
    ] = ()
    seed_tissues: Annotated[
        tuple[str, ...],
        Use.EXPERT,
        Field(
            description="The tissue in each seed ROI, if not the ROI's own name. A new name adds a tissue."
        ),
    ] = ()
    mask: MaskField = None
    aligned: AlignedField = False
    spatial: Annotated[
        bool,
        Use.EXPERT,
        Field(
            title="Use neighbours and the atlas",
            description="Let a voxel's surroundings help decide what it holds."
            " Without them, the model is the paper's.",
        ),
    ] = True
    shading: Annotated[
        bool,
        Use.EXPERT,
        Field(title="Correct shading", description="Remove slow changes in brightness across each scan."),
    ] = True

    def fitted(self, task: Task) -> Fitted:
        if self.seed_tissues and len(self.seed_tissues) != len(self.seed_rois):
            raise InputError("Seed tissues: name one tissue for each seed ROI.")
        # A tissue's name reaches the outputs, and a file may be named after the patient.
        names = self.seed_tissues or [
            (harmless_part(roi.name) or f"Seed {number}") if getattr(roi, "source", None) else roi.name
            for number, roi in enumerate(self.seed_rois, 1)
        ]
        seeds = tuple(zip(names, self.seed_rois, strict=True))
        return task.reuse(
            _fit, self.scans, self.mask, self.aligned, self.tissues, seeds, self.spatial, self.shading
        )

    def glance(self, point: Vector, task: Task) -> Glance:
        """The maps in the slices through a world point, which cost a small part of `compute`'s time."""
        raise NotImplementedError


def _fit(
    scans: tuple[Volume, ...],
    mask: Roi | Volume | None,
    aligned: bool,
    tissues: str | Table | Document,
    seeds: tuple[tuple[str, Roi | Volume], ...],
    spatial: bool,
    shading: bool,
    task: Task,
) -> Fitted:
    from mrviewer.algorithms.tissue.segmentation import segment
    from mrviewer.analyses.steps.tissue_files import read_plan, tissue_name

    plan = read_plan(tissues, [scan.name for scan in scans], [tissue_name(name) for name, _ in seeds])
    prepared, cavity = task.reuse(_prepare, scans, mask, aligned, plan.tissues.has_scalp)
    regions: dict[int, Mask] = {}
    for name, roi in seeds:
        tissue = [*map(folded, plan.tissues.names)].index(folded(tissue_name(name)))
        regions[tissue] = region_voxels(roi, prepared.grid, task, prepared.mask) | regions.get(tissue, False)
    plan = replace(plan, seeds=regions, cavity=cavity, pose=prepared.pose, spatial=spatial, shading=shading)
    stage = task.stage("Fitting the model", 0.5, 0.9)
    return Fitted(prepared, plan, segment(prepared.images, prepared.mask, prepared.grid, plan, stage))


def _prepare(
    scans: tuple[Volume, ...], mask: Roi | Volume | None, aligned: bool, head: bool, task: Task
) -> tuple[Prepared, Mask | None]:
    """The scans on one grid; and for a head, the cavity of its skull."""
    for earlier, scan in combinations(scans, 2):
        if identical(earlier, scan):
            raise InputError(f"{scan.origin}: it repeats {earlier.origin}. Give each contrast once.")
    extent: Extent = "everything" if head else "intracranial"
    prepared = prepare(scans, mask, aligned, extent, task.stage("Preparing", 0, 0.4))
    prepared.require_enough(_FEWEST_VOXELS, mask)
    if not head:
        return prepared, None
    placed = (scans[0], *(Volume(image, prepared.grid) for image in prepared.images[1:]))
    skull = prepare(placed, None, True, "intracranial", task.stage("Finding the skull", 0.4, 0.5))
    cavity = skull.mask & prepared.mask
    within = np.count_nonzero(cavity)
    if min(within, np.count_nonzero(prepared.mask) - within) < _FEWEST_VOXELS:
        raise InputError(
            f"{scans[0].origin}: no brain within a scalp was found, which the head's tissues need."
        )
    return replace(prepared, pose=skull.pose), cavity
