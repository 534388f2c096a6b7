"""A fitted model laid over every voxel, ready to give maps under any table of priors."""

from dataclasses import dataclass, replace

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.algorithms.tissue.context import Context, contents_alone, find_cells
from mrviewer.algorithms.tissue.learn import Learnt, Units, learn
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, HEAD
from mrviewer.algorithms.tissue.voxels import Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_CONTEXT_POINTS, _CONTEXT_ITERATIONS = 60_000, 5
_REGION_POINTS, _REGION_ITERATIONS = 8_000, 12
_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class Maps:
    """Images of the K fractions and then P(outlier), which add up to one; their sums; and labels from 1."""

    contents: Array
    totals: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`model` describes `values` (C, V), which are free of shading and in standard `units`.

    `context` (cells, N + 1) is the spatial term, and `cells` (V,) each voxel's row of it. The model may
    hold a dark class beyond the `tissues` asked for. On the mask's `surface` (V,) that is bone or air,
    and counts as unexplained; further in it is vessels, dura or moving fluid, and counts as CSF.
    """

    voxels: Voxels
    values: Array
    units: Units
    tissues: int
    model: Mixture
    cells: Array
    context: Array
    surface: Mask
    recovered: bool
    surely_named: bool

    def described(self, model: Mixture) -> Mixture:
        """One of this segmentation's models, for the tissues asked for and in the scans' own units."""
        return model.of_first(self.tissues).rescaled(self.units.scale, self.units.offset)

    def corrected_scans(self) -> Array:
        """The scans without their shading, and NaN outside the mask."""
        values = self.units.offset[:, None] + self.units.scale[:, None] * self.values
        return self.voxels.place(values.astype(np.float32), Task(), np.nan)

    def with_equal_priors(self) -> Mixture:
        """The model in which every pure tissue and every allowed pair is equally likely."""
        priors = self.model.priors.copy()
        asked = priors[: self.tissues, : self.tissues]
        # A pair is one class with two entries in the table.
        classes = (asked > 0) * (1 + np.eye(self.tissues))
        asked[:] = classes * asked.sum() / classes.sum()
        return self.model.with_priors(priors)

    def with_priors_from(self, region: Mask, task: Task) -> Mixture:
        """The model with equations 7 and 8 iterated over a region, and the densities left alone."""
        chosen = _thinned(np.flatnonzero(region[self.voxels.mask]), _REGION_POINTS)
        return _recounted(
            self.model, self.values.take(chosen, axis=1), self.cells[chosen], self.context, task
        )

    def maps(self, model: Mixture, task: Task) -> Maps:
        priors = self.context * model.node_priors
        contents = infer(model, self.values, self.cells, priors, task, quantities=model.contents).expected
        mask = self.voxels.mask
        images, labels = np.zeros((self.tissues + 1, *mask.shape), np.float32), np.zeros(mask.shape, np.uint8)
        totals = task.map_chunks(
            lambda part: _draw(
                contents, self.surface, self.voxels.indices, part.start, part.stop, images, labels
            ),
            len(self.voxels),
            _CHUNK,
        )
        return Maps(images, np.sum(totals, axis=0), labels)


def segment(
    images: tuple[Array, ...],
    mask: Mask,
    spacing: Array,
    task: Task,
    *,
    cavity: Mask | None = None,
    spatial: bool = True,
    shading: bool = True,
) -> Segmentation:
    """Fit the brain's tissues to aligned `images`, finite in `mask`, whose voxels measure `spacing` in mm.

    Given the `cavity` of the skull, fit the head's. Without `spatial`, the maps are equation 2 alone.
    `task.on_preview` is sent the model as it improves.
    """
    voxels = Voxels.of(mask)
    learnt = learn(images, voxels.mask, spacing, cavity, shading, task.stage("Fitting the model", 0, 0.6))
    task = task.stage("Applying the model", 0.6, 1)
    values, units = _without_shading(images, voxels, learnt, task)
    tissues = len((BRAIN if cavity is None else HEAD).names)
    cells = np.zeros(len(voxels), dtype=np.uint16)
    chosen = _thinned(np.arange(len(voxels)), _CONTEXT_POINTS)
    some = values.take(chosen, axis=1)
    if spatial:
        model = learnt.model
        zones = cells if cavity is None else (~cavity[voxels.mask]).astype(np.uint16)
        alone = contents_alone(model, values, zones, task)
        task.report(0.4)
        cells, surface = find_cells(alone, zones, voxels, spacing, task)
        task.report(0.7)
        context = Context(model, cells[chosen])
        for _ in range(_CONTEXT_ITERATIONS):
            found = infer(model, some, cells[chosen], context.likelihood * model.node_priors, task, sums=True)
            model = context.learn(model, found.counts)
        likelihood = context.likelihood
    else:
        likelihood, surface = np.ones((1, 1)), np.zeros(len(voxels), dtype=bool)
        plain = replace(learnt.model.of_first(tissues), lenient=False)
        model = _recounted(plain, some, cells[chosen], likelihood, task)
    return Segmentation(
        voxels,
        values,
        units,
        tissues,
        model,
        cells,
        likelihood,
        surface,
        learnt.recovered,
        learnt.surely_named,
    )


def _recounted(model: Mixture, values: Array, cells: Array, context: Array, task: Task) -> Mixture:
    table, priors = model.priors, model.node_priors
    for _ in range(_REGION_ITERATIONS):
        counts = infer(model, values, cells, context * priors, task, sums=True).moments[:-1, 0]
        # A trace in every class keeps an absent pair apart from a forbidden one.
        table = model.nodes.table(counts + 1e-9)
        priors[:-1] = model.nodes.spread(table) * (1 - priors[-1]) / table.sum()
    return model.with_priors(table)


def _thinned(numbers: Array, most: int) -> Array:
    return numbers[:: -(-len(numbers) // most)]


def _without_shading(
    images: tuple[Array, ...], voxels: Voxels, learnt: Learnt, task: Task
) -> tuple[Array, Units]:
    """The voxels' standard values (C, V), and units in which each field has a mean of one."""
    values = np.empty((len(images), len(voxels)), dtype=np.float32)

    def run(slab: tuple[slice, slice]) -> Array:
        planes, part = slab
        values[:, part] = learnt.units.standard(
            np.array([image[planes][voxels.mask[planes]] for image in images])
        )
        if learnt.shading is None:
            return np.full(len(images), part.stop - part.start)
        fields = learnt.shading.at(voxels.indices[:, part])
        values[:, part] /= fields
        return fields.sum(axis=1, dtype=float)

    level = np.sum(task.map(run, voxels.slabs(), report=False), axis=0) / len(voxels)
    return values, replace(learnt.units, scale=learnt.units.scale * level)


@kernel
def _draw(
    contents: Array, surface: Mask, indices: Array, start: int, stop: int, images: Array, labels: Array
) -> Array:
    kinds = len(images)
    has_void = len(contents) > kinds
    totals = np.zeros(kinds)
    for kind in range(kinds):
        image, held, void = images[kind], contents[-1 if kind == kinds - 1 else kind], contents[AIR]
        total = 0.0
        for v in range(start, stop):
            value = held[v]
            if has_void and kind == (kinds - 1 if surface[v] else CSF):
                value += void[v]
            image[indices[0, v], indices[1, v], indices[2, v]] = min(value, np.float32(1))
            total += value
        totals[kind] = total
    for v in range(start, stop):
        i, j, k = indices[0, v], indices[1, v], indices[2, v]
        best, most = 0, images[0, i, j, k]
        for kind in range(1, kinds):
            if images[kind, i, j, k] > most:
                best, most = kind, images[kind, i, j, k]
        labels[i, j, k] = best + 1
    return totals
