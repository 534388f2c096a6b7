"""The time slider, and playing through frames or slices."""

from PyQt6.QtCore import QSignalBlocker, Qt, QTimer
from PyQt6.QtWidgets import QSlider, QSpinBox, QWidget

from mrviewer.gui.icons import icon
from mrviewer.gui.views.settings import ViewSettings
from mrviewer.gui.widgets import label, row, tool_button
from mrviewer.workspace.model import Workspace


class Cine(QWidget):
    """It steps through a series' frames, or else through the slices of the chosen plane."""

    def __init__(self, workspace: Workspace, settings: ViewSettings) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, settings
        self._timer = QTimer(self)
        self.play = tool_button("", "Play or pause (P)", "flat")
        self.play.setIcon(icon("play"))
        self.play.setCheckable(True)
        self.rate = QSpinBox()
        self.rate.setRange(1, 60)
        self.rate.setValue(10)
        self.rate.setSuffix(" /s")
        self.rate.setToolTip("Pictures a second")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self._place = label(tone="muted")
        self._place.setMinimumWidth(self.fontMetrics().horizontalAdvance("Frame 000 of 000"))
        self.setLayout(row(self.play, self.rate, self.slider, self._place))

        self._timer.timeout.connect(self._advance)
        self.play.toggled.connect(self._start_or_stop)
        self.rate.valueChanged.connect(self._start_or_stop)
        self.slider.valueChanged.connect(self._go_to)
        for signal in (workspace.cursor_moved, workspace.display_changed, workspace.layers_changed):
            signal.connect(self._show_place)
        settings.events.axis.connect(self._show_place, max_args=0)

    def _start_or_stop(self) -> None:
        playing = self.play.isChecked()
        self.play.setIcon(icon("pause" if playing else "play"))
        self._timer.start(round(1000 / self.rate.value())) if playing else self._timer.stop()

    def _advance(self) -> None:
        if self._workspace.grid is not None:
            self._go_to((self.slider.value() + 1) % (self.slider.maximum() + 1))
        else:
            self.play.setChecked(False)

    def _go_to(self, position: int) -> None:
        workspace = self._workspace
        if workspace.frames > 1:
            workspace.go_to_frame(position)
        elif workspace.grid is not None:
            voxel = workspace.grid.canonical.to_voxel(workspace.cursor)
            voxel[self._settings.axis] = position
            workspace.move_cursor(workspace.grid.canonical.to_world(voxel))

    def _show_place(self) -> None:
        workspace, axis = self._workspace, self._settings.axis
        count, position = workspace.frames, min(workspace.frame, workspace.frames - 1)
        self._place.setVisible(count > 1)
        self._place.setText(f"Frame {position + 1} of {count}")
        self.slider.setToolTip("Time" if count > 1 else "Slice")
        if count == 1 and workspace.grid is not None:
            grid = workspace.grid.canonical
            count, position = grid.shape[axis], round(grid.to_voxel(workspace.cursor)[axis])
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, count - 1)
            self.slider.setValue(position)
