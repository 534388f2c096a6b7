"""Starting from what the user knows: typed means, seed regions, a tissue's bare name, or a saved model."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from mrviewer.algorithms.tissue.clouds import core, quantiles, thinned
from mrviewer.algorithms.tissue.fit import Fit
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.posterior import Inference
from mrviewer.algorithms.tissue.sample import Sample
from mrviewer.algorithms.tissue.tissues import GM, HEAD, WM
from mrviewer.algorithms.tissue.units import Units
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_SEED_VOXELS, _MATCHING_POINTS, _FEWEST_ODD = 20_000, 2000, 8
# Another order of the contrasts must beat the given one by this much in mean log-likelihood.
_CLEARLY_BETTER = 0.3


def with_hints(
    model: Mixture, plan: Plan, images: tuple[Array, ...], units: Units, fit: Fit
) -> tuple[Mixture, set[int]]:
    """A model of all the plan's tissues, from one of the paper's tissues; and the means to hold."""
    tissues, held = plan.tissues, {*plan.held, *plan.seeds}
    known = sum(name in HEAD.names for name in tissues.names)
    sources = [*range(known), *[min(GM, len(model.names) - 1)] * (len(tissues.names) - known)]
    means = model.means[sources]
    for tissue, guess in plan.guesses.items():
        means[tissue] = np.where(np.isnan(guess), means[tissue], units.standard(guess))
    for tissue, region in plan.seeds.items():
        means[tissue] = _seen_in(region, images, units, fit)
    priors = tissues.typical / tissues.typical.sum()
    if model.has_brain and known:
        priors[:known, :known] = model.priors[:known, :known]

    def built(count: int) -> Mixture:
        covariances = model.covariances[sources]
        whole = replace(model, names=tissues.names, means=means, covariances=covariances, priors=priors)
        return whole.of_first(count)

    for tissue in range(known, len(means)):
        if tissue not in plan.guesses and tissue not in plan.seeds:
            means[tissue] = _least_explained(model if tissue == known else built(tissue), fit)
            held.add(tissue)
    return built(len(means)), held


def _seen_in(region: Mask, images: tuple[Array, ...], units: Units, fit: Fit) -> Array:
    indices = np.unravel_index(thinned(np.flatnonzero(region), _SEED_VOXELS), region.shape)
    values = units.standard(np.array([image[indices] for image in images]))
    return quantiles(values / fit.shading.at(np.array(indices)) if fit.shading else values, 0.5)


def _least_explained(model: Mixture, fit: Fit) -> Array:
    """The centre of the outliers deep in the brain, and in its white matter if the atlas says where.

    Those that lie beyond white matter, away from grey, are compact tracts and are passed over.
    """
    deep, (grey, white) = fit.sample.deeper_than(0.3), model.means[[GM, WM]]
    in_white = deep & (fit.sample.tilts > 0)
    inner = np.flatnonzero(in_white if in_white.any() else deep)
    towards = np.linalg.solve(model.covariances[WM], grey - white)
    odd = fit.contents(model)[-1, inner] * (towards @ (fit.values[:, inner] - white[:, None]) > 0)
    count = max(_FEWEST_ODD, int(np.count_nonzero(odd > 0.5)))
    return core(fit.values[:, inner[np.argsort(odd, kind="stable")[-count:]]])[0]


def matched_to(saved: Mixture, sample: Sample, units: Units, task: Task) -> tuple[Mixture, tuple[int, ...]]:
    """A saved model in standard units, at these scans' gains; and which of its contrasts each scan is."""
    values = units.restored(thinned(sample.values, _MATCHING_POINTS)).astype(float)
    # The upper quartile lies in tissue even where most of the image is air.
    seen = np.maximum(np.quantile(np.abs(values), 0.75, axis=1), 1e-3 * units.scale)
    weights = saved.node_priors[:-1]
    expected = np.quantile(np.abs(saved.node_means), 0.75, axis=0, weights=weights, method="inverted_cdf")
    unit = saved.rescaled(1 / np.maximum(expected, 1e-3 * saved.outlier_box), np.zeros(1))
    # Shading is not yet known, and blurs every tissue.
    blurred = replace(unit, covariances=unit.covariances + 0.05**2 * np.eye(len(seen)))
    values, cells = (values / seen[:, None]).astype(np.float32), np.zeros(values.shape[1], np.uint16)
    inference = Inference(blurred, blurred.node_priors[None])

    def merit(order: tuple[int, ...]) -> float:
        found = inference.counted(values[np.argsort(order)], cells, task)
        return found.log_likelihood + _CLEARLY_BETTER * (list(order) == sorted(order))

    order = list(max(permutations(range(len(seen))), key=merit))
    model = replace(
        unit,
        means=unit.means[:, order],
        covariances=unit.covariances[:, order][:, :, order],
        outlier_box=unit.outlier_box[order],
    )
    return model.rescaled(seen / units.scale, -units.offset / units.scale), tuple(order)
