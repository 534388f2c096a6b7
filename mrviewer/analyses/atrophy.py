"""CSF in twelve standard boxes inside the skull (the paper's section 3)."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mrviewer.algorithms.atrophy import profile as profiles
from mrviewer.algorithms.atrophy.boxes import BOXES, measure_boxes
from mrviewer.algorithms.atrophy.profile import BOX_KEYS, KEYS
from mrviewer.analyses.base import Analysis, Image, Region, TableFile, Use
from mrviewer.analyses.segment import Segment
from mrviewer.analyses.steps.placement import template_pose
from mrviewer.analyses.steps.prepare import AlignedField
from mrviewer.analyses.steps.reference import BOX_AXIS, BOX_LETTERS, Reference, read_reference
from mrviewer.analyses.steps.stakes import table_of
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

    command: ClassVar[str] = "atrophy"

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
    from mrviewer.algorithms.atrophy.fluid import completed, outside_white_matter
    from mrviewer.algorithms.atrophy.placing import in_view, pose_from_shape, refined_pose

    first = scans[0]
    tissues = Segment(scans=scans, mask=mask, aligned=aligned).compute(task.stage("Segmenting", 0, 0.85))
    prepared = tissues.details.prepared
    # Doubts about telling grey from white matter do not touch the CSF.
    warnings = [warning for warning in tissues.warnings if "white matter" not in warning]
    pose = prepared.pose
    try:
        if pose is None:
            pose = template_pose(first, task.stage("Aligning the template", 0.85, 0.95))
    except InputError:
        if prepared.basis == "foreground" or (pose := pose_from_shape(prepared.mask, prepared.grid)) is None:
            raise
        warnings.append(
            f"{first.name} does not look like the template, so the boxes follow only the mask's shape and"
            " the header's axes. Check them by eye."
        )
    views = [(scan.grid.canonical, tissues.transforms.get(scan, np.eye(4))) for scan in scans]
    if (covered := in_view(pose, views)).min() < _LEAST_IN_VIEW:
        raise InputError(
            f"{first.origin}: only {covered.min():.0%} of the {_NAMES[covered.argmin()].lower()} box was"
            " scanned. The boxes need the whole brain."
        )
    task = task.stage("Measuring the boxes", 0.95, 1)
    evened = [scan.canonical().data for scan in tissues.details.scans]
    csf, unexplained = (tissues.maps[key].canonical().data for key in ("csf", "outlier"))
    unexplained = outside_white_matter(unexplained, prepared.grid, pose)
    csf, reach = completed(csf, unexplained, prepared.mask, prepared.images, evened, task)
    if prepared.basis == "brain":
        pose = refined_pose(
            pose, np.clip(prepared.mask - csf - unexplained, 0, 1), prepared.mask, views, task
        )
    else:  # A given outline is kept to, and may not be the skull's.
        csf, reach = csf * prepared.mask, prepared.mask
    (csf_ml, inside_ml), labels = measure_boxes((csf, prepared.mask), reach, prepared.grid, pose, task)
    if inside_ml.min() == 0:
        raise InputError(
            f"{(mask or first).origin}: the mask misses the {_NAMES[inside_ml.argmin()].lower()} box. It"
            " must be the whole inside of the skull."
        )
    if csf_ml.sum() < _LEAST_CSF * inside_ml.sum():
        raise InputError(
            f"{first.origin}: CSF cannot be told from brain in it. Add a T2- or T1-weighted scan."
        )
    if covered.min() < _NEARLY_ALL:
        warnings.append(
            f"Not all of the brain was scanned: {covered.min():.0%} of the"
            f" {_NAMES[covered.argmin()].lower()} box, for one. The values take"
            " what is missing of each box to be like the rest of it."
        )
    if prepared.basis == "outline":
        warnings.append(
            f"{first.name} has no skull, so the CSF around the brain may be gone and the head's size is"
            " unknown. Compare it only with scans stripped in the same way."
        )
    boxes = prepared.volume(labels, "Boxes", kind="labels", labels=dict(enumerate(_NAMES[: len(BOXES)], 1)))
    found = Result(
        {"boxes": boxes, "csf": prepared.volume(csf, "CSF", kind="fraction")},
        notes=tissues.notes,
        warnings=tuple(warnings),
        transforms=tissues.transforms,
    )
    return _Boxes(csf_ml, inside_ml, covered, found)


def _charts(values: Array, reference: Reference | None) -> dict[str, Chart]:
    if reference is not None:
        return reference.charts(values)
    own = Series("This head", tuple(range(12)), tuple(values[:12].tolist()), "bars")
    return {
        "profile_chart": Chart("The profile", BOX_AXIS, f"Corrected CSF ({_ROOT_ML})", (own,), BOX_LETTERS)
    }
