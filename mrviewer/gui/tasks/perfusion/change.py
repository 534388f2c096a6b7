"""The panel for change in perfusion between visits."""

from typing import Any

from mrviewer.analyses.steps.self_test import LOWEST_BIN
from mrviewer.core.chart import Chart, Series
from mrviewer.gui.plots.chart import ChartPanel
from mrviewer.gui.plots.strip import PlotStrip
from mrviewer.gui.tasks.findings import FindingsPanel
from mrviewer.gui.widgets import button, holder, row
from mrviewer.workspace.layers import Layer, Outcome, Pane
from mrviewer.workspace.model import Workspace

_P_MAPS = {"p_cbv": "√CBV", "p_ttm": "TTM", "p": "Fused"}


class PerfusionChangePanel(FindingsPanel):
    group = "Perfusion"
    title = "Perfusion change"
    order = 31
    command = "perfusion-change"
    first_map = "p"

    def __init__(self, workspace: Workspace, plots: PlotStrip) -> None:
        super().__init__(workspace, plots)
        self._shown = "ttm"
        self.curves = ChartPanel("Run, then click in the brain to see both visits' curves.")
        self.curves.setParent(plots)
        self.curves.hide()
        self.buttons = {
            "ttm": button("TTM", lambda: self._show_visits("ttm"), tip="TTM at each visit."),
            "rcbv": button("rCBV", lambda: self._show_visits("rcbv"), tip="rCBV at each visit."),
            "p": button("p maps", self._show_p_maps, tip="The 0 to 0.02 maps of √CBV, TTM and their fusion."),
        }
        self._views = holder(row(*self.buttons.values()))
        self._views.hide()
        self.own.insertWidget(0, self._views)
        self.outcome_changed.connect(lambda: self._views.setVisible(self.outcome is not None))
        workspace.cursor_moved.connect(self.update_plots)

    def proposed_inputs(self) -> dict[str, Any]:
        series = [layer for layer in self.workspace.scans if layer.volume.frames > 1]
        if all(layer.volume.acquisition.time for layer in series):
            series.sort(key=lambda layer: str(layer.volume.acquisition.time))
        return {"before": series[0] if series else None, "after": series[-1] if len(series) > 1 else None}

    def outcome_title(self, sources: tuple[Layer, ...]) -> str:
        return " → ".join(layer.name for layer in sources)

    def background(self, outcome: Outcome) -> Layer:
        return outcome.layers.get("after_baseline") or outcome.sources[-1]

    def present(self) -> None:
        super().present()
        if self.outcome is not None:
            for key in _P_MAPS.keys() & self.outcome.layers.keys():
                self.workspace.restyle(self.outcome.layers[key], threshold=LOWEST_BIN)
            if findings := self.outcome.layers.get("findings"):
                self.workspace.outline(findings, True)
                self.workspace.restyle(findings, visible=True)
            self._show_visits(self._shown)

    def flicker_pair(self) -> tuple[Layer, Layer] | None:
        layers = self.outcome.layers if self.outcome else {}
        if "before_baseline" in layers and "after_baseline" in layers:
            return layers["before_baseline"], layers["after_baseline"]
        return super().flicker_pair()

    def _show_visits(self, parameter: str) -> None:
        assert self.outcome is not None
        self._shown, under = parameter, self.background(self.outcome)
        before, after = (self.outcome.layers.get(f"{visit}_{parameter}") for visit in ("before", "after"))
        if before is not None and after is not None:
            lows, highs = zip(before.automatic.levels, after.automatic.levels, strict=True)
            for layer in (before, after):
                self.workspace.restyle(layer, levels=(min(lows), max(highs)))
            self.workspace.compare(
                Pane("Before", under, (before,)), Pane("After", under, (after,)), Pane("Change", under)
            )

    def _show_p_maps(self) -> None:
        assert self.outcome is not None
        layers, under = self.outcome.layers, self.background(self.outcome)
        self.workspace.compare(
            *(Pane(name, under, (layers[key],)) for key, name in _P_MAPS.items() if key in layers)
        )

    def arrange_plots(self) -> None:
        self.plots.show_beside_histogram(self.curves)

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
