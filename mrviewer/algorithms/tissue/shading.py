"""Each scan's multiplicative shading: the exponential of a polynomial in position, and stripes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mrviewer.algorithms.geometry.voxels import Slab, Voxels
from mrviewer.algorithms.polynomials import Polynomials
from mrviewer.algorithms.tissue.clouds import quantiles, spread
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_STRONGEST = 1.5
_STIFFNESS, _WEIGHING_POINTS = 1e-4, 5000
# The means answer the same misfit at the same time, so a full step would overshoot.
_CAUTION = 1.15
# How much anatomy alone can make a scan's logarithm rise from the middle of the mask to its edge.
_ANATOMY_RISE = 0.15
_THICK, _FEWEST_SLICES, _STRIPED_SLICES = 1.2, 8, 0.85
_LINES_ACROSS, _FEWEST_LINES = 48, 50


@dataclass(frozen=True, eq=False)
class Shading:
    """`weights` (C, T) of the `polynomials` over some `voxels`, for the logarithm of the smooth fields.

    `stripes` (C, X, Y, Z) is the gain of each slice, broadcast over the image.
    """

    voxels: Voxels
    stripes: Array
    polynomials: Polynomials
    weights: Array

    @classmethod
    def start(cls, images: tuple[Array, ...], voxels: Voxels, spacing: Array) -> Self:
        """With the stripes measured, and the smooth fields flat."""
        stripes = np.array([_stripes(image, voxels.mask, spacing) for image in images], np.float32)
        stripes = np.broadcast_to(stripes, (len(images), *voxels.shape))
        return cls(voxels, stripes, _polynomials(voxels.box, 0), np.zeros((len(images), 1)))

    def tilted(self, slopes: Array) -> Self:
        """With as much of the log-fields' `slopes` (C, 3), for each voxel, as anatomy could not explain.

        Under strong shading the brightest tissue would be taken for CSF before the fit had begun.
        """
        raised = self.raised_to(1)
        rises = (slopes * raised.polynomials.reach) @ raised.polynomials.powers.T
        sizes = np.maximum(np.linalg.norm(rises, axis=1, keepdims=True), _ANATOMY_RISE)
        return replace(raised, weights=rises * (1 - (_ANATOMY_RISE / sizes) ** 2))

    def raised_to(self, degree: int) -> Self:
        """The same fields, with terms of at least this degree."""
        polynomials = _polynomials(self.voxels.box, max(degree, self.polynomials.powers.max()))
        weights = np.zeros((len(self.weights), len(polynomials)))
        weights[:, : len(self.polynomials)] = self.weights
        return replace(self, polynomials=polynomials, weights=weights)

    def at(self, indices: Array) -> Array:
        """The gains (C, V) at the voxels `indices` (3, V)."""
        logs = self.weights.astype(np.float32) @ self.polynomials.terms(indices)
        return _from_logs(logs) * self.stripes[:, *indices]

    def in_box(self, contrast: int, box: tuple[slice, ...]) -> Array:
        """One scan's gain, as an image of a part of the mask's box."""
        gains = _from_logs(self.polynomials.in_box(self.weights[contrast], box))
        return np.multiply(gains, self.stripes[contrast][box], out=gains)

    def image(self, contrast: int, task: Task) -> Array:
        """One scan's gain, with NaN outside the mask. Four figures are plenty, and keep the files small."""
        image = self.voxels.blank(np.float32(np.nan), task)

        def draw(slab: Slab) -> None:
            np.copyto(
                image[slab.box], np.rint(4096 * self.in_box(contrast, slab.box)) / 4096, where=slab.mask
            )

        task.map(draw, self.voxels.slabs, report=False)
        return image


def _polynomials(box: tuple[slice, ...], degree: int) -> Polynomials:
    low, high = np.transpose([(part.start, part.stop - 1) for part in box])
    return Polynomials.over(low, high, np.minimum(degree, high - low))


def _from_logs(logs: Array) -> Array:
    return np.exp(logs.clip(-_STRONGEST, _STRONGEST, out=logs), out=logs)


def _stripes(image: Array, mask: Mask, spacing: Array) -> Array:
    """Thick slices are taken in two interleaved sets, whose gains may differ. Anatomy does not alternate."""
    axis, strength = int(spacing.argmax()), 0.0
    signs = (-1.0) ** np.arange(mask.shape[axis])
    if spacing[axis] > _THICK * spacing.min():
        step = 1 + max(np.delete(mask.shape, axis)) // _LINES_ACROSS
        values, inside = (np.moveaxis(array, axis, 0)[:, ::step, ::step] for array in (image, mask))
        with np.errstate(all="ignore"):
            bends = np.diff(np.log(np.where(inside, values, np.nan)), 2, axis=0)
        usable = (bend[np.isfinite(bend)] for bend in bends)
        typical = [quantiles(bend, 0.5) if len(bend) >= _FEWEST_LINES else np.nan for bend in usable]
        # Each second difference multiplies an alternation by four.
        seen = np.diff(np.array(typical), 2) * signs[4:] / 16
        seen = seen[np.isfinite(seen)]
        if len(seen) >= _FEWEST_SLICES and max(np.mean(seen > 0), np.mean(seen < 0)) >= _STRIPED_SLICES:
            strength = float(quantiles(seen, 0.5))
    return np.expand_dims(np.exp(strength * signs), tuple({0, 1, 2} - {axis}))


class ShadingFit:
    """Newton steps for the smooth fields, by the voxels `indices` (3, V). `fields` (C, V) is them there.

    `log_gain` is the mean of their summed logarithms, by which dividing them out flatters the likelihood.
    """

    def __init__(self, shading: Shading, indices: Array) -> None:
        self._terms = shading.polynomials.terms(indices)
        self._shares = np.full(indices.shape[1], 1 / indices.shape[1], np.float32)
        self._mean_terms = self._terms @ self._shares
        self._penalty = _STIFFNESS * shading.polynomials.powers[1:].sum(axis=1) ** 2
        self._normal: tuple[Array, Array] | None = None
        self.shading = shading
        self.fields = _from_logs(shading.weights.astype(np.float32).dot(self._terms))

    @property
    def log_gain(self) -> float:
        return float((self.shading.weights @ self._mean_terms).sum())

    def step(self, values: Array, expected: Array) -> Array:
        """Move the fields, given the posterior means of `slopes(model)` at the corrected `values` (C, V).

        Each field keeps a mean of one, so the tissue means must follow: the answer is their factor (C,).
        """
        expected = expected.reshape(len(values), len(values) + 1, -1)
        # Each voxel's curvature if its fractions were known. That is an upper bound, so steps fall short.
        bends = expected[:, 1:] * values
        scores, curvature = bends.sum(axis=1) - expected[:, 0], bends @ self._shares + np.eye(len(values))
        level, inverse = self._normal = self._normal or self._weigh(bends, curvature)
        weights = self.shading.weights.copy()
        slope = np.linalg.solve(curvature, (self._terms @ scores.T).T / values.shape[1])
        change = (slope[:, 1:] - slope[:, :1] * level - self._penalty * weights[:, 1:]) @ inverse
        weights[:, 1:] += change
        weights[:, 0] -= change @ level
        fields = _from_logs(weights.astype(np.float32).dot(self._terms))
        means = (fields @ self._shares)[:, None]
        weights[:, :1] -= np.log(means)
        self.shading, self.fields = replace(self.shading, weights=weights), fields / means
        return means[:, 0].astype(float)

    def _weigh(self, bends: Array, curvature: Array) -> tuple[Array, Array]:
        """The terms' means and the inverse of their covariance, with each voxel at its most telling."""
        chosen = spread(bends.shape[2], _WEIGHING_POINTS)
        trust = (np.abs(bends.diagonal()[chosen]) / np.abs(curvature.diagonal())).max(axis=1) + 1e-3
        some = self._terms.take(chosen, axis=1) * np.sqrt(trust / trust.sum(), dtype=np.float32)
        gram = (some @ some.T).astype(float)
        level, scale = gram[0, 1:], _CAUTION * max(trust.mean(), 1)
        return level, np.linalg.inv(scale * (gram[1:, 1:] - np.outer(level, level)) + np.diag(self._penalty))


def slopes(model: Mixture) -> Array:
    """The slope of a node's log-density in log-field c is μ_c·(P·(g - μ))_c: its weights on -1 and on g."""
    nodes, contrasts = model.node_means.shape
    both = np.zeros((nodes + 1, contrasts, 1 + contrasts))
    both[:-1, :, 1:] = model.node_means[:, :, None] * model.node_precisions
    both[:-1, :, 0] = np.vecdot(both[:-1, :, 1:], model.node_means[:, None])
    return both.reshape(nodes + 1, -1).T
