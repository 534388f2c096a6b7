"""The panel for perfusion maps. It checks the bolus as soon as a series is chosen."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mrviewer.analyses.perfusion import Perfusion
from mrviewer.analyses.steps.dsc.survey import largest_shift, survey_charts
from mrviewer.analyses.steps.dsc.timing import times_of
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.gui.tasks.perfusion.bolus import BolusPanel
from mrviewer.gui.widgets import button, label, row, say
from mrviewer.workspace.layers import Layer, Outcome, Pane, contents

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.survey import Survey

_TIMES = ("baseline_start", "arrival")
_CHECKED = ("series", "te", "frame_time", "mask", "correct_motion", *_TIMES)
_VIEWS = (  # The map that each needs, its button and its tip.
    ("rcbv_corrected", "Leakage", "rCBV before and after leakage correction, side by side with K2."),
    ("aif", "Artery", "Go to the voxels of the arterial input, and show their curve."),
    (
        "reference",
        "Reference",
        "Make the white-matter reference an ROI to edit. The normalised rCBV follows.",
    ),
)


def _check(analysis: Perfusion, task: Task) -> tuple["Survey", str]:
    sources = times_of(analysis.series, analysis.te, analysis.frame_time).notes
    return analysis.check_bolus(task), "\n".join(sources)


class PerfusionPanel(TaskPanel):
    first_map = "rcbv"
    scan_fields = TaskPanel.scan_fields | {"te", "frame_time", *_TIMES}
    live_fields = frozenset({"aif_roi", "reference_roi", "scale", "haematocrit_factor", *_TIMES})

    def set_up(self) -> None:
        self._checked: dict[str, Any] = {}
        self._survey: Survey | None = None
        self.checker = Runner(self)
        self.checker.memo = self.runner.memo  # So that Run does not repeat the check.
        self.bolus, self.check_text = BolusPanel(), label(tone="muted", wrap=True)
        views = (self._show_leakage, self._show_artery, self._edit_reference)
        self.buttons = {
            key: button(text, show, tip=tip) for (key, text, tip), show in zip(_VIEWS, views, strict=True)
        }
        self.own.addWidget(self.check_text)
        self.summary.above.addLayout(row(*self.buttons.values()))

        self.form.changed.connect(self._check_bolus)
        self.checker.failed.connect(self._on_refused)
        self.bolus.times_chosen.connect(self.form.fill)
        self.update_plots()

    def proposed_inputs(self) -> dict[str, Any]:
        series = next((layer for layer in self.workspace.scans if layer.volume.frames > 1), None)
        stills = self.workspace.still_scans
        # Of several scans, nothing says which belongs with the series.
        alone = (
            series
            and len(stills) == 1
            and stills[0].volume.acquisition.patient == series.volume.acquisition.patient
        )
        return {"series": series, "anatomy": stills[0] if alone else None}

    def background(self, outcome: Outcome) -> Layer | None:
        anatomy = outcome.result.inputs.get("anatomy", ())
        under = (layer for layer in self.workspace.layers if layer.volume in anatomy)
        return next(under, None) or outcome.layers.get("baseline") or super().background(outcome)

    def arrange_views(self) -> None:
        super().arrange_views()
        if "anatomy" in self.result.inputs:
            # The maps' own planes, and enough of the anatomy showing through.
            self.workspace.look_along(self.result.maps["rcbv"].grid)
            for layer in self.layers.values():
                if layer.display.kind == "parameter" and layer.display.opacity == 1:
                    layer.display = replace(layer.display, opacity=0.7)
            self.workspace.display_changed.emit()

    def arrange_plots(self) -> None:
        self.plots.show_only(self.bolus, self.plots.curve, self.plots.histogram)
        self._check_bolus()

    def _check_bolus(self) -> None:
        values = {name: self.form.values[name] for name in _CHECKED}
        values["mask"] = values["mask"] and contents(values["mask"])
        if not self.active or values == self._checked:
            return
        if values["series"] is not self._checked.get("series"):
            self._survey = None
        self._checked = values
        self.bolus.reset_button.setVisible(any(values[name] is not None for name in _TIMES))
        if values["series"] is None:
            self.checker.cancel()
            self.checker.memo.clear()
            self._on_refused("Open a DSC series to check its bolus.")
            return
        try:
            analysis = Perfusion.build(
                {key: each for key, each in values.items() if each is not None}, contents
            )
        except InputError as error:
            self._on_refused(str(error))
            return
        self.checker.submit(partial(_check, analysis), self._on_checked, interrupt=True)
        self.update_plots()

    def _on_checked(self, answer: tuple["Survey", str]) -> None:
        self._survey, sources = answer
        self.check_text.setText(sources)
        self.update_plots()

    def _on_refused(self, reason: str) -> None:
        self._survey = None
        self.bolus.show_check({}, reason.split(": ", 1)[-1])
        say(self.check_text, "" if self._checked["series"] is None else reason)

    def update_plots(self) -> None:
        outcome, survey = self.outcome, self._survey
        for key, each in self.buttons.items():
            each.setEnabled(key in self.layers)
        is_current = outcome is not None and outcome.sources[0] is self.form.values["series"]
        # A result's own notes give the same.
        self.check_text.setVisible(survey is not None and not is_current)
        charts = self.result.charts if is_current else {}
        if survey is None:
            self.bolus.show_check(charts, "Checking the bolus…" if self.checker.busy else "")
            return
        bolus = survey.bolus
        first, last, arrival, peak = survey.times[
            [bolus.baseline[0], bolus.baseline[-1], bolus.arrival, bolus.peak]
        ]
        text = f"Signal drop {bolus.drop:.0%}"
        if survey.motion is not None:
            text += f" · motion {largest_shift(survey):.1f} mm" + ", corrected" * survey.realigned
        self.bolus.show_check(charts | survey_charts(survey), text, (first, last, arrival, peak))

    def _show_leakage(self) -> None:
        assert self.outcome is not None
        layers = self.layers
        # One scale for both, with room for a tumour, which is too small to set the automatic one.
        top = 1.5 * layers["rcbv_corrected"].automatic.levels[1]
        for key in {"rcbv", "rcbv_corrected"} & layers.keys():
            self.workspace.restyle(layers[key], levels=(0.0, top))
        titles = {"rcbv": "Uncorrected", "rcbv_corrected": "Corrected", "k2": "K2"}
        under = self.background(self.outcome) or layers["rcbv_corrected"]
        self.workspace.compare(
            *(Pane(title, under, (layers[key],)) for key, title in titles.items() if key in layers)
        )

    def _show_artery(self) -> None:
        assert self.outcome is not None
        layers = self.layers
        self.present()
        self.workspace.show_only(filter(None, [self.background(self.outcome), layers["aif"]]))
        self.workspace.restyle(layers["aif"], opacity=1.0)
        self.workspace.select(layers["aif"])
        artery = layers["aif"].volume.canonical()
        voxels = np.argwhere(artery.data)
        in_fullest_slice = voxels[voxels[:, 2] == np.bincount(voxels[:, 2]).argmax()]
        self.workspace.move_cursor(artery.grid.to_world(in_fullest_slice[0]))
        self.bolus.choose("aif")

    def _edit_reference(self) -> None:
        layers, entry = self.layers, self.form.values["reference_roi"]
        if entry not in self.workspace.rois.entries:
            entry = self.workspace.rois.add(replace(layers["reference"].volume, name="White matter"))
            self.form.fill({"reference_roi": entry})
        self.workspace.compare()
        self.workspace.rois.select(entry)
        if "rcbv_normalised" in layers:
            self.workspace.reveal(layers["rcbv_normalised"])
