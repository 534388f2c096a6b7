"""One person's brain from the average one: sharper, bent, and with a larger left ventricle."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.simulate.shapes import (
    Field,
    axes_of,
    ellipsoid,
    mirrored,
    ramp,
    random_stream,
    right_half,
    smooth_noise,
)
from mrviewer.algorithms.template import template
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# The size and the sd, in mm, of the bends that move lobes and of those that move gyri.
_BENDS = ((36.0, 1.1), (9.0, 0.75))
_PLANES_PER_CHUNK = 12
_EDGES = ("mirror", "reflect", "reflect")  # The first is the midline.


def brain_solids(seed: int, task: Task) -> tuple[Field, Field]:
    """The whole brain and its white matter in MNI space, each negative inside."""
    grid, inside = template().grid, template().mask.data
    # The template is symmetric, so one side will do.
    *solids, freedom = task.map(
        lambda make: mirrored(make()), (_parenchyma, _white_matter, _freedom), report=False
    )
    random = random_stream(seed, "brain")
    bends = [[(smooth_noise(random, grid, size), sd) for size, sd in _BENDS] for _ in range(3)]
    parenchyma, white = bent = np.ones((2, *grid.shape), np.float32)

    def bend(planes: slice) -> None:
        x, y, z = axes_of(grid)
        within = inside[planes]
        source = np.array(np.nonzero(within), dtype=np.float32)
        source[0] += planes.start
        for along, parts in zip(source, bends, strict=True):
            shift = sum(sd * noise.at((x[planes], y, z))[within] for noise, sd in parts)
            along += shift * freedom[planes][within]
        for solid, out in zip(solids, bent, strict=True):
            out[planes][within] = ndimage.map_coordinates(solid, source, order=1, mode="nearest")

    task.map_chunks(bend, grid.shape[0], _PLANES_PER_CHUNK)
    _enlarge_left_ventricle(bent)
    return Field(parenchyma, grid), Field(white, grid)


def _right(image: Volume) -> Array:
    return image.data[right_half(image.grid)]


def _freedom() -> Array:
    """How far each place may bend. The outline stays still, so that every brain fits the one skull."""
    return ramp(ndimage.uniform_filter(_right(template().mask), 11, np.float32, _EDGES), 0.55, 1)


def _ridges(fraction: Array) -> Array:
    """Averaging left sulci and the cores of gyri as faint ridges. This brings them out."""
    return fraction - ndimage.gaussian_filter(fraction, 2, mode=_EDGES, truncate=2.5)


def _parenchyma() -> Array:
    fluid = 1 - _right(template().gm) - _right(template().wm)
    # The fissure between the hemispheres is in the same place in everyone, so it was never blurred.
    fissure = ramp(axes_of(template().grid)[0][right_half(template().grid)], 5, 2)
    sulci = np.maximum(_ridges(np.minimum(fluid, 0.5)), 0)
    return fluid + (2.6 - 2.3 * fissure) * sulci - 0.5


def _white_matter() -> Array:
    brain = template()
    white, axes = _right(brain.wm), axes_of(brain.grid.cropped(right_half(brain.grid)))
    # The average makes the brain stem half grey, which a threshold would turn into blotches.
    stem = ramp(ellipsoid(axes, (0, -31, -50), (20, 24, 42)), 2, -3)
    # It also makes the thalamus and the putamen half white.
    nuclei = ramp(ellipsoid(axes, (18, -8, 3), (20, 32, 17)), 2, -3)
    threshold = 0.48 + 0.14 * nuclei - 0.46 * stem * (1 - 2 * _right(brain.csf))
    return threshold - white - 1.5 * _ridges(white) * (1 - stem)


def _enlarge_left_ventricle(solids: Array) -> None:
    """Clear the solids from the left lateral ventricle and for a few millimetres around it."""
    brain = template()
    box = tuple(map(slice, *brain.grid.to_voxel([(-46, -70, -4), (0, 40, 42)]).astype(int)))
    near = brain.grid.cropped(box)
    x, _, z = axes_of(near)
    pools, _ = ndimage.label((brain.csf.data[box] > 0.75) & (x < -3) & (z > 2))
    ventricle = pools == pools[near.index_at((-6, 8, 14))]
    grown = 7 * ndimage.gaussian_filter(ventricle, 3, output=np.float32) * ramp(x, 0, -9) - 0.9
    np.maximum(solids, -1, out=solids)
    np.maximum(solids[:, *box], grown, out=solids[:, *box])
