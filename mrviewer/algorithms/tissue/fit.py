"""Expectation-maximisation (appendix A), with the shading fields in the loop.

On real scans the plain likelihood is highest when one tissue swallows another, or when the shading
field follows the anatomy. So the fit runs in rounds. Each labels the neighbours of the sampled voxels,
and then holds that a voxel surrounded by one tissue is very probably pure.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mrviewer.algorithms.tissue.context import Context, cells_from, contents_alone, uniform_cells
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.algorithms.tissue.sample import Sample
from mrviewer.algorithms.tissue.shading import ShadingFit
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, GM, HEAD, WM
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# The degree of the shading polynomial in each round. Simple fields first keep it from chasing anatomy.
_DEGREES = (1, 2, 2, 3, 4, 4)
_ROUNDS_WITHOUT_NEIGHBOURS = 2
_ITERATIONS = 6
_PURE_ODDS = 4.0
_PUREST_CSF = 0.015
# Bounds on the variance of CSF in any direction, relative to that of grey and white matter.
_CSF_VARIANCE = (0.25, 9.0)
_LEAST_VARIANCE = 4e-5
_DISTINCT_SD, _CLEAR_OF_BRIDGE_SD = 4.0, 2.5
# White matter's part of grey plus white in an adult, and the depth below CSF at which it prevails.
_USUAL_WHITE, _BURIED_MM = 0.44, 10.0


def fit_mixture(
    model: Mixture,
    sample: Sample,
    shading: ShadingFit | None,
    buried: Array | None,
    show: Callable[[Mixture], None],
    task: Task,
) -> Mixture:
    """Improve `model`, and `shading` in place.

    A model of the brain may gain a fourth, dark class: see `_with_void`. Given how far each point is
    `buried` (V,) below CSF, the fit leans on anatomy, so that neither grey nor white matter can vanish.
    """
    values = sample.values
    for number, degree in enumerate(_DEGREES):
        task.report(number / len(_DEGREES))
        neighbours = sample.neighbours / shading.fields[:, None] if shading else sample.neighbours
        model = _anchor_csf(model, values, neighbours, sample)
        guided = number >= _ROUNDS_WITHOUT_NEIGHBOURS
        if number == _ROUNDS_WITHOUT_NEIGHBOURS and model.names == BRAIN.names:
            model = _with_void(model)
        model = model.with_fixed_nodes()
        cells = _label_neighbours(model, neighbours, sample, buried, task) if guided else sample.zones
        context = Context(model, cells, neighbours=guided)
        for iteration in range(_ITERATIONS):
            if iteration % 3 == 0:
                show(model)
            priors = context.likelihood * model.node_priors
            if guided:
                _favour_pure(priors, model)
            slopes = _shading_slopes(model) if shading else None
            found = infer(model, values, cells, priors, task, quantities=slopes, sums=True)
            if shading:
                terms = found.expected.reshape(len(values), len(values) + 1, -1)
                scores = np.einsum("cdv,dv->cv", terms[:, 1:], values) - terms[:, 0]
                shading.step(scores, _shading_curvature(model), degree, reweigh=iteration == 0)
                values = sample.values / shading.fields
            learnt = context.learn(model, found.counts)
            means, covariances = _maximise(model, found.moments)
            model = replace(learnt, means=means, covariances=covariances)
    return model.with_fixed_nodes()


def _anchor_csf(model: Mixture, values: Array, neighbours: Array, sample: Sample) -> Mixture:
    """Set CSF's mean from the voxels whose neighbours are most like fluid.

    Pure CSF is so rare that the likelihood would settle for a mixture. Choosing by the neighbours keeps a
    voxel's own noise out of the choice.
    """
    towards = (model.means[CSF] - model.means[GM]) / np.diag(model.covariances[GM])
    interior = sample.deeper_than(0.3)  # A loose mask lets in bone, which can pass for CSF.
    around = np.where(sample.present, neighbours, values[:, None]).sum(axis=1)
    likeness = np.einsum("c,cv->v", towards, around[:, interior])
    purest = interior[likeness >= np.quantile(likeness, 1 - _PUREST_CSF)]
    means = model.means.copy()
    means[CSF] = np.median(values[:, purest], axis=1)
    return replace(model, means=means)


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
            priors[tissue, AIR] = priors[AIR, tissue] = 0.003
    priors[AIR, AIR] = 0.003
    return replace(
        model,
        names=HEAD.names[: AIR + 1],
        means=np.pad(model.means, ((0, 1), (0, 0))),
        covariances=model.covariances[[CSF, GM, WM, GM]],
    ).with_priors(priors)


def _label_neighbours(
    model: Mixture, neighbours: Array, sample: Sample, buried: Array | None, task: Task
) -> Array:
    """Cells from hard labels. Fractions would let smooth variation within a tissue pass for mixing."""
    values = neighbours.reshape(len(neighbours), -1)
    contents = contents_alone(model, values, np.tile(sample.zones, 6), task)
    labels = contents == contents.max(axis=0)
    if buried is not None:
        _label_by_anatomy(labels, contents[WM] - contents[GM], sample, buried)
    around = (labels.reshape(-1, *sample.present.shape) & sample.present).sum(axis=1, dtype=np.uint8)
    if len(model.names) > AIR:
        around[AIR] += sample.outside.sum(axis=0, dtype=np.uint8)
    return cells_from(around.T, sample.zones)


def _label_by_anatomy(labels: Mask, whiteness: Array, sample: Sample, buried: Array) -> None:
    """Share out grey and white matter in the usual proportions, with white favoured far from CSF."""
    solid = (labels[GM] | labels[WM]) & sample.present.ravel()
    if solid.any():
        whiteness = whiteness + np.tile(np.minimum(buried / _BURIED_MM, 1), 6)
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


def _maximise(model: Mixture, moments: Array) -> tuple[Array, Array]:
    """Equations 9 and 10, each divided by the class's own count. Mixed voxels inform the means too."""
    nodes = model.nodes
    tissues, contrasts = model.means.shape
    void = [AIR] if tissues == AIR + 1 else []
    counts, sums = moments[:-1, 0], moments[:-1, 1 : 1 + contrasts]

    free = [tissue for tissue in range(tissues) if tissue not in (CSF, *void)]
    held, size = nodes.fractions[:, free], len(free) * contrasts
    normal = np.einsum("nk,nl,ncd->kcld", (counts[:, None] + 1e-3) * held, held, nodes.precisions)
    slope = np.einsum("nk,ncd,nd->kc", held, nodes.precisions, sums - counts[:, None] * nodes.means)
    means = model.means.copy()
    means[free] += np.linalg.solve(normal.reshape(size, size), slope.ravel()).reshape(-1, contrasts)

    rows, columns = np.triu_indices(contrasts)
    scatter = np.empty((tissues, contrasts, contrasts))
    scatter[:, rows, columns] = scatter[:, columns, rows] = moments[:tissues, 1 + contrasts :]
    cross = sums[:tissues, :, None] * means[:, None, :]
    pure = counts[:tissues, None, None]
    scatter += pure * means[:, :, None] * means[:, None, :] - cross - cross.swapaxes(1, 2)

    # Grey and white matter share one covariance, or the broader would swallow the other.
    floor = _LEAST_VARIANCE * np.eye(contrasts)
    pooled = (scatter[GM] + scatter[WM] + model.covariances[GM]) / (pure[GM] + pure[WM] + 1) + floor
    # Trimming the correlations keeps two copies of one scan from making it singular.
    pooled *= np.where(np.eye(contrasts), 1, 0.9)
    covariances = (scatter + 10 * pooled) / (pure + 10) + floor
    covariances[[GM, WM, *void]] = pooled
    root = np.linalg.cholesky(pooled)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariances[CSF]).T))
    covariances[CSF] = (root @ axes * np.clip(ratios, *_CSF_VARIANCE)) @ (root @ axes).T
    return means, covariances
