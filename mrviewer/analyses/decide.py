"""Decisions by Bayes risk, the last stage of the paper's chain (section 6)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.risk import least_risk, posteriors
from mrviewer.algorithms.voxelwise import map_voxels, tally
from mrviewer.analyses.base import Analysis, Image, TableFile, Use
from mrviewer.analyses.steps import columns, stakes
from mrviewer.analyses.steps.evidence import Evidence, Scale, from_maps, from_table
from mrviewer.analyses.steps.stakes import Costs
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


class Decide(Analysis):
    """Choose the action of least risk for each voxel or case, from evidence, priors and costs."""

    command = "decide"

    evidence: Annotated[
        tuple[Image | TableFile, ...],
        Use.POSITIONAL,
        Field(
            min_length=1,
            description="A map for each hypothesis, named for it or in the costs' order; one map of p-values"
            " for two hypotheses; or tables with a column for each.",
        ),
    ]
    costs: Annotated[
        TableFile,
        Field(description="A table with a row for each action, and a column of costs for each hypothesis."),
    ]
    priors: Annotated[
        Literal["equal"] | TableFile,
        Field(description="Hypotheses alike, or a table of their names and priors."),
    ] = "equal"
    scale: Annotated[
        Literal["auto", Scale],
        Use.EXPERT,
        Field(
            description="What the evidence is. Auto takes a lone map, or maps marked as p-values, as p, and"
            " other maps as likelihoods. A column goes by its name."
        ),
    ] = "auto"
    null: Annotated[
        str | None,
        Use.EXPERT,
        Field(
            title="Null hypothesis",
            description="What a lone p-value tests, unless a name such as unchanged or normal shows it.",
        ),
    ] = None

    def compute(self, task: Task) -> Result:
        maps = tuple(item for item in self.evidence if isinstance(item, Volume))
        tables = tuple(columns.without_totals(item) for item in self.evidence if isinstance(item, Table))
        if maps and tables:
            raise InputError(
                f"{tables[0].origin}: a table cannot be weighed with maps. Give one or the other."
            )
        costs = stakes.read_costs(self.costs)
        priors = stakes.read_priors(self.priors, costs.hypotheses)
        result = self._voxels(maps, costs, priors, task) if maps else self._cases(tables, costs, priors)
        used = stakes.stated(priors, costs)
        shares = ", ".join(f"{name} {prior:.3g}" for name, prior in used["priors"].rows)
        return replace(result, tables=result.tables | used, notes=(*result.notes, f"Priors: {shares}."))

    @property
    def _asked(self) -> Scale | None:
        return None if self.scale == "auto" else self.scale

    def _voxels(self, maps: tuple[Volume, ...], costs: Costs, priors: Array, task: Task) -> Result:
        evidence = task.reuse(from_maps, maps, costs.hypotheses, self._asked, self.null)
        grid, labels = maps[0].grid, dict(enumerate(costs.actions, 1))

        def weigh(log_likelihoods: Array) -> list[Array]:
            posterior = posteriors(log_likelihoods.T, priors)
            action, risks = least_risk(posterior, costs.values)
            return [action + 1, *posterior.T, *risks.T]

        blanks: list[np.generic] = [np.uint8(0), *[np.float32("nan")] * sum(costs.values.shape)]
        best, *weighed = map_voxels(weigh, evidence.log_likelihoods, blanks, task.stage("Weighing", 0.4, 1))
        voxels = tally(
            lambda each: np.array([np.count_nonzero(each == n) for n in labels]), [best], task
        ).tolist()
        if not any(voxels):
            raise InputError(
                f"{maps[0].origin}: in no voxel do the evidence and priors allow any hypothesis."
            )
        made = {
            "action": Volume(best, grid, "Least-risk action", "labels", labels=labels),
            **task.reuse(_log_likelihood_maps, evidence, costs.hypotheses, grid),
            **_maps("posterior", costs.hypotheses, weighed[: len(priors)], grid),
            **_maps("risk", costs.actions, weighed[len(priors) :], grid),
        }
        rows = [(label, labels[label], n, n * grid.voxel_ml) for label, n in enumerate(voxels, 1)]
        return Result(
            maps=made,
            measures={
                f"{key}_ml": Measure(name, ml, "ml")
                for key, (_, name, _, ml) in zip(_keys(costs.actions), rows, strict=True)
            },
            tables={"actions": Table(("label", "action", "voxels", "ml"), tuple(rows))},
            notes=evidence.notes,
            warnings=evidence.warnings,
        )

    def _cases(self, tables: tuple[Table, ...], costs: Costs, priors: Array) -> Result:
        found = [from_table(table, costs.hypotheses, self._asked, self.null) for table in tables]
        log_likelihoods = np.hstack([evidence.log_likelihoods for evidence in found]).T
        names = [
            f"{table.name}: " * (len(tables) > 1) + name
            for table in tables
            for name in columns.row_names(table)
        ]
        decided = stakes.decision_columns(posteriors(log_likelihoods, priors), costs)
        evidence = stakes.named_columns("log_likelihood", costs.hypotheses, log_likelihoods)
        decisions = stakes.table_of({"case": names, **evidence, **decided})
        simulated = any(map(columns.is_simulated, tables))
        warnings = [warning for each in found for warning in each.warnings]
        weighed = ~np.isnan(log_likelihoods).any(axis=1)
        pairs = zip(names, decided["action"], weighed, strict=True)
        if impossible := [name for name, action, whole in pairs if whole and not action]:
            warnings.append(f"The evidence and priors allow no hypothesis for {columns.listing(impossible)}.")
        return Result(
            measures={
                f"{key}_cases": Measure(name, decided["action"].count(name), "cases")
                for key, name in zip(_keys(costs.actions), costs.actions, strict=True)
            },
            tables={"decisions": columns.marked(decisions, simulated)},
            notes=tuple(dict.fromkeys(note for each in found for note in each.notes)),
            warnings=(*["The evidence is SIMULATED."] * simulated, *warnings),
        )


def _log_likelihood_maps(
    evidence: Evidence, hypotheses: tuple[str, ...], grid: Grid, _: Task
) -> dict[str, Volume]:
    """Reused, so that the window sees the same maps while a prior is dragged."""
    return _maps("log_likelihood", hypotheses, evidence.log_likelihoods, grid)


def _maps(quantity: str, names: Sequence[str], images: Sequence[Array], grid: Grid) -> dict[str, Volume]:
    return {
        f"{quantity}_{key}": Volume(
            image, grid, f"{quantity.capitalize().replace('_', ' ')} of {name}", "parameter"
        )
        for key, name, image in zip(_keys(names), names, images, strict=True)
    }


def _keys(names: Sequence[str]) -> list[str]:
    """The user's names, made safe and distinct as parts of file names."""
    keys = [re.sub(r"\W+", "_", name.casefold())[:40].strip("_") for name in names]
    distinct = "" not in keys and len(set(keys)) == len(keys)
    return keys if distinct else [f"{number}_{key}".rstrip("_") for number, key in enumerate(keys, 1)]
