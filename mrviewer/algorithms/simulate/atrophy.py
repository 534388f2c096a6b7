"""Heads that have lost tissue in known places, and a made-up cohort of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.atrophy.boxes import measure_boxes
from mrviewer.algorithms.atrophy.profile import ageing
from mrviewer.algorithms.simulate.anatomy import SCALE, Anatomy, to_mni
from mrviewer.algorithms.simulate.head import Head, cut_into_voxels
from mrviewer.algorithms.simulate.shapes import Axes, Field, axes_of, random_stream, upright_grid
from mrviewer.core.arrays import Array, Vector
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

# The template's pose in a simulated head's world.
POSE = np.diag([SCALE, SCALE, SCALE, 1])
# Blobs of loss: a centre and an sd in MNI mm, and a strength up to 1. They are caricatures, not data.
PATTERNS: dict[str, tuple[tuple[Vector, float, float], ...]] = {
    "Normal": (),
    "Fronto-temporal": (((-22, 42, 18), 30, 0.85), ((24, 42, 18), 28, 0.6), ((-44, 8, -26), 20, 0.8)),
    "Vascular": (((-16, -12, 20), 26, 0.55), ((16, -12, 20), 26, 0.55)),
    "Alzheimer": (
        *(((side * 30, -20, -18), 20, 0.7) for side in (-1, 1)),
        *(((side * 32, -60, 42), 28, 0.7) for side in (-1, 1)),
    ),
}
_CLASS_SIZES = (60, 30, 25, 45)
_REACH_MM = 2.0
_SKULL = ((-74.0, -106.0, -70.0), (74.0, 76.0, 84.0))


def with_atrophy(head: Head, pattern: str, task: Task) -> Head:
    """The same person, with sulci and ventricles widened by up to about 2 mm. The skull does not change."""
    anatomy = head.anatomy
    brain = _brain(anatomy)
    near_fluid = _nearness_to_fluid(brain.data > 0, brain.grid)
    lost = near_fluid - _bar(axes_of(brain.grid), pattern)
    layers = tuple(
        (tissue, Field(np.maximum(solid.data, lost), solid.grid) if solid.grid is brain.grid else solid)
        for tissue, solid in anatomy.layers
    )
    return cut_into_voxels(head.seed, replace(anatomy, layers=layers), head.grid, task)


def posed(head: Head, move: Array, voxel_size: float | Vector) -> Head:
    """The head moved, turned or resized by a 4×4 matrix, on a new upright grid. Start from a finer one."""
    moved = Grid(head.grid.shape, move @ head.grid.affine)
    half = np.abs(move[:3, :3]).max() * head.grid.spacing * head.grid.shape / 2 + 6
    grid = upright_grid(moved.centre - half, moved.centre + half, voxel_size)
    to_source = moved.inverse @ grid.affine
    # The blur that makes up the difference between the two sizes of voxel.
    sigma = np.sqrt(np.maximum(np.square(to_source[:3, :3]).sum(axis=1) - 3, 0) / 12)

    def placed(values: Array) -> Array:
        smooth = ndimage.gaussian_filter(values.astype(np.float32), sigma)
        return ndimage.affine_transform(smooth, to_source, output_shape=grid.shape, order=1)

    fractions = {tissue: placed(share) for tissue, share in head.fractions.items() if tissue != "air_bone"}
    fractions = {"air_bone": np.clip(1 - sum(fractions.values()), 0, 1), **fractions}
    return replace(head, grid=grid, fractions=fractions, intracranial=placed(head.intracranial) > 0.5)


def true_boxes(head: Head, pose: Array, task: Task) -> Array:
    """Each box's CSF in ml. Fluid in the voxels at the skull's edge counts, wherever their centres lie."""
    reach = ndimage.binary_dilation(head.intracranial)
    return measure_boxes([head.fractions["csf"]], reach, head.grid, pose, task)[0][0]


@dataclass(frozen=True, eq=False)
class People:
    """One row each. `csf_ml` is (people, 12)."""

    patterns: list[str]
    ages: Array
    intracranial_ml: Array
    csf_ml: Array


def make_people(head: Head, age: float, task: Task) -> People:
    """Drawn, not scanned: this head's boxes under each pattern, varied in severity, size and age.

    The head is taken as normal at `age`.
    """
    brain, grid = _brain(head.anatomy), upright_grid(*_SKULL, 2.0)
    axes = to_mni(axes_of(grid))
    inside = head.anatomy.intracranial(axes_of(grid))
    fluid = brain.at(axes) > 0
    near_fluid = Field(_nearness_to_fluid(brain.data > 0, brain.grid), brain.grid).at(axes)
    losses = [fluid | (near_fluid > _bar(axes, pattern)) for pattern in PATTERNS]
    typical, _ = measure_boxes(losses, inside, grid, POSE, task)
    random, labels = random_stream(head.seed, "cohort"), np.repeat(np.arange(len(PATTERNS)), _CLASS_SIZES)
    count = len(labels)
    ages = np.round(random.normal(age + 3 * (labels > 0), 8).clip(45, 92))
    size = np.exp(random.normal(0, 0.09, count))
    csf = typical[0] + random.gamma(5, 1 / 5, (count, 1)) * (typical[labels] - typical[0])
    csf *= np.exp(random.normal(0, 0.13, (count, 1)) + random.normal(0, 0.11, csf.shape))
    csf *= (size * ageing(ages) / ageing(age))[:, None]
    return People([list(PATTERNS)[label] for label in labels], ages, size * inside.sum() * grid.voxel_ml, csf)


def _brain(anatomy: Anatomy) -> Field:
    return next(solid for tissue, solid in anatomy.layers if tissue == "gm")


def _nearness_to_fluid(fluid: Array, grid: Grid) -> Array:
    return ndimage.gaussian_filter(fluid, _REACH_MM / grid.spacing, output=np.float32, truncate=2.5)


def _bar(axes: Axes, pattern: str) -> Array:
    """How near to fluid tissue must be to be lost. At 1, none is."""
    strength = np.zeros([axis.size for axis in axes], np.float32)
    for centre, sd, peak in PATTERNS[pattern]:
        x, y, z = (np.exp(-0.5 * ((axis - at) / sd) ** 2) for axis, at in zip(axes, centre, strict=True))
        strength += peak * x * y * z
    return 1 / (1 + 7 * strength)
