"""The paper's figure 2, live: the model's density beside the data, its histograms, and EM's progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PyQt6.QtWidgets import QSlider, QWidget

from mrviewer.algorithms.tissue.marginals import expected_shares
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Iteration
from mrviewer.analyses.steps.tissue_charts import histogram_chart, likelihood_chart
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.plots.base import Plot, PlotPanel
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.plots.density import show_shades
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.tissue.model_marks import ModelMarks
from mrviewer.gui.widgets import Chooser, label, tooltip
from mrviewer.workspace.colours import named_colours
from mrviewer.workspace.display import COLOURS

_BINS = (96, 64)
_DECADES = 4
_LIKELIHOOD = -1


@dataclass(frozen=True, eq=False)
class FitState:
    """A fit of some `scans`, called `names`, so far or in the end. `charts` are a finished result's own.

    A result that was opened from a file has its `model` and `charts`, but no `history`.
    """

    scans: tuple[Volume, ...]
    names: tuple[str, ...]
    model: Mixture
    history: Sequence[Iteration] = ()
    charts: dict[str, Chart] | None = None

    def model_at(self, step: int) -> Mixture:
        return self.history[step].model if step < len(self.history) else self.model


def _pictures(
    state: FitState, step: int, view: tuple[tuple[int, int], Array] | None, which: int, task: Task
) -> tuple[Array | None, Chart | None]:
    """The model's density as colours, over a `view` of two contrasts and their ranges; and one chart."""
    model, colours = state.model_at(step), None
    if view is not None:
        edges = tuple(
            np.linspace(low, high, bins + 1) for (low, high), bins in zip(view[1], _BINS, strict=True)
        )
        density = expected_shares(model, view[0], edges).sum(axis=0).T
        shade = 1 + np.log10(np.maximum(density / max(density.max(), 1e-30), 1e-30)) / _DECADES
        colours = np.where(shade > 0, 1 + shade * (COLOURS - 1), 0).astype(np.uint8)
    if state.charts is not None and (step >= len(state.history) or which == _LIKELIHOOD):
        return colours, state.charts.get("likelihood" if which == _LIKELIHOOD else f"histogram_{which + 1}")
    if which == _LIKELIHOOD:
        return colours, likelihood_chart(state.history)
    values = state.history[min(step, len(state.history) - 1)].values
    return colours, histogram_chart(model, values, which, state.names[which])


class FitPlots(QObject):
    """It draws the model on the strip's scattergram, and adds two plots of its own."""

    def __init__(self, plots: PlotStrip, parent: QWidget) -> None:
        super().__init__(parent)
        self._plots, self._scattergram = plots, plots.scattergram
        self._state: FitState | None = None
        self.runner = Runner(self)
        self.which, self.slider = Chooser(), QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip(tooltip("Step through the iterations of the fit."))
        self.density = PlotPanel(Plot(), label("Model", "heading"))
        self.fit = ChartPanel("", label("Fit", "heading"), self.which)
        self.fit.installEventFilter(self)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.density.plot.addItem(self.image)
        self.marks = ModelMarks(self._scattergram.plot, self)
        self._own_marks = ModelMarks(self.density.plot, self)

        self.slider.valueChanged.connect(self._draw)
        self.which.activated.connect(self._draw)
        self._scattergram.redrawn.connect(self._draw)
        self._scattergram.plot.getViewBox().sigRangeChanged.connect(self._draw)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.HideToParent:
            self._draw()
        return False

    def arrange(self, contrasts: int) -> None:
        """With one contrast, the histogram is the model's density."""
        (self.density if contrasts > 1 else self.fit).heading.addWidget(self.slider, 1)
        self._plots.show_only(self._scattergram, *([self.density] if contrasts > 1 else []), self.fit)
        self._plots.setSizes([1300, *[1000] * (self._plots.count() - 1)])
        self._draw()

    def show_fit(self, state: FitState | None) -> None:
        self._state = state
        if state is not None:
            options = [(f"{name} histogram", at) for at, name in enumerate(state.names)]
            self.which.offer([*options, ("Likelihood", _LIKELIHOOD)])
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(len(state.history))
                self.slider.setValue(len(state.history))
            self.slider.setEnabled(bool(state.history))
            if self.which.value is None:
                self.which.choose(0)
        self._draw()

    def _draw(self) -> None:
        state, step = self._state, self.slider.value()
        # Another task may have taken over the scattergram.
        if state is None or self.fit.isHidden():
            self.runner.cancel()
            self.marks.show_model(None, None)
            self._own_marks.show_model(None, None)
            self._take(None, (None, None))
            return
        model, steps = state.model_at(step), len(state.history)
        is_final = state.charts is not None and step == steps
        chosen = [
            chooser.value and chooser.value.volume
            for chooser in (self._scattergram.across, self._scattergram.up)
        ]
        view = axes = None
        if set(chosen) <= set(state.scans) and self._scattergram.density is not None:
            axes = state.scans.index(chosen[0]), state.scans.index(chosen[1])
            view = axes, np.array(self._scattergram.plot.getViewBox().viewRange())
            self.density.plot.name_axes(*(state.names[axis] for axis in axes))
            self.density.plot.frame(*view[1])
        self.marks.show_model(model, axes, movable=is_final)
        self._own_marks.show_model(model, axes)
        stage = f"Iteration {step} of {steps}." if step else "At the start."
        if is_final:
            stage = "As fitted. Slide to replay." if steps else "As fitted."
        self.density.say(stage if view else "Choose the scans in the scattergram.")
        self.runner.submit(partial(_pictures, state, step, view, self.which.value), partial(self._take, view))

    def _take(
        self, view: tuple[tuple[int, int], Array] | None, pictures: tuple[Array | None, Chart | None]
    ) -> None:
        colours, chart = pictures
        self.fit.show_chart(chart)
        self.image.setVisible(colours is not None)
        if view is not None and colours is not None:
            show_shades(self.image, colours, view[1][0], view[1][1], named_colours("Inferno"))
