"""The Tissue task's tabs, driven with the mouse and keys."""

import json
import time

import numpy as np
import pytest
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QLineEdit

import mrviewer
from mrviewer.core.roi import Roi
from mrviewer.gui.background.jobs import Job
from mrviewer.workspace.display import default_display
from tests.gui.user import LEFT
from tests.heads import head, scan, with_data


@pytest.fixture
def opened(user):
    for name in ("t1", "t2"):
        stripped = with_data(scan(name), scan(name).data * head().intracranial)
        user.workspace.add(stripped, default_display(stripped))
    user.workspace.move_cursor((0, -10, 18))
    user.wait()
    return user


def test_figure_2_follows_the_fit_and_can_be_replayed(opened, monkeypatch):
    post = Job._post

    def post_and_wait(job, place, news):
        """So small a fit would be over before the window had shown any of it."""
        post(job, place, news)
        while place is job.preview and place and len(news) < 6:
            time.sleep(0.01)

    monkeypatch.setattr(Job, "_post", post_and_wait)
    panel, seen = opened.task("Tissue"), []
    figure = panel.figure
    panel.runner.previewed.connect(lambda _: seen.append(figure.slider.value()))
    opened.run("Tissue")
    details = panel.outcome.result.details
    assert seen[0] < seen[-1] <= figure.slider.value() == len(details.history)
    assert tuple(tag.toPlainText() for tag in figure.marks.tags) == details.model.names
    np.testing.assert_allclose([tuple(handle.pos()) for handle in figure.marks.handles], details.model.means)
    row, column = np.unravel_index(figure.image.image.argmax(), figure.image.image.shape)
    peak = figure.image.mapToView(QPointF(column + 0.5, row + 0.5))
    assert np.abs((peak.x(), peak.y()) / details.model.means[1:] - 1).max(axis=1).min() < 0.05
    assert figure.fit.chart == panel.outcome.result.charts["histogram_1"]

    QTest.keyClick(figure.slider, Qt.Key.Key_Home)
    opened.pick(figure.which, "Likelihood")
    opened.wait()
    assert tuple(figure.marks.handles[0].pos()) == pytest.approx(details.history[0].model.means[0])
    assert figure.fit.chart.title == "Progress of the fit"
    opened.task("Mask")
    assert not any(tag.isVisible() for tag in figure.marks.tags)


def test_means_are_dragged_tissues_seeded_and_the_model_saved(opened, tmp_path):
    panel = opened.run("Tissue")
    plot, first = opened.window.plots.scattergram.plot, panel.outcome.result.details.model.means
    wanted = first[0] * (1.3, 0.93)
    opened.drag(
        plot, *(plot.getViewBox().mapViewToScene(QPointF(*at)).toPoint() for at in (first[0], wanted))
    )
    opened.wait()
    pixel = np.array(plot.getViewBox().viewPixelSize())
    assert (np.abs(panel.outcome.result.details.model.means[0] - wanted) < 2 * pixel).all()

    entry = opened.workspace.rois.add(Roi.sphere("Spot", (26, -10, 30), 6))
    opened.click(panel.seeds.add)
    opened.wait()
    assert "Lesion" in [layer.name for layer in panel.outcome.layers.values()]
    panel.model_menu.actions()[0].trigger()
    opened.answer_file_dialog(tmp_path / "mine.json")
    assert json.loads((tmp_path / "mine.json").read_text())["tissues"] == ["csf", "gm", "wm", "lesion"]

    opened.workspace.rois.remove(entry)
    assert panel.form.values["seed_tissues"] == ()
    panel.model_menu.actions()[-1].trigger()
    opened.wait()
    np.testing.assert_array_equal(panel.outcome.result.details.model.means, first)


def test_typing_a_prior_sets_its_mirror_and_the_maps_follow(opened):
    panel = opened.run("Tissue")
    first, view = panel.outcome.result, panel.priors
    cell = view.visualRect(view.model().index(1, 3)).center()
    QTest.mouseClick(view.viewport(), LEFT, pos=cell)
    QTest.mouseDClick(view.viewport(), LEFT, pos=cell)
    opened.type_into(view.findChild(QLineEdit), "0")
    opened.wait_until(lambda: panel.outcome.result is not first)
    opened.wait()
    model = panel.outcome.result.details.model
    assert view.table.rows[2][2] == 0
    assert model.priors[1, 2] < 1e-12
    np.testing.assert_array_equal(model.means, first.details.model.means)
    assert not np.array_equal(panel.outcome.result.maps["gm"].data, first.maps["gm"].data)


def test_dragging_b_redraws_the_slices_first_and_ends_with_the_commands_answer(opened):
    panel, workspace = opened.task("Priors"), opened.workspace
    opened.click(panel.place_button)
    opened.wait()
    first, (a, b), layer = panel.outcome.result, workspace.rois.entries, panel.outcome.layers["gm_difference"]
    pinned, refits, glances = a.roi, [], []
    panel.runner.previewed.connect(refits.append)
    workspace.previewed.connect(lambda: glances.append((layer.volume, workspace.placed(layer).data.copy())))
    start = np.add(b.roi.centre, (15, -15, 0))
    opened.drag(opened.axial, start, start + np.array((-40, 30, 0)), steps=6)
    opened.wait()
    result = panel.outcome.result
    assert a.roi == pinned
    assert not refits
    assert glances[0][0] is first.maps["gm_difference"]
    plane = np.s_[:, :, layer.volume.grid.index_at(workspace.cursor)[2]]
    np.testing.assert_allclose(glances[-1][1][plane], layer.volume.data[plane], atol=1e-5)
    expected = mrviewer.compare_priors([each.volume for each in workspace.scans], rois=[a.roi, b.roi])
    assert result.measures == expected.measures != first.measures
    assert panel.histogram.chart == expected.charts["gm_histogram"]
    assert not panel.state.isVisible()

    opened.click(panel.pin_button)
    opened.wait()
    assert np.nanmax(np.abs(layer.volume.data)) == 0


def test_priors_take_the_tissue_tabs_inputs_and_do_not_fit_again(opened):
    opened.window.tasks["Tissue"].form.fill({"scans": [opened.workspace.layers[0]], "shading": False})
    opened.run("Tissue")
    panel, refits = opened.task("Priors"), []
    panel.runner.previewed.connect(refits.append)
    opened.click(panel.run_button)  # With no ROIs, it places its own.
    opened.wait()
    assert (len(panel.outcome.analysis.scans), panel.outcome.analysis.shading, refits) == (1, False, [])


def test_the_mask_is_outlined_and_an_alignment_is_a_checkerboard(opened):
    assert opened.run("Mask").outcome.layers["mask"].display.outline
    assert opened.window.plots.histogram.chooser.value is opened.layer("T1")
    layers = opened.run("Align").outcome.layers
    assert opened.workspace.checkered == (layers["registered"], opened.layer("T1"))
