"""Expectation-maximisation (appendix A), with the shading fields in the loop.

On real scans the plain likelihood is highest when one tissue swallows another, or when the shading
field follows the anatomy. So the guided fit runs in rounds. Each labels the neighbours of the sampled
voxels, and then holds that a voxel surrounded by one tissue is very probably pure.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mrviewer.algorithms.tissue.clouds import quantiles, thinned
from mrviewer.algorithms.tissue.context import (
    Context,
    contents_alone,
    in_zones,
    neighbour_cells,
    place_cells,
    place_priors,
)
from mrviewer.algorithms.tissue.maximise import free_covariances, new_gains, new_means, restrained_covariances
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import Inference, Posterior
from mrviewer.algorithms.tissue.sample import Sample
from mrviewer.algorithms.tissue.shading import Shading, ShadingFit, slopes
from mrviewer.algorithms.tissue.start import Pools
from mrviewer.algorithms.tissue.tissues import AIR, CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task


class _Round(NamedTuple):
    """The shading's `degree`, one point in how many (`step`) is used, and whether `neighbours` speak."""

    degree: int
    step: int
    neighbours: bool


# Simple fields first keep the shading from chasing anatomy, and need few points.
_ROUNDS = (
    _Round(1, 4, False),
    _Round(2, 4, False),
    _Round(2, 4, True),
    _Round(3, 4, True),
    _Round(4, 2, True),
    _Round(4, 1, True),
)
_PAPER_ROUNDS = tuple(_Round(degree, 1, False) for degree in (1, 2, 2, 3, 4, 4))
_FEWEST_POINTS = 4000
_FEWEST_ITERATIONS, _ITERATIONS, _SETTLED = 2, 6, 0.02
_MOST_FREE_ITERATIONS, _CONVERGED = 60, 2e-5
_LEAST_OF_THE_WAY = 0.25
_VOID_PRIOR = 0.003
_DISTINCT_SD, _CLEAR_OF_BRIDGE_SD = 4.0, 2.5
# White matter's part of grey plus white in an adult.
_USUAL_WHITE = 0.44


@dataclass(eq=False)
class Fit:
    """One run of EM on a sample. It improves `shading`, unless that is known.

    `show` is sent each iteration's model, the values that it met, their log-likelihood, and whether
    neighbours had a say in it. The means numbered in `held` stay where they are, and a `frozen` model
    changes only in gain and priors.
    """

    sample: Sample
    shading: Shading | None
    show: Callable[[Mixture, Array, float, bool], None]
    held: set[int] = field(default_factory=set)
    frozen: bool = False
    shading_is_known: bool = False
    _void: list[int] = field(default_factory=list)
    _points: Sample = field(init=False)
    _smooth: ShadingFit | None = None

    def __post_init__(self) -> None:
        self._points = self.sample
        if self.shading and self.shading.weights.any():
            self._smooth = ShadingFit(self.shading, self.sample.indices)

    @property
    def values(self) -> Array:
        """The intensities in use, free of the shading found so far. After a fit, that is all of them."""
        return self._points.values / self._smooth.fields if self._smooth else self._points.values

    @property
    def points(self) -> Sample:
        """The same, with their neighbours."""
        fields = self._smooth.fields[:, None] if self._smooth else 1
        return replace(self._points, values=self.values, neighbours=self._points.neighbours / fields)

    def contents(self, model: Mixture, *, atlas: bool = True) -> Array:
        """What each point holds (K + 1, V), judged alone."""
        cells = place_cells(self.sample.zones, atlas * self.sample.tilts)
        return contents_alone(model).expected(self.values, cells)

    def guided(
        self, model: Mixture, pools: Pools, task: Task, *, whiteness: Array | None = None, again: bool = False
    ) -> Mixture:
        """Fit a model of the brain with the help of neighbours. It may gain a last, dark class.

        Given each point's `whiteness` (V,) by its place, of order one, the fit uses them all and leans on
        anatomy, so that neither grey nor white matter can vanish. `again` says that the shading is fitted.
        """
        self._void, lacks_void = [], model.air < 0
        rounds = _ROUNDS if whiteness is None else tuple(each._replace(step=1) for each in _ROUNDS)
        for guided in self._rounds(rounds[-1:] * 3 if again else rounds, task):
            points = self.points
            if not self.frozen and CSF not in self.held:
                model = _anchor_csf(model, points, pools)
            if guided and lacks_void:
                model, lacks_void = _with_void(model), False
                self._void = [model.air] if model.air >= 0 else []
            model, cells = model.with_fixed_nodes(), place_cells(points.zones, points.tilts)
            if guided:
                cells = _label_neighbours(model, points, cells, whiteness, task)
                context = Context(model, cells)
            for iteration in range(_ITERATIONS):
                before, priors = model, context.priors_for_fitting(model) if guided else place_priors(model)
                found, level = self._expect(model, cells, priors, guided, task)
                if guided:
                    context.learn(found.counts)
                model = self._maximise(model, found.moments, level, {CSF}).with_counts(found.moments[:, 0])
                if iteration >= _FEWEST_ITERATIONS - 1 and _movement(before, model) < _SETTLED:
                    break
        return model.with_fixed_nodes()

    def restrained(self, model: Mixture, task: Task) -> Mixture:
        """Fit a model with restrained covariances, from each voxel's own values alone."""
        cells = np.zeros_like(self.sample.zones)
        for _ in self._rounds(_PAPER_ROUNDS, task):
            model = model.with_fixed_nodes()
            for _ in range(_ITERATIONS):
                found, level = self._expect(model, cells, model.node_priors[None], False, task)
                model = _recounted(self._maximise(model, found.moments, level, set()), found.moments)
        return model.with_fixed_nodes()

    def free(self, model: Mixture, task: Task) -> Mixture:
        """Appendix A to convergence: every tissue has its own mean and covariance. The shading stays."""
        cells, before, self.shading_is_known = np.zeros_like(self.sample.zones), -np.inf, True
        for number in range(_MOST_FREE_ITERATIONS):
            task.report(number / _MOST_FREE_ITERATIONS)
            found, _ = self._expect(model, cells, model.node_priors[None], False, task)
            means = new_means(model, found.moments, self.held)
            covariances = free_covariances(model, means, found.moments)
            model = _recounted(replace(model, means=means, covariances=covariances), found.moments)
            if abs(found.log_likelihood - before) < _CONVERGED:
                break
            before = found.log_likelihood
        return model.with_fixed_nodes()

    def _rounds(self, rounds: tuple[_Round, ...], task: Task) -> Iterator[bool]:
        """Make the points and the shading ready for each round, and give whether it uses neighbours."""
        for number, each in enumerate(rounds):
            task.report(number / len(rounds))
            if (count := max(len(self.sample.zones) // each.step, _FEWEST_POINTS)) != len(self._points.zones):
                self._points = self.sample if count >= len(self.sample.zones) else self.sample.thinned(count)
            if self.shading:
                self._smooth = ShadingFit(self.shading.raised_to(each.degree), self._points.indices)
            yield each.neighbours

    def _expect(
        self, model: Mixture, cells: Array, priors: Array, guided: bool, task: Task
    ) -> tuple[Posterior, Array]:
        """The expectation step, and the shading's, with the factor (C,) by which means must follow it."""
        values, smooth = self.values, None if self.shading_is_known else self._smooth
        found = Inference(model, priors, slopes(model) if smooth else None).counted(values, cells, task)
        likelihood = found.log_likelihood - (self._smooth.log_gain if self._smooth else 0)
        self.show(model, values, likelihood, guided)
        if smooth is None:
            return found, np.ones(len(values))
        level = smooth.step(values, found.expected)
        self.shading = smooth.shading
        return found, level

    def _maximise(self, model: Mixture, moments: Array, level: Array, anchored: set[int]) -> Mixture:
        if self.frozen:
            return model.rescaled(level * new_gains(model, moments, anchored), np.zeros(1))
        means = new_means(model, moments, {*self.held, *self._void, *anchored})
        covariances = restrained_covariances(model, means, moments, self._void)
        means[[tissue not in self.held for tissue in range(len(means))]] *= level
        return replace(model, means=means, covariances=covariances)


def _movement(before: Mixture, after: Mixture) -> float:
    """The most that any tissue's mean or sd moved in any contrast, in sds."""
    old, new = (np.sqrt(model.covariances.diagonal(axis1=1, axis2=2)) for model in (before, after))
    return float((np.maximum(np.abs(after.means - before.means), np.abs(new - old)) / new).max())


def _recounted(model: Mixture, moments: Array) -> Mixture:
    """The outlier term stays: left free, it takes the place of the bridges, which are flat too."""
    return model.with_priors(model.nodes.table(moments[:-1, 0] + 1e-3))


def _label_neighbours(
    model: Mixture, points: Sample, places: Array, whiteness: Array | None, task: Task
) -> Array:
    """Cells from hard labels. Fractions would let smooth variation within a tissue pass for mixing."""
    alone, count = contents_alone(model), len(places)
    sides = task.map(lambda side: alone.expected(points.neighbours[:, side], places), range(6), report=False)
    contents = np.stack(sides, axis=1)
    labels = (contents == contents.max(axis=0)) & points.present
    if whiteness is not None and (solid := labels[GM] | labels[WM]).any():
        # Grey and white matter are shared out in the usual proportions.
        whiteness = whiteness + contents[WM] - contents[GM]
        labels[WM] = solid & (whiteness > quantiles(whiteness[solid], 1 - _USUAL_WHITE))
        labels[GM] = solid & ~labels[WM]
    if model.air >= 0:
        labels[model.air] |= points.outside
    listed = labels.reshape(len(labels), -1).astype(np.uint16)
    return in_zones(model, neighbour_cells(listed, count * np.arange(6), np.ones(3), count), points.zones)


def _anchor_csf(model: Mixture, points: Sample, pools: Pools) -> Mixture:
    """Set CSF's mean from the points in `pools` whose neighbours are most like fluid.

    Pure CSF is so rare that the likelihood would settle for a mixture. Choosing by the neighbours keeps a
    voxel's own noise out of the choice.
    """
    if not len(pooled := np.flatnonzero(thinned(pools.points, len(points.zones)))):
        return model
    values, present = points.values.take(pooled, axis=1), points.present.take(pooled, axis=1)
    total = (points.neighbours.take(pooled, axis=2) * present).sum(axis=1)
    around = np.where(present.any(axis=0), total / np.maximum(present.sum(axis=0), 1), values)
    towards = (model.means[CSF] - model.means[GM]) / np.diag(model.covariances[GM])
    likeness, means = towards.dot(around), model.means.copy()
    means[CSF] = quantiles(values[:, likeness >= quantiles(likeness, 1 - pools.pure)], 0.5)
    # Where CSF lies in lone voxels, the neighbours point to none of it.
    reached, wanted = np.array([means[CSF], model.means[CSF]]) @ towards - (means[[GM, WM]] @ towards).max()
    is_distinct = wanted > 0 and model.separations[CSF, [GM, WM]].min() > _DISTINCT_SD
    return model if is_distinct and reached < _LEAST_OF_THE_WAY * wanted else replace(model, means=means)


def _with_void(model: Mixture) -> Mixture:
    """Add a class with no signal, for bone, dura and flowing blood, if it can be told from the tissues."""
    whiten = np.linalg.inv(np.linalg.cholesky(model.covariances[GM]))
    means = model.means @ whiten.T
    if np.linalg.norm(means, axis=1).min() < _DISTINCT_SD:
        return model
    priors = np.pad(model.priors, (0, 1))
    for tissue, mean, others in ((CSF, means[CSF], means[[GM, WM]]), (GM, means[GM], means[[WM]])):
        dimmed = np.clip(others @ mean / (mean @ mean), 0, 1)[:, None] * mean
        if np.linalg.norm(others - dimmed, axis=1).min() > _CLEAR_OF_BRIDGE_SD:
            priors[tissue, -1] = priors[-1, tissue] = _VOID_PRIOR
    priors[-1, -1] = _VOID_PRIOR
    return replace(
        model,
        names=(*model.names, HEAD.names[AIR]),
        means=np.pad(model.means, ((0, 1), (0, 0))),
        covariances=model.covariances[[*range(len(means)), GM]],
    ).with_priors(priors)
