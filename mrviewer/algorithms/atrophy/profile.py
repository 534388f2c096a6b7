"""From the boxes' CSF to the twelve values and the five, and how they stand against a reference cohort."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.atrophy.boxes import BOXES
from mrviewer.core.arrays import Array

STANDARD_HEAD_ML = 1500.0
# Footnote 4 of the paper: normal CSF typically grows by 1% a year after the age of 40.
YEARLY_GROWTH, AGEING_FROM = 0.01, 40.0

BOX_KEYS = tuple("_".join(box) for box in BOXES)
_CONTRASTS = (("middle", "front"), ("middle", "back"), ("left", "right"), ("upper", "lower"))
REDUCED_KEYS = (*(f"{one}_minus_{other}" for one, other in _CONTRASTS), "total")
KEYS = (*BOX_KEYS, *REDUCED_KEYS)


def ageing(age: float | Array) -> Array:
    """How many times more CSF a normal head holds at this age than at 40."""
    return (1 + YEARLY_GROWTH) ** np.maximum(np.subtract(age, AGEING_FROM), 0)


def corrected(csf_ml: Array, intracranial_ml: float | Array, age: float | Array) -> Array:
    """Each box's CSF (..., 12) as it would be in a head of standard size, aged 40."""
    return csf_ml * np.expand_dims(STANDARD_HEAD_ML / intracranial_ml / ageing(age), -1)


def profile(corrected_ml: Array) -> Array:
    """The values of `KEYS`, (..., 17).

    Square roots give volumes that vary like counts one variance. The five are sums of them with
    signs, scaled to keep that variance.
    """
    signs = np.array(
        [*([(one in box) - (other in box) for box in BOXES] for one, other in _CONTRASTS), [1] * 12]
    )
    roots = np.sqrt(corrected_ml)
    return np.concatenate([roots, roots @ (signs.T / np.linalg.norm(signs, axis=1))], axis=-1)


@dataclass(frozen=True, eq=False)
class Norms:
    """What normal people show at one age. A new one's (value - `expected`) / `spread` follows Student's t."""

    expected: Array
    spread: Array
    freedom: int
    slopes: Array

    @classmethod
    def fit(cls, values: Array, ages: Array, age: float) -> "Norms":
        """A line in age through each column of `values` (people, columns); a level if all are of one age."""
        design = np.column_stack([np.ones(len(ages)), ages - ages.mean()])
        solve = np.linalg.pinv(design)
        lines, at = solve @ values, np.array([1, age - ages.mean()])
        freedom = len(ages) - int(np.linalg.matrix_rank(design))
        variance = np.square(values - design @ lines).sum(axis=0) / freedom
        return cls(at @ lines, np.sqrt(variance * (1 + np.square(at @ solve).sum())), freedom, lines[1])

    def z(self, values: Array) -> Array:
        """Standard normal scores, which allow for the cohort's being small."""
        from scipy.special import ndtri, stdtr

        t = (values - self.expected) / self.spread
        return -np.sign(t) * ndtri(np.maximum(stdtr(self.freedom, -np.abs(t)), 1e-300))
