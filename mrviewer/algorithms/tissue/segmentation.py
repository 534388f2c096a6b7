"""From aligned scans to a fitted model, and from that to maps under any priors."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.tissue.context import Q, learn_context, neighbour_cells
from mrviewer.algorithms.tissue.fit import P, fit_mixture
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import fraction_quantities, infer
from mrviewer.algorithms.tissue.sample import Lattice
from mrviewer.algorithms.tissue.shading import Shading, ShadingFit
from mrviewer.algorithms.tissue.start import start_brain, start_scalp
from mrviewer.algorithms.tissue.tissues import BRAIN, HEAD
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task


@dataclass(frozen=True, eq=False)
class Segmentation:
    mask: Mask
    values: Array
    scale: Array
    model: Mixture
    cells: Array
    context: Array

    def in_scan_units(self, model: Mixture) -> Mixture:
        return model.rescaled(self.scale, 0 * self.scale)

    def priors_from(self, region: Mask, task: Task) -> Mixture:
        chosen = np.flatnonzero(region[self.mask])
        chosen = chosen[:: max(1, len(chosen) // 10000)]
        values, cells, model = self.values[:, chosen], self.cells[chosen], self.model
        for _ in range(10):
            found = infer(model, values, cells, self.context * model.node_priors, task, sums=True)
            model = model.with_priors(model.nodes.table(found.moments[:-1, 0] + 1e-6))
        return model

    def fractions(self, model: Mixture, task: Task) -> Array:
        priors = self.context * model.node_priors
        return infer(
            model, self.values, self.cells, priors, task, quantities=fraction_quantities(model)
        ).expected

    def place(self, values: Array, outside: float = 0) -> Array:
        out = np.full(self.mask.shape, outside, dtype=values.dtype)
        out[self.mask] = values
        return out


def segment(
    images: tuple[Array, ...],
    mask: Mask,
    spacing: Array,
    brain: Mask | None,
    spatial: bool,
    shaded: bool,
    task: Task,
) -> Segmentation:
    lattice = Lattice.over(mask if brain is None else brain, spacing, 40000)
    values = np.array([lattice.pick(image) for image in images])
    scale = np.quantile(np.abs(values), 0.9, axis=1)
    values = (values / scale[:, None]).astype(np.float32)
    depth = lattice.depth()
    means, covariance = start_brain(values, lattice, depth)
    box = np.ptp(np.quantile(values, [0.001, 0.999], axis=1), axis=0)
    tissues = BRAIN
    zones = np.digitize(depth, [5, 8, 12, 18, 26]).astype(np.uint16) * P["zones"]
    if brain is not None:
        tissues, lattice = HEAD, Lattice.over(mask, spacing, 60000)
        values = (np.array([lattice.pick(image) for image in images]) / scale[:, None]).astype(np.float32)
        zones = lattice.pick(brain).astype(np.uint16)
        means = np.vstack([means, start_scalp(values[:, zones == 0], means)])
    model = Mixture(tissues.names, means, np.array([covariance] * len(means)), tissues.typical, 0.01, box)
    model = model.with_priors(tissues.typical)
    shading = ShadingFit(Shading.flat(mask.shape, lattice.indices, len(images)), lattice.indices)
    model = fit_mixture(
        model,
        values,
        zones,
        np.array([model.priors] * (zones.max() + 1)),
        shading if shaded else None,
        lambda model: task.on_preview(model.rescaled(scale, 0 * scale)),
        task,
    )
    indices = np.array(np.nonzero(mask), dtype=np.int32)
    fields = shading.shading.at(indices)
    level = fields.mean(axis=1)
    values = np.array([image[mask] for image in images]) / (fields * scale[:, None].astype(np.float32))
    cells, context = np.zeros(values.shape[1], dtype=np.uint16), np.ones((1, len(model.node_priors)))
    if spatial:
        plain = infer(
            model, values, cells, model.node_priors[None], task, quantities=fraction_quantities(model)[:-1]
        )
        cells = neighbour_cells(plain.expected, indices, mask.shape, spacing, task)
        step = max(1, len(cells) // Q["pts"])
        context = learn_context(model, values[:, ::step].copy(), cells[::step].copy(), task)
    return Segmentation(mask, values, scale * level, model, cells, context)
