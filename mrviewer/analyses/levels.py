"""How many grey levels an image holds."""

from itertools import combinations
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.levels.potts import Segmentation
    from mrviewer.algorithms.levels.sweep import Sweep

_MOST_LEVELS = 24
_FEWEST_VOXELS = 50
_FEWEST_VALUES_OF_NOISE = 10
# Kass and Raftery's (1995) words for 2 ln B.
_STRENGTHS = ((10, "very strong"), (6, "strong"), (2, "positive"), (0, "bare"))


def _in_words(twice_log_factor: float) -> str:
    return next(words for least, words in _STRENGTHS if abs(twice_log_factor) >= least)


class Levels(Analysis):
    """Find how many grey levels an image holds, and segment it into them."""

    command = "levels"

    image: Annotated[Image, Use.POSITIONAL, Field(description="An MR or PET slice or volume.")]
    mask: Annotated[
        Region | None,
        Field(
            description="Look only here. Without it, the whole image counts, less any constant background."
        ),
    ] = None
    max_levels: Annotated[
        int, Field(ge=1, le=_MOST_LEVELS, title="Try up to", description="The most levels to try.")
    ] = 8
    levels: Annotated[
        int | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(
            ge=1,
            le=_MOST_LEVELS,
            title="Segment into",
            description="Segment into this many levels, not the best number.",
        ),
    ] = None
    plain: Annotated[
        bool,
        Use.EXPERT,
        Field(
            title="Plain PLIC",
            description="Decide by PLIC as published, which counts blurred edges and smooth noise as levels.",
        ),
    ] = False

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.levels.sweep import first_maximum

        most = max(self.max_levels, self.levels or 1)
        found = task.stage("Trying each number of levels", 0, 0.9).reuse(_sweep, self.image, self.mask, most)
        criteria = {"discounted": found.plateaus.criterion, "plic": found.plic, "mmic": found.mmic}
        best = {
            "discounted": int(np.argmax(criteria["discounted"])) + 1,
            "plic": first_maximum(found.plic),
            "mmic": first_maximum(found.mmic),
        }
        judge = "plic" if self.plain else "discounted"
        count = self.levels or best[judge]
        segmentation = found.plain_segmentation if self.plain else found.segmentation
        chosen = segmentation(count, task.stage("Segmenting", 0.9, 1))
        field, grid = found.field, self.image.grid
        names = {k: f"Level {k}" for k in range(1, count + 1)}
        labels = Volume(
            grid.from_canonical(field.sets.whole(chosen.labels, task)), grid, "Levels", "labels", labels=names
        )
        classes = zip(
            names,
            (field.centre + field.scale * chosen.means).tolist(),
            (field.scale * chosen.sds).tolist(),
            (chosen.counts * grid.voxel_ml).tolist(),
            strict=True,
        )
        reached_the_limit = best[judge] == most > 1
        return Result(
            maps={"labels": labels},
            measures={
                "levels": Measure("Grey levels", best[judge]),
                "levels_plic": Measure("By plain PLIC", best["plic"]),
                "levels_mmic": Measure("By the histogram alone (MMIC)", best["mmic"]),
            },
            tables={
                "criteria": _criteria(found, criteria),
                "classes": Table(("level", "mean", "sd", "ml"), tuple(classes)),
                "bayes_factors": _bayes_factors(criteria),
            },
            charts={
                "criteria_plot": _criteria_chart(criteria),
                "mixture": _mixture_chart(found, chosen, self.image),
            },
            notes=_verdict(criteria[judge], best[judge], count),
            warnings=(f"The most levels tried, {most}, fitted best. There may be more.",) * reached_the_limit,
        )


def _sweep(image: Volume, mask: Roi | Volume | None, most: int, task: Task) -> "Sweep":
    from mrviewer.algorithms.geometry.voxels import Voxels
    from mrviewer.algorithms.levels.field import Field
    from mrviewer.algorithms.levels.sweep import sweep

    require_3d(image)
    require_contrast(image)
    scan = image.canonical()
    inside = np.isfinite(scan.data) & (region_voxels(mask, scan.grid, task) if mask else _subject(scan.data))
    if (count := np.count_nonzero(inside)) < _FEWEST_VOXELS:
        raise InputError(
            f"{(mask or image).origin}: it has only {count} voxels, of the {_FEWEST_VOXELS} needed."
        )
    task.check()
    voxels = Voxels.of(inside)
    task.check()
    values = voxels.gather(scan.data, task)
    if values.min() == values.max():
        raise InputError(f"{image.origin}: the part to analyse is constant ({values[0]:g} everywhere).")
    field = Field.of(voxels, values, scan.grid.spacing, task)
    del inside, values
    return sweep(field, most, task)


def _subject(data: Array) -> Mask:
    """All but a constant background. In a drawing with no noise, every level is constant, so only 0 is."""
    from mrviewer.algorithms.brain.outline import padding_value, unpadded

    inside = unpadded(data)
    if abs(padding_value(data)) > 0:
        some = data[inside][:: 1 + np.count_nonzero(inside) // 5000]
        if 0 < np.unique(some).size < _FEWEST_VALUES_OF_NOISE:
            return np.isfinite(data)
    return inside


def _criteria(found: "Sweep", criteria: dict[str, Array]) -> Table:
    ratios = ["", *np.diff(found.twice_log_likelihood).tolist()]
    columns = (
        *(values.tolist() for values in criteria.values()),
        ratios,
        found.strengths.tolist(),
    )
    rows = tuple((count, *row) for count, row in enumerate(zip(*columns, strict=True), 1))
    return Table(("levels", *criteria, "likelihood_ratio", "potts_strength"), rows)


def _bayes_factors(criteria: dict[str, Array]) -> Table:
    rows = []
    for name, values in criteria.items():
        for one, other in combinations(range(1, len(values) + 1), 2):
            twice_log = float(values[one - 1] - values[other - 1])
            rows.append((name, one, other, twice_log, one if twice_log >= 0 else other, _in_words(twice_log)))
    return Table(("criterion", "levels", "against", "two_ln_b", "favours", "evidence"), tuple(rows))


def _verdict(criterion: Array, best: int, shown: int) -> tuple[str, ...]:
    notes = [] if shown == best else [f"The map shows {shown} levels, as asked, and not the best number."]
    for other in sorted({best - 1, best + 1, shown} & set(range(1, len(criterion) + 1)) - {best}):
        twice_log = criterion[best - 1] - criterion[other - 1]
        winner, loser = (best, other) if twice_log >= 0 else (other, best)
        notes.append(
            f"The evidence for {winner} over {loser} is {_in_words(twice_log)}"
            f" (2 ln B = {abs(twice_log):,.1f})."
        )
    return tuple(notes)


def _criteria_chart(criteria: dict[str, Array]) -> Chart:
    """The criteria differ a thousandfold in size, so each is drawn by how far it falls short of its best."""
    names = {"discounted": "Discounted", "plic": "Plain PLIC", "mmic": "MMIC"}
    series = tuple(
        Series(
            names[key],
            tuple(range(len(values))),
            tuple((-np.log10(1 + values.max() - values)).tolist()),
            "joined",
        )
        for key, values in criteria.items()
    )
    counts = tuple(str(count + 1) for count in series[0].x)
    return Chart("Each criterion peaks at its best number", "Levels", "−log10(1 + shortfall)", series, counts)


def _mixture_chart(found: "Sweep", chosen: "Segmentation", image: Volume) -> Chart:
    histogram, field = found.histogram, found.field
    x = tuple((field.centre + field.scale * histogram.centres).tolist())
    z = (histogram.centres - chosen.means[:, None]) / chosen.sds[:, None]
    curves = (chosen.counts * histogram.width / (np.sqrt(2 * np.pi) * chosen.sds))[:, None] * np.exp(
        -z * z / 2
    )
    # The classes come first, so that they have the colours of their labels.
    series = (
        *(Series("", x, tuple(np.sqrt(curve).tolist())) for curve in curves),
        Series("Their sum", x, tuple(np.sqrt(curves.sum(axis=0)).tolist()), "dashed"),
        Series("Image", x, tuple(np.sqrt(histogram.shares * len(field)).tolist()), "backdrop"),
    )
    across = f"{image.name} ({image.unit})" if image.unit else image.name
    return Chart(f"The mixture of {len(curves)}", across, "√ voxels", series)
