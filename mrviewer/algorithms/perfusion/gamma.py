"""The gamma-variate, c(t) ∝ (t - t0)^α · exp(-(t - t0)/β), and its link to the signal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from mrviewer.core.arrays import Array


def relaxation_change(signal: Array, baseline: float, echo_time: float) -> Array:
    """ΔR2* = -ln(S/S0)/TE in 1/s, and NaN where S or S0 is not a positive number."""
    with np.errstate(all="ignore"):
        change = -np.log(signal.astype(float) / baseline) / echo_time
    return np.where(np.isfinite(change) & (baseline > 0), change, np.nan)


@dataclass(frozen=True, eq=False)
class GammaVariate:
    """Curves of peak `height` (1/s) at `peak_time` (s), `rise` = αβ seconds after arrival.

    The fields are arrays of any one shape, and so is every property.
    """

    height: Array
    peak_time: Array
    rise: Array
    alpha: Array

    def __getitem__(self, index: int) -> "GammaVariate":
        return GammaVariate(self.height[index], self.peak_time[index], self.rise[index], self.alpha[index])

    def __call__(self, times: Array) -> Array:
        """ΔR2* at `times`, which become the last axis."""
        arrival, rise, alpha, height = (
            np.asarray(value)[..., None] for value in (self.arrival, self.rise, self.alpha, self.height)
        )
        phase = np.maximum((times - arrival) / rise, 0)
        return height * (phase * np.exp(1 - phase)) ** alpha

    @property
    def arrival(self) -> Array:
        return self.peak_time - self.rise

    @property
    def area(self) -> Array:
        """The rCBV. It has no unit, being a rate times a time."""
        alpha = self.alpha
        return self.height * self.rise * np.exp(alpha + gammaln(alpha + 1) - (alpha + 1) * np.log(alpha))

    @property
    def mean_time(self) -> Array:
        """The TTM, t0 + (α + 1)β."""
        return self.peak_time + self.rise / self.alpha

    @property
    def width(self) -> Array:
        """The standard deviation in time, β√(α + 1), which the paper calls MTT."""
        return self.rise / self.alpha * np.sqrt(self.alpha + 1)
