"""Priors and costs, as the user's tables give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mrviewer.algorithms.risk import least_risk
from mrviewer.analyses.steps import columns
from mrviewer.analyses.steps.columns import first_column, listing, position_of, spelling
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.table import Cell, Table, folded

MOST_HYPOTHESES = 30
# In a cost table's corner, these say that the rows are the hypotheses.
_TRUTH_WORDS = {
    *("class", "diagnosis", "disease", "hypothesis", "state"),
    *("truth", "true", "trueclass", "actual"),
}
_PRIOR_COLUMNS = ("prior", "priors", "probability", "prevalence")


@dataclass(frozen=True, eq=False)
class Costs:
    """`values` (actions, hypotheses) is what each action costs when each hypothesis is true."""

    actions: tuple[str, ...]
    hypotheses: tuple[str, ...]
    values: Array

    @classmethod
    def of_mistakes(cls, hypotheses: tuple[str, ...]) -> "Costs":
        """The actions are the answers, and every wrong one costs 1."""
        return cls(hypotheses, hypotheses, 1 - np.eye(len(hypotheses)))

    @property
    def table(self) -> Table:
        rows = ((action, *row) for action, row in zip(self.actions, self.values.tolist(), strict=True))
        return Table(("action", *self.hypotheses), tuple(rows), name="Costs")


def read_costs(table: Table, hypotheses: tuple[str, ...] | None = None) -> Costs:
    """A row for each action and a column for each hypothesis, or the other way if the names show it."""
    table, corner, across = _names_and_numbers(table)
    if not (1 < len(across) <= MOST_HYPOTHESES and 1 < len(table.rows) <= MOST_HYPOTHESES):
        raise InputError(
            f"{table.origin}: a cost table needs a row for each of 2 to {MOST_HYPOTHESES} actions, with its"
            " name first, and then a column for each of as many hypotheses."
        )
    down = tuple(table.texts(corner))
    for names in (down, across):
        spelt = [spelling(name) for name in names]
        if "" in spelt or len(set(spelt)) < len(spelt):
            raise InputError(f"{table.origin}: {listing(names)} must each have a name of their own.")
    values = columns.measurements(table, across, required=True)
    turned = folded(corner) in _TRUTH_WORDS
    if hypotheses is not None:
        in_rows, in_columns = (
            sum(position_of(name, names) is not None for name in hypotheses) for names in (down, across)
        )
        turned = in_rows > in_columns or (turned and in_rows == in_columns)
    costs = Costs(across, down, values.T) if turned else Costs(down, across, values)
    if hypotheses is None:
        return costs
    return Costs(
        costs.actions, hypotheses, costs.values[:, _order(table, costs.hypotheses, hypotheses, "cost")]
    )


def read_priors(table: Table | Literal["equal"], hypotheses: tuple[str, ...]) -> Array:
    """Names beside numbers, or one row of numbers under names. Counts and percentages do as well."""
    if table == "equal":
        return np.full(len(hypotheses), 1 / len(hypotheses))
    rows = tuple(tuple(map(_without_percent, row)) for row in table.rows)
    table = replace(table, rows=rows)
    if len(rows) == 1 and position_of(str(rows[0][0]), hypotheses) is None:
        names, values = table.columns, columns.measurements(table, table.columns, required=True)[0]
    else:
        if len(table.columns) == 2 and position_of(table.columns[0], hypotheses) is not None:
            # There was no header, so the first line is a prior like the others.
            first = tuple(map(_without_percent, table.columns))
            table = replace(table, columns=("hypothesis", "prior"), rows=(first, *rows), lines=())
        table, corner, numeric = _names_and_numbers(table)
        column = first_column(table, _PRIOR_COLUMNS) or (numeric or table.columns)[-1]
        names, values = tuple(table.texts(corner)), columns.measurements(table, [column], required=True)[:, 0]
    priors = values[_order(table, names, hypotheses, "prior")]
    if priors.min() < 0 or priors.sum() == 0:
        raise InputError(f"{table.origin}: no prior may be negative, and at least one must be above 0.")
    return priors / priors.sum()


def priors_table(hypotheses: Sequence[str], priors: Array) -> Table:
    return Table(("hypothesis", "prior"), tuple(zip(hypotheses, priors.tolist(), strict=True)), name="Own")


def stated(priors: Array, costs: Costs) -> dict[str, Table]:
    """What was used, for a result's tables."""
    return {"priors": replace(priors_table(costs.hypotheses, priors), name="Priors"), "costs": costs.table}


def decision_columns(posterior: Array, costs: Costs) -> dict[str, Sequence[Cell]]:
    """For a table of cases: the posteriors and the most probable, then the risks and the least."""
    best, risks = least_risk(posterior, costs.values)
    likeliest = np.where(best < 0, -1, posterior.argmax(axis=1))
    return {
        **named_columns("posterior", costs.hypotheses, posterior),
        "predicted": [(*costs.hypotheses, "")[at] for at in likeliest],
        **named_columns("risk", costs.actions, risks),
        "action": [(*costs.actions, "")[at] for at in best],
    }


def named_columns(quantity: str, names: Sequence[str], values: Array) -> dict[str, Sequence[Cell]]:
    return {f"{quantity}_{name}": column for name, column in zip(names, values.T.tolist(), strict=True)}


def table_of(cells: dict[str, Sequence[Cell]]) -> Table:
    return Table(tuple(cells), tuple(zip(*cells.values(), strict=True)))


def _names_and_numbers(table: Table) -> tuple[Table, str, tuple[str, ...]]:
    """The table without a last row of totals, its column of names, and its columns of numbers."""
    wordy = [column for column in table.columns if columns.is_wordy(table, column)]
    corner = first_column(table, ("action", "hypothesis")) or (wordy or table.columns)[0]
    numeric = tuple(column for column in table.columns if column not in (corner, *wordy))
    return columns.without_totals(table, corner), corner, numeric


def _without_percent(cell: Cell) -> Cell:
    return cell.removesuffix("%").strip() if isinstance(cell, str) else cell


def _order(table: Table, names: Sequence[str], hypotheses: Sequence[str], what: str) -> list[int]:
    order = [position_of(hypothesis, names) for hypothesis in hypotheses]
    if None in order:
        raise InputError(
            f"{table.origin}: it needs one {what} for {hypotheses[order.index(None)]}."
            f" It names {listing(names)}."
        )
    if others := [name for at, name in enumerate(names) if at not in order]:
        raise InputError(
            f"{table.origin}: it has a {what} for {others[0]}, which is none of {listing(hypotheses)}."
        )
    return [at for at in order if at is not None]
