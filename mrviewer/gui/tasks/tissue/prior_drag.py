"""What the panels with prior ROIs share: the visible slices follow a drag, and the rest follows them."""

from dataclasses import replace
from functools import partial

import numpy as np

from mrviewer.analyses.base import Analysis
from mrviewer.analyses.steps.tissue_fit import TissueAnalysis
from mrviewer.core.arrays import Array, Vector, as_vector
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace.layers import Layer


def _glance(
    analysis: TissueAnalysis, point: Vector, shown: dict[str, Volume], copies: dict[Volume, Array], task: Task
) -> tuple[dict[str, Volume], Result]:
    """The `shown` maps with the slices through `point` redrawn.

    Copying a map takes as long as a frame may, so each is copied once and then overwritten. The views may
    catch a slice between two frames, which nobody can see.
    """
    glance, previews = analysis.glance(point, task), {}
    for key in shown.keys() & glance.values.keys():
        volume = shown[key]
        if volume not in copies:
            copies[volume] = np.array(volume.canonical().data)
        copies[volume][tuple(glance.indices)] = glance.values[key]
        previews[key] = replace(volume, data=volume.grid.from_canonical(copies[volume]))
    return previews, glance.result


class PriorDragPanel(TaskPanel):
    def set_up(self) -> None:
        self._completing = False
        self._copies: dict[Volume, Array] = {}
        self.workspace.display_changed.connect(self._on_form_changed)
        self.published.connect(self._end_drag)
        self.runner.failed.connect(self._abandon_drag)
        self.runner.cancelled.connect(self._abandon_drag)

    def show_figures(self, result: Result) -> None:
        """Show the figures of a glance, or of the result on show."""

    def follow(self, analysis: Analysis) -> None:
        if self.outcome is None or not isinstance(analysis, TissueAnalysis):
            super().follow(analysis)
            return
        drawn = self.workspace.drawn()
        layers = {key: layer for key, layer in self.layers.items() if layer in drawn}
        if not (layers or self.active):  # It catches up when it comes into view.
            return
        shown = {key: layer.volume for key, layer in layers.items()}
        work = partial(_glance, analysis, as_vector(self.workspace.cursor), shown, self._copies)
        interrupt, self._completing, self._asked = self._completing, False, analysis
        self.runner.submit(work, partial(self._show_glance, analysis, layers), interrupt=interrupt)

    def run(self) -> None:
        self._completing = False
        super().run()

    def _show_glance(
        self, analysis: Analysis, layers: dict[str, Layer], answer: tuple[dict[str, Volume], Result]
    ) -> None:
        self.workspace.show_previews({layers[key]: volume for key, volume in answer[0].items()})
        self.show_figures(answer[1])
        if analysis is self._asked:
            self._completing = True
            super().follow(analysis)

    def _end_drag(self) -> None:
        self._completing, self._copies = False, {}

    def _abandon_drag(self) -> None:
        self._end_drag()
        self.workspace.show_previews({})
        if self.outcome is not None:
            self.show_figures(self.result)
