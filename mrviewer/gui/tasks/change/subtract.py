"""The panel for change between visits."""

from typing import Any

from mrviewer.core.arrays import as_vector
from mrviewer.core.roi import Roi
from mrviewer.gui.background.pacing import PacedCall
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.plots.scattergram import Analysed
from mrviewer.gui.tasks.findings import FindingsPanel
from mrviewer.gui.widgets import button
from mrviewer.workspace.layers import Layer, Pane
from mrviewer.workspace.visits import proposed_visits

_PLANTED_RADIUS_MM = 4.0
_ROOM_FOR_THREE_PLOTS = 1100


class ChangePanel(FindingsPanel):
    first_map, visit_maps = "evidence", ("before_aligned", "planted")
    scan_fields = FindingsPanel.scan_fields | {"plant"}

    def set_up(self) -> None:
        super().set_up()
        self.column = ChartPanel("After a run, click in the brain to see how its p-value came about.")
        tip = "Add a faint 8 mm sphere to a copy of the later scan, to see whether it would be found."
        self.plant_button = button("", self._plant, tip=tip)
        self.summary.above.addWidget(self.plant_button)
        self._column_turn = PacedCall(self, self._show_column)
        self.workspace.cursor_moved.connect(self._column_turn.ask)
        self.form.changed.connect(self._name_plant_button)

    def proposed_inputs(self) -> dict[str, Any]:
        before, after = proposed_visits(self.workspace.still_scans)
        return {"before": before, "after": after}

    def turn_to(self, scans: list[Layer]) -> None:
        """Leave the result on show, which stays under Layers, and get ready to compare these."""
        self._asked = None
        self._take(None)
        self.form.fill(dict(zip(("before", "after"), proposed_visits(scans), strict=True)))

    def arrange_views(self) -> None:
        super().arrange_views()
        outcome, workspace = self.outcome, self.workspace
        if outcome is not None:
            scans = self.flicker_pair()
            if scans is not None and "before_aligned" in outcome.layers:
                workspace.match_windows(*scans)
        else:
            chosen = (*self.form.values["before"][:1], *self.form.values["after"][:1])
            scans = (chosen[0], chosen[1]) if len(chosen) == 2 else None
        if scans is not None:
            change = [Pane("Change", scans[1])] if outcome else []
            workspace.compare(Pane("Before", scans[0], False), Pane("After", scans[1], False), *change)

    def arrange_plots(self) -> None:
        scattergram, histogram = self.plots.scattergram, self.plots.histogram
        if self.outcome is None:
            self.plots.show_only(scattergram, histogram)
            return
        is_roomy = self.plots.width() >= _ROOM_FOR_THREE_PLOTS
        self.plots.show_only(*[scattergram] * is_roomy, self.column, histogram)
        sources = self.outcome.sources
        scattergram.choose(sources[0], sources[len(sources) // 2])

    def update_plots(self) -> None:
        analysed = None
        if (details := self.result.details) is not None:
            inputs = (*self.result.inputs["before"], *self.result.inputs["after"])
            analysed = Analysed(inputs, lambda: (*details.before, *details.after))
        self.plots.scattergram.show_analysed(analysed)
        self._column_turn.ask()

    def _show_column(self) -> None:
        if self.active:
            details = self.result.details
            self.column.show_chart(details.column_at(self.workspace.cursor) if details else None)

    def _plant(self) -> None:
        if planted := self.form.values["plant"]:
            self.form.fill({"plant": None})
            if planted in self.workspace.rois.entries and planted.title == "Planted lesion":
                self.workspace.rois.remove(planted)
        else:
            sphere = Roi.sphere("Planted lesion", as_vector(self.workspace.cursor), _PLANTED_RADIUS_MM)
            # Its handles would cover the lesion.
            self.form.fill({"plant": self.workspace.rois.add(sphere, visible=False)})
        self.run()

    def _name_plant_button(self) -> None:
        planted = self.form.values["plant"]
        self.plant_button.setText(
            "Take the planted lesion out" if planted else "Plant a lesion at the crosshair"
        )
