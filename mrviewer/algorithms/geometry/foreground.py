"""Telling a subject from the air around it: a threshold, and the holes that it leaves."""

from typing import NamedTuple

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.arrays import Array, Mask

_LEVELS = 255
_OPEN, _SOLID, _OUTSIDE = 0, 1, 2


class Split(NamedTuple):
    """A threshold, and the means of the values on each side. The means are equal if nothing divides them."""

    threshold: float
    dark: float
    bright: float


def otsu(values: Array) -> Split:
    """Otsu's split of finite values that are not negative. The few brightest do not sway it."""
    top = float(np.percentile(values, 99.7)) or float(values.max()) or 1.0
    counts = np.bincount((np.minimum(values.ravel() / top, 1) * _LEVELS).astype(int), minlength=_LEVELS + 1)
    below, sums = np.cumsum(counts)[:-1], np.cumsum(counts * np.arange(_LEVELS + 1.0))
    above = values.size - below
    dark, bright = sums[:-1] / np.maximum(below, 1), (sums[-1] - sums[:-1]) / np.maximum(above, 1)
    merit = below * (bright - dark) ** 2 * above
    if merit.max() == 0:
        return Split(0.0, float(values.max()), float(values.max()))
    # Every threshold in an empty gap is as good as the next, so the middle one is taken.
    best = int(np.median(np.flatnonzero(merit >= 0.999 * merit.max())))
    return Split(*(float(level * top / _LEVELS) for level in (best + 1, dark[best], bright[best])))


def fill_holes(mask: Mask, across: int | None = None) -> Mask:
    """The mask and all that it encloses, or that each slice `across` an axis of a 3D mask does."""
    # Two margins, one open and then one solid, let the flood go all round and never leave the array.
    state = np.full(np.add(mask.shape, 4), _SOLID, np.uint8)
    state[(np.s_[1:-1],) * mask.ndim] = _OPEN
    inner = (np.s_[2:-2],) * mask.ndim
    state[inner] = mask
    strides = np.array(state.strides)
    steps = np.delete(strides, () if across is None else across)
    corners = strides.sum() + (
        0 if across is None else strides[across] * np.arange(1, mask.shape[across] + 1)
    )
    _flood(state.ravel(), np.atleast_1d(corners), steps[-1], np.append(steps[:-1], -steps[:-1]))
    return state[inner] != _OUTSIDE


@kernel
def _flood(state: Array, seeds: Array, along: int, sideways: Array) -> None:
    """Mark the open voxels that the seeds reach, a whole run `along` a line at a time."""
    waiting = list(seeds)
    while waiting:
        first = waiting.pop()
        if state[first] != _OPEN:
            continue
        while state[first - along] == _OPEN:
            first -= along
        last = first
        while state[last] == _OPEN:
            state[last] = _OUTSIDE
            last += along
        for step in sideways:
            was_open = False
            for at in range(first + step, last + step, along):
                is_open = state[np.uint64(at)] == _OPEN
                if is_open and not was_open:
                    waiting.append(at)
                was_open = is_open
