"""Expectation-maximisation (appendix A), with the shading fields in the loop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import infer
from mrviewer.algorithms.tissue.shading import DEGREE, ShadingFit, products
from mrviewer.algorithms.tissue.tissues import GM, WM
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

P: dict[str, Any] = dict(iters=40, pool=0.5, damp=0.5, deg=DEGREE, zones=1, out=0.05)


def fit_mixture(
    model: Mixture,
    values: Array,
    zones: Array,
    zone_priors: Array,
    shading: ShadingFit | None,
    show: Callable[[Mixture], None],
    task: Task,
) -> Mixture:
    for iteration in range(P["iters"]):
        task.report(iteration / P["iters"])
        if iteration % 5 == 0:
            show(model)
        corrected = values / shading.fields() if shading else values
        nodes = model.nodes
        priors = zone_priors[:, nodes.classes[:, 0], nodes.classes[:, 1]] * nodes.parts
        priors = np.column_stack([priors, model.outlier_prior * priors.sum(axis=1)])
        found = infer(
            model, corrected, zones, priors, task, quantities=_scores(model) if shading else None, sums=True
        )
        zone_priors = nodes.table(found.counts[:, :-1] + 1e-3)
        model = _maximise(model, found.moments)
        if shading:
            contrasts = len(values)
            terms = found.expected.reshape(contrasts, contrasts + 1, -1)
            scores = np.einsum("cdv,dv->cv", terms[:, 1:], corrected) - terms[:, 0]
            information = products(scores, scores) / scores.shape[1]
            if iteration % 10 == 0:
                shading.weigh((scores**2).sum(axis=0))
            shading.step(scores, information / P["damp"], min(P["deg"], 1 + iteration // 4))
    return model


def _scores(model: Mixture) -> Array:
    nodes = model.nodes
    slopes = nodes.means[:, :, None] * nodes.precisions
    offsets = np.einsum("ncd,nd->nc", slopes, nodes.means)
    both = np.concatenate([offsets[:, :, None], slopes], axis=2).reshape(len(slopes), -1)
    return np.pad(both.T, ((0, 0), (0, 1)))


def _maximise(model: Mixture, moments: Array) -> Mixture:
    nodes = model.nodes
    tissues, contrasts = model.means.shape
    counts, sums = moments[:-1, 0], moments[:-1, 1 : 1 + contrasts]
    size = tissues * contrasts
    normal = np.einsum("n,nk,nl,ncd->kcld", counts + 1e-3, nodes.fractions, nodes.fractions, nodes.precisions)
    slope = np.einsum(
        "nk,ncd,nd->kc", nodes.fractions, nodes.precisions, sums - counts[:, None] * nodes.means
    )
    means = model.means + np.linalg.solve(normal.reshape(size, size), slope.ravel()).reshape(
        tissues, contrasts
    )

    rows, columns = np.triu_indices(contrasts)
    scatter = np.empty((tissues, contrasts, contrasts))
    scatter[:, rows, columns] = scatter[:, columns, rows] = moments[:tissues, 1 + contrasts :]
    cross = sums[:tissues, :, None] * means[:, None, :]
    pure = counts[:tissues, None, None]
    scatter += pure * means[:, :, None] * means[:, None, :] - cross - cross.swapaxes(1, 2)
    pooled = (scatter[GM] + scatter[WM]) / (pure[GM] + pure[WM])
    covariances = (scatter + 10 * pooled) / (pure + 10)
    covariances[[GM, WM]] += P["pool"] * (pooled - covariances[[GM, WM]])
    covariances += 2e-5 * np.eye(contrasts)
    outliers = float(np.clip(moments[-1, 0] / moments[:, 0].sum(), 1e-4, P["out"]))
    return replace(model, means=means, covariances=covariances, outlier_prior=outliers).with_priors(
        nodes.table(counts + 1e-3)
    )
