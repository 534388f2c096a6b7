"""Choosing what to picture of any result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from mrviewer.algorithms.geometry.planes import PLANE_NAMES, Plane, place_text
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.result import Result, number_text, p_text
from mrviewer.core.table import Cell
from mrviewer.core.volume import Volume
from mrviewer.io.results.writing import Saved
from mrviewer.report.blocks import Figure, cell_text
from mrviewer.report.pictures import FULL_SIZE, Shown, as_png, picture, strip
from mrviewer.workspace.display import Display, default_display, robust_range

MOST_FINDINGS = 60
_CLOSE_UP_MM = 56
_THUMBNAIL_SIZE = 160
_MARGIN_MM = 12
_SHAPE = Display("scan", "Grey", (0.0, 5.0))
_OUTLINE = Display("labels", "Labels", (0.0, 1.0), outline=True)


def _main_axis(grid: Grid) -> int:
    """Across the acquired slices if they are thick or there is only one, and otherwise axial."""
    grid = grid.canonical
    if 1 in grid.shape:
        return 2 - grid.shape[::-1].index(1)
    return int(grid.spacing.argmax()) if grid.spacing.max() > 1.5 * grid.spacing.min() else 2


def _occupied(volume: Volume, floor: float = 0) -> Array:
    """World points all over the voxels that hold something, or the grid's corners if none does."""
    grid, data = volume.grid.canonical, volume.grid.to_canonical(volume.frame(0))
    for steps in (np.maximum(np.array(grid.shape) // 48, 1), np.ones(3, int)):
        part = data[:: steps[0], :: steps[1], :: steps[2]]
        if len(indices := np.argwhere(np.abs(part.astype(np.float32)) > floor)):
            return grid.to_world(indices * steps)
    return np.vstack([grid.corners, grid.centre])


def _middle(volume: Volume) -> Array:
    points = _occupied(volume)
    return points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]


def _square(centre: Array, width: float) -> Array:
    return np.array([centre - width / 2, centre + width / 2])


class Scene:
    """A scan, or none, to lay things over, framed to the head."""

    def __init__(self, scan: Shown | None, fallback: Volume) -> None:
        """With no scan, the voxels where `fallback` has a value are a grey shape."""
        self.under = scan or (Volume(np.abs(fallback.frame(0)) > 0, fallback.grid), _SHAPE)
        self.grid = self.under[0].grid.canonical
        self.axis = _main_axis(self.grid)
        self._extent = _occupied(scan[0], 0.15 * scan[1].levels[1]) if scan else _occupied(fallback)

    def plane(self, point: Array, axis: int | None = None) -> Plane:
        return Plane(self.grid, self.axis if axis is None else axis, point)

    def box(self, plane: Plane) -> Array:
        bounds = plane.bounds(self._extent)
        return _square(bounds.mean(axis=0), np.ptp(bounds, axis=0).max() + 2 * _MARGIN_MM)

    def over(self, shown: Shown) -> list[Shown]:
        return [self.under, shown] if shown[1].is_overlay else [shown]

    def three_planes(self, shown: Shown, point: Array, title: str, size: int = FULL_SIZE) -> Figure:
        axes = [self.axis] if 1 in self.grid.shape else [2, 1, 0]
        planes = [self.plane(point, axis) for axis in axes]
        pictures = [
            picture(self.over(shown), each, self.box(each), _where(each), size=size) for each in planes
        ]
        legend = tuple(dict.fromkeys(key for each in pictures for key in each.legend))
        return Figure(tuple(replace(each, legend=()) for each in pictures), title, legend=legend)


def _where(plane: Plane) -> str:
    return f"{PLANE_NAMES[plane.axis]}, {place_text(plane.point, plane.axis)}"


def _named(volume: Volume) -> str:
    return f"{volume.name} ({volume.unit})" if volume.unit else volume.name


def scan_figure(scan: Shown, title: str) -> Figure:
    return Scene(scan, scan[0]).three_planes(scan, _middle(scan[0]), title)


def region_figure(mask: Volume, scan: Shown | None, title: str) -> Figure:
    return Scene(scan, mask).three_planes((mask, _OUTLINE), _middle(mask), title)


class KeyImages:
    """Of a result that has maps. `looks` are the user's own, by the maps' keys."""

    def __init__(self, saved: Saved, looks: Mapping[str, Display] | None = None) -> None:
        self._maps, self._looks = saved.result.maps, dict(looks or {})
        table = saved.result.tables.get("findings")
        self._has_findings = table is not None and "findings" in self._maps
        rows = table.rows if table and self._has_findings else ()
        self._findings = [dict(zip(table.columns, row, strict=True)) for row in rows if table]
        self._backdrop = saved.backdrop
        self._scan = saved.backdrop or self._first(kind="scan")

    def _first(self, *, kind: str = "", start: str = "") -> Volume | None:
        found = (v for key, v in self._maps.items() if key.startswith(start) and kind in ("", v.kind))
        return next(found, None)

    def _shown(self, volume: Volume) -> Shown:
        key = next((key for key, each in self._maps.items() if each is volume), "")
        look = self._looks.get(key) or default_display(volume, volume.kind)
        if key:
            self._looks[key] = look
        return volume, replace(look, opacity=max(look.opacity, 0.5), outline=False)

    @cached_property
    def _scene(self) -> Scene:
        return Scene(self._shown(self._scan) if self._scan else None, next(iter(self._maps.values())))

    @cached_property
    def _lead(self) -> Volume:
        """The map that says most."""
        first = next(iter(self._maps.values()))
        if not self._has_findings and "evidence" not in self._maps:
            return self._maps.get("labels", first)
        return self._maps.get("evidence") or self._first(kind="signed") or self._maps.get("p") or first

    @cached_property
    def _point(self) -> Array:
        return _position(self._findings[0]) if self._findings else _middle(self._lead)

    def overview(self, size: int = FULL_SIZE) -> Figure:
        shown = self._shown(self._lead)
        if self._has_findings:  # Whatever else the evidence shows is within chance.
            shown = (self._maps["findings"], _OUTLINE)
        elif self._scan and self._lead.kind == "labels" and self._lead.data.max() == 1:
            shown = (self._lead, _OUTLINE)  # A mask is judged by its edge.
        title = "Findings, outlined" if self._findings else "No findings" if self._has_findings else ""
        is_borrowed = not self._backdrop and shown[1].is_overlay
        borrowed = f", over “{self._scan.name}”" if self._scan and is_borrowed else ""
        return self._scene.three_planes(shown, self._point, (title or _named(self._lead)) + borrowed, size)

    def others(self) -> Figure:
        """The remaining maps on one slice. Beside findings, voxelwise p would pass for more of them."""
        if self._backdrop and len(self._maps) == 1 and self._lead.kind == "scan":
            return self._scene.three_planes(self._scene.under, self._point, "The scan that it lies on")
        plane, pictures = self._scene.plane(self._point), []
        for key, volume in self._maps.items():
            is_shown = key == "findings" or volume.kind == "p" if self._has_findings else volume is self._lead
            if not is_shown:
                layers = self._scene.over(self._shown(volume))
                pictures.append(picture(layers, plane, self._scene.box(plane), _named(volume), size=320))
        return Figure(tuple(pictures), f"Maps ({_where(plane)})", 4)

    @cached_property
    def _visits(self) -> list[tuple[str, Shown]]:
        """Before and after, each windowed to the same part of the head."""
        before, after = self._first(start="before"), self._first(start="after") or self._backdrop
        named = [("Before", before), ("After" if before else "Scan", after)]
        if planted := self._maps.get("planted"):
            named[1] = ("After, with a planted lesion", planted)
        visits = [(name, self._shown(volume)) for name, volume in named if volume]
        inside = np.isfinite(self._lead.frame(0)[::2, ::2])
        for at, (name, (volume, look)) in enumerate(visits):
            if look.is_overlay:
                visits[at] = (name, (volume, replace(look, levels=visits[-1][1][1].levels)))
            elif volume.grid.matches(self._lead.grid):
                high = robust_range(volume.frame(0)[::2, ::2][inside], 5)[1]
                visits[at] = (name, (volume, replace(look, levels=(0.0, 1.5 * high)) if high > 0 else look))
        return visits

    def findings(self) -> Iterator[Figure]:
        """If there are too many, those marked real come before the others."""
        ranked = sorted(self._findings, key=lambda row: row.get("verdict") != "real")[:MOST_FINDINGS]
        labels = self._maps.get("findings")
        for row in (row for row in self._findings if row in ranked):
            assert labels is not None
            plane = self._scene.plane(_position(row))
            width = max(_CLOSE_UP_MM, 40 * float(row["volume_ml"]) ** (1 / 3))
            box = _square(plane.project(plane.point), width)
            outlined = (Volume(labels.data == float(row["finding"]), labels.grid), _OUTLINE)
            under, around = [self._scene.under], self._scene.box(plane)
            whole = picture(under, plane, around, _where(plane), size=280, marked=box)
            close_ups = [(name, self._scene.over(shown)) for name, shown in self._visits]
            close_ups.append((_named(self._lead), [*self._scene.over(self._shown(self._lead)), outlined]))
            pictures = (picture(layers, plane, box, name, size=280) for name, layers in close_ups)
            yield Figure((whole, *pictures), _finding_title(row), 4)


def _position(row: Mapping[str, Cell]) -> Array:
    return np.array([float(row[f"{axis}_mm"]) for axis in "xyz"])


def _finding_title(row: Mapping[str, Cell]) -> str:
    size, p = number_text(float(row["volume_ml"])), p_text(float(row["p"]))
    chance = p.replace("<", "< ") if p.startswith("<") else f"= {p}"
    title = f"Finding {cell_text(row['finding'])}: {row['side']}, {row['direction']}, {size} ml, p {chance}"
    return f"{title}. Marked {row['verdict']}" if row.get("verdict") else title


def thumbnail(saved: Saved) -> bytes | None:
    """A PNG of the leading map in three planes, or None if there are no maps."""
    if not saved.result.maps:
        return None
    return as_png(strip(Figure(KeyImages(saved).overview(_THUMBNAIL_SIZE).pictures)))


def key_pictures(result: Result | Saved) -> dict[str, Array]:
    """The overview and each finding as RGB, with their words drawn in."""
    saved = result if isinstance(result, Saved) else Saved.of(result)
    if not saved.result.maps:
        return {}
    images = KeyImages(saved)
    return {figure.title: np.asarray(strip(figure)) for figure in (images.overview(), *images.findings())}
