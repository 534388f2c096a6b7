"""Tissue fractions and volumes."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.tissues import BRAIN, HEAD, Tissues
from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.checks import region_voxels
from mrviewer.analyses.prepare import AlignedField, MaskField, Prepared, prepare
from mrviewer.core.result import Measure, Result, Table
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.tissue.segmentation import Segmentation

_TISSUES = {"brain": BRAIN, "head": HEAD}
_UNEXPLAINED = "Unexplained"
# A tissue is all but removed when its prior falls to this part of what the whole mask gives it.
_ALL_BUT_REMOVED = 0.1


@dataclass(frozen=True, eq=False)
class _Fitted:
    """The slow part of the work, which does not depend on the priors asked for."""

    names: tuple[str, ...]
    prepared: Prepared
    segmentation: "Segmentation"

    @cached_property
    def scans(self) -> tuple[Volume, ...]:
        found = self.segmentation
        return tuple(
            self.prepared.volume(found.place(values * np.float32(scale), np.nan), name)
            for name, values, scale in zip(self.names, found.values, found.scale, strict=True)
        )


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
            _fit, self.scans, self.mask, self.aligned, self.tissues, self.spatial, self.shading
        )
        prepared, found, tissues = fitted.prepared, fitted.segmentation, _TISSUES[self.tissues]
        task = task.stage("Drawing the maps", 0.9, 1)
        model, warnings = self._choose_priors(fitted, task)
        fractions = found.fractions(model, task)
        keys, names = (*tissues.keys, "outlier"), (*tissues.names, _UNEXPLAINED)
        maps = {
            key: prepared.volume(found.place(values), name, kind="fraction")
            for key, name, values in zip(keys, names, fractions, strict=True)
        }
        labels = found.place((fractions.argmax(axis=0) + 1).astype(np.uint8))
        maps["labels"] = prepared.volume(labels, "Tissues", kind="labels", labels=dict(enumerate(names, 1)))
        volumes = (fractions.sum(axis=1, dtype=float) * prepared.grid.voxel_ml).tolist()
        model = found.in_scan_units(model)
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
            warnings=warnings,
            details=SegmentDetails(model, fitted),
        )

    def _choose_priors(self, fitted: _Fitted, task: Task) -> tuple[Mixture, tuple[str, ...]]:
        found = fitted.segmentation
        whole = found.model
        if self.priors == "equal":
            # A pair has two entries in the table, and is one class.
            classes = (whole.priors > 0) * (1 + np.eye(len(whole.names)))
            unused = (
                (f"{self.prior_roi.origin} was not used, because the priors are equal.",)
                if self.prior_roi
                else ()
            )
            return whole.with_priors(classes), unused
        if self.prior_roi is None:
            return whole, ()
        model = found.priors_from(region_voxels(self.prior_roi, fitted.prepared.grid, task, found.mask), task)
        return model, tuple(
            f"{name} is all but absent from {self.prior_roi.origin} ({share:.1%}, against {usual:.0%} of the "
            "whole mask), so these priors suppress it everywhere."
            for name, share, usual in zip(model.names, model.shares, whole.shares, strict=True)
            if share < _ALL_BUT_REMOVED * usual
        )


def _fit(
    scans: tuple[Volume, ...],
    mask: Roi | Volume | None,
    aligned: bool,
    tissues: str,
    spatial: bool,
    shading: bool,
    task: Task,
) -> _Fitted:
    from mrviewer.algorithms.tissue.segmentation import segment

    head = tissues == "head"
    prepared = prepare(
        scans, mask, aligned, "everything" if head else "brain", task.stage("Preparing", 0, 0.4)
    )
    brain = None
    if head:
        brain = prepare(scans[:1], None, True, "intracranial", task.stage("Finding the brain", 0.4, 0.5)).mask
        brain = brain & prepared.mask
    stage = task.stage("Fitting the model", 0.5, 0.9)
    found = segment(prepared.images, prepared.mask, prepared.grid.spacing, brain, spatial, shading, stage)
    return _Fitted(tuple(scan.name for scan in scans), prepared, found)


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
