"""The criterion that holds for blurred edges and correlated noise.

A level is a value at which the image is flat. So the image is smoothed, each voxel is weighted by how flat
it is there, and a mixture with partial-volume bridges is fitted to the weighted histogram. Its BIC counts
independent samples, not voxels.
"""

import math
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.geometry.smoothing import gaussian
from mrviewer.algorithms.levels.field import Field
from mrviewer.algorithms.levels.mixtures import Histogram, Mixture, fit_mixtures
from mrviewer.algorithms.robust import median
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_SCALES = (0.0, 0.8, 1.5, 2.5)
_SAMPLE = 70_000
_BINS = 128
# No real tissue is exactly Gaussian. Without this limit on the evidence, a large image would turn
# any misfit into a level (the coarsened posterior of Miller and Dunson 2019).
_MOST_SAMPLES = 1500
# These two are in units of the image's sd. They keep a nearly constant background from outweighing the rest.
_LEAST_SD = 0.03
_FLAT = 0.2


@dataclass(frozen=True, eq=False)
class Plateaus:
    scale: float  # The smoothing's sd, in voxels.
    histogram: Histogram
    samples: float
    fits: list[Mixture]

    @property
    def criterion(self) -> Array:
        """For each K, 2 ln of the Bayes factor against one level."""
        fit = np.array([each.log_likelihood for each in self.fits])
        return 2 * self.samples * (fit - fit[0]) - 3 * np.arange(len(fit)) * math.log(max(self.samples, 3))


def smoothed(field: Field, scale: float, task: Task) -> Array:
    """Dealt like the field's values. Only voxels of the mask count, so that its edge does not darken."""
    if not scale:
        return field.values
    sets = field.sets
    sds = [scale / field.spacing[axis] if axis in sets.axes else 0 for axis in range(3)]
    total = sets.dealt(gaussian(sets.boxed(field.values, task), sds, task, zero_beyond=True), task)
    weight = sets.dealt(gaussian(sets.voxels.inside, sds, task, zero_beyond=True), task)
    sets.map(lambda part: np.divide(total[part], weight[part].clip(1e-6), total[part]), task)
    return total


def best_plateaus(field: Field, most: int, task: Task) -> Plateaus:
    """At the smoothing that shows levels most clearly."""
    sets = field.sets
    places = sets.sample((len(field) // _SAMPLE) | 1)
    steps = np.array([[sets.step(way), sets.step(-way)] for way in np.eye(len(sets.axes), dtype=int)])
    beside = places + steps[..., places // sets.size]  # Shape (axes, up and down, places).
    present = sets.inside[beside]

    def sampled(scale: float) -> tuple[float, Array, Array]:
        image = smoothed(field, scale, task)
        return scale, image[places], image[beside] - image[places]

    found = task.map(lambda each: _plateaus(*each, present, len(field), most), list(map(sampled, _SCALES)))
    return max(found, key=lambda each: each.criterion.max())


def _plateaus(scale: float, values: Array, rises: Array, present: Array, voxels: int, most: int) -> Plateaus:
    roughness, dependence = np.zeros(len(values)), 1.0
    for (has_up, has_down), (up, down) in zip(present, rises, strict=True):
        both = has_up & has_down
        # In stationary noise this slope is independent of the value, so the weights keep a Gaussian whole.
        roughness += np.where(both, up - down, 2 * (has_up * up + has_down * down)) ** 2
        dependence *= _voxels_for_a_sample(up[both], down[both])
    weights = 1 / (1 + roughness / max(median(roughness), _FLAT**2)) ** 2
    share = weights.mean() ** 2 / np.mean(weights**2)
    samples = 1 / (dependence / (share * voxels) + 1 / _MOST_SAMPLES)
    histogram = Histogram.of(values, _BINS, weights)
    return Plateaus(
        scale, histogram, samples, fit_mixtures(histogram, most, bridged=True, least_sd=_LEAST_SD)
    )


def _voxels_for_a_sample(up: Array, down: Array) -> float:
    """Σ ρ⁴ along one axis, for a Gaussian autocorrelation ρ that has these first and second differences.

    The fourth power is how a histogram's kurtosis decorrelates. Medians keep the edges out of it.
    """
    first = median(up**2)
    if not first > 0:
        return 1.0
    neighbour = np.linspace(0.995, 0, 200)
    ratios = (3 - 4 * neighbour + neighbour**4) / (1 - neighbour)
    found = np.interp(median((up + down) ** 2) / first, ratios, neighbour)
    return float(np.sum(found ** (4.0 * np.arange(-30, 31) ** 2)))
