"""A QA phantom in a ring of coil elements, with the faults that QA must notice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mrviewer.core.arrays import Array, Shape, Vector
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume

_SIGNAL = 1000.0
_COIL_RADIUS_MM = 135.0


@dataclass(frozen=True)
class Phantom:
    """Lengths are in mm. "inserts" is a cylinder with a grid and rods in all but one slice above its middle.

    `snr` is the mean signal in the middle over each channel's noise, before `gain` and `noise` multiply them.
    `shading` is the gain's rise across the phantom. `ghost` is a copy's share, `ghost_shift` of the field
    of view away along `phase_axis`. `dead` elements give noise but no signal.
    """

    form: Literal["sphere", "cylinder", "inserts"] = "sphere"
    shape: Shape = (128, 128, 11)
    spacing: Vector = (2.0, 2.0, 5.0)
    radius: float = 85.0
    centre: Vector = (0.0, 0.0, 0.0)
    bubble: float = 0.0
    snr: float = 80.0
    shading: float = 0.1
    channels: int = 1
    gain: float = 1.0
    noise: float = 1.0
    ghost: float = 0.0
    ghost_shift: float = 0.5
    phase_axis: int = 1
    dead: tuple[int, ...] = ()

    @cached_property
    def grid(self) -> Grid:
        affine = np.diag([*self.spacing, 1.0])
        affine[:3, 3] = -(np.array(self.shape) - 1) / 2 * self.spacing
        return Grid(self.shape, affine)

    @property
    def bubble_centre(self) -> Array:
        return np.add(self.centre, (0.1 * self.radius, 0.72 * self.radius, 0))

    @property
    def noise_sd(self) -> float:
        return self.noise * _SIGNAL / self.snr

    def _axes(self, origin: Vector | Array = (0, 0, 0)) -> list[Array]:
        indices = np.ogrid[tuple(map(slice, self.shape))]
        return [indices[a] * self.spacing[a] + self.grid.affine[a, 3] - origin[a] for a in range(3)]

    @cached_property
    def fluid(self) -> Array:
        """The share of each voxel that gives signal."""

        def within(depth: Array) -> Array:
            return np.clip(depth / self.spacing[0] + 0.5, 0, 1)

        x, y, z = self._axes(self.centre)
        fluid = within(self.radius - np.sqrt(x**2 + y**2 + z**2 * (self.form == "sphere")))
        if self.form == "inserts":
            bars = within(2 - np.minimum(np.abs(x % 25 - 12.5), np.abs(y % 25 - 12.5)))
            rods = within(14 - np.hypot(np.abs(x) - 35, np.abs(y) - 25))
            inserts = np.where(z <= 0, bars * (np.hypot(x, y) < 0.85 * self.radius), 0.6 * rods)
            fluid = fluid * (1 - inserts * (np.abs(z - self.spacing[2]) > 0.6 * self.spacing[2]))
        if self.bubble:
            fluid = fluid * within(np.sqrt(sum(a**2 for a in self._axes(self.bubble_centre))) - self.bubble)
        return fluid

    @cached_property
    def sensitivities(self) -> Array:
        """(channels, x, y, 1). Their root sum of squares is the shading alone, as after a coil correction."""
        x, y, _ = self._axes()
        angles = 2 * np.pi * np.arange(self.channels)[:, None, None, None] / self.channels
        squared = (x - _COIL_RADIUS_MM * np.cos(angles)) ** 2 + (y - _COIL_RADIUS_MM * np.sin(angles)) ** 2
        loops = (1 + squared / 70**2) ** -1.0
        across = (0.8 * x + 0.6 * y) / self.radius
        shading = np.exp(self.shading * (across / 2 + 0.15 * np.cos(2 * np.hypot(x, y) / self.radius)))
        alive = ~np.isin(np.arange(self.channels), self.dead)[:, None, None, None]
        return alive * shading * loops / np.sqrt((loops**2).sum(axis=0))

    @cached_property
    def field(self) -> Array:
        """The signal that fluid would give in each voxel: the truth for SNR and uniformity."""
        return np.broadcast_to(self.gain * _SIGNAL * np.linalg.norm(self.sensitivities, axis=0), self.shape)

    def scan(self, random: np.random.Generator, name: str = "Phantom") -> Volume:
        """The root sum of squares of the channels, in whole numbers."""
        power = np.zeros(self.shape)
        shift = round(self.ghost_shift * self.shape[self.phase_axis])
        for sensitivity in self.sensitivities:
            signal = self.gain * _SIGNAL * sensitivity * self.fluid
            real, imaginary = self.noise_sd * random.standard_normal((2, *self.shape), np.float32)
            power += (signal + real) ** 2 + (
                self.ghost * np.roll(signal, shift, self.phase_axis) + imaginary
            ) ** 2
        return Volume(np.rint(np.sqrt(power)).astype(np.float32), self.grid, name)
