"""Which surfaces stand for the layers on show."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mrviewer.algorithms.geometry.camera import Camera
from mrviewer.core.arrays import Array, as_vector
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.workspace.colours import colour_table, named_colours
from mrviewer.workspace.display import Display
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace

if TYPE_CHECKING:
    from mrviewer.algorithms.geometry.surfaces import Surface

_MOST_VOXELS = 16_000_000
_PALE = 225


@dataclass(frozen=True)
class Part:
    """One surface. Without a display, it encloses the voxels in which a map has a value."""

    name: str
    volume: Volume
    frame: int
    display: Display | None
    glass: bool = False


@dataclass(frozen=True, eq=False)
class Shot:
    """What `render` gives, and from where."""

    camera: Camera
    picture: Array
    depth: Array


def scene(workspace: Workspace, layers: list[Layer]) -> tuple[Part, ...]:
    """The overlays, inside glass that shows where they are. With no overlay, the scan's own surface."""

    def part(layer: Layer, *, glass: bool) -> Part:
        frame = layer.volume.frame_index(workspace.frame)
        at_half = layer.display.kind == "fraction"
        return Part(layer.name + " at 0.5" * at_half, workspace.placed(layer), frame, layer.display, glass)

    scans = [layer for layer in layers if not layer.display.is_overlay][-1:]
    overlays = [layer for layer in layers if layer.display.is_overlay]
    tissues = [layer for layer in overlays if layer.display.kind == "fraction"]
    # A map of evidence would bury the findings that were drawn from it.
    labelled = [layer for layer in overlays if layer.display.kind == "labels"]
    marks = [part(layer, glass=False) for layer in labelled or overlays if layer not in tissues]
    if tissues:
        return (*marks, *(part(layer, glass=bool(marks)) for layer in tissues))
    for outcome in workspace.outcomes:
        if any(layer in overlays for layer in outcome.layers.values()):
            for volume in outcome.result.maps.values():
                if volume.kind == "p":
                    return (*marks, Part("the region analysed", volume, 0, None, glass=True))
    return (*marks, *(part(layer, glass=bool(marks)) for layer in scans))


def shoot(
    parts: tuple[Part, ...], angles: tuple[float, float], zoom: float, shape: tuple[int, int], task: Task
) -> Shot | None:
    """`angles` are a `Camera`'s turn and tilt. None if no part has a surface."""
    from mrviewer.algorithms.geometry.surfaces import render

    surfaces = task.reuse(_build, parts)
    if not surfaces:
        return None
    corners = np.vstack([surface.grid.corners for surface in surfaces])
    middle = as_vector((corners.min(axis=0) + corners.max(axis=0)) / 2)
    longest = max(np.max(surface.grid.spacing * surface.grid.shape) for surface in surfaces)
    camera = Camera(middle, 1.08 * max(longest, 0.8 * np.ptp(corners, axis=0).max()) / zoom, *angles)
    return Shot(camera, *render(surfaces, camera, shape, task))


def _build(parts: tuple[Part, ...], task: Task) -> list["Surface"]:
    from mrviewer.algorithms.geometry.smoothing import gaussian
    from mrviewer.algorithms.geometry.surfaces import Surface

    surfaces: list[Surface | None] = []
    for part in parts:
        task.check()
        values, grid, display = part.volume.frame(part.frame), part.volume.grid, part.display
        is_scan = display is None or not display.is_overlay
        if is_scan and values.size > _MOST_VOXELS:
            thinned = tuple(slice(None, None, max(1, round(size / 200))) for size in grid.shape)
            values, grid = values[thinned], grid.cropped(thinned)
        inside, colours, table = _paint(values, display)
        if surfaces and display is not None and display.kind == "fraction" and not part.glass:
            colours, table = np.broadcast_to(np.uint8(len(surfaces)), grid.shape), named_colours("Labels")
        if is_scan:  # Noise would roughen it.
            inside = gaussian(inside, np.minimum(1.5 / grid.spacing, 4), task)
        surfaces.append(Surface.of(inside, colours, grid, table, glass=part.glass))
    return [surface for surface in surfaces if surface is not None]


def _paint(values: Array, display: Display | None) -> tuple[Array, Array, Array]:
    """How far inside each voxel is from 0 to 1, its entry in a colour table, and the table."""
    pale = np.broadcast_to(np.uint8(_PALE), values.shape)
    if display is None:
        return np.isfinite(values), pale, named_colours("Grey")
    if not display.is_overlay:
        inside = display.scaled(values) > 0.15 if display.threshold is None else display.shown(values)
        return inside, pale, named_colours("Grey")
    if display.kind == "fraction":
        return np.nan_to_num(values).clip(0, 1), pale, named_colours("Grey")
    colours = display.colour_indices(values)
    return colours > 0, colours, colour_table(display)
