"""Findings as every analysis reports them: a map of labels, a ranked table, measures and a plain note."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeVar

import numpy as np
from pydantic import Field

from mrviewer.core.result import Measure
from mrviewer.core.table import Cell, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.change.midline import Midline
    from mrviewer.algorithms.change.search import Finding

Found = TypeVar("Found", bound="Finding")
SignificanceField = Annotated[
    float,
    Field(
        ge=1e-12,
        le=0.99,
        description="List the findings whose p-value, corrected for the whole search, is at most this.",
    ),
]

_COLUMNS = ("finding", "side", "x_mm", "y_mm", "z_mm", "volume_ml", "direction", "p", "peak_z")


@dataclass(frozen=True, eq=False)
class Findings:
    """`labels` and `table` both go into a result under the key `findings`."""

    labels: Volume
    table: Table
    measures: dict[str, Measure]
    note: str


def midline_of(scan: Volume, task: Task) -> "Midline":
    from mrviewer.algorithms.change.midline import Midline

    return Midline.of(Volume(scan.frame(0), scan.grid), task)


def list_findings(
    candidates: Sequence[Found],
    significance: float,
    reference: Volume,
    task: Task,
    *,
    directions: tuple[str, str] | Callable[[Found], str] = ("brighter", "darker"),
    more_columns: Mapping[str, Callable[[Found], Cell]] | None = None,
) -> Findings:
    """The significant ones of `candidates`, which come strongest first and index the canonical grid.

    `reference` is the scan or series that the maps lie on; its symmetry tells left from right.
    `directions` names a positive and a negative change, or names each finding's.
    """
    more_columns = more_columns or {}
    grid = reference.grid.canonical
    listed = tuple(finding for finding in candidates if finding.p <= significance)
    labels = np.zeros(grid.shape, np.uint8 if len(listed) < 256 else np.int32)
    rows, names = [], {}
    for number, finding in enumerate(listed, 1):
        labels.put(finding.voxels, number)
        point = grid.to_world(np.unravel_index(finding.peak, grid.shape))
        side = task.reuse(midline_of, reference).side(point)
        direction = directions(finding) if callable(directions) else directions[finding.z < 0]
        place = (side, *point.round(2).tolist(), len(finding.voxels) * grid.voxel_ml)
        more = (cell(finding) for cell in more_columns.values())
        rows.append((number, *place, direction, finding.p, finding.z, *more))
        names[number] = f"{number}: {side}, {direction}"
    changed_ml = sum(len(finding.voxels) for finding in listed) * grid.voxel_ml
    return Findings(
        Volume(reference.grid.from_canonical(labels), reference.grid, "Findings", "labels", labels=names),
        Table((*_COLUMNS, *more_columns), tuple(rows)),
        {
            "findings": Measure("Findings", len(listed)),
            "findings_by_chance": Measure(
                "Findings expected by chance", float(f"{-np.log1p(-significance):.2g}")
            ),
            "changed_ml": Measure("Volume of the findings", changed_ml, "ml"),
        },
        _note(len(listed), significance),
    )


def _note(count: int, significance: float) -> str:
    level = f"p ≤ {significance:.3g}, corrected for the whole search"
    if count == 0:
        return f"Nothing is beyond chance: no change reaches {level}."
    counted = "1 finding is" if count == 1 else f"{count} findings are"
    return f"{counted} beyond chance ({level}). An artefact can be beyond chance too, so look at each."
