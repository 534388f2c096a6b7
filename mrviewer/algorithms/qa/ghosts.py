"""Shifted copies of the subject in the air beside it."""

from dataclasses import dataclass

import numpy as np
from numpy import fft
from scipy import ndimage

from mrviewer.core.arrays import Array, Mask

_LEAST_COVER = 0.25
_BEYOND_CHANCE_SD, _RINGING_SD = 4.0, 2.5


@dataclass(frozen=True)
class Ghost:
    """`power` is the squared ratio of ghost to subject, and `error` its standard error."""

    power: float
    error: float
    axis: int

    @property
    def is_seen(self) -> bool:
        return self.power > _BEYOND_CHANCE_SD * self.error

    @property
    def faintest_seen(self) -> float:
        """In %."""
        return 100 * (_BEYOND_CHANCE_SD * self.error) ** 0.5

    @property
    def percent(self) -> float:
        return 100 * max(self.power, 0) ** 0.5


def plain_ratio(image: Array, beside: tuple[Mask, Mask], corners: Mask, signal: float) -> float:
    """100·|mean along one axis - mean along the other| / signal. The corners stand in for a missing axis."""
    one, other = (image[each if each.any() else corners].mean(dtype=float) for each in beside)
    return float(100 * abs((one - other) / signal))


def strongest_ghost(image: Array, solid: Mask, beside: tuple[Mask, Mask], corners: Mask) -> Ghost:
    """Fit M² = floor + g²·(subject, shifted along an axis and wrapped round)² to the air `beside` it.

    Powers add, so this finds a ghost that the noise floor hides from a difference of means. The floor comes
    from the other air. Masks are (x, y, slices), but `solid` is (x, y).
    """
    power = np.nan_to_num(image.astype(float), posinf=0, neginf=0) ** 2
    parent = power.mean(axis=2) * solid
    scale = parent[solid].mean()
    power, parent = power / scale, parent / scale
    found = []
    for axis, air in enumerate(beside):
        if not air.any():
            continue
        quiet = _floor(power[beside[1 - axis]], power[corners])
        counts, excess = air.sum(axis=2), ((power - quiet.mean()) * air).sum(axis=2)
        cover = _at_every_shift(counts, solid, axis)
        shifts = cover >= min(_LEAST_COVER * counts.sum(), 0.99 * cover.max())
        match, total, norm = (
            _at_every_shift(one, other, axis)[shifts]
            for one, other in ((excess, parent), (counts, parent), (counts, parent**2))
        )
        norm = np.maximum(norm, 1e-9)
        best = (match / np.sqrt(norm)).argmax()
        variance = quiet.var() * (1 / norm[best] + (total[best] / norm[best]) ** 2 / quiet.size)
        ghost = Ghost(float(match[best] / norm[best]), float(np.sqrt(variance)), axis)
        if ghost.is_seen:
            copy = np.roll(parent, np.flatnonzero(shifts)[best], axis)
            # The other axis rings too, so here the corners are the better floor.
            floor = power[corners] if corners.any() else quiet
            excess += (quiet.mean() - floor.mean()) * counts
            ghost = _less_ringing(ghost, copy, solid, excess, counts, float(floor.var()))
        found.append(ghost)
    return max(found, key=lambda ghost: (ghost.is_seen, ghost.power))


def _less_ringing(
    ghost: Ghost, copy: Array, solid: Mask, excess: Array, counts: Array, variance: float
) -> Ghost:
    """Gibbs ringing's power falls as 1/distance² from each edge. If it shows, it is fitted with the ghost."""
    used, passed = counts > 0, np.cumsum(solid, axis=ghost.axis) > 0
    spacing = np.where(np.arange(2) == ghost.axis, 1, solid.size)
    ringing = np.maximum(ndimage.distance_transform_edt(~solid, spacing), 1) ** -2.0
    terms = np.stack([copy, ringing * passed, ringing * ~passed])[:, used]
    inverse = np.linalg.pinv((terms * counts[used]) @ terms.T)
    weights, errors = inverse @ terms @ excess[used], np.sqrt(variance * np.abs(inverse.diagonal()))
    if not (weights[1:] > _RINGING_SD * errors[1:]).any():
        return ghost
    return Ghost(float(weights[0]), max(float(errors[0]), ghost.error), ghost.axis)


def _floor(across: Array, corners: Array) -> Array:
    """The other axis's air, with the corners' too unless they differ by more than chance."""
    if across.size and corners.size:
        error = np.sqrt(across.var() / across.size + corners.var() / corners.size)
        if abs(across.mean() - corners.mean()) > 3 * error:
            return across
    return np.concatenate([across, corners])


def _at_every_shift(fixed: Array, moved: Array, axis: int) -> Array:
    """Σ fixed · roll(moved, shift, axis), for each shift."""
    spectrum = fft.rfft(fixed.astype(float), axis=axis) * fft.rfft(moved.astype(float), axis=axis).conj()
    return fft.irfft(spectrum.sum(axis=1 - axis), fixed.shape[axis])
