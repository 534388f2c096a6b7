"""From aligned scans to a sound model: start, fit, check, and fit again if a class has collapsed."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.tissue.context import contents_alone
from mrviewer.algorithms.tissue.fit import fit_mixture
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.sample import Lattice, Sample
from mrviewer.algorithms.tissue.shading import Shading, ShadingFit
from mrviewer.algorithms.tissue.soundness import is_collapsed, layering, naming_evidence, swap_grey_and_white
from mrviewer.algorithms.tissue.start import start_brain, start_scalp
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, HEAD
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

_BRAIN_POINTS, _HEAD_POINTS = 30_000, 100_000
_WHOLE_BRAIN_ML = 700
# Far enough out to be an outlier, yet small enough for single precision.
_LARGEST = 30.0
_START_SD = 0.05
_SURE_NAMING = 0.1


@dataclass(frozen=True, eq=False)
class Units:
    """A scan's intensity is `offset + scale * g`, where g is of order one. Both have shape (C,)."""

    scale: Array
    offset: Array

    @classmethod
    def of(cls, values: Array) -> "Units":
        low, high = np.quantile(values.astype(float), [0.001, 0.9], axis=1)
        # Zero stays zero where it can mean no signal, as in a magnitude image.
        offset = np.where((low < -0.2 * (high - low)) | (low > 4 * (high - low)), low, 0)
        return cls(
            np.where(high > offset, high - offset, np.maximum(values.max(axis=1) - offset, 1e-30)), offset
        )

    def standard(self, values: Array) -> Array:
        """Intensities (C, ...) as g, in float32. What is not a number becomes zero."""
        column = (-1, *[1] * (values.ndim - 1))
        offset, scale = (part.astype(np.float32).reshape(column) for part in (self.offset, self.scale))
        with np.errstate(over="ignore"):
            scaled = (values - offset) / scale
        scaled[np.isnan(scaled)] = 0
        return np.clip(scaled, -_LARGEST, _LARGEST, out=scaled)


@dataclass(frozen=True, eq=False)
class Learnt:
    """`model` describes `units.standard(scans) / shading`.

    `recovered` says that a first fit collapsed, and `surely_named` that white matter is clearly so.
    """

    model: Mixture
    units: Units
    shading: Shading | None
    recovered: bool
    surely_named: bool


def learn(
    images: tuple[Array, ...],
    mask: Mask,
    spacing: Array,
    cavity: Mask | None,
    shaded: bool,
    task: Task,
) -> Learnt:
    """Fit the brain's tissues in `mask`; or the head's, given the `cavity` of the skull within it."""
    lattice = Lattice.over(mask, spacing, _BRAIN_POINTS if cavity is None else _HEAD_POINTS)
    whole = np.count_nonzero(mask if cavity is None else cavity) * spacing.prod() / 1000 > _WHOLE_BRAIN_ML
    sample, units = _take(images, lattice, cavity)
    start = start_brain(sample)
    tissues, means = BRAIN, start.means
    if cavity is not None:
        tissues, means = HEAD, np.vstack([means, start_scalp(sample.values[:, sample.zones == 1], means)])
    box = np.maximum(np.ptp(np.quantile(sample.values, [0.001, 0.999], axis=1), axis=0), 0.1)
    # A broad start lets the means travel: with little noise they would stay wherever they began.
    covariances = np.array(
        [start.covariance + np.diag((_START_SD * np.ptp(means[:AIR], axis=0)) ** 2)] * len(means)
    )
    first = Mixture(tissues.names, means, covariances, tissues.typical, 0.01, box, lenient=True)
    first = first.with_priors(tissues.typical)

    def show(model: Mixture) -> None:
        task.on_preview(model.of_first(len(tissues.names)).rescaled(units.scale, units.offset))

    def attempt(restrained: bool, stage: Task) -> tuple[Learnt, bool]:
        fit = ShadingFit(mask.shape, lattice.indices, len(images)) if shaded else None
        model = fit_mixture(first, sample, fit, start.buried if restrained else None, show, stage)
        values = sample.values / fit.fields if fit else sample.values
        layered = layering(contents_alone(model, values, sample.zones, stage), start)
        naming = naming_evidence(model, layered, whole)
        if naming < 0:
            model, layered = swap_grey_and_white(model), -layered
        learnt = Learnt(model, units, fit.shading if fit else None, restrained, abs(naming) > _SURE_NAMING)
        return learnt, is_collapsed(model, layered, whole)

    learnt, collapsed = attempt(False, task.stage("Fitting the model", 0.1, 0.7))
    if collapsed:
        learnt, _ = attempt(True, task.stage("Fitting the model again", 0.7, 1))
    return learnt


def _take(images: tuple[Array, ...], lattice: Lattice, cavity: Mask | None) -> tuple[Sample, Units]:
    around, in_view = lattice.neighbours()
    in_mask = lattice.mask[around]
    values = np.array([lattice.pick(image) for image in images])
    within = lattice.pick(lattice.mask if cavity is None else cavity)
    units = Units.of(values[:, within])
    sample = Sample(
        lattice,
        units.standard(values),
        units.standard(np.array([image[around] for image in images])),
        in_view & in_mask,
        in_view & ~in_mask,
        (~within).astype(np.uint16),
    )
    return sample, units
