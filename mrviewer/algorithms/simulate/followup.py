"""Two visits, between which faint lesions came or went."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.simulate.head import Head
from mrviewer.algorithms.simulate.scanner import PROTOCOLS, Scanner
from mrviewer.algorithms.simulate.shapes import axes_of, ellipsoid
from mrviewer.core.arrays import Array, Vector
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_PLANES_PER_CHUNK = 4


@dataclass(frozen=True)
class Lesion:
    """A bright sphere, in world mm. `contrast` is the change in noise sd: negative if it went away."""

    centre: Vector
    radius: float
    contrast: float


# All lie in deep white matter.
LESIONS = (
    Lesion((25, -12, 30), 6, 4),
    Lesion((-22, 28, 12), 5, 3),
    Lesion((29, -46, 20), 5, 2),
    Lesion((-26, -30, 34), 4, 4),
    Lesion((21, 29, 12), 4.5, -3),
)


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Scans and their noise sd by contrast. `truth` numbers the lesions from 1, where they lie after."""

    before: dict[str, Volume]
    after: dict[str, Volume]
    truth: Volume
    lesions: tuple[Lesion, ...]
    noise_sd: dict[str, float]


def rigid_move(degrees: Vector, millimetres: Vector) -> Array:
    """The 4×4 matrix that turns about the world's x, y and z axes in that order, and then shifts."""
    from scipy.spatial.transform import Rotation  # Slow to import, and most cases have no move.

    move = np.eye(4)
    move[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    move[:3, 3] = millimetres
    return move


def make_followup(
    head: Head,
    scanner: Scanner | None = None,
    *,
    contrasts: tuple[str, ...] = ("flair", "t2"),
    lesions: tuple[Lesion, ...] = LESIONS,
    echo_ratio: float = 1.05,
    move: Array | None = None,
    task: Task | None = None,
) -> FollowUp:
    """Each scan has its own noise and shading, and the later echo times are `echo_ratio` times as long.

    The later visit lies where `head` does. `move` (4×4) takes a world point of it to the same
    anatomy in the earlier visit.
    """
    scanner, task = scanner or Scanner(), task or Task()
    labels = np.zeros(head.grid.shape, np.uint8)
    offsets = {visit: np.zeros(head.grid.shape, np.float32) for visit in ("before", "after")}
    for number, lesion in enumerate(lesions, 1):
        task.check()
        distance = ellipsoid(axes_of(head.grid), lesion.centre, (lesion.radius,) * 3)
        share = np.clip(0.5 - distance / float(head.grid.spacing.mean()), 0, 1)
        offsets["after" if lesion.contrast > 0 else "before"] += abs(lesion.contrast) * share
        labels[distance <= 0] = number
    noise_sd = {contrast: scanner.noise_sd(PROTOCOLS[contrast]) for contrast in contrasts}

    def scan(wanted: tuple[str, str]) -> Volume:
        visit, contrast = wanted
        usual = PROTOCOLS[contrast]
        echo_time = usual.echo_time * (echo_ratio if visit == "after" else 1)
        protocol = replace(usual, name=f"{usual.name} {visit}", echo_time=echo_time)
        signal = protocol.image(head) + noise_sd[contrast] * offsets[visit]
        if move is not None and visit == "before":
            signal = moved(signal, head.grid, move, task)
        signal *= scanner.gain(head, protocol.name)
        return scanner.record(head, protocol, signal, noise_sd[contrast], task)

    scans = iter(task.map(scan, product(offsets, contrasts)))
    before, after = ({contrast: next(scans) for contrast in contrasts} for _ in offsets)
    names = {
        number: f"{'New' if lesion.contrast > 0 else 'Resolved'} lesion, {abs(lesion.contrast):g} sd"
        for number, lesion in enumerate(lesions, 1)
    }
    truth = Volume(labels, head.grid, "Lesions (truth)", "labels", labels=names)
    return FollowUp(before, after, truth, lesions, noise_sd)


def moved(signal: Array, grid: Grid, move: Array, task: Task) -> Array:
    """Cubic splines, since linear interpolation would leave one visit visibly blurrier."""
    to_source = grid.inverse @ np.linalg.inv(move) @ grid.affine
    spline = signal
    for axis in range(3):
        task.check()
        spline = ndimage.spline_filter1d(spline, axis=axis, output=np.float32, mode="nearest")
    sampled = np.empty_like(signal)

    def sample(planes: slice) -> None:
        offset = to_source[:3, 3] + planes.start * to_source[:3, 0]
        out = sampled[planes]
        ndimage.affine_transform(
            spline, to_source[:3, :3], offset, out.shape, out, mode="nearest", prefilter=False
        )

    task.map_chunks(sample, grid.shape[0], _PLANES_PER_CHUNK, report=False)
    return sampled
