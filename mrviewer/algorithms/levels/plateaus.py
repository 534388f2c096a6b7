"""The criterion that holds for blurred edges and correlated noise.

A level is a value at which the image is flat. So the image is smoothed, each voxel is weighted by how flat
it is there, and a mixture with partial-volume bridges is fitted to the weighted histogram. Its BIC counts
independent samples, not voxels.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.levels.field import Field
from mrviewer.algorithms.levels.mixtures import Histogram, Mixture, fit_mixtures
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

SCALES = (0.0, 0.8, 1.5, 2.5)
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


def smoothed(field: Field, scale: float) -> Array:
    """Flat. Only voxels of the mask count, so that its edge does not darken."""
    if not scale:
        return field.image.ravel()
    sds = [scale / field.spacing[axis] if axis in field.axes else 0 for axis in range(3)]
    total, weight = (
        ndimage.gaussian_filter(each, sds, output=np.float32, mode="constant", truncate=3)
        for each in (field.image, field.mask)
    )
    return (total / np.maximum(weight, 1e-6)).ravel()


def plateaus(field: Field, scale: float, most: int, task: Task) -> Plateaus:
    image, inside = smoothed(field, scale), field.mask.ravel()
    task.check()
    places = field.places[:: (len(field.places) // _SAMPLE) | 1]
    values = image[places]
    roughness, dependence = np.zeros(len(places)), 1.0
    for step in field.steps:
        (has_up, up), (has_down, down) = (
            (inside[places + way], image[places + way] - values) for way in (step, -step)
        )
        both = has_up & has_down
        # In stationary noise this slope is independent of the value, so the weights keep a Gaussian whole.
        roughness += np.where(both, up - down, 2 * (has_up * up + has_down * down)) ** 2
        dependence *= _voxels_for_a_sample(up[both], down[both])
    weights = 1 / (1 + roughness / max(np.median(roughness), _FLAT**2)) ** 2
    share = weights.mean() ** 2 / np.mean(weights**2)
    samples = 1 / (dependence / (share * len(field.places)) + 1 / _MOST_SAMPLES)
    histogram = Histogram.of(values, _BINS, weights)
    task.check()
    return Plateaus(
        scale, histogram, samples, fit_mixtures(histogram, most, bridged=True, least_sd=_LEAST_SD)
    )


def _voxels_for_a_sample(up: Array, down: Array) -> float:
    """Σ ρ⁴ along one axis, for a Gaussian autocorrelation ρ that has these first and second differences.

    The fourth power is how a histogram's kurtosis decorrelates. Medians keep the edges out of it.
    """
    first = float(np.median(up**2)) if len(up) else 0.0
    if not first:
        return 1.0
    neighbour = np.linspace(0.995, 0, 200)
    ratios = (3 - 4 * neighbour + neighbour**4) / (1 - neighbour)
    found = np.interp(np.median((up + down) ** 2) / first, ratios, neighbour)
    return float(np.sum(found ** (4.0 * np.arange(-30, 31) ** 2)))
