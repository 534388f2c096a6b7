"""Gaussian mixtures fitted to a histogram, with or without partial-volume bridges between the classes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array

SAMPLE = 50_000  # Enough values to choose the bins by.
_TAIL = 1e-4
_FIRST_STEPS, _MOST_STEPS = 12, 300
_SETTLED = 2e-6
_REACH_SD = 6.0
# The density of values that no class explains, so that a few stray voxels decide nothing.
_STRAY = 1e-7
_MOST_BRIDGED = 0.5
_fit_of = attrgetter("log_likelihood")


@dataclass(frozen=True, eq=False)
class Histogram:
    centres: Array
    shares: Array

    @classmethod
    def empty(cls, values: Array, sampled: Array | slice, bins: int) -> "Histogram":
        """Whole-numbered values keep whole bins, which would otherwise alternate between full and empty."""
        sample = np.sort(values[sampled]).astype(np.float64)
        low, high = sample[int(_TAIL * len(sample))], sample[-1 - int(_TAIL * len(sample))]
        if low == high:
            low, high = float(values.min()), float(values.max())
        gaps = np.diff(sample)
        width, quantum = (high - low or 1) / bins, float(np.min(gaps, where=gaps > 0, initial=np.inf))
        if gaps.any():
            width = quantum * max(1, round(width / quantum))
        count = int((high - low) / width) + 2
        return cls(low - min(quantum, width) / 2 + width * (np.arange(count) + 0.5), np.zeros(count))

    @classmethod
    def of(cls, values: Array, bins: int, weights: Array | None = None) -> "Histogram":
        empty = cls.empty(values, np.s_[:: len(values) // SAMPLE + 1], bins)
        return empty.filled(empty.count(values, weights))

    def bins_of(self, values: Array) -> Array:
        position = (values - float(self.centres[0] - self.width / 2)) / self.width
        return position.clip(0, len(self.centres) - 1).astype(np.intp)

    def count(self, values: Array, weights: Array | None = None) -> Array:
        return np.bincount(self.bins_of(values), weights, len(self.centres))

    def filled(self, counts: Array) -> "Histogram":
        return Histogram(self.centres, counts / counts.sum())

    @property
    def least_sd(self) -> float:
        return self.width / 2

    @property
    def width(self) -> float:
        return float(self.centres[1] - self.centres[0])


@dataclass(frozen=True, eq=False)
class Mixture:
    """Means ascend. `bridges[k]` is the share spread evenly between classes k and k + 1."""

    means: Array
    sds: Array
    shares: Array
    bridges: Array
    log_likelihood: float = -math.inf  # For one voxel, on average.

    def densities(self, histogram: Histogram) -> Array:
        """Each class and then each bridge, times its share, as (2K - 1, bins)."""
        out = np.zeros((2 * len(self.means) - 1, len(histogram.centres)))
        _densities(histogram.centres, self.means, self.sds, out, True)
        return out * np.concatenate([self.shares, self.bridges])[:, None]


def fit_mixtures(histogram: Histogram, most: int, *, bridged: bool, least_sd: float = 0.0) -> list[Mixture]:
    """The best mixture found for each K from 1 to `most`.

    With `bridged`, neighbouring means stay the sum of their sds apart, so that each is a distinct level.
    """
    least_sd = max(least_sd, histogram.least_sd)

    def improved(start: Mixture, steps: int) -> Mixture:
        parts = start.means.copy(), start.sds.copy(), start.shares.copy(), start.bridges.copy()
        value = _improve(histogram.centres, histogram.shares, parts, least_sd, bridged, steps)
        return Mixture(*parts, value)

    fits: list[Mixture] = []
    for count in range(1, most + 1):
        starts = (
            _from_means(histogram, means, least_sd, bridged) for means in _starts(histogram, count, fits)
        )
        tried = [improved(start, _FIRST_STEPS) for start in starts]
        best = max(tried, key=_fit_of)
        # Keeping the classes apart can cost likelihood, so more steps are not always better.
        fits.append(max(best, improved(best, _MOST_STEPS), key=_fit_of))
    return fits


def _starts(histogram: Histogram, count: int, fewer: list[Mixture]) -> Iterator[Array]:
    """Equal shares, equal steps, and the last fit with a class added where it is short or split in two."""
    x, below = histogram.centres, histogram.shares.cumsum()
    yield np.interp((np.arange(count) + 0.5) / count, below, x)
    if not fewer:
        return
    low, high = np.interp((0.02, 0.98), below, x)
    yield np.linspace(low, high, count)
    last = fewer[-1]
    expected = last.densities(histogram).sum(axis=0) * histogram.width + _STRAY
    seen, expected = (np.convolve(each, np.ones(5))[2:-2] for each in (histogram.shares, expected))
    yield np.append(last.means, x[np.argmax(np.sqrt(seen) - np.sqrt(expected))])
    widest = np.argmax(last.sds * np.sqrt(last.shares))
    yield np.append(
        np.delete(last.means, widest), last.means[widest] + last.sds[widest] * np.array([-0.8, 0.8])
    )


def _from_means(histogram: Histogram, means: Array, least_sd: float, bridged: bool) -> Mixture:
    count, x = len(means), histogram.centres
    means = np.sort(means) + 1e-3 * least_sd * np.arange(count)
    nearest = np.searchsorted((means[1:] + means[:-1]) / 2, x)
    shares = np.bincount(nearest, histogram.shares, count) + 1e-4
    sds = np.sqrt(np.bincount(nearest, histogram.shares * (x - means[nearest]) ** 2, count) / shares)
    bridges = np.full(count - 1, 0.1 * bridged / count)
    return Mixture(means, np.maximum(sds, least_sd), shares / shares.sum() * (1 - bridges.sum()), bridges)


@kernel
def _densities(x: Array, means: Array, sds: Array, out: Array, bridged: bool) -> None:
    count = len(means)
    out[:] = 0
    for k in range(count):
        for at in range(len(x)):
            z = (x[at] - means[k]) / sds[k]
            is_near = abs(z) < _REACH_SD
            if is_near:
                out[k, at] = math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * sds[k])
            if bridged:
                below = 0.5 + 0.5 * math.erf(z / math.sqrt(2)) if is_near else 1.0 * (z > 0)
                if k < count - 1:
                    out[count + k, at] = below
                if k > 0:
                    between = max(out[count + k - 1, at] - below, 0.0)
                    out[count + k - 1, at] = between / (means[k] - means[k - 1])
    for k in range(count, len(out) if bridged else 0):
        # Between classes of unlike width, the part cut off at zero would otherwise add mass.
        scale = 1 / max(out[k].sum() * (x[1] - x[0]), 1.0)
        for at in range(len(x)):
            out[k, at] *= scale


@kernel
def _separate(means: Array, sds: Array, shares: Array) -> None:
    """Move neighbours apart and narrow them until they are distinct, at the least cost in likelihood."""
    for _ in range(4):
        for k in range(len(means) - 1):
            overlap = sds[k] + sds[k + 1] - (means[k + 1] - means[k])
            if overlap > 0:
                lower, upper = sds[k] ** 2 / (shares[k] + 1e-6), sds[k + 1] ** 2 / (shares[k + 1] + 1e-6)
                push = overlap / (1.5 * (lower + upper))
                means[k], means[k + 1] = means[k] - push * lower, means[k + 1] + push * upper
                sds[k] = max(sds[k] - push * lower / 2, sds[k] / 2)
                sds[k + 1] = max(sds[k + 1] - push * upper / 2, sds[k + 1] / 2)


@kernel
def _sort(means: Array, sds: Array, shares: Array) -> None:
    for last in range(1, len(means)):
        for k in range(last, 0, -1):
            if means[k] < means[k - 1]:
                for each in (means, sds, shares):
                    each[k - 1], each[k] = each[k], each[k - 1]


@kernel
def _improve(
    x: Array, seen: Array, mixture: tuple[Array, ...], least_sd: float, bridged: bool, steps: int
) -> float:
    """EM in place. A bridge's pull on the means and widths at its ends is added to each step."""
    means, sds, shares, bridges = mixture
    count, bins = len(means), len(x)
    parts, ratio = np.empty((2 * count - 1, bins)), np.empty(bins)
    value = -np.inf
    for step in range(steps + 1):
        if bridged:
            _separate(means, sds, shares)
        for k in range(count):
            sds[k] = max(sds[k], least_sd)
            if k > 0:
                means[k] = max(means[k], means[k - 1] + (2 if bridged else 1e-3) * least_sd)
        _densities(x, means, sds, parts, bridged)
        ratio[:] = _STRAY
        for k in range(2 * count - 1 if bridged else count):
            weight = shares[k] if k < count else bridges[k - count]
            for at in range(bins):
                ratio[at] += weight * parts[k, at]
        earlier, value = value, 0.0
        for at in range(bins):
            value += seen[at] * math.log(ratio[at])
            ratio[at] = seen[at] / ratio[at]
        if step == steps or abs(value - earlier) < _SETTLED:
            break
        pull = 0.0  # Of the bridge below, on its upper end.
        density_below, total_bridged, total_pure = 0.0, 0.0, 0.0
        for k in range(count):
            mass, first, second, on_bridge = 0.0, 0.0, 0.0, 0.0
            for at in range(bins):
                weight, z = ratio[at] * parts[k, at], (x[at] - means[k]) / sds[k]
                mass, first, second = mass + weight, first + weight * z, second + weight * z * z
            density_above, gap = 0.0, 1.0
            if bridged and k < count - 1:
                for at in range(bins):
                    on_bridge += ratio[at] * parts[count + k, at]
                gap = means[k + 1] - means[k]
                density_above = bridges[k] / gap
                bridges[k] *= on_bridge
                total_bridged += bridges[k]
                on_bridge = bridges[k] / gap
            edge = (density_below - density_above) * sds[k]
            held = shares[k] * mass + (density_below + density_above) * sds[k] + 1e-12
            shift = (shares[k] * first + edge * mass + (on_bridge - pull) * sds[k]) / held
            growth = (shares[k] * (second - mass) + edge * first) / held - shift * shift
            means[k] += sds[k] * shift
            sds[k] *= math.sqrt(max(1 + growth, 0.25))
            shares[k] *= mass
            total_pure += shares[k]
            pull, density_below = on_bridge, density_above
        kept = min(total_bridged / (total_bridged + total_pure), _MOST_BRIDGED)
        for k in range(count):
            shares[k] *= (1 - kept) / total_pure
            if k < count - 1 and total_bridged > 0:
                bridges[k] *= kept / total_bridged
        if not bridged:
            _sort(means, sds, shares)
    return value
