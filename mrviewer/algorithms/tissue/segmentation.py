"""A fitted model laid over every voxel, ready to give maps under any table of priors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mrviewer.algorithms.geometry.voxels import Slab, Voxels
from mrviewer.algorithms.tissue.clouds import spread, thinned
from mrviewer.algorithms.tissue.context import Context, contents_alone, in_zones, neighbour_cells, place_cells
from mrviewer.algorithms.tissue.drawing import edges, fold, largest
from mrviewer.algorithms.tissue.learn import Learnt, learn
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.nuclei import find_claims
from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.posterior import Inference, recount
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_CONTEXT_POINTS = (15_000, 15_000, 15_000, 30_000, 60_000)
_REGION_POINTS, _REGION_ITERATIONS = 8_000, 12
_SPARSE_POINTS = 200_000
_THICK = 1.8
_WHOLE = np.iinfo(np.uint16).max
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
class Segmentation:
    """`model` describes the voxels' `values` (C, V), which are free of shading and in `learnt.units`.

    `cells` (V,) are their rows of the spatial term, `context`. The model may hold a dark class beyond the
    `tissues` asked for. On the mask's `surface` (V,) that is bone or air, and counts as unexplained; further
    in it is vessels, dura or moving fluid, and counts as CSF. `claims` (2, V) are the deep nuclei's.
    """

    voxels: Voxels
    spacing: Array
    learnt: Learnt
    tissues: int
    model: Mixture
    values: Array
    cells: Array
    context: Context | None
    surface: Mask
    claims: Array

    def described(self, model: Mixture) -> Mixture:
        """One of this segmentation's models, for the tissues asked for and in the scans' own units."""
        return model.of_first(self.tissues).rescaled(self.learnt.units.scale, self.learnt.units.offset)

    def corrected(self, chosen: Choice) -> Array:
        """The `chosen` voxels' intensities (C, n), without their shading."""
        return self.learnt.units.restored(_at(self.values, chosen))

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

    def with_priors_from(self, region: Mask) -> Mixture:
        """The model with equations 7 and 8 iterated over a region, and the densities left alone."""
        model, chosen = self.model, self.sample_of(region, _REGION_POINTS)
        inference = self._inference(model, np.eye(len(model.node_priors)))
        posterior = inference.expected(_at(self.values, chosen), self.cells[chosen])
        return model.with_priors(recount(model, posterior, _REGION_ITERATIONS) + _TRACE * (model.priors > 0))

    def sample_of(self, region: Mask, most: int) -> Array:
        """The places in the list of up to `most` voxels, spread evenly over a region."""
        chosen, flat = self._sparse
        chosen = chosen.compress(region.ravel().take(flat))
        chosen = chosen if len(chosen) >= most else self.voxels.within(region)
        return thinned(chosen, most)

    @cached_property
    def _sparse(self) -> tuple[Array, Array]:
        chosen = spread(len(self.voxels), _SPARSE_POINTS)
        return chosen, np.ravel_multi_index(tuple(self.voxels.indices(chosen)), self.voxels.shape)

    def fractions(self, model: Mixture) -> Callable[[Choice], Array]:
        """A function for the K fractions and P(outlier) of some voxels, shape (K + 1, n)."""
        inference = self._inference(model, model.nodes.contents)

        def of(chosen: Choice) -> Array:
            contents = inference.expected(_at(self.values, chosen), self.cells[chosen])
            return fold(contents, self.tissues, self.surface[chosen], _at(self.claims, chosen))

        return of

    def _inference(self, model: Mixture, quantities: Array) -> Inference:
        priors = self.context.priors(model) if self.context else model.node_priors[None]
        return Inference(model, priors, quantities)

    def maps(self, model: Mixture, task: Task) -> Maps:
        shape, fractions = self.voxels.shape, self.fractions(model)
        images = np.zeros((self.tissues + 1, *shape), np.float32)
        labels, sure, outline = (np.zeros(shape, np.uint8) for _ in range(3))
        # Thick slices are outlined each alone.
        axes = np.flatnonzero(self.spacing < _THICK * self.spacing.min())

        def draw(slab: Slab) -> Array:
            contents = fractions(slab.part)
            for image, values in zip((*images, labels, sure), (*contents, *largest(contents)), strict=True):
                image[slab.box][slab.mask] = values
            return contents.sum(axis=1).astype(float)

        def trace(slab: Slab) -> None:
            np.multiply(sure[slab.box], edges(sure, slab.box, axes), out=outline[slab.box])

        totals = np.sum(task.map(draw, self.voxels.slabs), axis=0)
        task.map(trace, self.voxels.slabs, report=False)
        return Maps(images, totals, labels, outline)


def segment(images: tuple[Array, ...], mask: Mask, grid: Grid, plan: Plan, task: Task) -> Segmentation:
    """Fit the plan's tissues to aligned `images` on a canonical `grid`, which are finite in `mask`.

    Without `plan.spatial`, the model is the paper's. `task.on_preview` is sent EM's iterations so far.
    """
    voxels = Voxels.of(mask)
    learnt = learn(images, voxels, grid, plan, task.stage("Fitting the model", 0, 0.6))
    task = task.stage("Applying the model", 0.6, 1)
    model, values, context = learnt.model, _without_shading(images, voxels, learnt, task), None
    cells, surface = np.zeros(len(voxels), np.uint16), np.zeros(len(voxels), bool)
    if plan.spatial:
        cells, surface = _surroundings(learnt, values, voxels, plan.cavity, grid.spacing, task)
        task.report(0.7)
        context = Context(model, thinned(cells, _CONTEXT_POINTS[-1]))
        for points in _CONTEXT_POINTS:
            some, priors = spread(len(cells), points), context.priors(model)
            counts = Inference(model, priors).counted(values.take(some, axis=1), cells[some], task).counts
            context.learn(counts)
            model = model.with_counts(counts.sum(axis=0))
    claims = np.zeros((2, len(voxels)), np.uint8)
    if learnt.warp is not None:
        claims = find_claims(learnt.model, learnt.warp, voxels, values, task)
    tissues = len(plan.tissues.names)
    return Segmentation(voxels, grid.spacing, learnt, tissues, model, values, cells, context, surface, claims)


def _at(lists: Array, chosen: Choice) -> Array:
    return lists[:, chosen] if isinstance(chosen, slice) else lists.take(chosen, axis=1)


def _without_shading(images: tuple[Array, ...], voxels: Voxels, learnt: Learnt, task: Task) -> Array:
    """The voxels' standard values (C, V)."""
    values = np.empty((len(images), len(voxels)), dtype=np.float32)

    def read(slab: Slab) -> None:
        seen = np.array([image[slab.box][slab.mask] for image in images])
        values[:, slab.part] = learnt.units.standard(seen)
        if learnt.shading is not None:
            for contrast, listed in enumerate(values):
                listed[slab.part] /= learnt.shading.in_box(contrast, slab.box)[slab.mask]

    task.map(read, voxels.slabs, report=False)
    return values


def _surroundings(
    learnt: Learnt, values: Array, voxels: Voxels, cavity: Mask | None, spacing: Array, task: Task
) -> tuple[Array, Mask]:
    """Each voxel's cell, by what its neighbours hold when judged alone; and whether it is on the surface."""
    model, warp, corner = learnt.model, learnt.warp, voxels.corner
    alone, odds = contents_alone(model), warp.odds(task) if warp else np.empty(0)
    contents = np.zeros((len(model.names) + 1, *voxels.inside.shape), np.uint16)
    if model.air >= 0:  # What is in view beyond the mask counts as air.
        seen = tuple(map(slice, np.maximum(-corner, 0), voxels.shape - corner))
        np.multiply(~voxels.inside[seen], _WHOLE, out=contents[model.air][seen], dtype=np.uint16)
    cells, surface = np.zeros(len(voxels), np.uint16), np.empty(len(voxels), bool)
    offsets, weights = np.append(voxels.steps, -voxels.steps), (spacing.min() / spacing) ** 2

    def zones(slab: Slab) -> Array:
        if cavity is None:
            return np.zeros_like(cells[slab.part])
        return (~cavity[slab.box][slab.mask]).astype(np.uint16)

    def judge(slab: Slab) -> None:
        tilts = warp.lattice.interpolated(odds, slab.box)[slab.mask] if warp else np.zeros(1)
        found = alone.expected(values[:, slab.part], place_cells(zones(slab), tilts))
        for image, held in zip(contents, (found * _WHOLE).astype(np.uint16), strict=True):
            image[slab.planes, 1:-1, 1:-1][slab.mask] = held

    def look_around(slab: Slab) -> None:
        inside, starts = voxels.inside[slab.planes], offsets + slab.planes.start * voxels.steps[0]
        found = neighbour_cells(contents.reshape(len(contents), -1), starts, weights, inside.size)
        cells[slab.part] = in_zones(model, found[inside.ravel()], zones(slab))
        surface[slab.part] = edges(voxels.mask, slab.box, np.arange(3))[slab.mask]

    task.map(judge, voxels.slabs, report=False)
    task.map(look_around, voxels.slabs, report=False)
    return cells, surface
