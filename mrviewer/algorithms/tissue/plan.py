"""What a fit is asked for, and what it reports on the way."""

from dataclasses import dataclass, field
from functools import cached_property

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.tissues import BRAIN, HEAD, Tissues
from mrviewer.algorithms.tissue.units import Units
from mrviewer.core.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Plan:
    """The tissues to fit, and what is known of them, by their numbers.

    `guesses` (C,) are starting means in the scans' units, NaN where unknown; those in `held` stay put.
    A tissue in `seeds` is held at what that region shows. A `saved` model gives every density. Tissues of
    the scalp need the `cavity` of the skull. `pose` (4×4) takes MNI space to the world, if that is known.
    """

    tissues: Tissues = BRAIN
    guesses: dict[int, Array] = field(default_factory=dict)
    held: frozenset[int] = frozenset()
    seeds: dict[int, Mask] = field(default_factory=dict)
    saved: Mixture | None = None
    cavity: Mask | None = None
    pose: Array | None = None
    spatial: bool = True
    shading: bool = True

    @property
    def has_hints(self) -> bool:
        return bool(self.guesses or self.seeds or set(self.tissues.names) - set(HEAD.names))


@dataclass(frozen=True, eq=False)
class Iteration:
    """One step of EM: the mean log-likelihood that its model gave, `guided` by neighbours or not."""

    _model: Mixture
    _tissues: int
    _values: Array
    _units: Units
    log_likelihood: float
    guided: bool

    @cached_property
    def model(self) -> Mixture:
        """For the tissues asked for, in the scans' own units."""
        return self._model.of_first(self._tissues).rescaled(self._units.scale, self._units.offset)

    @property
    def values(self) -> Array:
        """A sample (C, V) of the scans, less the shading found so far."""
        return self._units.restored(self._values)
