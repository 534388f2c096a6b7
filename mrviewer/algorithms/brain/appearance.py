"""What the tissues look like in a scan of any contrast, once the template lies on it."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.brain.atlas import atlas
from mrviewer.algorithms.brain.outline import air_level
from mrviewer.algorithms.geometry.resample import sample
from mrviewer.algorithms.polynomials import Polynomials
from mrviewer.core.arrays import Array
from mrviewer.core.volume import Volume

_SHADING = Polynomials.over((-80, -100, -70), (80, 60, 90), 2)
_LEAST_IN_VIEW = 0.15
# Residuals of this many medians keep a quarter of their weight.
_OUTLYING = 4.5


@dataclass(frozen=True, eq=False)
class Appearance:
    """`levels` are how far CSF, grey and white matter lie above `black` once `shading` is divided out.

    `fluid` is the same for the darkest CSF, which a regression on blurred maps gives only roughly.
    `resemblance` is the share of the variance deep in the brain that the template's tissues explain,
    lesions aside.
    """

    black: float
    levels: Array
    fluid: float
    shading_weights: Array
    resemblance: float

    @property
    def has_bright_fluid(self) -> bool:
        return bool(abs(self.levels[0]) > 0.9 * abs(self.levels[1]))

    def shading(self, points: Array) -> Array:
        """The smooth gain at points (n, 3) of the template."""
        return np.exp(self.shading_weights @ _shading_terms(points))


def appearance(scan: Volume, pose: Array) -> Appearance:
    """`pose` (4×4) takes a point of the template to the scan's world."""
    model = atlas()
    voxels = model.voxels(-5, 11)
    points = model.grid.to_world(voxels)
    values = sample(scan, points, pose).astype(float)
    seen = np.isfinite(values)
    if seen.mean() < _LEAST_IN_VIEW or np.ptp(extremes := np.percentile(values[seen], (0.5, 99.5))) == 0:
        return Appearance(0.0, np.zeros(3), 0.0, np.zeros(len(_SHADING) - 1), 0.0)
    tissues, terms = model.tissues[:, *voxels[seen].T].astype(float), _shading_terms(points[seen])
    values = np.clip(values[seen], *extremes)
    look = _regress(values, air_level(scan.data), tissues, terms)
    # In MP2RAGE and signed inversion recovery, air is mid-grey like the cortex, and it is CSF that is black.
    if look.fluid < -0.3 * look.levels[1:].max() < 0:
        return _regress(values, look.black + look.fluid, tissues, terms)
    return look


def _shading_terms(points: Array) -> Array:
    """Shape (9, n). All are 0 in the middle of the brain, so that the tissues' levels are those there."""
    terms = _SHADING.terms(np.vstack([_SHADING.middle, points]).T)[1:].astype(float)
    return terms[:, 1:] - terms[:, :1]


def _regress(values: Array, black: float, tissues: Array, terms: Array) -> Appearance:
    """Reweighted Gauss-Newton on values - black = (levels · tissues) × exp(shading · terms)."""
    shading, trust, even = np.zeros(len(terms)), np.ones(len(values)), values - black
    for _ in range(6):
        expected = _levels(even, tissues, trust) @ tissues
        misfit = even - expected
        trust = (1 + (misfit / (_OUTLYING * np.median(np.abs(misfit)) + 0.01 * np.ptp(values))) ** 2) ** -2
        slopes = terms * expected
        # The ridge holds the field level across a thin slab.
        ridge = 1e-3 * (expected @ expected) * np.eye(len(terms))
        pull = slopes @ (trust * misfit) - ridge @ shading
        shading += np.clip(np.linalg.lstsq(slopes * trust @ slopes.T + ridge, pull)[0], -0.5, 0.5)
        even = (values - black) * np.exp(-shading @ terms)
    misfit = even - _levels(even, tissues, trust) @ tissues
    resemblance = 1 - np.cov(misfit, aweights=trust) / np.cov(even, aweights=trust)
    fluid = np.quantile(even[tissues[0] >= np.quantile(tissues[0], 0.98)], 0.15)
    return Appearance(black, _levels(even, tissues, 1.0), float(fluid), shading, float(resemblance))


def _levels(values: Array, tissues: Array, trust: Array | float) -> Array:
    return np.linalg.lstsq(tissues * trust @ tissues.T, tissues @ (trust * values))[0]
