"""What could have been missed: lesions planted in the pair itself, and the share of them found."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Use
from mrviewer.analyses.steps.visits import USUAL_SIGNIFICANCE, TwoVisits, Visits
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task

_DIAMETERS_MM = (4.0, 6.0, 8.0, 12.0)
_CONTRASTS_SD = (0.5, 1.0, 2.0, 4.0, 8.0)
_KINDS = tuple(product(_DIAMETERS_MM, _CONTRASTS_SD))
_RELIABLE_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class _Trials:
    """`p` (repeats, kinds) is the p-value that each planted lesion got: 1 if it was missed."""

    p: Array
    noise_sd: float
    noise_percent: float


class Sensitivity(TwoVisits):
    """Show what a comparison could have missed, by planting lesions of several sizes and contrasts."""

    command = "sensitivity"

    darker: Annotated[
        bool,
        Field(
            title="Plant darker lesions", description="Plant dark lesions, as on T1, instead of bright ones."
        ),
    ] = False
    repeats: Annotated[
        int,
        Use.EXPERT,
        Field(ge=1, le=100, description="How many lesions to plant of each size and contrast."),
    ] = 10

    def compute(self, task: Task) -> Result:
        visits = self.visits(task.stage("Aligning the scans", 0, 0.25))
        trials = task.stage("Comparing the scans", 0.25, 1).reuse(_try, visits, self.darker, self.repeats)
        found = dict(zip(_KINDS, (trials.p <= self.significance).sum(axis=0).tolist(), strict=True))
        share = {kind: count / self.repeats for kind, count in found.items()}
        rows = tuple(
            (*kind, kind[1] * trials.noise_percent, self.repeats, found[kind], share[kind]) for kind in _KINDS
        )
        lines = tuple(
            Series(
                f"{size:g} mm",
                tuple(map(float, range(len(_CONTRASTS_SD)))),
                tuple(100 * share[size, contrast] for contrast in _CONTRASTS_SD),
                "joined",
            )
            for size in _DIAMETERS_MM
        )
        columns = ("diameter_mm", "contrast_sd", "contrast_percent", "planted", "found", "share_found")
        names = tuple(f"{contrast:g}" for contrast in _CONTRASTS_SD)
        place = "deep white matter" if visits.has_template else "the depth of the mask"
        return Result(
            tables={"sensitivity": Table(columns, rows)},
            charts={
                "share_found": Chart(
                    "Planted lesions found", "Contrast (noise sd)", "Found (%)", lines, names
                )
            },
            measures={
                "noise_sd": Measure("Noise in the later scan", trials.noise_sd, self.after[0].unit),
                "share_found": Measure("Planted lesions found", 100 * float(np.mean([*share.values()])), "%"),
            },
            notes=(
                *(_limit(size, share, trials.noise_percent) for size in _DIAMETERS_MM),
                f"{'Dark' if self.darker else 'Bright'} spheres were planted in {place}, in a copy of "
                f"{self.after[0].name}, and sought at p ≤ {self.significance:.3g}. Change in grey matter, "
                "beside fluid or in an old lesion is harder to find.",
                *visits.prepared.notes,
            ),
            warnings=visits.prepared.warnings,
            transforms=visits.prepared.moved,
        )


def _limit(size: float, share: dict[tuple[float, float], float], noise_percent: float) -> str:
    missed = [contrast for contrast in _CONTRASTS_SD if share[size, contrast] < _RELIABLE_SHARE]
    reliable = [contrast for contrast in _CONTRASTS_SD if contrast > max(missed, default=0)]
    if not reliable:
        return f"{size:g} mm lesions could be missed even at {_CONTRASTS_SD[-1]:g} noise sd."
    return (
        f"{size:g} mm lesions: at least {_RELIABLE_SHARE:.0%} were found from {reliable[0]:g} noise sd, "
        f"which is {reliable[0] * noise_percent:.2g}% of the tissue's brightness."
    )


def _try(visits: Visits, darker: bool, repeats: int, task: Task) -> _Trials:
    from mrviewer.algorithms.change.artefacts import noise_sd
    from mrviewer.algorithms.change.compare import Comparison
    from mrviewer.algorithms.change.planting import room_for_lesions, try_spheres

    filters = visits.filters(task.stage("Comparing the scans", 0, 0.3))
    comparison = Comparison.of(visits.before, visits.after, visits.white, filters)
    room = room_for_lesions(visits.white, comparison.changed(USUAL_SIGNIFICANCE, visits.voxels), filters)
    if len(room) == 0:
        raise InputError(f"{visits.prepared.scans[0].origin}: no unchanged tissue has room for a lesion.")
    later = visits.voxels.gather(visits.after[0].image, task)
    noise = noise_sd(later, filters)
    spheres = [(size, (-1 if darker else 1) * contrast * noise) for size, contrast in _KINDS] * repeats
    p = try_spheres(comparison, spheres, room, filters, task.stage("Planting lesions", 0.3, 1))
    brightness = float(np.median(later[room]) - min(np.percentile(later[filters.sample], 0.5), 0))
    return _Trials(p.reshape(repeats, -1), noise, 100 * noise / brightness if brightness > 0 else np.nan)
