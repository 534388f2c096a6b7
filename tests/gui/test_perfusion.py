from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPointF

from mrviewer.core.roi import Roi
from tests.scans import write


@pytest.fixture
def panel(user, simulated):
    user.drop(simulated / "perfusion/dsc_before.nii.gz")
    panel = user.task("Perfusion")
    user.wait()
    return panel


def drag_line(user, panel, name, seconds):
    plot = panel.bolus.plot
    box = plot.getViewBox()
    height = np.mean(box.viewRange()[1])
    ends = (panel.bolus.lines[name].value(), seconds)
    user.drag(plot, *(plot.mapFromScene(box.mapViewToScene(QPointF(x, height))) for x in ends))
    user.wait()


def test_the_bolus_is_checked_first_and_its_lines_can_be_dragged(user, panel, simulated):
    assert panel.outcome is None
    assert "Signal drop" in panel.bolus.summary.text()
    assert "Echo time 0.03 s, from the sidecar" in panel.check_text.text()
    drag_line(user, panel, "baseline_start", 4.6)
    assert "The baseline is frames 4 to 10 of 50." in user.run("Perfusion").outcome.result.notes
    drag_line(user, panel, "arrival", 12)
    assert "The baseline is frames 4 to 8 of 50." in panel.outcome.result.notes
    user.drop(simulated / "perfusion/dsc_after.nii.gz")
    user.pick(panel.form.editors["series"].box, "dsc_after")
    user.wait()
    assert panel.form.values["arrival"] is panel.form.values["baseline_start"] is None
    assert panel.bolus.lines["arrival"].value() > 16


def test_the_reference_is_edited_as_an_roi_whose_curve_is_fitted(user, panel):
    level = user.run("Perfusion").outcome.result.measures["reference_rcbv"].value
    user.click(panel.buttons["reference"])
    user.wait()
    assert panel.outcome.result.measures["reference_rcbv"].value == pytest.approx(level)
    plot = user.window.plots.curve
    user.pick(plot.chooser, "White matter")
    user.wait()
    assert np.trapezoid(*plot.fit.getData()[::-1]) == pytest.approx(level, rel=0.1)
    assert np.nanmax(np.abs(plot.residual.getData()[1])) < 0.5

    user.click(panel.buttons["aif"])
    assert user.workspace.value_at_cursor(panel.outcome.result.maps["aif"]) == 1
    assert panel.bolus.chart.title == "Arterial input"
    user.workspace.rois.edit(plot.chooser.value, Roi.sphere("Vessel", tuple(user.workspace.cursor), 1))
    user.wait()
    assert panel.outcome.result.measures["reference_rcbv"].value > 4 * level
    user.click(panel.buttons["rcbv_corrected"])
    assert [pane.title for pane in user.workspace.panes] == ["Uncorrected", "Corrected", "K2"]


def test_visits_are_ordered_by_their_names_whichever_is_opened_first(user, tmp_path):
    user.drop(*(write(tmp_path / f"dsc_{visit}.nii", np.ones((4, 4, 4, 9))) for visit in ("after", "before")))
    values = user.task("Perfusion change").form.values
    assert (values["before"].name, values["after"].name) == ("dsc_before", "dsc_after")


def test_the_carotid_story_and_a_result_without_its_fits(user, panel, simulated):
    user.drop(simulated / "perfusion/dsc_after.nii.gz")
    change = user.run("Perfusion change")
    change.step(1)
    assert (change.findings.texts("side"), change.findings.texts("direction")) == (["left"], ["earlier"])
    assert [series.name for series in change.curves.chart.series] == ["Before", "After"]
    user.click(change.buttons["p"])
    assert [pane.overlays[0].display.threshold for pane in user.workspace.panes] == [0.02] * 3
    for each in (change, user.run("Perfusion")):
        each.outcome.result = replace(each.outcome.result, details=None)
        user.task(each.title)
        user.workspace.move_cursor((10, 10, 10))
    assert change.curves.chart.title == "Mean curves"
    assert "Run again" in user.window.plots.curve.summary.text()
