"""Every criterion, for each number of levels."""

import math
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.levels import potts
from mrviewer.algorithms.levels.field import Field
from mrviewer.algorithms.levels.mixtures import Histogram, Mixture, fit_mixtures
from mrviewer.algorithms.levels.plateaus import SCALES, Plateaus, plateaus, smoothed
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
    plain: list[Segmentation]
    flat: Plateaus

    @property
    def _units(self) -> float:
        return 2 * len(self.field.places) * math.log(self.field.scale)

    @property
    def plic(self) -> Array:
        return np.array([each.plic for each in self.plain]) - self._units

    @property
    def twice_log_likelihood(self) -> Array:
        return (
            2 * len(self.field.places) * np.array([each.log_likelihood for each in self.mixtures])
            - self._units
        )

    @property
    def mmic(self) -> Array:
        return self.twice_log_likelihood - (3 * np.arange(len(self.mixtures)) + 2) * math.log(
            len(self.field.places)
        )

    def segmentation(self, count: int, task: Task) -> Segmentation:
        """ICM from the levels that the flat parts show."""
        fit, field = self.flat.fits[count - 1], self.field
        start = np.searchsorted(
            (fit.means[1:] + fit.means[:-1]) / 2, smoothed(field, self.flat.scale)[field.places]
        )
        return potts.segment(field, start, fit.means, fit.sds, _least_sd(self.histogram), task, hold=True)


def first_maximum(criterion: Array) -> int:
    """The first K that the next does not improve on."""
    return int(np.argmax(np.append(np.diff(criterion), -1) <= 0)) + 1


def _least_sd(histogram: Histogram) -> float:
    return histogram.width / 2


def sweep(field: Field, most: int, task: Task) -> Sweep:
    histogram = Histogram.of(field.values, _BINS)
    mixtures = fit_mixtures(histogram, most, bridged=False, least_sd=_least_sd(histogram))
    bins = (
        ((field.values - histogram.centres[0]) / histogram.width + 0.5)
        .clip(0, len(histogram.centres) - 1)
        .astype(np.uint16)
    )

    def plain(mixture: Mixture) -> Segmentation:
        z = (histogram.centres - mixture.means[:, None]) / mixture.sds[:, None]
        start = np.argmax(np.log((mixture.shares + 1e-300) / mixture.sds)[:, None] - z * z / 2, axis=0)
        return potts.segment(
            field, start.astype(np.uint8)[bins], mixture.means, mixture.sds, _least_sd(histogram), task
        )

    flats = task.stage("Finding the flat parts", 0.05, 0.4).map(
        lambda scale: plateaus(field, scale, most, task), SCALES
    )
    segmentations = task.stage("Segmenting for each K", 0.4, 1).map(plain, mixtures[::-1])[::-1]
    return Sweep(field, histogram, mixtures, segmentations, max(flats, key=lambda each: each.criterion.max()))
