"""The open layers and results, and where the user is looking. Only one thread changes it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from mrviewer.algorithms.regions.selection import Between, Selection
from mrviewer.analyses.base import Analysis
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.names import unique
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Volume
from mrviewer.workspace.display import Display, brightness
from mrviewer.workspace.layers import Layer, Outcome, Pane, Verdict, contents
from mrviewer.workspace.rois import RoiSet


def aligned_inputs(result: Result) -> dict[Volume, Volume]:
    """Each input that had to be aligned, moved to lie under the maps."""
    return {
        scan: replace(scan, grid=Grid(scan.grid.shape, np.linalg.solve(transform, scan.grid.affine)))
        for scan, transform in result.transforms.items()
    }


class Workspace:
    layers_changed = Signal()  # Layers came, went or got new data.
    display_changed = Signal()
    selection_changed = Signal()
    grid_changed = Signal()
    cursor_moved = Signal()  # In space or in time.
    panes_changed = Signal()
    verdicts_changed = Signal()
    previewed = Signal()

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.outcomes: list[Outcome] = []
        self.rois = RoiSet()
        self.selected: Layer | None = None
        self.recent: list[Layer] = []  # Latest selected first.
        self.grid: Grid | None = None  # The views show this grid's planes.
        self.cursor: Array = np.zeros(3)
        self.frame = 0
        self.panes: tuple[Pane, ...] = ()
        self._previews: dict[Layer, Volume] = {}
        self.checkered: tuple[Layer, ...] = ()  # Two scans that share the picture, or none.
        self._stand_in: Layer | None = None  # A scan that was chosen since, and takes the last pane.
        self._is_flickered = False  # If so, it takes `_plain_pane` instead.
        self._gains: dict[Layer, float] = {}  # Two scans whose windows keep this proportion.

    @property
    def scans(self) -> list[Layer]:
        """The opened images that are not overlays."""
        return [layer for layer in self.layers if not layer.group and not layer.display.is_overlay]

    @property
    def still_scans(self) -> list[Layer]:
        return [layer for layer in self.scans if layer.volume.frames == 1]

    @property
    def scans_seen(self) -> list[Layer]:
        """All that is not an overlay and was opened or looked at, the latest seen first."""
        return [layer for layer in dict.fromkeys([*self.recent, *self.scans]) if not layer.display.is_overlay]

    def drawn(self) -> list[Layer]:
        """What the views show, from the bottom up."""
        visible = (layer for layer in self.layers if layer.display.visible)
        # Outlines go last, or a filled map would hide them.
        return sorted(visible, key=lambda layer: (layer.display.is_overlay, layer.display.outline))

    @property
    def _plain_pane(self) -> int:
        """Where scans are compared by eye: the last pane, or one with its scan clear of overlays."""
        plain = (pane.scan is self.panes[-1].scan and pane.overlays is False for pane in self.panes)
        return next((at for at, is_plain in enumerate(plain) if is_plain), len(self.panes) - 1)

    def _plain_shown(self) -> tuple[Pane, ...]:
        return self.shown_panes()[self._plain_pane :][:1]

    def shown_panes(self) -> tuple[Pane, ...]:
        """`panes`, with one showing, and named after, any scan that has taken its place."""
        scan, panes = self._stand_in, list(self.panes)
        if scan is not None and panes and scan is not panes[-1].scan:
            at = self._plain_pane if self._is_flickered else -1
            title = next((pane.title for pane in panes if pane.scan is scan), scan.name)
            # With (), and not False, it never equals the scan's own pane.
            panes[at] = Pane(title, scan, panes[at].overlays or ())
        return tuple(panes)

    def drawn_in(self, pane: Pane) -> list[Layer]:
        """What a pane shows, from the bottom up."""
        if isinstance(pane.overlays, bool):
            over = [layer for layer in self.drawn() if layer.display.is_overlay and pane.overlays]
        else:
            over = [layer for layer in pane.overlays if layer in self.layers]
        return list(dict.fromkeys([pane.scan, *over]))

    def checkered_with(self, layer: Layer, pane: Pane | None) -> Layer | None:
        """The scan that takes every other square from this one. Side by side, only one pane does it."""
        if layer not in self.checkered or (pane is not None and (pane,) != self._plain_shown()):
            return None
        return self.checkered[layer is self.checkered[0]]

    def top(self, *, overlay: bool) -> Layer | None:
        """The uppermost scan or overlay. An outline counts only if nothing is filled."""
        drawn = (layer for layer in reversed(self.drawn()) if layer.display.is_overlay == overlay)
        return min(drawn, key=lambda layer: layer.display.outline, default=None)

    def add(self, volume: Volume, display: Display, *, show: bool = True) -> Layer:
        name = unique(volume.name, (layer.name for layer in self.layers if not layer.group))
        layer = Layer(volume, replace(display, visible=False), display, name)
        self.layers.append(layer)
        if self.grid is None:
            self.look_along(volume.grid)
        self.layers_changed.emit()
        if show:
            self.reveal(layer)
        return layer

    def remove(self, layers: Iterable[Layer]) -> None:
        gone, self._previews = set(layers), {}
        self.layers = [layer for layer in self.layers if layer not in gone]
        self.recent = [layer for layer in self.recent if layer not in gone]
        for outcome in self.outcomes:
            outcome.layers = {key: layer for key, layer in outcome.layers.items() if layer not in gone}
        self.outcomes = [outcome for outcome in self.outcomes if outcome.layers or not outcome.result.maps]
        if gone & set(self.checkered):
            self.checkered = ()
        if gone & self._gains.keys():
            self._gains = {}
        if self._stand_in in gone:
            self._stand_in = None
        if any(pane.scan in gone for pane in self.panes):
            self.compare(*(pane for pane in self.panes if pane.scan not in gone))
        lost_selection = self.selected in gone
        if lost_selection:
            self.selected = None
        if not any(self.grid and layer.volume.grid.matches(self.grid) for layer in self.layers):
            self.look_along(self.layers[0].volume.grid if self.layers else None)
        self.layers_changed.emit()
        if self.scans and self.top(overlay=False) is None:
            self.reveal(self.scans[-1])
        elif lost_selection:
            self.select(next(reversed(self.drawn()), None))

    def discard(self, outcome: Outcome) -> None:
        """Close a result, even one that has no maps."""
        self.outcomes = [other for other in self.outcomes if other is not outcome]
        self.remove(outcome.layers.values())

    def publish(
        self,
        title: str,
        sources: tuple[Layer, ...],
        analysis: Analysis,
        result: Result,
        looks: dict[str, Display],
        *,
        reopen: bool = True,
    ) -> Outcome:
        """Add a result's maps, hidden.

        A repeat on the same sources refills the same layers, and with `reopen` brings back closed ones.
        """
        self._previews = {}
        outcome = self.outcome_of(analysis.command, sources)
        if outcome is None:
            outcome = Outcome(unique(title, (old.title for old in self.outcomes)), sources, analysis, result)
            self.outcomes.append(outcome)
        closed = set() if reopen or not outcome.layers else outcome.result.maps.keys() - outcome.layers.keys()
        outcome.take(result)
        outcome.analysis, outcome.aligned = analysis, aligned_inputs(result)
        for key, volume in result.maps.items():
            look = looks[key]
            if layer := outcome.layers.get(key):
                if layer.display.levels == layer.automatic.levels:
                    layer.display = replace(layer.display, levels=look.levels)
                layer.volume, layer.automatic = volume, look
            elif key not in closed:
                outcome.layers[key] = Layer(
                    volume, replace(look, visible=False), look, volume.name, outcome.title
                )
                self.layers.append(outcome.layers[key])
        if dropped := [layer for key, layer in outcome.layers.items() if key not in result.maps]:
            self.remove(dropped)
        self.layers_changed.emit()
        return outcome

    def outcome_of(self, command: str, sources: tuple[Layer, ...]) -> Outcome | None:
        return next(
            (old for old in self.outcomes if (old.analysis.command, old.sources) == (command, sources)), None
        )

    def show_previews(self, previews: dict[Layer, Volume]) -> None:
        """Draw these in place of the layers' own data until the next result. Only the slices follow."""
        self._previews = previews
        self.previewed.emit()

    def placed(self, layer: Layer) -> Volume:
        """A layer where it should be drawn: aligned, if it is under or beside what it was aligned for."""
        moved = [outcome for outcome in self.outcomes if layer.volume in outcome.aligned]
        if not moved:
            return self._previews.get(layer, layer.volume)
        over = [other for other in self.drawn() if other.display.is_overlay]
        compared = [*(pane.scan for pane in self.shown_panes()), *self.checkered]
        # The latest result is the likeliest to be the one that is compared.
        for other in (*over, *(compared if layer in compared else ())):
            for outcome in reversed([each for each in moved if other in each.layers.values()] or moved):
                if any(each.grid is other.volume.grid for each in outcome.result.maps.values()):
                    return outcome.aligned[layer.volume]
        return self._previews.get(layer, layer.volume)

    def is_stale(self, outcome: Outcome) -> bool:
        """Whether one of its inputs has since been changed or closed."""
        current = {*map(contents, self.layers), *map(contents, self.rois.entries)}
        analysis = outcome.analysis
        inputs = (p.listed(getattr(analysis, p.name)) for p in analysis.parameters() if p.is_input)
        return any(
            isinstance(item, Volume | Roi) and item not in current for item in chain.from_iterable(inputs)
        )

    def restyle(self, layer: Layer, **changes: Any) -> None:
        layer.display = replace(layer.display, **changes)
        if "levels" in changes and layer in self._gains:
            low, high = (level / self._gains[layer] for level in layer.display.levels)
            for other in self._gains.keys() - {layer}:
                gain = self._gains[other]
                other.display = replace(other.display, levels=(low * gain, high * gain))
        self.display_changed.emit()

    def match_windows(self, follower: Layer, leader: Layer) -> None:
        """Make the same tissue equally bright in two scans, now and as either's window is changed."""
        gains = {layer: brightness(layer.volume) for layer in (follower, leader)}
        self._gains = gains if all(gains.values()) else {}
        self.restyle(leader, levels=leader.display.levels)

    def outline(self, layer: Layer, wanted: bool) -> None:
        """A fraction is outlined at 0.5, unless the user has chosen its threshold."""
        display = layer.display
        filled = layer.automatic.threshold
        usual, instead = (filled, 0.5) if wanted else (0.5, filled)
        threshold = (
            instead if display.kind == "fraction" and display.threshold == usual else display.threshold
        )
        # Thin lines need their full colour.
        opacity = 1.0 if wanted else layer.automatic.opacity
        self.restyle(layer, outline=wanted, threshold=threshold, opacity=opacity)

    def show_as(self, layer: Layer, look: Display) -> None:
        """Take a layer's values to be of another kind."""
        layer.automatic, layer.display = look, replace(look, visible=layer.display.visible)
        self.layers_changed.emit()
        self.display_changed.emit()
        if self.scans and self.top(overlay=False) is None:
            self.restyle(self.scans[-1], visible=True)

    def reset_window(self) -> None:
        if layer := self.selected:
            self.restyle(layer, levels=layer.automatic.levels, threshold=layer.automatic.threshold)
        if scan := self.top(overlay=False):
            self.restyle(scan, levels=scan.automatic.levels)

    def select(self, layer: Layer | None) -> None:
        self.selected = layer
        if layer is not None:
            self.recent = list(dict.fromkeys([layer, *self.recent]))
        self.selection_changed.emit()

    def show_only(self, layers: Iterable[Layer]) -> None:
        wanted = set(layers)
        for layer in self.layers:
            layer.display = replace(layer.display, visible=layer in wanted)
        self.display_changed.emit()

    def put_results_away(self) -> None:
        """Their maps were not made from a scan that is opened now, and would seem to be its own."""
        if any(layer.group for layer in self.drawn()):
            self.show_only([layer for layer in self.drawn() if not layer.group])
            self.compare()

    def reveal(self, layer: Layer) -> None:
        """Select a layer. If it is out of sight, it takes the place of the scan or the overlays on show."""
        drawn, in_pane = self.drawn(), any(pane.scan is layer for pane in self.panes)
        if layer not in drawn or any(
            above.display.is_opaque_scan for above in drawn[drawn.index(layer) + 1 :]
        ):
            if not layer.display.is_overlay:
                self._stand_in, self._is_flickered = None if in_pane else layer, False
            others = (other for other in drawn if other.display.is_overlay != layer.display.is_overlay)
            self.show_only([layer, *others])
            grid = layer.volume.grid
            stays = in_pane or layer.display.is_overlay or self.placed(layer) is not layer.volume
            if not stays and not (self.grid and self.grid.matches(grid)):
                self.look_along(grid)
        self.select(layer)

    def flicker(self, one: Layer, other: Layer) -> None:
        """Swap which of two scans is on show, and move nothing."""
        overlays = (layer for layer in self.drawn() if layer.display.is_overlay)
        self._stand_in = other if self.top(overlay=False) is one else one
        self._is_flickered = True
        self.show_only([self._stand_in, *overlays])

    def checker(self, *pair: Layer) -> None:
        """Show two scans in alternate squares, so that edges break where they are out of line. Or stop."""
        self.checkered = pair
        in_its_pane = all(pane.scan in pair for pane in self._plain_shown())
        if pair and not (in_its_pane and self.top(overlay=False) in pair):
            self.flicker(*pair)
        self.display_changed.emit()

    def compare(self, *panes: Pane) -> None:
        """Offer these views side by side. With none, the views go back to their earlier layout."""
        self.panes, self.checkered, self._stand_in = panes, (), None
        self.panes_changed.emit()

    def judge(self, outcome: Outcome, finding: int, verdict: Verdict | None) -> None:
        outcome.verdicts.pop(finding, None)
        if verdict is not None:
            outcome.verdicts[finding] = verdict
        self.verdicts_changed.emit()

    def bring_to_front(self, layer: Layer) -> None:
        self.layers.sort(key=lambda other: other is layer)
        self.layers_changed.emit()

    def look_along(self, grid: Grid | None) -> None:
        """Show this grid's planes. The cursor stays on its anatomy if the grid holds it."""
        is_new_place = grid is not None and (self.grid is None or grid.index_at(self.cursor) is None)
        self.grid = grid
        if grid is not None and is_new_place:
            self.cursor = grid.canonical.to_world(np.array(grid.canonical.shape) // 2)
        self.grid_changed.emit()
        self.move_cursor(self.cursor)

    def move_cursor(self, point: ArrayLike) -> None:
        """Go to the nearest voxel centre of the viewed grid."""
        if self.grid is not None:
            grid = self.grid.canonical
            self.cursor = grid.to_world(np.clip(np.rint(grid.to_voxel(point)), 0, np.array(grid.shape) - 1))
            self.cursor_moved.emit()

    @property
    def frames(self) -> int:
        shown = (*self.drawn(), *(pane.scan for pane in self.panes))
        return max((layer.volume.frames for layer in shown), default=1)

    def go_to_frame(self, frame: int) -> None:
        self.frame = min(max(frame, 0), self.frames - 1)
        self.cursor_moved.emit()

    def value_at_cursor(self, volume: Volume) -> float:
        return self.value_at(volume, self.cursor)

    def value_at(self, volume: Volume, point: ArrayLike) -> float:
        index = volume.grid.index_at(point)
        return float("nan") if index is None else float(volume.frame(self.frame)[index])

    def light_range(self, layer: Layer, low: float, high: float) -> None:
        rule = Between(min(low, high), max(low, high), with_zeros=layer.display.kind == "p")
        name = f"{layer.name_for_rois} {rule.text}"
        self.rois.light(Selection(name, (layer.volume,), (self.placed(layer),), self.frame, rule))

    def lit_range(self, layer: Layer) -> Between | None:
        lit = self.rois.lit
        return lit.rule if lit and lit.sources == (layer.volume,) and isinstance(lit.rule, Between) else None
