"""CSF in twelve standard boxes inside the skull (the paper's section 3)."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.algorithms.atrophy import profile as profiles
from mrviewer.algorithms.atrophy.boxes import BOXES, measure_boxes
from mrviewer.algorithms.atrophy.profile import BOX_KEYS, KEYS
from mrviewer.algorithms.tissue.tissues import CSF
from mrviewer.analyses.base import Analysis, Image, Region, TableFile, Use
from mrviewer.analyses.segment import Segment
from mrviewer.analyses.steps.alignment import template_pose
from mrviewer.analyses.steps.prepare import AlignedField, Prepared
from mrviewer.analyses.steps.reference import BOX_AXIS, BOX_LETTERS, Reference, read_reference
from mrviewer.analyses.steps.stakes import table_of
from mrviewer.analyses.steps.tissue_fit import Fitted, misfit
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_NAMES = tuple(key.replace("_", " ").capitalize() for key in KEYS)
_LEAST_IN_VIEW, _NEARLY_ALL = 0.6, 0.95
_LIKE_WITH_LIKE = "CSF volumes depend on the contrasts, so compare only profiles made from the same ones."
_LEAST_CSF = 0.02
_ROOT_ML = "√ml"


@dataclass(frozen=True, eq=False)
class _Boxes:
    """The slow part, which does not depend on age or reference. `found` holds its maps and remarks."""

    csf_ml: Array
    intracranial_ml: Array
    in_view: Array
    found: Result


class Atrophy(Analysis):
    """Measure CSF in twelve standard boxes, corrected for head size and age."""

    command = "atrophy"

    scans: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Field(
            min_length=1,
            max_length=6,
            description="One to six contrasts of one head, with its skull. Maps are on the first one's grid.",
        ),
    ]
    age: Annotated[float, Field(ge=0, le=120, title="Age (years)", description="The age at the scan.")]
    reference: Annotated[
        TableFile | None,
        Field(description="A cohort to compare with: a table with a column of ages and the twelve values."),
    ] = None
    label: Annotated[
        str | None,
        Field(
            title="Class", description="The reference's column of classes, if not everyone in it is normal."
        ),
    ] = None
    normal: Annotated[str | None, Field(description="The reference's class to compare with.")] = None
    mask: Annotated[
        Region | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(description="The inside of the skull, instead of the automatic mask."),
    ] = None
    aligned: AlignedField = False

    def compute(self, task: Task) -> Result:
        reference = (
            read_reference(self.reference, self.label, self.normal, self.age) if self.reference else None
        )
        boxes = task.reuse(_measure, self.scans, self.mask, self.aligned)
        intracranial_ml = float((boxes.intracranial_ml / boxes.in_view).sum())
        corrected = profiles.corrected(boxes.csf_ml / boxes.in_view, intracranial_ml, self.age)
        values = profiles.profile(corrected)
        twelve = {
            "box": BOX_KEYS,
            "label": range(1, 13),
            "csf_ml": boxes.csf_ml.tolist(),
            "intracranial_ml": boxes.intracranial_ml.tolist(),
            "in_view": boxes.in_view.tolist(),
            "corrected_ml": corrected.tolist(),
            "value": values[:12].tolist(),
        }
        five = {"variable": KEYS[12:], "value": values[12:].tolist()}
        for name, column in reference.against(values).items() if reference else ():
            twelve[name], five[name] = column[:12], column[12:]
        named = list(zip(KEYS, _NAMES, values.tolist(), strict=True))
        measures = {
            "csf_ml": Measure("CSF", float(boxes.csf_ml.sum()), "ml"),
            "intracranial_ml": Measure("Inside the skull", intracranial_ml, "ml"),
            **{key: Measure(name, value, _ROOT_ML) for key, name, value in (*named[12:], *named[:12])},
        }
        case = Table(
            ("case", "age", *KEYS), ((self.scans[0].name, self.age, *values.tolist()),), name="Atrophy case"
        )
        return replace(
            boxes.found,
            measures=measures,
            tables={"profile": table_of(twelve), "reduced": table_of(five), "case": case},
            charts=_charts(values, reference),
            notes=(
                self._correction(),
                _LIKE_WITH_LIKE,
                *(reference.notes if reference else ()),
                *boxes.found.notes,
            ),
            warnings=(*(reference.warnings if reference else ()), *boxes.found.warnings),
        )

    def _correction(self) -> str:
        return (
            f"Each value is the square root of a box's CSF, scaled to a skull of"
            f" {profiles.STANDARD_HEAD_ML:g} ml and divided by {float(profiles.ageing(self.age)):.3f} for"
            f" age. That is the typical {profiles.YEARLY_GROWTH:.0%} a year after {profiles.AGEING_FROM:g}"
            " given by Bromiley et al. (2003), not a figure fitted here."
        )


def _measure(scans: tuple[Volume, ...], mask: Roi | Volume | None, aligned: bool, task: Task) -> _Boxes:
    from mrviewer.algorithms.atrophy.placing import in_view, refined_pose
    from mrviewer.algorithms.geometry.masks import grown

    fitted = Segment(scans=scans, mask=mask, aligned=aligned).fitted(task.stage("Segmenting", 0, 0.8))
    first, prepared = scans[0], fitted.prepared
    pose, doubts = _first_pose(prepared, task.stage("Aligning the template", 0.75, 0.85))
    views = [(scan.grid.canonical, prepared.moved.get(scan, np.eye(4))) for scan in scans]
    covered = in_view(pose, views)
    doubts += _coverage(covered, first)
    task = task.stage("Measuring the boxes", 0.85, 1)
    csf, unexplained = _fluid(fitted, pose, task)
    inside = fitted.mask
    if prepared.basis == "brain":
        pose, reach = refined_pose(pose, csf, inside, views, task), grown(inside)
    else:  # A given outline is kept to, and may not be the skull's.
        csf, reach = csf * inside, inside
    (csf_ml, inside_ml), labels = measure_boxes((csf, inside), reach, prepared.grid, pose, task)
    if inside_ml.min() == 0:
        raise InputError(
            f"{(mask or first).origin}: the mask misses the {_NAMES[inside_ml.argmin()].lower()} box. It"
            " must be the whole inside of the skull."
        )
    if csf_ml.sum() < _LEAST_CSF * inside_ml.sum():
        raise InputError(
            f"{first.origin}: CSF cannot be told from brain in it. Add a T2- or T1-weighted scan."
        )
    if prepared.basis == "outline":
        doubts += (
            f"{first.name} has no skull, so the CSF around the brain may be gone and the head's size is"
            " unknown. Compare it only with scans stripped in the same way.",
        )
    # Doubts about telling grey from white matter do not touch the CSF.
    of_fit = (warning for warning in fitted.warnings if "white matter" not in warning)
    boxes = prepared.volume(labels, "Boxes", kind="labels", labels=dict(enumerate(_NAMES[: len(BOXES)], 1)))
    found = Result(
        {"boxes": boxes, "csf": prepared.volume(csf, "CSF", kind="fraction")},
        notes=fitted.notes,
        warnings=(*of_fit, *misfit(unexplained), *doubts),
        transforms=prepared.moved,
    )
    return _Boxes(csf_ml, inside_ml, covered, found)


def _first_pose(prepared: Prepared, task: Task) -> tuple[Array, tuple[str, ...]]:
    """Where the template lies, and any doubt about it."""
    from mrviewer.algorithms.atrophy.placing import pose_from_shape

    first = prepared.scans[0]
    try:
        return (template_pose(first, task) if prepared.pose is None else prepared.pose), ()
    except InputError:
        if prepared.basis == "foreground" or (pose := pose_from_shape(prepared.mask, prepared.grid)) is None:
            raise
    return pose, (
        f"{first.name} does not look like the template, so the boxes follow only the mask's shape and"
        " the header's axes. Check them by eye.",
    )


def _coverage(covered: Array, scan: Volume) -> tuple[str, ...]:
    """Refuse a scan that misses much of a box, and warn of one that misses a little."""
    least = f"{covered.min():.0%} of the {_NAMES[covered.argmin()].lower()} box"
    if covered.min() < _LEAST_IN_VIEW:
        raise InputError(f"{scan.origin}: only {least} was scanned. The boxes need the whole brain.")
    doubt = (
        f"Not all of the brain was scanned: {least}, for one. The values take what is missing of each box"
        " to be like the rest of it."
    )
    return (doubt,) if covered.min() < _NEARLY_ALL else ()


def _fluid(fitted: Fitted, pose: Array, task: Task) -> tuple[Array, float]:
    """An image of the CSF, and the share of the mask that the model left unexplained."""
    from mrviewer.algorithms.atrophy.fluid import completed, outside_white_matter

    found, prepared = fitted.segmentation, fitted.prepared
    fractions, voxels = found.fractions(found.model), found.voxels
    parts = task.map(lambda slab: fractions(slab.part)[[CSF, -1]], voxels.slabs, report=False)
    csf, unexplained = np.hstack(parts)
    missed = outside_white_matter(unexplained, voxels, prepared.grid, pose)
    image = completed(csf, missed, found.corrected(slice(None)), voxels, prepared.images, task)
    return image, float(unexplained.mean())


def _charts(values: Array, reference: Reference | None) -> dict[str, Chart]:
    if reference is not None:
        return reference.charts(values)
    own = Series("This head", tuple(range(12)), tuple(values[:12].tolist()), "bars")
    return {
        "profile_chart": Chart("The profile", BOX_AXIS, f"Corrected CSF ({_ROOT_ML})", (own,), BOX_LETTERS)
    }
