"""A head as solids painted one over another. Coordinates here are MNI millimetres."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.simulate.brain import brain_solids
from mrviewer.algorithms.simulate.shapes import (
    Axes,
    Field,
    axes_of,
    blend,
    ellipsoid,
    mirrored,
    overlap,
    ramp,
    random_stream,
    right_half,
    rod,
    smooth_noise,
    union,
    upright_grid,
)
from mrviewer.algorithms.simulate.tissues import TISSUES
from mrviewer.algorithms.template import template
from mrviewer.core.arrays import Array, Mask, Vector, as_vector
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

# World millimetres for each MNI millimetre: MNI space is larger than a usual head.
SCALE = 0.92
_CAPSULE = (89.0, 8.0, 12.0)
# The centre of the oil capsule taped to the patient's right temple, in the world.
MARKER = as_vector(np.multiply(_CAPSULE, SCALE))

_GRID = upright_grid((-105, -131, -141), (105, 117, 111), 2)
_FORAMEN_MAGNUM = -72
_EYE = (34.0, 59.0, -37.0)
_ORBIT_APEX = (17.0, 20.0, -27.0)

Solids = Iterator[tuple[str, Array]]


def to_mni(axes: Axes) -> Axes:
    return axes[0] / SCALE, axes[1] / SCALE, axes[2] / SCALE


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Tissues with the solids that they fill, later ones on top. It has no resolution of its own."""

    layers: tuple[tuple[str, Field], ...]
    cavity: Field

    def labels(self, world: Axes) -> Array:
        """The tissue at each point, as its position in `TISSUES`."""
        axes = to_mni(world)
        labels = np.zeros([axis.size for axis in axes], np.uint8)
        for tissue, solid in self.layers:
            box = solid.reach(axes)
            if labels[box].size:
                inside = solid.at((axes[0][box[0]], axes[1][:, box[1]], axes[2][..., box[2]])) < 0
                np.copyto(labels[box], list(TISSUES).index(tissue), where=inside)
        return labels

    def intracranial(self, world: Axes) -> Mask:
        axes = to_mni(world)
        return (self.cavity.at(axes) < 0) & (axes[2] > _FORAMEN_MAGNUM)


def make_anatomy(seed: int, task: Task) -> Anatomy:
    template()  # Loaded once, ahead of the threads.
    makers: list[Callable[[int, Task], Any]] = [_brainless, brain_solids]
    head, (parenchyma, white) = task.map(lambda make: make(seed, task), makers)
    return replace(head, layers=(*head.layers[:-1], ("gm", parenchyma), ("wm", white), head.layers[-1]))


def _brainless(seed: int, task: Task) -> Anatomy:
    """The last layer is the spinal cord, which lies over the brain's."""
    # Everything around the brain is drawn for the right side and mirrored.
    half = _GRID.cropped(right_half(_GRID))
    axes = axes_of(half)
    vault = _vault(axes)
    cavity = blend(vault, _spine(axes, 0, 11.5), 8)
    layers = []
    for tissue, solid in _around_the_brain(axes, half, vault, cavity, seed):
        task.check()
        layers.append((tissue, Field(mirrored(solid), _GRID)))
    x, y, z = _CAPSULE
    capsule = rod(axes_of(_GRID), (x, y - 6, z), (x, y + 6, z), 5)
    cord = overlap(_spine(axes, 0, 5.5 + 2.5 * ramp(axes[2], -90, -66)), axes[2] - _FORAMEN_MAGNUM - 6)
    layers += [("fat", Field(capsule, _GRID)), ("wm", Field(mirrored(cord), _GRID))]
    return Anatomy(tuple(layers), Field(mirrored(cavity), _GRID))


def _vault(axes: Axes) -> Array:
    """The distance from the skull's inner surface, which bridges the brain's clefts."""
    mask = template().mask
    brain = (Field(mask.data.astype(np.float32), mask.grid).at(axes) > 0.5) & (axes[2] >= _FORAMEN_MAGNUM)
    reach = 12
    swollen = ndimage.distance_transform_edt(~brain, _GRID.spacing).astype(np.float32) - reach
    closed = reach - ndimage.distance_transform_edt(swollen < 0, _GRID.spacing).astype(np.float32)
    distance = np.where(swollen < 0, closed + 1, swollen + reach - 1)
    return ndimage.gaussian_filter(distance, 1.5, mode=("mirror", "nearest", "nearest")) - 1.6


def _spine(axes: Axes, forward: float, radius: float | Array) -> Array:
    """A column parallel to the spinal cord, `forward` mm in front of it."""
    x, y, z = axes
    centre = forward - 46 - 7 * ramp(z, -64, -125)
    return overlap(np.hypot(0.9 * x, y - centre) - radius, z + 62)


def _around_the_brain(axes: Axes, grid: Grid, vault: Array, cavity: Array, seed: int) -> Solids:
    _, y, z = axes
    random = random_stream(seed, "head")
    mottle = smooth_noise(random, grid, 9).at(axes)
    fibres = smooth_noise(random, grid, (11, 13, 34)).at(axes)
    skin = _skin(axes, vault)
    yield "soft", union(skin, _ear(axes))
    nose_and_lips = ramp(y, 74, 86) * ramp(z, -25, -45)
    yield "fat", skin + 2.2 + 8 * nose_and_lips
    below = ramp(z, -25, -75)
    fat_depth = 6 + 0.35 * mottle + below * (1.5 + 0.5 * fibres + 5 * ramp(y, 15, 50) * ramp(axes[0], 18, 36))
    yield "soft", skin + fat_depth
    # Fat lies in sheets between the muscles, and fills the space beside the pharynx.
    sheets = overlap(4 * np.abs(fibres) - below * (0.6 + 0.2 * mottle) + 0.1, skin + 5)
    yield "fat", union(sheets, ellipsoid(axes, (30, -2, -82), (4, 7, 18)) + mottle)
    yield "soft", _face_muscles(axes)
    yield from _bones(axes, vault, skin, mottle)
    yield from _airways(axes, vault, mottle)
    yield from _orbit(axes, vault, skin)
    yield "csf", cavity


def _skin(axes: Axes, vault: Array) -> Array:
    x, y, z = axes
    temple = 5 * ramp(z, 45, -15) * ramp(x, 35, 65)
    neck = ellipsoid((x, y, np.maximum(z, -85)), (0, -42, -85), (66, 66, 60))
    face = blend(
        ellipsoid(axes, (0, 18, -72), (69, 62, 85)), ellipsoid(axes, (0, 55, -112), (36, 35, 42)), 12
    )
    cheek = ellipsoid(axes, (42, 44, -60), (25, 28, 24))
    skin = blend(blend(vault - 14.5 - temple, neck, 22), blend(face, cheek, 8), 12)
    socket = ellipsoid(axes, (37, 95, -38), (25, 19, 15))
    skin = -blend(-skin, socket, 8)
    lids = ellipsoid(axes, _EYE, (18, 17, 18))
    nose = blend(rod(axes, (0, 76, -36), (0, 98, -76), 7, 9), ellipsoid(axes, (9, 86, -80), (10, 12, 8)), 6)
    lips = union(ellipsoid(axes, (0, 80, -103), (23, 14, 8)), ellipsoid(axes, (0, 78, -119), (21, 14, 7)))
    return blend(blend(skin, union(lids, lips), 4), nose, 8)


def _ear(axes: Axes) -> Array:
    x, y, z = axes
    flared = (x + 0.35 * (y + 26), y, z)
    rim = ellipsoid(flared, (84, -29, -42), (7, 17, 29))
    return overlap(rim, -ellipsoid(flared, (89, -27, -44), (6, 11, 19)))


def _face_muscles(axes: Axes) -> Array:
    tongue = ellipsoid(axes, (0, 30, -116), (26, 42, 32))
    masseter = rod(axes, (56, 24, -66), (50, 8, -125), 7, 9)
    return union(tongue, masseter)


def _bones(axes: Axes, vault: Array, skin: Array, mottle: Array) -> Solids:
    x, y, z = axes
    # The skull is thinnest under the temples.
    thickness = 7.5 - 3 * ramp(z, 35, -5) * ramp(x, 35, 60)
    petrous = rod(axes, (20, -12, -46), (60, -34, -54), 7, 13)
    clivus = rod((0.6 * x, y, z), (0, -3, -36), (0, -23, -68), 9, 5)
    jaw = union(
        rod((x, 0.4 * y, z), (51, 0, -66), (43, 3, -130), 3.5), rod(axes, (43, 8, -134), (14, 64, -140), 6)
    )
    arch = np.abs(ellipsoid(axes, (0, 40, -111), (27, 38, 46))) - 3.5
    teeth = overlap(arch, z + 89, 26 - y + 2 * mottle)
    palate = ellipsoid(axes, (0, 48, -89), (26, 30, 3.5))
    cheekbone = rod(axes, (54, 48, -55), (68, 2, -50), 5, 2.5)
    level = np.abs((z + 4) % 19 - 9.5)
    vertebra = overlap(_spine(axes, 21, 9.5), z + 76)
    ring = overlap(_spine(axes, -3, 18), level - 4, z + 80)
    bone = union(blend(vault - thickness, union(petrous, clivus), 5), jaw, teeth, palate, cheekbone)
    yield "air_bone", overlap(union(bone, vertebra, ring), skin + 4)
    diploe = np.abs(vault - 0.58 * thickness) - 0.42 * thickness + 1.8 + 0.25 * mottle
    marrow = union(
        overlap(diploe, -22 - skin, -55 - z), clivus + 2.2, jaw + 2.2, overlap(vertebra + 1.6, level - 6.5)
    )
    yield "soft", marrow
    # Marrow is fatty in the vault, and mostly cellular in the spine.
    yield "fat", marrow + 0.5 + 0.25 * mottle + 8 * ramp(z, -35, -75)


def _airways(axes: Axes, vault: Array, mottle: Array) -> Solids:
    x, y, z = axes
    nasal = union(ellipsoid(axes, (0, 48, -60), (14, 40, 27)), rod(axes, (7, 70, -72), (8, 92, -86), 4))
    sinuses = union(
        ellipsoid(axes, (29, 44, -69), (14, 20, 16)),
        ellipsoid(axes, (5, 16, -44), (11, 13, 10)),
        ellipsoid(axes, (8, 76, -16), (13, 4.5, 11)),
    )
    pharynx = union(
        rod((0.6 * x, y, z), (0, 16, -72), (0, -4, -84), 7),
        rod((0.6 * x, y, z), (0, -6, -84), (0, -12, -145), 5),
    )
    mouth = overlap(np.abs(ellipsoid(axes, (0, 28, -124), (26, 42, 27))) - 1, -120 - z)
    ear_canal = rod(axes, (56, -22, -48), (92, -24, -48), 3.5)
    yield "air_bone", union(union(nasal, sinuses, pharynx, mouth) + 0.5 * mottle, ear_canal)
    septum = overlap(x - 1.2 - 0.6 * mottle, nasal - 2, 26 - y - 0.4 * (z + 60))
    turbinates = union(
        ellipsoid(axes, (8, 46, -76), (5.5, 27, 6.5)), ellipsoid(axes, (7, 44, -60), (4.5, 21, 6))
    )
    ethmoid = overlap(2 * np.abs(mottle) - 0.9, nasal, -52 - z)
    yield "soft", overlap(union(septum, turbinates + 0.4 * mottle, ethmoid), 4 - vault)


def _orbit(axes: Axes, vault: Array, skin: Array) -> Solids:
    x, y, z = _EYE
    socket = rod(axes, _ORBIT_APEX, (x, y - 4, z), 4, 18)
    yield "air_bone", overlap(socket - 2, axes[1] - y + 2, skin + 5)
    yield "fat", overlap(socket, 2 - vault, skin + 3)
    insertions: tuple[Vector, ...] = (
        (x - 12, y, z),
        (x + 13, y - 2, z),
        (x, y, z - 12),
        (x, y, z + 12),
        _EYE,
    )
    muscles_and_nerve = (rod(axes, _ORBIT_APEX, insertion, 2.4, 2) for insertion in insertions)
    yield "soft", union(*muscles_and_nerve, ellipsoid(axes, _EYE, (13.8, 13.8, 13.8)))
    yield "csf", ellipsoid(axes, _EYE, (12.6, 12.6, 12.6))
    yield "soft", ellipsoid(axes, (x, y + 8, z), (5.5, 2.8, 5.5))
