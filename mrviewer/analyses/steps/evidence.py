"""Which map or column is the evidence for which hypothesis, and what kind of evidence it is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mrviewer.algorithms.risk import log_evidence_for
from mrviewer.algorithms.voxelwise import map_voxels
from mrviewer.analyses.steps import columns
from mrviewer.analyses.steps.checks import require_probabilities, span
from mrviewer.analyses.steps.columns import listing, position_of
from mrviewer.analyses.steps.placing import placed, without_background
from mrviewer.analyses.steps.self_test import is_flat
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table, folded
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Scale = Literal["likelihood", "log-likelihood", "p"]
# Best first. A column named for the hypothesis alone is of the scale asked for, or else a likelihood.
_PREFIXES: dict[Scale, str] = {"log-likelihood": "log_likelihood_", "likelihood": "likelihood_", "p": "p_"}
_TO_LOGARITHM: dict[Scale, Callable[[Array], Array]] = {
    "log-likelihood": np.asarray,
    "likelihood": np.log,
    "p": log_evidence_for,
}
_NULL_NAMES = {
    *("unchanged", "nochange", "notchanged", "same", "stable", "null", "h0"),
    *("none", "nothing", "noise", "chance", "background", "absent", "negative", "nolesion", "noeffect"),
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """`log_likelihoods` has a column of cases, or an image, for each hypothesis."""

    log_likelihoods: Sequence[Array]
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()


def from_maps(
    maps: tuple[Volume, ...], hypotheses: tuple[str, ...], asked: Scale | None, null: str | None, task: Task
) -> Evidence:
    """On the first map's grid, with NaN wherever any map has no value."""
    first, count = maps[0], sum(volume.frames for volume in maps)
    for volume in maps:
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
    for frame in frames:
        _require_scale(frame.data, scale, frame.origin)
    frames = task.map(without_background, frames, report=False) if scale == "p" else frames
    if asked is None and scale == "p" and first.kind != "p" and not is_flat(frames[0], task):
        warnings += (f"{first.name} was taken as p-values, but does not say so and is not flat as they are.",)
    warnings += tuple(
        f"{volume.name} is flat whatever happened, so its small values are not evidence. Use a pooled map."
        for volume in maps
        if volume.flat_by_construction
    )
    images = task.map(lambda frame: placed(frame, first, task), frames, report=False)
    blanks = [np.float32("nan")] * len(hypotheses)
    log_likelihoods = map_voxels(
        lambda each: _logarithms(each, scale, owners, len(blanks)), images, blanks, task
    )
    if np.isnan(np.fmin.reduce(log_likelihoods[0], axis=None)):
        raise InputError(f"{first.origin}: no voxel has a value in every map.")
    return Evidence(
        log_likelihoods, _account(scale, [frame.name for frame in frames], owners, hypotheses), warnings
    )


def from_table(table: Table, hypotheses: tuple[str, ...], asked: Scale | None, null: str | None) -> Evidence:
    scale, names, owners, warnings = _columns(table, hypotheses, asked, null)
    values = columns.measurements(table, names)
    for name, column in zip(names, values.T, strict=True):
        _require_scale(column, scale, f"{table.origin}, column {name}")
    warnings += columns.gap_warnings(table, columns.gaps(table, np.isnan(values), names), "were not decided")
    log_likelihoods = _logarithms(values.T, scale, owners, len(hypotheses))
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
    spelt = [prefix + name for prefix in ("", *_PREFIXES.values()) for name in hypotheses]
    named = [None if (at := position_of(name, spelt)) is None else at % len(hypotheses) for name in names]
    named = [at if named.count(at) == 1 else None for at in named]
    free = (at for at in range(len(hypotheses)) if at not in named)
    return [next(free) if at is None else at for at in named], ()


def _require_scale(values: Array, scale: Scale, origin: str) -> None:
    if scale == "p":
        require_probabilities(values, origin)
        return
    low, high = span(values, origin)
    if high == np.inf:
        raise InputError(f"{origin}: it holds infinite values, which cannot be weighed.")
    if scale == "likelihood" and low < 0:
        raise InputError(
            f"{origin}: it goes down to {low:g}, but a likelihood is never negative. For logarithms, choose"
            " that scale (--scale log-likelihood)."
        )


def _logarithms(values: Array, scale: Scale, owners: list[int], count: int) -> list[Array]:
    """Each hypothesis's ln likelihood, from the rows of `values` that it owns. One with none has 0."""
    found = np.zeros((count, values.shape[1]))
    with np.errstate(divide="ignore"):
        found[owners] = _TO_LOGARITHM[scale](values)
    found[:, np.isnan(values).any(axis=0)] = np.nan
    return list(found)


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
