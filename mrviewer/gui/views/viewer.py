"""The three linked views, with their colour bars and the time slider."""

from functools import partial

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QGridLayout, QSlider, QWidget

from mrviewer.gui.views.colour_bars import ColourBars
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.views.slice_view import SliceView
from mrviewer.gui.widgets import column, holder, label, row
from mrviewer.workspace.model import Workspace


class Viewer(QWidget):
    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self.views = self.sagittal, self.coronal, self.axial = [
            SliceView(axis, workspace, settings) for axis in range(3)
        ]
        self._maximised: SliceView | None = None
        self._grid = QGridLayout()
        self._grid.setSpacing(3)
        self._grid.addWidget(self.axial, 0, 0, 2, 1)
        self._grid.addWidget(self.coronal, 0, 1)
        self._grid.addWidget(self.sagittal, 1, 1)
        self.time_slider = QSlider(Qt.Orientation.Horizontal)
        self._time_label = label(tone="muted")
        self._time_label.setMinimumWidth(self.fontMetrics().horizontalAdvance("Frame 000 of 000"))
        self._time_row = holder(row(self._time_label, self.time_slider))
        layout = column(self._grid, ColourBars(workspace, settings), self._time_row)
        layout.setSpacing(0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

        for view in self.views:
            view.double_clicked.connect(partial(self._toggle_maximised, view))
        self.time_slider.valueChanged.connect(workspace.go_to_frame)
        workspace.grid_changed.connect(self._arrange)
        for signal in (workspace.cursor_moved, workspace.display_changed, workspace.layers_changed):
            signal.connect(self._show_time)
        settings.events.zoom.connect(self._keep_cursor_in_view, max_args=0)
        self._arrange()

    def reset(self) -> None:
        self._settings.zoom = 1.0
        self._keep_cursor_in_view()

    def leave_tool(self) -> None:
        for view in self.views:
            view.abandon_gesture()
        self._settings.tool = "crosshair"

    def _keep_cursor_in_view(self) -> None:
        """The views that are not being pointed at zoom about the crosshair."""
        for view in self.views:
            view.centre_towards_cursor()

    def _toggle_maximised(self, view: SliceView) -> None:
        self._maximised = None if self._maximised else view
        self._arrange()

    def _arrange(self) -> None:
        grid = self._workspace.grid
        flat = [view for view in self.views if grid and grid.canonical.shape[view.axis] == 1]
        alone = flat[-1] if flat else self._maximised
        for view in self.views:
            view.setVisible(alone in (None, view))
        self._grid.setColumnStretch(0, 5 if self.axial.isVisibleTo(self) else 0)
        self._grid.setColumnStretch(1, 0 if alone is self.axial else 4)
        self._grid.setRowStretch(0, int(alone is not self.sagittal))
        self._grid.setRowStretch(1, int(alone is not self.coronal))

    def _show_time(self) -> None:
        frames = self._workspace.frames
        frame = min(self._workspace.frame, frames - 1)
        self._time_row.setVisible(frames > 1)
        self._time_label.setText(f"Frame {frame + 1} of {frames}")
        with QSignalBlocker(self.time_slider):
            self.time_slider.setRange(0, frames - 1)
            self.time_slider.setValue(frame)
