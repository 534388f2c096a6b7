"""Tissue fractions and volumes."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.tissues import BRAIN, CSF, GM, HEAD, WM, Tissues
from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import identical, region_voxels
from mrviewer.analyses.steps.prepare import AlignedField, MaskField, Prepared, prepare
from mrviewer.core.arrays import Mask
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.tissue.segmentation import Segmentation

_TISSUES = {"brain": BRAIN, "head": HEAD}
_UNEXPLAINED = "Unexplained"
# A tissue is all but removed when its prior falls to this part of what the whole mask gives it.
_ALL_BUT_REMOVED = 0.1
_BARELY_APART_SD = 2.0
_FEWEST_VOXELS = 500


@dataclass(frozen=True, eq=False)
class _Fitted:
    """The slow part of the work, which does not depend on the priors asked for."""

    prepared: Prepared
    segmentation: "Segmentation"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(scan.name for scan in self.prepared.scans)

    @cached_property
    def scans(self) -> tuple[Volume, ...]:
        return tuple(map(self.prepared.volume, self.segmentation.corrected_scans(), self.names))


@dataclass(frozen=True, eq=False)
class SegmentDetails:
    """`model` is the one behind the maps, in the units of `scans`."""

    model: Mixture
    _fitted: _Fitted

    @property
    def scans(self) -> tuple[Volume, ...]:
        """The contrasts, aligned and with shading removed; NaN outside the mask."""
        return self._fitted.scans


class Segment(Analysis):
    """Measure how much of each tissue every voxel holds."""

    command: ClassVar[str] = "segment"

    scans: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Field(
            min_length=1,
            max_length=6,
            description="One to six contrasts of one head, in any order. Maps are on the first one's grid.",
        ),
    ]
    prior_roi: Annotated[
        Region | None,
        Field(
            title="Prior ROI",
            description="Count how common each tissue is in this region, instead of in the whole mask.",
        ),
    ] = None
    tissues: Annotated[
        Literal["brain", "head"],
        Field(description="CSF, grey and white matter; the head adds air and bone, soft tissue and fat."),
    ] = "brain"
    priors: Annotated[
        Literal["fitted", "equal"],
        Field(description="Favour the tissues that are common here, or treat all as equally likely."),
    ] = "fitted"
    mask: MaskField = None
    aligned: AlignedField = False
    spatial: Annotated[
        bool,
        Use.EXPERT,
        Field(title="Use neighbours", description="Let a voxel's neighbours help decide what it holds."),
    ] = True
    shading: Annotated[
        bool,
        Use.EXPERT,
        Field(title="Correct shading", description="Remove slow changes in brightness across each scan."),
    ] = True

    def compute(self, task: Task) -> Result:
        fitted = task.reuse(
            _fit, self.scans, self.mask, self.aligned, self.tissues == "head", self.spatial, self.shading
        )
        prepared, found, tissues = fitted.prepared, fitted.segmentation, _TISSUES[self.tissues]
        task = task.stage("Drawing the maps", 0.9, 1)
        model, warnings = self._choose_priors(fitted, task)
        drawn = found.maps(model, task)
        keys, names = (*tissues.keys, "outlier"), (*tissues.names, _UNEXPLAINED)
        maps = {
            key: prepared.volume(values, name, kind="fraction")
            for key, name, values in zip(keys, names, drawn.contents, strict=True)
        }
        maps["labels"] = prepared.volume(
            drawn.labels, "Tissues", kind="labels", labels=dict(enumerate(names, 1))
        )
        volumes = (drawn.totals * prepared.grid.voxel_ml).tolist()
        model = found.described(model)
        return Result(
            maps=maps,
            measures={
                f"{key}_ml": Measure(name, ml, "ml")
                for key, name, ml in zip(keys, names, volumes, strict=True)
            },
            tables={
                "volumes": Table(
                    ("tissue", "ml", "percent"),
                    tuple(
                        (name, ml, 100 * ml / sum(volumes)) for name, ml in zip(names, volumes, strict=True)
                    ),
                ),
                "priors": Table(
                    ("tissue", *model.names),
                    tuple((name, *row) for name, row in zip(model.names, model.priors.tolist(), strict=True)),
                ),
            },
            documents={"model.json": _describe(model, tissues, fitted.names)},
            notes=prepared.notes,
            transforms=prepared.moved,
            warnings=(*prepared.warnings, *_doubts(found), *warnings),
            details=SegmentDetails(model, fitted),
        )

    def _choose_priors(self, fitted: _Fitted, task: Task) -> tuple[Mixture, tuple[str, ...]]:
        found, roi = fitted.segmentation, self.prior_roi
        if self.priors == "equal":
            unused = (f"{roi.origin} was not used, because the priors are equal.",) if roi else ()
            return found.with_equal_priors(), unused
        if roi is None:
            return found.model, ()
        model = found.with_priors_from(
            region_voxels(roi, fitted.prepared.grid, task, found.voxels.mask), task
        )
        local, whole = found.described(model), found.described(found.model)
        return model, tuple(
            f"{name} is all but absent from {roi.origin} ({share:.1%}, against {usual:.0%} of the whole"
            " mask), so these priors suppress it everywhere."
            for name, share, usual in zip(local.names, local.shares, whole.shares, strict=True)
            if share < _ALL_BUT_REMOVED * usual
        )


def _fit(
    scans: tuple[Volume, ...],
    mask: Roi | Volume | None,
    aligned: bool,
    head: bool,
    spatial: bool,
    shading: bool,
    task: Task,
) -> _Fitted:
    from mrviewer.algorithms.tissue.segmentation import segment

    for earlier, scan in combinations(scans, 2):
        if identical(earlier, scan):
            raise InputError(f"{scan.origin}: it repeats {earlier.origin}. Give each contrast once.")
    prepared = prepare(
        scans, mask, aligned, "everything" if head else "intracranial", task.stage("Preparing", 0, 0.4)
    )
    prepared.require_enough(_FEWEST_VOXELS, mask)
    cavity = _find_cavity(scans[0], prepared, task.stage("Finding the skull", 0.4, 0.5)) if head else None
    found = segment(
        prepared.images,
        prepared.mask,
        prepared.grid.spacing,
        task.stage("Fitting the model", 0.5, 0.9),
        cavity=cavity,
        spatial=spatial,
        shading=shading,
    )
    return _Fitted(prepared, found)


def _find_cavity(scan: Volume, prepared: Prepared, task: Task) -> Mask:
    cavity = prepare((scan,), None, True, "intracranial", task).mask & prepared.mask
    within = np.count_nonzero(cavity)
    if min(within, np.count_nonzero(prepared.mask) - within) < _FEWEST_VOXELS:
        raise InputError(f"{scan.origin}: no brain within a scalp was found, which the head's tissues need.")
    return cavity


def _doubts(found: "Segmentation") -> tuple[str, ...]:
    apart = found.model.separations
    doubts = []
    if found.recovered or apart[GM, WM] < _BARELY_APART_SD:
        held = " so their usual proportions were assumed, and" if found.recovered else " so"
        doubts.append(
            f"Grey and white matter are hard to tell apart in these scans,{held} only their sum is reliable."
            " Adding a T1-weighted scan usually helps."
        )
    if not found.surely_named:
        doubts.append(
            "The anatomy in the mask does not settle which is grey and which white matter: check the maps."
        )
    if min(apart[CSF, GM], apart[CSF, WM]) < _BARELY_APART_SD:
        doubts.append("CSF is hard to tell from the brain's tissue in these scans, so its map is unreliable.")
    return tuple(doubts)


def _describe(model: Mixture, tissues: Tissues, contrasts: tuple[str, ...]) -> str:
    described = {
        "tissues": tissues.keys,
        "names": model.names,
        "contrasts": contrasts,
        "means": model.means.tolist(),
        "covariances": model.covariances.tolist(),
        "priors": model.priors.tolist(),
        "outlier_prior": model.outlier_prior,
        "outlier_box": model.outlier_box.tolist(),
    }
    return json.dumps(described, indent=2) + "\n"
