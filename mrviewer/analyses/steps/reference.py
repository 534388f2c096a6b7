"""A reference cohort, against which one head's atrophy profile is set."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.atrophy.boxes import BOXES
from mrviewer.algorithms.atrophy.profile import BOX_KEYS, Norms, profile
from mrviewer.analyses.steps import columns
from mrviewer.analyses.steps.training import normal_class
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table

BOX_LETTERS = tuple(
    f"{along[0]}{side[0]}{'↑' if level == 'upper' else '↓'}".upper() for along, side, level in BOXES
)
BOX_AXIS = "Front, middle, back · left, right · upper, lower"
_FEWEST_PEOPLE = 5


@dataclass(frozen=True, eq=False)
class Reference:
    """`others` holds each other class's mean z scores, each of its people taken at their own age."""

    norms: Norms
    others: dict[str, Array]
    simulated: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def against(self, values: Array) -> dict[str, list[float]]:
        found = {"expected": self.norms.expected, "z": self.norms.z(values)}
        return {name + "_simulated" * self.simulated: column.tolist() for name, column in found.items()}

    def charts(self, values: Array) -> dict[str, Chart]:
        x = tuple(range(len(BOXES)))
        series = [
            Series("This head", x, tuple(self.norms.z(values)[: len(x)].tolist()), "joined"),
            *(
                Series(f"{name}, mean", x, tuple(z[: len(x)].tolist()), "dashed")
                for name, z in self.others.items()
            ),
        ]
        title = f"CSF against {'SIMULATED ' * self.simulated}normal people of this age"
        return {"profile_chart": Chart(title, BOX_AXIS, "z (±2 is usual)", tuple(series), BOX_LETTERS)}


def read_reference(table: Table, label: str | None, normal: str | None, age: float) -> Reference:
    needed = [*BOX_KEYS, columns.first_column(table, columns.AGE_COLUMNS) or "age"]
    label = label or columns.first_column(table, columns.CLASS_COLUMNS)
    if normal and not label:
        raise InputError(f"{table.origin}: say which column holds the class {normal} (--label).")
    classes, labels = columns.categories(table, label) if label else (("",), np.zeros(len(table.rows), int))
    usual = (
        normal_class(table, label, normal, classes) if label and normal else _plainly_normal(table, classes)
    )
    numbers = columns.measurements(table, needed)
    missing = np.column_stack([labels < 0, np.isnan(numbers)])
    gaps = columns.gaps(table, missing, [label or "", *needed])
    labels = np.where(missing.any(axis=1), -1, labels)
    if subject := columns.first_column(table, columns.PERSON_COLUMNS):
        labels = np.where(_is_repeat(columns.categories(table, subject)[1], labels), -1, labels)
    values, ages, is_normal = profile(np.square(numbers[:, :-1])), numbers[:, -1], labels == usual
    if (count := np.count_nonzero(is_normal)) < _FEWEST_PEOPLE:
        raise InputError(
            f"{table.origin}: a reference needs {_FEWEST_PEOPLE} complete normal people, not {count}."
        )
    norms, simulated = Norms.fit(values[is_normal], ages[is_normal], age), columns.is_simulated(table)
    if (norms.spread <= 1e-9 * np.abs(values[is_normal]).max()).any():
        raise InputError(
            f"{table.origin}: its normal people do not vary, so nothing can be set against them."
        )
    at_this_age = values + np.outer(age - ages, norms.slopes)
    others = {
        name: norms.z(at_this_age[labels == at].mean(axis=0))
        for at, name in enumerate(classes)
        if at != usual and at in labels
    }
    youngest, oldest = ages[is_normal].min(), ages[is_normal].max()
    warnings = [
        *["The reference cohort is SIMULATED, so the z scores say nothing about a real patient."] * simulated,
        *columns.gap_warnings(table, gaps, "were left out"),
    ]
    if not youngest <= age <= oldest:
        warnings.append(
            f"The reference has no normal person aged {age:g}, so its age trend was extrapolated."
        )
    note = (
        f"The z scores use the reference's own age trend and spread, fitted on its {count} normal people,"
        f" aged {youngest:.0f} to {oldest:.0f}."
    )
    return Reference(norms, others, simulated, (note,), tuple(warnings))


def _plainly_normal(table: Table, classes: tuple[str, ...]) -> int:
    found = [at for at, name in enumerate(classes) if columns.is_normal_name(name) or len(classes) == 1]
    if len(found) != 1:
        raise InputError(f"{table.origin}: say which of {columns.listing(classes)} is normal (--normal).")
    return found[0]


def _is_repeat(people: Array, labels: Array) -> Array:
    """Whether a row is a later visit of someone already in its class."""
    repeat = people >= 0
    repeat[np.unique([people, labels], axis=1, return_index=True)[1]] = False
    return repeat
