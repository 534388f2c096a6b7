"""Every criterion, for each number of levels."""

import math
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.levels import potts
from mrviewer.algorithms.levels.field import Field
from mrviewer.algorithms.levels.mixtures import SAMPLE, Histogram, Mixture, fit_mixtures
from mrviewer.algorithms.levels.plateaus import Plateaus, best_plateaus, smoothed
from mrviewer.algorithms.levels.potts import Segmentation
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_BINS = 256


@dataclass(frozen=True, eq=False)
class Sweep:
    """Lists and arrays run over K from 1. Criteria are in the image's own units."""

    field: Field
    histogram: Histogram
    mixtures: list[Mixture]
    plateaus: Plateaus
    plic: Array
    strengths: Array
    twice_log_likelihood: Array  # Of the mixtures.

    @property
    def mmic(self) -> Array:
        return self.twice_log_likelihood - (3 * np.arange(len(self.plic)) + 2) * math.log(len(self.field))

    def plain_segmentation(self, count: int, task: Task) -> Segmentation:
        """The one that PLIC judged. Making it again costs less than keeping one for each K."""
        return _from_mixture(self.field, self.histogram, self.mixtures[count - 1], task).by_brightness(
            self.field, task
        )

    def segmentation(self, count: int, task: Task) -> Segmentation:
        """ICM from the levels that the flat parts show."""
        fit, field = self.plateaus.fits[count - 1], self.field
        image, edges = smoothed(field, self.plateaus.scale, task), (fit.means[1:] + fit.means[:-1]) / 2
        start = field.sets.labelled(lambda part: 1 + (image[part] > edges[:, None]).sum(0, np.uint8), task)
        found = potts.segment(field, start, fit.means, fit.sds, self.histogram.least_sd, task, hold=True)
        return found.by_brightness(field, task)


def first_maximum(criterion: Array) -> int:
    """The first K that the next does not improve on."""
    return int(np.argmax(np.append(np.diff(criterion), -1) <= 0)) + 1


def sweep(field: Field, most: int, task: Task) -> Sweep:
    sets = field.sets
    bins = Histogram.empty(field.values, sets.sample(len(field) // SAMPLE + 1), _BINS)
    counts = sets.map(lambda part: bins.count(field.values[part][sets.inside[part]]), task)
    histogram = bins.filled(np.sum(counts, axis=0))
    mixtures = fit_mixtures(histogram, most, bridged=False)
    plateaus = best_plateaus(field, most, task.stage("Finding the flat parts", 0.05, 0.3))

    def judged(mixture: Mixture) -> tuple[float, float]:
        found = _from_mixture(field, histogram, mixture, task)
        return potts.plic(field, found, task), found.strength

    # The slowest go first.
    plic, strengths = np.transpose(
        task.stage("Segmenting for each K", 0.3, 1).map(judged, mixtures[::-1])[::-1]
    )
    units = 2 * len(field) * math.log(field.scale)
    twice_log_likelihood = 2 * len(field) * np.array([each.log_likelihood for each in mixtures])
    return Sweep(field, histogram, mixtures, plateaus, plic - units, strengths, twice_log_likelihood - units)


def _from_mixture(field: Field, histogram: Histogram, mixture: Mixture, task: Task) -> Segmentation:
    """ICM from each voxel's most probable class."""
    z = (histogram.centres - mixture.means[:, None]) / mixture.sds[:, None]
    likeliest = np.argmax(np.log((mixture.shares + 1e-300) / mixture.sds)[:, None] - z * z / 2, axis=0)
    by_bin = (likeliest + 1).astype(np.uint8)
    start = field.sets.labelled(lambda part: by_bin.take(histogram.bins_of(field.values[part])), task)
    return potts.segment(field, start, mixture.means, mixture.sds, histogram.least_sd, task)
