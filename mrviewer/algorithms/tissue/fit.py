"""Expectation-maximisation (appendix A), with the shading fields in the loop.

On real scans the plain likelihood is highest when one tissue swallows another, or when the shading
field follows the anatomy. So the guided fit runs in rounds. Each labels the neighbours of the sampled
voxels, and then holds that a voxel surrounded by one tissue is very probably pure.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mrviewer.algorithms.tissue.context import Context, cells_from, contents_alone, uniform_cells
from mrviewer.algorithms.tissue.maximise import free_covariances, new_gains, new_means, restrained_covariances
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.algorithms.tissue.sample import Sample
from mrviewer.algorithms.tissue.shading import ShadingFit
from mrviewer.algorithms.tissue.tissues import AIR, CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# The degree of the shading polynomial in each round. Simple fields first keep it from chasing anatomy.
_DEGREES = (1, 2, 2, 3, 4, 4)
_ROUNDS_WITHOUT_NEIGHBOURS = 2
_ITERATIONS = 6
_MOST_FREE_ITERATIONS, _CONVERGED = 60, 2e-5
_PURE_ODDS = 4.0
_PUREST_CSF, _LEAST_OF_THE_WAY = 0.015, 0.25
_DISTINCT_SD, _CLEAR_OF_BRIDGE_SD = 4.0, 2.5
# White matter's part of grey plus white in an adult.
_USUAL_WHITE = 0.44


@dataclass(eq=False)
class Fit:
    """One run of EM on a sample. It improves `shading` in place, unless that is known.

    CSF's mean is read among the points numbered `pools`.
    `show` is sent each iteration's model, the values that it met, their log-likelihood, and whether
    neighbours had a say in it. `tilts` (V,) are the atlas's log-odds of white against grey matter. The
    means numbered in `held` stay where they are, and a `frozen` model changes only in gain and priors.
    """

    sample: Sample
    pools: Array
    shading: ShadingFit | None
    show: Callable[[Mixture, Array, float, bool], None]
    tilts: Array | None = None
    held: set[int] = field(default_factory=set)
    frozen: bool = False
    shading_is_known: bool = False
    _void: list[int] = field(default_factory=list)

    @property
    def values(self) -> Array:
        """The sample's intensities, free of the shading found so far."""
        return self.sample.values / self.shading.fields if self.shading else self.sample.values

    def contents(self, model: Mixture, task: Task) -> Array:
        return contents_alone(model, self.values, self.sample.zones, self.tilts, task)

    def guided(
        self, model: Mixture, task: Task, *, whiteness: Array | None = None, again: bool = False
    ) -> Mixture:
        """Fit a model of the brain with the help of neighbours. It may gain a last, dark class.

        Given each point's `whiteness` (V,) by its place, of order one, the fit leans on anatomy, so that
        neither grey nor white matter can vanish. `again` says that the shading is fitted already.
        """
        degrees = _DEGREES[-1:] * 3 if again else _DEGREES
        first_guided = 0 if again else _ROUNDS_WITHOUT_NEIGHBOURS
        self._void = []
        for number, degree in enumerate(degrees):
            task.report(number / len(degrees))
            neighbours = self.sample.neighbours
            neighbours = neighbours / self.shading.fields[:, None] if self.shading else neighbours
            if not self.frozen and CSF not in self.held:
                model = _anchor_csf(model, self.values, neighbours, self.sample, self.pools)
            if number == first_guided and model.air < 0:
                model = _with_void(model)
                self._void = [model.air] if model.air >= 0 else []
            model, guided = model.with_fixed_nodes(), number >= first_guided
            cells = (
                self._label_neighbours(model, neighbours, whiteness, task) if guided else self.sample.zones
            )
            context = Context(model, cells, neighbours=guided)
            for iteration in range(_ITERATIONS):
                model, _ = self._step(model, context, cells, degree, iteration == 0, {CSF}, task)
        return model.with_fixed_nodes()

    def restrained(self, model: Mixture, task: Task) -> Mixture:
        """Fit a model with restrained covariances, from each voxel's own values alone."""
        cells = np.zeros_like(self.sample.zones)
        for number, degree in enumerate(_DEGREES):
            task.report(number / len(_DEGREES))
            model = model.with_fixed_nodes()
            for iteration in range(_ITERATIONS):
                model, _ = self._step(model, None, cells, degree, iteration == 0, set(), task)
        return model.with_fixed_nodes()

    def free(self, model: Mixture, task: Task) -> Mixture:
        """Appendix A to convergence: every tissue has its own mean and covariance. The shading stays."""
        cells, before = np.zeros_like(self.sample.zones), -np.inf
        for number in range(_MOST_FREE_ITERATIONS):
            task.report(number / _MOST_FREE_ITERATIONS)
            model, likelihood = self._step(model, None, cells, None, False, set(), task)
            if abs(likelihood - before) < _CONVERGED:
                break
            before = likelihood
        return model.with_fixed_nodes()

    def _step(
        self,
        model: Mixture,
        context: Context | None,
        cells: Array,
        degree: int | None,
        reweigh: bool,
        anchored: set[int],
        task: Task,
    ) -> tuple[Mixture, float]:
        """One iteration. With no `degree` for the shading, the covariances are free."""
        values, shading = self.values, None if self.shading_is_known else self.shading
        priors = (context.likelihood if context else np.ones((1, 1))) * model.node_priors
        guided = context is not None and context.has_neighbours
        if guided:
            _favour_pure(priors, model)
        slopes = _shading_slopes(model) if shading and degree else None
        # The neighbours' labels have heard the atlas already.
        tilts = None if guided else self.tilts
        found = infer(model, values, cells, priors, task, tilts=tilts, quantities=slopes, sums=True)
        likelihood = found.log_likelihood - (self.shading.log_gain if self.shading else 0)
        self.show(model, values, likelihood, guided)
        level = np.ones(len(values))
        if shading and degree:
            terms = found.expected.reshape(len(values), len(values) + 1, -1)
            scores = np.einsum("cdv,dv->cv", terms[:, 1:], values) - terms[:, 0]
            level = shading.step(scores, _shading_curvature(model), degree, reweigh=reweigh)
        if context:
            learnt = context.learn(model, found.counts)
        else:  # The outlier term stays: left free, it takes the place of the bridges, which are flat too.
            learnt = model.with_priors(model.nodes.table(found.moments[:-1, 0] + 1e-3))
        if self.frozen:
            return learnt.rescaled(level * new_gains(model, found.moments, anchored), np.zeros(1)), likelihood
        means = new_means(model, found.moments, {*self.held, *self._void, *anchored})
        if degree:
            covariances = restrained_covariances(model, means, found.moments, self._void)
        else:
            covariances = free_covariances(model, means, found.moments)
        means[[tissue not in self.held for tissue in range(len(means))]] *= level
        return replace(learnt, means=means, covariances=covariances), likelihood

    def _label_neighbours(
        self, model: Mixture, neighbours: Array, whiteness: Array | None, task: Task
    ) -> Array:
        """Cells from hard labels. Fractions would let smooth variation within a tissue pass for mixing."""
        sample, values = self.sample, neighbours.reshape(len(neighbours), -1)
        tilts = None if self.tilts is None else np.tile(self.tilts, 6)
        contents = contents_alone(model, values, np.tile(sample.zones, 6), tilts, task)
        labels = contents == contents.max(axis=0)
        if whiteness is not None:
            _label_by_anatomy(labels, contents[WM] - contents[GM] + np.tile(whiteness, 6), sample)
        around = (labels.reshape(-1, *sample.present.shape) & sample.present).sum(axis=1, dtype=np.uint8)
        if model.air >= 0:
            around[model.air] += sample.outside.sum(axis=0, dtype=np.uint8)
        return cells_from(around.T, sample.zones)


def _anchor_csf(model: Mixture, values: Array, neighbours: Array, sample: Sample, pools: Array) -> Mixture:
    """Set CSF's mean from the voxels whose neighbours are most like fluid.

    Pure CSF is so rare that the likelihood would settle for a mixture. Choosing by the neighbours keeps a
    voxel's own noise out of the choice.
    """
    towards = (model.means[CSF] - model.means[GM]) / np.diag(model.covariances[GM])
    around = np.where(sample.present, neighbours, values[:, None]).sum(axis=1)
    likeness = np.einsum("c,cv->v", towards, around[:, pools])
    purest = pools[likeness >= np.quantile(likeness, 1 - _PUREST_CSF)]
    means = model.means.copy()
    means[CSF] = np.median(values[:, purest], axis=1)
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
    for tissue, others in ((CSF, means[[GM, WM]]), (GM, means[[WM]])):
        dimmed = (
            np.clip(others @ means[tissue] / (means[tissue] @ means[tissue]), 0, 1)[:, None] * means[tissue]
        )
        if np.linalg.norm(others - dimmed, axis=1).min() > _CLEAR_OF_BRIDGE_SD:
            priors[tissue, -1] = priors[-1, tissue] = 0.003
    priors[-1, -1] = 0.003
    return replace(
        model,
        names=(*model.names, HEAD.names[AIR]),
        means=np.pad(model.means, ((0, 1), (0, 0))),
        covariances=model.covariances[[*range(len(means)), GM]],
    ).with_priors(priors)


def _label_by_anatomy(labels: Mask, whiteness: Array, sample: Sample) -> None:
    """Share out grey and white matter in the usual proportions."""
    solid = (labels[GM] | labels[WM]) & sample.present.ravel()
    if solid.any():
        labels[WM] = solid & (whiteness > np.quantile(whiteness[solid], 1 - _USUAL_WHITE))
        labels[GM] = solid & ~labels[WM]


def _favour_pure(priors: Array, model: Mixture) -> None:
    for tissue in (CSF, GM, WM):
        cells = uniform_cells(model, tissue)
        others = priors[cells, :-1].sum(axis=1) - priors[cells, tissue]
        priors[cells, tissue] = np.maximum(priors[cells, tissue], _PURE_ODDS * others)


def _shading_slopes(model: Mixture) -> Array:
    """The slope of a node's log-density in log-field c is μ_c·(P·(g - μ))_c: its weights on -1 and on g."""
    nodes = model.nodes
    weights = nodes.means[:, :, None] * nodes.precisions
    offsets = np.einsum("ncd,nd->nc", weights, nodes.means)
    both = np.concatenate([offsets[:, :, None], weights], axis=2).reshape(len(weights), -1)
    return np.column_stack([both.T, np.zeros(both.shape[1])])


def _shading_curvature(model: Mixture) -> Array:
    """The curvature if every voxel were pure. That is an upper bound, so steps never overshoot."""
    precisions = model.nodes.precisions[: len(model.names)]
    curvature = np.einsum("k,kc,kcd,kd->cd", model.shares, model.means, precisions, model.means)
    return curvature + np.eye(len(curvature))
