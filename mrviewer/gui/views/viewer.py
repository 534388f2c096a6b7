"""The linked views in the chosen layout, with their colour bars and controls."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QApplication, QButtonGroup, QStackedWidget, QWidget

from mrviewer.algorithms.geometry.planes import PLANE_NAMES
from mrviewer.core.arrays import as_vector
from mrviewer.gui.views.cine import Cine
from mrviewer.gui.views.colour_bars import ColourBars
from mrviewer.gui.views.layouts import Lightbox, Planes, SideBySide
from mrviewer.gui.views.settings import CENTRED, Layout, ViewSettings
from mrviewer.gui.views.slice_view import SliceView
from mrviewer.gui.widgets import column, holder, row, tool_button
from mrviewer.workspace.layers import Layer, Pane
from mrviewer.workspace.model import Workspace

_PICTURE_SCALE = 2
_CLOSE_ZOOM = 2.0


class Viewer(QWidget):
    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self.planes = Planes(workspace, settings)
        self.side_by_side = SideBySide(workspace, settings)
        self.lightbox = Lightbox(workspace, settings)
        self.views = self.sagittal, self.coronal, self.axial = self.planes.views
        self.cine = Cine(workspace, settings)
        self._before_enlarging: Layout = "three"
        self._before_comparing: Layout = "three"
        self._panes: set[Pane] = set()
        self._pages = QStackedWidget()
        for page in (self.planes, self.side_by_side, self.lightbox):
            self._pages.addWidget(page)
        self._pages.setMinimumSize(250, 200)
        self._bars = ColourBars(workspace, settings, self.layers)
        self._stage = holder(column(self._pages, self._bars, gap=0, main=self._pages))
        self.plane_buttons = QButtonGroup(self)
        for axis in (2, 1, 0):
            name = PLANE_NAMES[axis]
            button = tool_button(name, f"Show {name.lower()} slices (Shift+{name[0]})", "flat")
            button.setParent(self)  # A group does not keep its buttons alive.
            button.setCheckable(True)
            self.plane_buttons.addButton(button, axis)
        options = (self.side_by_side.options, self.lightbox.options)
        self._controls = holder(row(*self.plane_buttons.buttons(), *options, self.cine, margin=1))
        self.setLayout(column(self._stage, self._controls, gap=0, main=self._stage))

        for view in self.views:
            view.double_clicked.connect(self._enlarge)
        for tiles in (self.side_by_side, self.lightbox):
            tiles.double_clicked.connect(self._enlarge)
        self.plane_buttons.idClicked.connect(partial(setattr, settings, "axis"))
        self.cine.play.toggled.connect(self._show_controls)
        workspace.panes_changed.connect(self._follow_panes)
        workspace.grid_changed.connect(self._follow_grid)
        workspace.cursor_moved.connect(self._follow_cursor)
        for signal in (workspace.display_changed, workspace.layers_changed, settings.events.axis):
            signal.connect(self._show_controls, max_args=0)
        settings.events.layout.connect(self._show_layout, max_args=0)
        settings.events.zoom.connect(self._centre_towards_cursor, max_args=0)
        self._show_layout()

    @property
    def all_views(self) -> list[SliceView]:
        return [*self.views, *self.side_by_side.views, *self.lightbox.views]

    @property
    def visible_views(self) -> list[SliceView]:
        return [view for view in self.all_views if view.isVisibleTo(self)]

    def layers(self) -> list[Layer]:
        """Every layer that is in sight, scans first."""
        workspace = self._workspace
        if self._settings.layout == "side":
            panes = workspace.shown_panes()
            over = [layer for pane in panes for layer in workspace.drawn_in(pane)[1:]]
            layers = [*(pane.scan for pane in panes), *self._settings.shown(over)]
        else:
            layers = self._settings.shown(workspace.drawn())
        if any(layer in workspace.checkered for layer in layers):
            layers = [*workspace.checkered, *layers]
        return list(dict.fromkeys(layers))

    def picture(self) -> QImage:
        """The views as they are, with their letters and colour bars, at twice their size."""
        image = QImage(self._stage.size() * _PICTURE_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PICTURE_SCALE)
        image.fill(Qt.GlobalColor.black)
        self._stage.render(image)
        image.setDevicePixelRatio(1)
        return image

    def choose_layout(self, layout: Layout) -> None:
        if layout == "side" and not self._workspace.panes:
            self.side_by_side.propose()  # The layout follows.
        else:
            self._settings.layout = self._before_comparing = layout

    def take_focus(self) -> None:
        if views := self.visible_views:
            next((view for view in views if view.axis == self._settings.axis), views[0]).setFocus()

    def reset(self) -> None:
        self._settings.zoom, self._settings.pans = 1.0, CENTRED
        self.planes.surface.reset()

    def close_in(self) -> None:
        """Put the crosshair in the middle of every view, large enough to judge what is under it."""
        if grid := self._workspace.grid:
            self._settings.zoom = max(self._settings.zoom, _CLOSE_ZOOM)
            self._settings.pans = (as_vector(self._workspace.cursor - grid.centre),) * 3

    def leave_tool(self) -> None:
        for view in self.all_views:
            view.abandon_gesture()
        self._settings.tool = "crosshair"

    def _centre_towards_cursor(self) -> None:
        """Put the crosshair where it would be in the whole picture, whatever the zoom."""
        if grid := self._workspace.grid:
            shift = (self._workspace.cursor - grid.centre) * (1 - 1 / self._settings.zoom)
            self._settings.pans = (as_vector(shift),) * 3

    def _follow_grid(self) -> None:
        grid = self._workspace.grid
        if grid is None:
            self.reset()
        elif 1 in grid.shape:
            self._settings.axis = 2 - grid.canonical.shape[::-1].index(1)

    def _follow_cursor(self) -> None:
        """A jump to a finding, or a click in another view, must not leave the crosshair out of sight."""
        if self._settings.zoom > 1:
            views = self.visible_views
            dragged = {view.axis for view in views if view.dragging}
            for view in views:
                view.refresh()
                position = view.plane.project(self._workspace.cursor)
                if view.axis not in dragged and not view.rect().contains(view.to_pixel(position).toPoint()):
                    view.pan(position - view.to_plane(view.rect().toRectF().center()))

    def _enlarge(self, view: SliceView) -> None:
        settings = self._settings
        if settings.layout == "one":
            self.choose_layout(self._before_enlarging)
            self._before_enlarging = "three"
            return
        if view.slice is not None:
            self._workspace.move_cursor(view.plane.point)
        if view.pane is not None:
            self._workspace.reveal(view.pane.scan)
        self._before_enlarging, settings.axis, settings.layout = settings.layout, view.axis, "one"

    def _follow_panes(self) -> None:
        settings, panes = self._settings, self._workspace.panes
        only_fewer, self._panes = set(panes) < self._panes, set(panes)
        if panes:
            if not only_fewer:  # Closing a layer is no reason to come back.
                settings.layout = "side"
        elif settings.layout == "side":
            settings.layout = "three" if self._before_comparing == "side" else self._before_comparing
        self._bars.update()

    def _show_layout(self) -> None:
        layout = self._settings.layout
        if layout == "side" and not self._workspace.panes:
            self._follow_panes()
            return
        had_focus = self.isAncestorOf(QApplication.focusWidget())
        self._pages.setCurrentWidget(
            {"side": self.side_by_side, "lightbox": self.lightbox}.get(layout, self.planes)
        )
        self._show_controls()
        if had_focus:
            self.take_focus()

    def _show_controls(self) -> None:
        layout = self._settings.layout
        one_plane = layout in ("one", "side", "lightbox")
        for button in self.plane_buttons.buttons():
            button.setVisible(one_plane)
            if self.plane_buttons.id(button) == self._settings.axis:
                button.setChecked(True)
        self.side_by_side.options.setVisible(layout == "side")
        self.lightbox.options.setVisible(layout == "lightbox")
        self._controls.setVisible(one_plane or self._workspace.frames > 1 or self.cine.play.isChecked())
