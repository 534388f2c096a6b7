"""A parallel view of the world from any side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mrviewer.core.arrays import Array, Vector


@dataclass(frozen=True)
class Camera:
    """At 0° and 0° it faces the patient. `turn` takes it round to their left, and `tilt` above them.

    The shorter side of a picture spans `span_mm`. A picture's `shape` is (rows, columns).
    """

    centre: Vector
    span_mm: float
    turn: float
    tilt: float

    @cached_property
    def basis(self) -> Array:
        """World directions of the picture's right and up, and of the line of sight, as rows."""
        turn, tilt = np.radians([self.turn, self.tilt])
        ahead = np.array([np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), -np.sin(tilt)])
        right = np.array([-np.cos(turn), -np.sin(turn), 0])
        return np.array([right, np.cross(right, ahead), ahead])

    def pixel_mm(self, shape: tuple[int, int]) -> float:
        return self.span_mm / min(shape)

    def to_world(self, column: float, row: float, depth_mm: float, shape: tuple[int, int]) -> Array:
        across = np.array([column - shape[1] / 2, shape[0] / 2 - row]) * self.pixel_mm(shape)
        return self.centre + np.array([*across, depth_mm]) @ self.basis

    def to_pixel(self, point: ArrayLike, shape: tuple[int, int]) -> tuple[float, float]:
        """The column and the row."""
        right, up = self.basis[:2] @ (np.asarray(point) - self.centre) / self.pixel_mm(shape)
        return shape[1] / 2 + right, shape[0] / 2 - up
