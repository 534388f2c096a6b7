"""The panel for the prior experiment: pin one region and drag the other."""

from dataclasses import replace
from typing import Any

import numpy as np

from mrviewer.analyses.steps.tissue_fit import TissueAnalysis
from mrviewer.core.arrays import as_vector
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.gui import theme
from mrviewer.gui.tasks.tissue.prior_drag import PriorDragPanel
from mrviewer.gui.tasks.tissue.prior_plots import DifferenceHistogram, PriorBars
from mrviewer.gui.widgets import button, label, row
from mrviewer.workspace.rois import RoiEntry

# Two boxes that overlap around the cursor: their half-sizes, and how far each is from it, in mm.
# In the middle of a head, the lower is mostly grey matter and the upper mostly white.
_BOXES = (((36, 60, 24), (-14, 0, -20)), ((20, 40, 16), (-8, 0, 14)))
_LEVELS, _SMALLEST_SHOWN = (-0.03, 0.03), 0.002


class PriorsPanel(PriorDragPanel):
    first_map = "gm_difference"
    live_fields = frozenset({"rois", "priors"})

    def set_up(self) -> None:
        super().set_up()
        self.histogram, self.bars = DifferenceHistogram(), PriorBars()
        self.place_button = button(
            "Place A and B", self._place, tip="Put two overlapping boxes around the crosshair, and run."
        )
        self.pin_button = button(
            "Pin B as A", self._pin, tip="Make A a copy of B as it is now. Then drag B away from it."
        )
        self.own.addLayout(row(self.place_button, self.pin_button))
        self.summary.above.addWidget(label("Drag ROI B: the differences follow.", "muted", wrap=True))
        self.form.changed.connect(self._enable)
        self.workspace.rois.added.connect(self._propose)
        self.workspace.selection_changed.connect(lambda: self.update_plots() if self.active else None)

    def proposed_inputs(self) -> dict[str, Any]:
        """The model of the tab beside it, so that the priors are all that differs."""
        values = self.pages.for_command("segment").form.values
        model = {name: values[name] for name in TissueAnalysis.model_fields}
        return model | {"rois": self.workspace.rois.entries[:2]}

    def run(self) -> None:
        values = self.form.values
        if values["scans"] and not (values["rois"] or values["priors"]):
            self._place()
            return
        self.runner.memo |= self.pages.for_command("segment").runner.memo
        super().run()

    def _propose(self) -> None:
        self.form.propose(self.proposed_inputs())

    def _enable(self) -> None:
        self.place_button.setEnabled(bool(self.form.values["scans"]))
        self.pin_button.setEnabled(len(self.form.values["rois"]) == 2)

    def _place(self) -> None:
        rois, grid = self.workspace.rois, self.form.values["scans"][0].volume.grid.canonical
        axes = (grid.affine[:3, :3] / grid.spacing).T
        boxes = []
        for letter, (sizes, offset) in zip("AB", _BOXES, strict=True):
            x, y, z = map(as_vector, axes * np.array(sizes)[:, None])
            centre = as_vector(self.workspace.cursor + offset @ axes)
            boxes.append(Roi(f"ROI {letter}", "rectangle", centre, (x, y, z)))
        self.form.fill({"rois": list(rois.add_all(boxes)), "priors": []})
        self.run()

    def _pin(self) -> None:
        rois, (a, b) = self.workspace.rois, self.form.values["rois"]
        rois.edit(a, replace(b.roi, name=a.roi.name))
        rois.commit()
        rois.select(b)

    def arrange_views(self) -> None:
        self._propose()
        for layer in self.layers.values():
            if layer.display.levels == layer.automatic.levels:
                self.workspace.restyle(layer, levels=_LEVELS, threshold=_SMALLEST_SHOWN)
        super().arrange_views()
        if self.form.values["rois"]:
            self.workspace.rois.select(self.form.values["rois"][-1])

    def arrange_plots(self) -> None:
        self.plots.show_only(self.histogram, self.bars)

    def update_plots(self) -> None:
        self.show_figures(self.result)

    def show_figures(self, result: Result) -> None:
        top = self.workspace.top(overlay=True)
        key = next((key for key, layer in self.layers.items() if layer is top), self.first_map)
        charts = result.charts
        self.histogram.show_chart(
            charts.get(key.replace("_difference", "_histogram"), next(iter(charts.values()), None))
        )
        colours = [entry.colour for entry in self.form.values["rois"] if isinstance(entry, RoiEntry)]
        self.bars.show_volumes(result.tables.get("volumes"), [theme.MUTED, theme.ACCENT, *colours][-2:])
        if self.outcome is not None:
            self.summary.show_result(self.outcome.title, result)
