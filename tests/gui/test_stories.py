"""The clinician's and the researcher's stories, from the first drop to the last file."""

import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest

import mrviewer
from mrviewer.gui.files.series_picker import SeriesPicker
from mrviewer.io.formats.tables import read_table
from tests.dicoms import slices, store
from tests.gui.test_plots import trace
from tests.report.test_report import text_of

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
NEW_LESION = mrviewer.Roi.sphere("new", (-27, -18, 30), 7)


@pytest.fixture
def folders(simulated, tmp_path):
    def visit(name, year):
        images = []
        for number, contrast in enumerate(("flair", "t2") if year == 2026 else ("flair",), 1):
            scan = mrviewer.load(simulated / f"followup/{contrast}_{name}.nii.gz")
            data = scan.data * (1 + 0.6 * NEW_LESION.mask(scan.grid) * (year == 2026))
            scan = replace(scan, data=np.rint(data.clip(0) * 3000 / data.max()))
            images += slices(
                scan, start=datetime(year, 3, 4), SeriesNumber=number, SeriesDescription=contrast
            )
        return store(tmp_path / f"Quilla {year}", images)

    return visit("after", 2026), visit("before", 2025)


def test_a_clinician_asks_what_is_new_since_last_year(user, folders, tmp_path):
    user.drop(*folders)
    user.click(user.window.findChild(SeriesPicker).open_button)
    user.wait()
    panel, workspace = user.window.task, user.workspace
    assert panel.title == "Change" and panel.outcome.title == "2025-03-04 flair → 2026-03-04 flair"
    assert [pane.title for pane in workspace.panes] == ["Before", "After", "Change"]

    user.press(Key.Key_N)
    assert np.linalg.norm(workspace.cursor - NEW_LESION.centre) < 5
    number, change, ml, *_ = panel.list.table.rows[0]
    assert (number, change) == ("1", "L brighter") and ml == pytest.approx(1.44, rel=0.3)
    assert panel.column.chart.title.startswith("p = ")
    middle = user.window.viewer.visible_views[1]
    after = user.colour_at(middle, workspace.cursor + np.array([3, 3, 0])).sum()
    user.press(Key.Key_Space)
    assert user.colour_at(middle, workspace.cursor + np.array([3, 3, 0])).sum() < after - 50
    user.press(Key.Key_Y)
    assert panel.list.table.rows[0][-1] == "real"

    found, evidence = len(panel.findings.rows), panel.outcome.result.maps["evidence"]
    QTest.keyClick(panel.form.editors["significance"].slider, Key.Key_End)
    user.wait()
    assert len(panel.findings.rows) >= found and panel.outcome.analysis.significance == 0.9
    assert panel.outcome.result.maps["evidence"] is evidence and panel.outcome.verdicts == {1: "real"}

    user.click(panel.report_button)
    user.wait()
    user.answer_file_dialog(tmp_path / "report.pdf")
    text = text_of(tmp_path / "report.pdf")
    assert "Finding 1: left, brighter" in text and "Marked real" in text and "Quilla" not in text


def test_a_clinician_asks_what_could_have_been_missed(user, simulated):
    user.drop(*(simulated / f"followup/flair_{visit}.nii.gz" for visit in ("after", "before")))
    panel = user.run("Change")
    found = panel.findings
    user.workspace.move_cursor((27, -15, 30))
    panel.form.fill({"plant_contrast": 8})
    user.click(panel.plant_button)
    user.wait()
    assert user.workspace.value_at_cursor(panel.outcome.result.maps["findings"]) > 0
    assert "planted" in panel.summary.warnings.text().lower()
    user.click(panel.plant_button)
    user.wait()
    assert panel.findings == found and not user.workspace.rois.entries

    user.task("What could I miss?").form.fill({"repeats": 2})
    user.run("What could I miss?")
    largest = user.window.plots.figures.chart.series[-1].y
    assert largest[0] < largest[-1] == 100


def test_a_researcher_asks_how_much_of_a_result_is_the_roi(user, simulated, tmp_path):
    study = tmp_path / "study"
    study.mkdir()
    files = [shutil.copy(simulated / f"head/{name}.nii.gz", study) for name in ("ir", "pd", "t2", "flair")]
    user.drop(*files)
    tissue, workspace = user.run("Tissue"), user.workspace
    model, scattergram = tissue.outcome.result.details.model, user.window.plots.scattergram
    assert tuple(tag.toPlainText() for tag in tissue.figure.marks.tags) == model.names

    reach = 3 * np.sqrt(model.covariances[0].diagonal()[:2])
    trace(
        user,
        scattergram.plot,
        [model.means[0, :2] + reach * corner for corner in ((-1, -1), (1, -1), (1, 1), (-1, 1))],
    )
    user.click(scattergram.keep)
    user.wait()
    cloud, csf = workspace.rois.selected.roi, tissue.outcome.result.maps["csf"]
    inside = csf.grid.to_voxel(cloud.grid.to_world(np.argwhere(cloud.data))).round().astype(int)
    assert csf.data[tuple(inside.T)].mean() > 0.8

    workspace.move_cursor((0, -10, 18))
    priors = user.task("Priors")
    user.click(priors.place_button)
    user.wait()
    first, start = priors.outcome.result.measures, np.add(workspace.rois.entries[-1].roi.centre, (15, -15, 0))
    user.drag(user.axial, start, start + np.array((-40, 30, 0)), steps=6)
    user.wait()
    measures = priors.outcome.result.measures
    assert measures != first

    user.window.commands["Export a recipe…"].trigger()
    user.answer_file_dialog(study / "recipe.toml")
    rows = (f"{subject},ir.nii.gz,pd.nii.gz,t2.nii.gz,flair.nii.gz\n" for subject in "ab")
    (study / "cohort.csv").write_text("subject,scan,PDw,T2w,FLAIR\n" + "".join(rows))
    mrviewer.run_batch(study / "cohort.csv", study / "recipe.toml", tmp_path / "batch")
    summary = read_table(tmp_path / "batch/summary.csv")
    for key, measure in measures.items():
        assert summary.numbers(key).tolist() == [measure.value] * 2

    user.press(Key.Key_S, CONTROL)
    user.answer_file_dialog(study / "work.mrviewer")
    titles = [entry.title for entry in workspace.rois.entries]
    user.press(Key.Key_W, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    user.wait()
    assert not workspace.layers
    user.drop(shutil.move(study, tmp_path / "archive") / "work.mrviewer")
    assert [entry.title for entry in workspace.rois.entries] == titles
    assert user.window.tasks["Priors"].outcome.result.measures == measures
    assert [layer.name for layer in workspace.scans] == ["ir", "pd", "t2", "flair"]
