"""The panel for change in perfusion between visits."""

from itertools import zip_longest
from typing import Any

from mrviewer.analyses.steps.self_test import LOWEST_BIN
from mrviewer.core.chart import Chart, Series
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.tasks.findings import FindingsPanel
from mrviewer.gui.widgets import button, row
from mrviewer.workspace.layers import Pane
from mrviewer.workspace.visits import in_order_of_time

_P_MAPS = {"p_cbv": "√CBV", "p_ttm": "TTM", "p": "Fused"}


class PerfusionChangePanel(FindingsPanel):
    first_map, visit_maps = "p", ("before_baseline", "after_baseline")
    scan_fields = FindingsPanel.scan_fields | {"te", "frame_time"}

    def set_up(self) -> None:
        super().set_up()
        self._shown = "ttm"
        self.curves = ChartPanel("Run, then click in the brain to see both visits' curves.")
        self.buttons = {
            "ttm": button("TTM", lambda: self._show_visits("ttm"), tip="TTM at each visit."),
            "rcbv": button("rCBV", lambda: self._show_visits("rcbv"), tip="rCBV at each visit."),
            "p": button("p maps", self._show_p_maps, tip="The 0 to 0.02 maps of √CBV, TTM and their fusion."),
        }
        self.summary.above.insertLayout(0, row(*self.buttons.values()))
        self.workspace.cursor_moved.connect(self.update_plots)

    def proposed_inputs(self) -> dict[str, Any]:
        series = in_order_of_time([layer for layer in self.workspace.scans if layer.volume.frames > 1])
        return dict(zip_longest(("before", "after"), series[-2:]))

    def arrange_views(self) -> None:
        super().arrange_views()
        for key in _P_MAPS.keys() & self.layers.keys():
            self.workspace.restyle(self.layers[key], threshold=LOWEST_BIN)
        if self.outcome is not None:
            self._show_visits(self._shown)

    def _show_visits(self, parameter: str) -> None:
        assert self.outcome is not None
        self._shown, under = parameter, self.background(self.outcome)
        before, after = (self.layers.get(f"{visit}_{parameter}") for visit in ("before", "after"))
        if before is not None and after is not None:
            lows, highs = zip(before.automatic.levels, after.automatic.levels, strict=True)
            for layer in (before, after):
                self.workspace.restyle(layer, levels=(min(lows), max(highs)))
            self.workspace.compare(
                Pane("Before", under, (before,)), Pane("After", under, (after,)), Pane("Change", under)
            )

    def _show_p_maps(self) -> None:
        assert self.outcome is not None
        layers, under = self.layers, self.background(self.outcome)
        self.workspace.compare(
            *(Pane(name, under, (layers[key],)) for key, name in _P_MAPS.items() if key in layers)
        )

    def arrange_plots(self) -> None:
        self.plots.show_only(self.curves, self.plots.histogram)

    def update_plots(self) -> None:
        if self.active:
            self.curves.show_chart(self._curves_at_cursor())

    def _curves_at_cursor(self) -> Chart | None:
        """Both visits in the voxel, or else over the whole brain."""
        if self.outcome is None:
            return None
        result = self.outcome.result
        index = result.maps["p"].grid.index_at(self.workspace.cursor)
        if result.details is None or index is None:
            return result.charts.get("bolus")
        ratio, delay = (result.measures[key].value for key in ("dose_ratio", "injection_delay_s"))
        series = []
        for name, fitted, gain, shift in (
            ("Before", result.details.before, ratio, delay),
            ("After", result.details.after, 1, 0),
        ):
            if (curve := fitted.curve(index)) is None:
                return result.charts.get("bolus")
            series.append(Series(name, tuple(curve.times + shift), tuple(gain * curve.measured), "joined"))
        return Chart(
            "This voxel, matched for dose and injection time", "Time (s)", "ΔR2* (1/s)", tuple(series)
        )
