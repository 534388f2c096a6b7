"""Which map or column is the evidence for which hypothesis, and what kind of evidence it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mrviewer.algorithms.risk import log_evidence_for
from mrviewer.analyses.steps import columns
from mrviewer.analyses.steps.checks import require_overlap
from mrviewer.analyses.steps.columns import listing, position_of
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table, folded
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Scale = Literal["likelihood", "log-likelihood", "p"]
# Best first. A column named for the hypothesis alone is of the scale asked for, or else a likelihood.
_PREFIXES: dict[Scale, str] = {"log-likelihood": "log_likelihood_", "likelihood": "likelihood_", "p": "p_"}
_NULL_NAMES = {
    *("unchanged", "nochange", "notchanged", "same", "stable", "null", "h0"),
    *("none", "nothing", "noise", "chance", "background", "absent", "negative", "nolesion", "noeffect"),
}
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Evidence:
    """`log_likelihoods` is (cases, hypotheses). For maps, the cases are the voxels of `covered`."""

    log_likelihoods: Array
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    covered: Mask | None = None


def from_maps(
    maps: tuple[Volume, ...], hypotheses: tuple[str, ...], asked: Scale | None, null: str | None, task: Task
) -> Evidence:
    """The maps on the canonical form of the first one's grid, from their nearest voxels."""
    from mrviewer.algorithms.geometry.resample import resample

    first, count = maps[0], sum(volume.frames for volume in maps)
    for volume in maps:
        require_overlap(volume, first)
        if volume.kind in ("fraction", "labels"):
            held = (
                "fractions or posteriors, with priors already in them"
                if volume.kind == "fraction"
                else "labels"
            )
            raise InputError(f"{volume.origin}: it holds {held}. Likelihoods or p-values are needed.")
    is_p = [volume.kind == "p" for volume in maps]
    if asked is None and any(is_p) and not all(is_p):
        raise InputError(
            f"{maps[is_p.index(True)].origin} holds p-values, but {maps[is_p.index(False)].origin} does"
            " not say that it does. Give one kind of evidence, and name it (--scale)."
        )
    scale = asked or ("p" if all(is_p) or count == 1 else "likelihood")
    if count != len(hypotheses) and not (scale == "p" and count == len(hypotheses) - 1):
        raise InputError(
            f"{first.origin}: the costs name {len(hypotheses)} hypotheses ({listing(hypotheses)}), so as many"
            f" maps are needed, not {count}."
        )
    frames = [
        replace(volume, data=volume.frame(n), name=f"{volume.name}, frame {n + 1}")
        if volume.data.ndim == 4
        else volume
        for volume in maps
        for n in range(volume.frames)
    ]
    owners, warnings = _owners([frame.name for frame in frames], hypotheses, null, first.origin)
    if asked is None and scale == "p" and first.kind != "p":
        warnings += (f"{first.name} does not say what it holds, and was taken as p-values.",)
    warnings += tuple(
        f"{volume.name} is flat whatever happened, so its small values are not evidence. Use a pooled map."
        for volume in maps
        if volume.flat_by_construction
    )
    placed = task.map(lambda frame: resample(frame, first.grid.canonical, task, nearest=True), frames)
    covered = np.logical_and.reduce([~np.isnan(values) for values in placed])
    if not covered.any():
        raise InputError(f"{first.origin}: no voxel has a value in every map.")
    log_likelihoods = np.zeros((np.count_nonzero(covered), len(hypotheses)))
    for owner, frame, values in zip(owners, frames, placed, strict=True):
        task.check()
        log_likelihoods[:, owner] = _logarithm(values[covered], scale, frame.origin)
    notes = _account(scale, [frame.name for frame in frames], owners, hypotheses)
    return Evidence(log_likelihoods, notes, warnings, covered)


def from_table(table: Table, hypotheses: tuple[str, ...], asked: Scale | None, null: str | None) -> Evidence:
    scale, names, owners, warnings = _columns(table, hypotheses, asked, null)
    values = columns.measurements(table, names)
    log_likelihoods = np.zeros((len(values), len(hypotheses)))
    for owner, name, column in zip(owners, names, values.T, strict=True):
        log_likelihoods[:, owner] = _logarithm(column, scale, f"{table.origin}, column {name}")
    warnings += columns.gap_warnings(table, columns.gaps(table, np.isnan(values), names), "were not decided")
    return Evidence(log_likelihoods, _account(scale, names, owners, hypotheses), warnings)


def _columns(
    table: Table, hypotheses: tuple[str, ...], asked: Scale | None, null: str | None
) -> tuple[Scale, list[str], list[int], tuple[str, ...]]:
    prefixed = [(scale, prefix) for scale, prefix in _PREFIXES.items() if asked in (None, scale)]
    for spare in (0, 1):
        for scale, prefix in (*prefixed, (asked or "likelihood", "")):
            found = {
                owner: table.columns[at]
                for owner, name in enumerate(hypotheses)
                if (at := position_of(prefix + name, table.columns)) is not None
            }
            if len(set(found.values())) == len(found) == len(hypotheses) - spare * (scale == "p"):
                return scale, list(found.values()), list(found), ()
    if (
        len(hypotheses) == 2
        and asked in (None, "p")
        and (name := columns.first_column(table, ("p", "p_value")))
    ):
        return "p", [name], *_owners([name], hypotheses, null, table.origin)
    raise InputError(
        f"{table.origin}: it needs a column for each of {listing(hypotheses)}, called by that name or by"
        f" likelihood_NAME, log_likelihood_NAME or p_NAME. Its columns are: {listing(table.columns)}."
    )


def _owners(
    names: Sequence[str], hypotheses: tuple[str, ...], null: str | None, origin: str
) -> tuple[list[int], tuple[str, ...]]:
    """Each map's hypothesis: the one that it is named for, or else the next free one in the costs' order."""
    if len(names) == 1:
        if null is not None:
            if (owner := position_of(null, hypotheses)) is None:
                raise InputError(f"{origin}: the null hypothesis {null} is none of {listing(hypotheses)}.")
            return [owner], ()
        nulls = [
            at
            for at, name in enumerate(hypotheses)
            if folded(name) in _NULL_NAMES or columns.is_normal_name(name)
        ]
        nulls = nulls or [at for at, name in enumerate(hypotheses) if re.match(r"no[tn]?[ _-]", name, re.I)]
        if len(nulls) == 1:
            return nulls, ()
        return [0], (
            f"Small p-values were taken to speak against {hypotheses[0]}. If not, name the null (--null).",
        )
    named = [
        next(
            (
                at
                for prefix in ("", *_PREFIXES.values())
                if (at := position_of(name, [prefix + each for each in hypotheses])) is not None
            ),
            None,
        )
        for name in names
    ]
    named = [at if named.count(at) == 1 else None for at in named]
    free = (at for at in range(len(hypotheses)) if at not in named)
    return [next(free) if at is None else at for at in named], ()


def _logarithm(values: Array, scale: Scale, origin: str) -> Array:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        raise InputError(f"{origin}: it holds no number.")
    if high == np.inf:
        raise InputError(f"{origin}: it holds infinite values, which cannot be weighed.")
    if scale == "log-likelihood":
        return values
    if scale == "p":
        if low < -_ROUNDING or high > 1 + _ROUNDING:
            raise InputError(f"{origin}: its values run from {low:g} to {high:g}, which p-values cannot.")
        return log_evidence_for(values)
    if low < 0:
        raise InputError(
            f"{origin}: it goes down to {low:g}, but a likelihood is never negative. For logarithms, choose"
            " that scale (--scale log-likelihood)."
        )
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=float)


def _account(
    scale: Scale, names: Sequence[str], owners: Sequence[int], hypotheses: tuple[str, ...]
) -> tuple[str, ...]:
    what = "p-value" if scale == "p" else scale
    pairs = "; ".join(
        f"{name} is the {what} of {hypotheses[at]}" for name, at in zip(names, owners, strict=True)
    )
    caveat = (
        "A p-value is not a likelihood. Each was taken as flat if its hypothesis is true, and as leaning"
        " towards 0 by an unknown amount if not: p = 0.05 is then 1.8 to 1 against, and 0.001 is 21 to 1."
    )
    return (f"{pairs}.", *[caveat] * (scale == "p"))
