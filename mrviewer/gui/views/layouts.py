"""The ways to arrange slice views: the three planes, side by side, and the lightbox."""

import math
from functools import partial
from operator import contains

import numpy as np
from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QResizeEvent, QShowEvent
from PyQt6.QtWidgets import QGridLayout, QMenu, QPushButton, QSpinBox, QWidget

from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.gui.menus.bar import Entry, as_text, fill
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.views.slice_view import SliceView
from mrviewer.gui.views.surface_view import SurfaceView
from mrviewer.gui.widgets import OneLine, column, holder, label, row
from mrviewer.workspace.layers import Layer, Pane
from mrviewer.workspace.model import Workspace

_GAP = 3
_MOST_PANES = 6


class Planes(QWidget):
    """The three planes, one of them, or the three with the 3D view."""

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self.views = [SliceView(axis, workspace, settings) for axis in range(3)]
        self.surface = SurfaceView(workspace, settings)
        self._surface_alone = False
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(_GAP)
        self.surface.double_clicked.connect(self._toggle_surface_alone)
        workspace.grid_changed.connect(self._arrange)
        for signal in (settings.events.layout, settings.events.axis):
            signal.connect(self._arrange, max_args=0)
        self._arrange()

    def _toggle_surface_alone(self) -> None:
        self._surface_alone = not self._surface_alone
        self._arrange()

    def _places(self) -> dict[QWidget, tuple[int, int, int, int]]:
        """Each view's row and column, and how many of each it spans."""
        (sagittal, coronal, axial), grid, whole = self.views, self._workspace.grid, (0, 0, 2, 2)
        if flat := [view for view in self.views if grid and grid.canonical.shape[view.axis] == 1]:
            return {flat[-1]: whole}
        if self._settings.layout == "one":
            return {self.views[self._settings.axis]: whole}
        if self._settings.layout != "surface":
            return {axial: (0, 0, 2, 1), coronal: (0, 1, 1, 1), sagittal: (1, 1, 1, 1)}
        if self._surface_alone:
            return {self.surface: whole}
        return {self.surface: (0, 0, 3, 1)} | {
            view: (position, 1, 1, 1) for position, view in enumerate([axial, coronal, sagittal])
        }

    def _arrange(self) -> None:
        places = self._places()
        for view in (*self.views, self.surface):
            self._grid.addWidget(view, *places.get(view, (0, 0, 1, 1)))
            view.setVisible(view in places)
        with_surface = len(places) == 4
        for position, stretch in enumerate((2, 1) if with_surface else (5, 4)):
            self._grid.setColumnStretch(position, stretch)
        for position, stretch in enumerate((1, 1, int(with_surface))):
            self._grid.setRowStretch(position, stretch)


class _Tiles(QWidget):
    """Views of one plane, in the rows and columns that make them largest. They are made as needed."""

    double_clicked = pyqtSignal(object)  # With the view.

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self.views: list[SliceView] = []
        self._cells: list[QWidget] = []
        self._count = 0
        workspace.grid_changed.connect(self._refresh)
        settings.events.axis.connect(self._refresh, max_args=0)

    def _cell(self, view: SliceView) -> QWidget:
        return view

    def _aim(self) -> None:
        raise NotImplementedError

    def _refresh(self) -> None:
        if self.isVisible():
            self._aim()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._aim()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._place()

    def _take(self, count: int) -> list[SliceView]:
        while len(self.views) < count:
            view = SliceView(self._settings.axis, self._workspace, self._settings)
            view.double_clicked.connect(self.double_clicked)
            self.views.append(view)
            self._cells.append(self._cell(view))
            self._cells[-1].setParent(self)
        self._count = count
        for position, cell in enumerate(self._cells):
            cell.setVisible(position < count)
        self._place()
        return self.views[:count]

    def _place(self) -> None:
        grid, count = self._workspace.grid, self._count
        if grid is None or not count:
            return
        low, high = Plane(grid.canonical, self._settings.axis, grid.centre).bounds(grid.corners)
        size = np.array([self.width(), self.height()]) + _GAP
        shapes = [(columns, math.ceil(count / columns)) for columns in range(count, 0, -1)]
        columns, rows = max(shapes, key=lambda shape: np.min(size / shape / (high - low)))
        width, height = (size // (columns, rows)).tolist()
        for position, cell in enumerate(self._cells[:count]):
            down, across = divmod(position, columns)
            cell.setGeometry(across * width, down * height, width - _GAP, height - _GAP)


class SideBySide(_Tiles):
    """The workspace's panes, each under its title."""

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__(workspace, settings)
        self.titles: list[OneLine] = []
        self.options = QPushButton("Scans")
        self.options.setToolTip("Choose which images to show side by side")
        self.menu = QMenu(self.options)
        self.menu.aboutToShow.connect(self._offer)
        self.options.setMenu(self.menu)
        for signal in (workspace.panes_changed, workspace.display_changed):
            signal.connect(self._refresh)

    def propose(self) -> None:
        """Where no task has chosen, the scans that were looked at last."""
        workspace = self._workspace
        seen = workspace.scans_seen[:3]
        chosen = [layer for layer in workspace.layers if layer in seen] or workspace.layers[:1]
        workspace.compare(*(Pane(layer.name, layer) for layer in chosen))

    def _offer(self) -> None:
        shown = [pane.scan for pane in self._workspace.panes]
        entries = [
            Entry(as_text(layer.title), partial(self._toggle, layer), checked=partial(contains, shown, layer))
            for layer in self._workspace.layers
            if layer in shown or layer.display.kind in ("scan", "parameter")
        ]
        for action in fill(self.menu, entries):
            action.setEnabled(action.isChecked() or len(shown) < _MOST_PANES)

    def _toggle(self, layer: Layer) -> None:
        panes = self._workspace.panes
        others = [pane for pane in panes if pane.scan is not layer]
        if len(others) < len(panes):
            self._workspace.compare(*others)
        elif layer in self._workspace.layers:
            self._workspace.compare(*panes, Pane(layer.name, layer, not layer.display.is_overlay))

    def _cell(self, view: SliceView) -> QWidget:
        title = OneLine()
        title.setProperty("tone", "heading")
        title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.titles.append(title)
        return holder(column(title, view, gap=2, main=view))

    def _refresh(self) -> None:
        for view in self.views:
            view.pane = None  # A hidden view must not keep a closed layer.
        super()._refresh()

    def _aim(self) -> None:
        workspace = self._workspace
        panes = workspace.shown_panes()
        for view, title, pane in zip(self._take(len(panes)), self.titles, panes, strict=False):
            view.aim(self._settings.axis, pane)
            other = workspace.checkered_with(pane.scan, pane)
            title.setText(f"{pane.title}, checkered with {other.name}" if other else pane.title)


class Lightbox(_Tiles):
    """Evenly spaced slices, one of which is always the crosshair's."""

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__(workspace, settings)
        self.tiles, self.step = QSpinBox(), QSpinBox()
        self.tiles.setRange(2, 48)
        self.tiles.setValue(18)
        self.step.setRange(0, 50)
        self.step.setSpecialValueText("whole scan")
        self.step.setToolTip("Show every slice (1), every second slice (2) and so on")
        self.options = holder(row(label("Slices", "muted"), self.tiles, label("Step", "muted"), self.step))
        for box in (self.tiles, self.step):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._refresh)
        workspace.cursor_moved.connect(self._refresh)

    def _aim(self) -> None:
        if self._workspace.grid is None:
            return
        grid, axis, count = self._workspace.grid.canonical, self._settings.axis, self.tiles.value()
        size = grid.shape[axis]
        here = min(max(round(grid.to_voxel(self._workspace.cursor)[axis]), 0), size - 1)
        step = self.step.value() or math.ceil(size / count)
        slices = range(here % step, size, step)
        count, position = min(count, max(1, size // step)), here // step
        # The page stays until the crosshair leaves it, so that a click moves no tile.
        first = position // count * count
        old = next((view.slice for view in self.views[:1] if view.axis == axis), None)
        if old is not None and old in slices:
            first = slices.index(old)
        first = min(max(first, position - count + 1), position, len(slices) - count)
        for view, index in zip(self._take(count), slices[first:], strict=False):
            view.aim(axis, index=index)
