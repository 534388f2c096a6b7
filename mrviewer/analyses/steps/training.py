"""From the user's cohort table to the cases that a classifier learns from."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.parzen.cohort import Cohort
from mrviewer.analyses.steps import columns
from mrviewer.analyses.steps.columns import listing
from mrviewer.analyses.steps.stakes import MOST_HYPOTHESES
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table

_MOST_ROWS = 20_000
_FEWEST_PEOPLE = 3
_FEW_PEOPLE = 10
_LEAST_RANGE = 1e-50


@dataclass(frozen=True)
class Roles:
    """What the table's columns are for. `normal` is a class, not a column."""

    label: str
    features: tuple[str, ...]
    age: str | None = None
    normal: str | None = None
    subject: str | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """`names` has one for each row of `cohort`, and `left_out` lists the table's other rows."""

    cohort: Cohort
    classes: tuple[str, ...]
    features: tuple[str, ...]
    names: list[str]
    left_out: Table
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def read_training(table: Table, roles: Roles) -> Training:
    if len(table.rows) > _MOST_ROWS:
        raise InputError(f"{table.origin}: it has {len(table.rows):,} rows, and the limit is {_MOST_ROWS:,}.")
    table = columns.without_totals(table)
    features = _distinct_features(table, roles)
    found, labels = columns.categories(table, roles.label)
    subject = roles.subject or columns.first_column(table, columns.PERSON_COLUMNS)
    people = columns.categories(table, subject)[1] if subject else np.arange(len(labels))
    if roles.subject is None:
        people = np.where(people < 0, len(people) + np.arange(len(people)), people)
    numeric = [*features, *filter(None, [roles.age])]
    values = columns.measurements(table, numeric)
    missing = np.column_stack([labels < 0, people < 0, np.isnan(values)])
    left_out = columns.gaps(table, missing, [roles.label, subject or "", *numeric], roles.subject)
    kept = np.asarray(~missing.any(axis=1))
    warnings = list(columns.gap_warnings(table, left_out, "were left out"))

    if not 2 <= len(found) <= MOST_HYPOTHESES:
        raise InputError(
            f"{table.origin}: {roles.label} must hold 2 to {MOST_HYPOTHESES} classes, but it holds"
            f" {len(found)} ({listing(found) or 'it is empty'})."
        )
    if not kept.any():
        raise InputError(f"{table.origin}: no row is complete. The first has no {left_out.rows[0][2]}.")
    ages = values[kept, -1] if roles.age else np.zeros(np.count_nonzero(kept))
    values = values[kept, : len(features)]
    varied = np.ptp(values, axis=0) > _LEAST_RANGE
    if not varied.any():
        raise InputError(f"{table.origin}: every feature is constant, so nothing tells the classes apart.")
    if constant := [name for name, varies in zip(features, varied, strict=True) if not varies]:
        warnings.append(f"These features are the same in every row, and were left out: {listing(constant)}.")
    normal = normal_class(table, roles.label, roles.normal, found) if roles.normal else None
    cohort = Cohort(
        values[:, varied], ages, labels[kept], people[kept], len(found), normal if roles.age else None
    )
    warnings += _check_sizes(table, cohort, found, bool(left_out.rows))
    if cohort.normal is not None:
        warnings += _check_ages(table, cohort, found)
    count = len(np.unique(cohort.people))
    notes = (f"Its {len(cohort)} rows are visits of {count} people, going by {subject}.",) * (
        count < len(cohort)
    )
    names = [name for name, keep in zip(columns.row_names(table, roles.subject), kept, strict=True) if keep]
    used = tuple(name for name in features if name not in constant)
    return Training(cohort, found, used, names, left_out, notes, tuple(warnings))


def normal_class(table: Table, column: str, normal: str, classes: tuple[str, ...]) -> int:
    if (position := columns.position_of(normal, classes)) is None:
        raise InputError(
            f"{table.origin}: no row's {column} is {normal}. The classes are {listing(classes)}."
        )
    return position


def _distinct_features(table: Table, roles: Roles) -> list[str]:
    def position(name: str) -> int | None:
        return table.find(columns.full_name(table, name))

    others = {"classes": roles.label, "ages": roles.age, "subjects": roles.subject}
    features: dict[int | str, str] = {}
    for name in roles.features:
        at = position(name)
        for role, other in others.items():
            if other is not None and at is not None and position(other) == at:
                raise InputError(f"{table.origin}: {name} holds the {role}, so it cannot be a feature too.")
        features.setdefault(name if at is None else at, name)
    return list(features.values())


def _check_sizes(table: Table, cohort: Cohort, classes: tuple[str, ...], some_left_out: bool) -> list[str]:
    def below(least: int) -> str:
        sizes = zip(classes, cohort.sizes, strict=True)
        return listing([f"{name} ({size:.0f})" for name, size in sizes if size < least])

    if too_small := below(_FEWEST_PEOPLE):
        raise InputError(
            f"{table.origin}: a class needs {_FEWEST_PEOPLE} people"
            f"{' with no missing value' * some_left_out}. Too small to fit: {too_small}. Check the spelling,"
            " add cases, or remove those rows."
        )
    small = below(_FEW_PEOPLE)
    return [f"These classes have few people, so their likelihoods and p-values are rough: {small}."] * bool(
        small
    )


def _check_ages(table: Table, cohort: Cohort, classes: tuple[str, ...]) -> list[str]:
    assert cohort.normal is not None
    ages, normal = cohort.ages[cohort.labels == cohort.normal], classes[cohort.normal]
    if np.ptp(ages) <= _LEAST_RANGE:
        raise InputError(
            f"{table.origin}: everyone in {normal} is of one age, so no age trend can be fitted."
        )
    beyond = (cohort.ages < ages.min()) | (cohort.ages > ages.max())
    shares = np.bincount(cohort.labels, beyond) / np.bincount(cohort.labels)
    return [
        f"{share:.0%} of {name} lie outside the ages of {normal} ({ages.min():.4g} to {ages.max():.4g}), so"
        " their age correction is extrapolated."
        for name, share in zip(classes, shares, strict=True)
        if share > 0.25
    ]
