"""A fitted model laid over every voxel, ready to give maps under any table of priors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mrviewer.algorithms.tissue.context import Context, contents_alone, find_cells
from mrviewer.algorithms.tissue.drawing import draw, fold, outlined
from mrviewer.algorithms.tissue.learn import Learnt, learn
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.nuclei import find_claims
from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.posterior import Posterior, infer, recount
from mrviewer.algorithms.tissue.voxels import Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_CONTEXT_POINTS, _CONTEXT_ITERATIONS = 60_000, 5
_REGION_POINTS, _REGION_ITERATIONS = 8_000, 12
_SPARSE_POINTS, _CHUNK = 250_000, 1 << 16
# It keeps an absent pair apart from a forbidden one.
_TRACE = 1e-20

Choice = Array | slice


@dataclass(frozen=True, eq=False)
class Maps:
    """Images of the K fractions and then P(outlier), which add up to one, and their sums.

    `labels` numbers the largest from 1, and `outline` the edge of where that is at least one half.
    """

    contents: Array
    totals: Array
    labels: Array
    outline: Array


@dataclass(frozen=True, eq=False)
class _Evidence:
    """Each voxel's `values` (C, V), and its row of the spatial term."""

    values: Array
    cells: Array

    def of(self, chosen: Choice) -> "_Evidence":
        values = self.values[:, chosen] if isinstance(chosen, slice) else self.values.take(chosen, axis=1)
        return _Evidence(np.ascontiguousarray(values), np.ascontiguousarray(self.cells[chosen]))

    def counted(self, model: Mixture, priors: Array, task: Task) -> Posterior:
        return infer(model, self.values, self.cells, priors, task, sums=True)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`model` describes the voxels' values, which are free of shading and in `learnt.units`.

    `context` (cells, N + 1) is the spatial term. The model may hold a dark class beyond the `tissues`
    asked for. On the mask's `surface` (V,) that is bone or air, and counts as unexplained; further in it
    is vessels, dura or moving fluid, and counts as CSF. `claims` (2, V) are the deep nuclei's.
    `fields` holds an image of each scan's shading, NaN outside the mask.
    """

    voxels: Voxels
    spacing: Array
    learnt: Learnt
    tissues: int
    model: Mixture
    fields: Array
    _evidence: _Evidence
    _context: Array
    _surface: Mask
    _claims: Array

    def described(self, model: Mixture) -> Mixture:
        """One of this segmentation's models, for the tissues asked for and in the scans' own units."""
        return model.of_first(self.tissues).rescaled(self.learnt.units.scale, self.learnt.units.offset)

    def corrected(self, chosen: Choice) -> Array:
        """The `chosen` voxels' intensities (C, n), without their shading."""
        return self.learnt.units.restored(self._evidence.values[:, chosen])

    def with_table(self, table: Array) -> Mixture:
        """The model with priors in proportion to a symmetric `table`. Forbidden pairs stay so."""
        priors = self.model.priors.copy()
        asked = priors[: self.tissues, : self.tissues]
        allowed = (asked > 0) * (table / table.sum() + _TRACE)
        asked[:] = allowed * asked.sum() / allowed.sum()
        return self.model.with_priors(priors)

    def with_equal_priors(self) -> Mixture:
        """The model in which every pure tissue and every allowed pair is equally likely."""
        # A pair is one class with two entries in the table.
        return self.with_table(1 + np.eye(self.tissues))

    def with_priors_from(self, region: Mask, task: Task) -> Mixture:
        """The model with equations 7 and 8 iterated over a region, and the densities left alone."""
        model, seen = self.model, self._evidence.of(self.sample_of(region, _REGION_POINTS))
        priors = self._context * model.node_priors
        found = infer(model, seen.values, seen.cells, priors, task, quantities=np.eye(priors.shape[1]))
        return model.with_priors(
            recount(model, found.expected, _REGION_ITERATIONS) + _TRACE * (model.priors > 0)
        )

    def sample_of(self, region: Mask, most: int) -> Array:
        """The places in the list of up to `most` voxels, spread evenly over a region."""
        chosen, flat = self._sparse
        chosen = chosen[region.ravel()[flat]]
        chosen = chosen if len(chosen) >= most else self.voxels.within(region)
        return chosen[:: _stride(len(chosen), most)]

    @cached_property
    def _sparse(self) -> tuple[Array, Array]:
        chosen = np.arange(0, len(self.voxels), _stride(len(self.voxels), _SPARSE_POINTS))
        return chosen, np.ravel_multi_index(tuple(self.voxels.indices[:, chosen]), self.voxels.mask.shape)

    def fractions(self, model: Mixture, chosen: Choice, task: Task) -> Array:
        """The K fractions and P(outlier) of the `chosen` voxels, shape (K + 1, n)."""
        seen, priors = self._evidence.of(chosen), self._context * model.node_priors
        found = infer(model, seen.values, seen.cells, priors, task, quantities=model.contents)
        return fold(found.expected, self.tissues, self._surface[chosen], self._claims[:, chosen])

    def maps(self, model: Mixture, task: Task) -> Maps:
        shape, indices = self.voxels.mask.shape, self.voxels.indices
        images = np.zeros((self.tissues + 1, *shape), np.float32)
        labels, sure = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
        _ = model.log_densities, model.contents  # Worked out once, before the threads share them.
        totals = task.map_chunks(
            lambda part: draw(self.fractions(model, part, task), indices, part.start, images, labels, sure),
            len(self.voxels),
            _CHUNK,
        )
        return Maps(images, np.sum(totals, axis=0), labels, outlined(sure, indices, self.spacing, task))


def segment(images: tuple[Array, ...], mask: Mask, grid: Grid, plan: Plan, task: Task) -> Segmentation:
    """Fit the plan's tissues to aligned `images` on a canonical `grid`, which are finite in `mask`.

    Without `plan.spatial`, the model is the paper's. `task.on_preview` is sent EM's iterations so far.
    """
    voxels = Voxels.of(mask)
    learnt = learn(images, voxels.mask, grid, plan, task.stage("Fitting the model", 0, 0.6))
    task = task.stage("Applying the model", 0.6, 1)
    values, fields = _without_shading(images, voxels, learnt, task)
    model, warp = learnt.model, learnt.warp
    evidence = _Evidence(values, np.zeros(len(voxels), np.uint16))
    likelihood, surface = np.ones((1, 1)), np.zeros(len(voxels), dtype=bool)
    claims = np.zeros((2, len(voxels)), np.uint8)
    if plan.spatial:
        zones = evidence.cells if plan.cavity is None else (~plan.cavity[voxels.mask]).astype(np.uint16)
        tilts = None if warp is None else voxels.interpolated(warp.lattice, warp.odds())
        alone = contents_alone(model, values, zones, tilts, task)
        task.report(0.4)
        cells, surface = find_cells(alone, model.air, zones, voxels, grid.spacing, task)
        if warp is not None:
            claims = find_claims(warp, voxels, values, alone)
        task.report(0.7)
        evidence = replace(evidence, cells=cells)
        some = evidence.of(slice(None, None, _stride(len(voxels), _CONTEXT_POINTS)))
        context = Context(model, some.cells)
        for _ in range(_CONTEXT_ITERATIONS):
            model = context.learn(
                model, some.counted(model, context.likelihood * model.node_priors, task).counts
            )
        likelihood = context.likelihood
    tissues = len(plan.tissues.names)
    return Segmentation(
        voxels, grid.spacing, learnt, tissues, model, fields, evidence, likelihood, surface, claims
    )


def _stride(count: int, most: int) -> int:
    return max(1, -(-count // most))


def _without_shading(
    images: tuple[Array, ...], voxels: Voxels, learnt: Learnt, task: Task
) -> tuple[Array, Array]:
    """The voxels' standard values (C, V), and images of the fields that were divided out."""
    values = np.empty((len(images), len(voxels)), dtype=np.float32)
    fields = np.empty((len(images) if learnt.shading else 0, *voxels.mask.shape), np.float32)

    def run(slab: tuple[slice, slice]) -> None:
        planes, part = slab
        inside = voxels.mask[planes]
        values[:, part] = learnt.units.standard(np.array([image[planes][inside] for image in images]))
        if learnt.shading is not None:
            gains = learnt.shading.at(voxels.indices[:, part])
            values[:, part] /= gains
            fields[:, planes] = np.nan
            # Four figures are plenty, and make the files a fraction of the size.
            for field, gain in zip(fields, np.rint(4096 * gains) / np.float32(4096), strict=True):
                field[planes][inside] = gain

    task.map(run, voxels.slabs(), report=False)
    return values, fields
