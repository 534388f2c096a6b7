"""The bolus check: the mean signal with a baseline and an arrival to drag, the motion, and the artery."""

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QTabBar

from mrviewer.core.chart import Chart
from mrviewer.gui import theme
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.widgets import button

_TABS = {"bolus": "Bolus", "motion": "Motion", "aif": "Artery"}


class BolusPanel(ChartPanel):
    times_chosen = pyqtSignal(dict)  # Seconds by field, or None for the time that was found.

    def __init__(self) -> None:
        self.tabs = QTabBar()
        super().__init__("", self.tabs)
        self._charts: Mapping[str, Chart] = {}
        self._timed, self._text = False, ""
        self.tabs.setDrawBase(False)
        self.tabs.setExpanding(False)
        for title in _TABS.values():
            self.tabs.addTab(title)
        self.plot.setMouseEnabled(x=False, y=False)
        self._baseline = pg.LinearRegionItem(movable=False, brush="#5cb3ff22", pen=pg.mkPen(None))
        self.lines = {
            "baseline_start": self._line("Baseline", theme.ACCENT, 0),
            "arrival": self._line("Arrival", theme.WARNING, 1),
        }
        for item in (self._baseline, *self.lines.values()):
            self.plot.addItem(item, ignoreBounds=True)
        for name, line in self.lines.items():
            line.sigPositionChangeFinished.connect(lambda _, name=name: self._drop(name))
        tip = "Go back to the baseline and arrival that were found."
        self.reset_button = button(
            "Reset", lambda: self.times_chosen.emit(dict.fromkeys(self.lines)), tip=tip
        )
        self.heading.addStretch()
        self.heading.addWidget(self.reset_button)
        self.tabs.currentChanged.connect(self._draw)

    @staticmethod
    def _line(name: str, colour: str, side: int) -> pg.InfiniteLine:
        line = pg.InfiniteLine(
            movable=True,
            pen=pg.mkPen(colour, width=2),
            hoverPen=pg.mkPen("white", width=4),
            label=name,
            # Along the line, since the two can be close together.
            labelOpts={"color": colour, "position": 0, "rotateAxis": (1, 0), "anchors": [(0, side)] * 2},
        )
        line.addMarker("<|>", position=0.6, size=9)
        line.setZValue(10)
        return line

    def show_check(
        self, charts: Mapping[str, Chart], text: str, marks: tuple[float, float, float, float] | None = None
    ) -> None:
        """`marks` are the times of the baseline's first and last frames, the arrival and the peak."""
        self._charts, self._text, self._timed = charts, text, marks is not None
        for position, key in enumerate(_TABS):
            self.tabs.setTabEnabled(position, position == 0 or key in charts)
        if marks is not None:
            first, last, arrival, peak = marks
            step = charts["bolus"].series[0].x[1]
            self._baseline.setRegion((first, last))
            self.lines["baseline_start"].setBounds((0, last))
            self.lines["arrival"].setBounds((first + step, peak))
            for line, time in zip(self.lines.values(), (first, arrival), strict=True):
                line.setValue(time)
        self._draw()

    def choose(self, key: str) -> None:
        self.tabs.setCurrentIndex(list(_TABS).index(key))

    def _draw(self) -> None:
        key = list(_TABS)[self.tabs.currentIndex()]
        self.show_chart(self._charts.get(key))
        self.say(self._text if self.legend.isHidden() else "")
        for item in (self._baseline, *self.lines.values()):
            item.setVisible(self._timed and key == "bolus")

    def _drop(self, name: str) -> None:
        times, line = np.array(self._charts["bolus"].series[0].x), self.lines[name]
        line.setValue(times[np.abs(times - line.value()).argmin()])
        self.times_chosen.emit({name: round(line.value(), 3)})
