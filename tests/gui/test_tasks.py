"""Each analysis through the window, with real mouse events."""

import json
import threading

import nibabel as nib
import numpy as np
import pytest
from PyQt6.QtCore import Qt

import mrviewer
from mrviewer.analyses.base import Analysis
from mrviewer.cli import main
from tests.scans import write

Key = Qt.Key
CONTRASTS = ("ir", "pd", "t2", "flair")


@pytest.fixture(scope="session")
def inputs(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("p")
    grid = mrviewer.Grid((30, 30, 30), np.diag([2.0, 2, 2, 1]))
    draws = np.random.default_rng(0).random((3, *grid.shape))
    maps = {name: mrviewer.Volume(p, grid, kind="p") for name, p in zip("abc", draws, strict=True)}
    mrviewer.save(mrviewer.Result(maps), folder)
    return {
        "Tissue": [simulated / f"head/{name}.nii.gz" for name in CONTRASTS],
        "Change": [simulated / f"followup/flair_{visit}.nii.gz" for visit in ("before", "after")],
        "Perfusion": [simulated / "perfusion/dsc_after.nii.gz"],
        "Fusion": [folder / "a.nii.gz", folder / "b.nii.gz"],
        "third map": folder / "c.nii.gz",
    }


class Hold:
    """Keeps the real analysis waiting at its start, until it is released or cancelled."""

    def __init__(self, monkeypatch):
        self.reached, self.released = threading.Event(), threading.Event()
        run = Analysis.run

        def wait_then_run(analysis, task):
            self.reached.set()
            while not (self.released.wait(0.01) or task.cancelled):
                pass
            return run(analysis, task)

        monkeypatch.setattr(Analysis, "run", wait_then_run)


def start_held(user, title, files, monkeypatch):
    user.drop(*files)
    panel = user.task(title)
    user.wait()
    hold = Hold(monkeypatch)
    user.click(panel.run_button)
    user.wait_until(hold.reached.is_set)
    return panel, hold


def command_line(title, files):
    files = list(map(str, files))
    if title == "Change":
        return ["subtract", "--before", files[0], "--after", files[1]]
    return [{"Tissue": "segment", "Perfusion": "perfusion", "Fusion": "fuse"}[title], *files]


def assert_window_equals_command_line(user, title, files, folder):
    user.drop(*files)
    panel = user.run(title)
    assert panel.message.text() == ""
    user.click(panel.save_button)
    (folder / "window").mkdir()
    user.answer_file_dialog(folder / "window")
    (saved,) = (folder / "window").iterdir()
    assert main([*command_line(title, files), "-o", str(folder / "command")]) == 0
    written = sorted(file.name for file in (folder / "command").iterdir())
    assert written == sorted(file.name for file in saved.iterdir())
    for name in written:
        assert (saved / name).read_bytes() == (folder / "command" / name).read_bytes(), name
    return json.loads((folder / "command/result.json").read_text())["measures"]


@pytest.mark.parametrize("title", ["Tissue", "Change", "Perfusion", "Fusion"])
class TestEveryTask:
    def test_the_window_and_the_command_line_write_the_same_bytes(self, user, inputs, title, tmp_path):
        assert_window_equals_command_line(user, title, inputs[title], tmp_path)

    def test_the_user_works_on_during_a_job_then_cancels_and_runs_again(
        self, user, inputs, title, monkeypatch
    ):
        panel, hold = start_held(user, title, inputs[title], monkeypatch)
        assert user.window.status.progress.isVisible()
        start, look = user.workspace.cursor, user.workspace.selected.display
        user.scroll(user.axial, 1)
        user.press(Key.Key_5)
        user.drag(user.axial, start - 15, start + 15)
        user.type_into(user.window.display_panel.threshold, "0.37")
        assert user.workspace.cursor[2] > start[2] and user.workspace.rois.entries
        assert user.workspace.selected.display.threshold != look.threshold
        assert panel.runner.busy

        user.click(panel.cancel_button)
        user.wait()
        assert panel.message.text() == "Cancelled." and not user.workspace.outcomes
        assert not user.window.status.progress.isVisible()
        hold.released.set()
        user.run(title)
        assert panel.message.text() == "" and user.workspace.outcomes == [panel.outcome]

    def test_closing_the_window_ends_the_job(self, user, inputs, title, monkeypatch):
        start_held(user, title, inputs[title], monkeypatch)
        assert user.window.close()
        user.wait()
        assert not user.workspace.outcomes

    def test_running_with_nothing_suitable_open_says_what_is_missing(self, user, title, tmp_path):
        user.drop(write(tmp_path / "mask.nii", np.indices((9, 9, 9))[0] > 4))
        assert user.run(title).message.text().endswith("this is needed.")


def test_real_contrasts_segment_alike_in_both(user, data, tmp_path):
    files = [data / f"ms-contrasts/mild/{name}.nii.gz" for name in ("T1", "T2", "FLAIR")]
    measures = assert_window_equals_command_line(user, "Tissue", files, tmp_path)
    volumes = np.array([measures[f"{tissue}_ml"] for tissue in ("csf", "gm", "wm")])
    shares = volumes / volumes.sum()
    assert (shares > (0.05, 0.35, 0.25)).all() and (shares < (0.30, 0.60, 0.50)).all()


def test_real_gadolinium_pair_subtracts_alike_in_both(user, data, tmp_path):
    files = [data / f"ms-contrasts/mild/{name}.nii.gz" for name in ("T1", "T1POST")]
    assert_window_equals_command_line(user, "Change", files, tmp_path)
    evidence = nib.load(tmp_path / "command/evidence.nii.gz").get_fdata()
    assert (evidence > 5).sum() > 2 * (evidence < -5).sum()  # Gadolinium brightens.


def test_dragging_the_prior_roi_updates_priors_and_maps_without_refitting(user, inputs):
    user.drop(*inputs["Tissue"])
    panel = user.run("Tissue")
    whole = panel.outcome.result
    user.workspace.move_cursor((0, -10, 18))
    user.pick(panel.form.editors["prior_roi"].box, "Draw")
    user.drag(user.axial, (15, -35, 18), (-15, 15, 18))
    user.wait()
    central = panel.outcome.result
    user.drag(user.axial, (0, -10, 18), (42, -10, 18), steps=8)
    user.wait()
    lateral = panel.outcome.result

    csf = [
        result.details.model.priors[0].sum() / result.details.model.priors.sum()
        for result in (central, lateral)
    ]
    assert csf[0] > 2 * csf[1]  # The first ROI was on the ventricles.
    np.testing.assert_array_equal(lateral.details.model.means, whole.details.model.means)
    assert not np.array_equal(lateral.maps["gm"].data, central.maps["gm"].data)
    expected = mrviewer.segment(inputs["Tissue"], prior_roi=user.workspace.rois.selected.roi)
    np.testing.assert_array_equal(user.layer("Grey matter").volume.data, expected.maps["gm"].data)
    assert len(user.workspace.outcomes) == 1 and not panel.state.isVisible()

    user.drag(user.axial, (42, -10, 18), (125, -10, 18), steps=1)
    user.wait()
    assert "ROI 1: the region is empty" in panel.message.text()
    assert panel.outcome.result is lateral and panel.state.isVisible()


def test_the_change_threshold_is_live_and_counts_against_chance(user, inputs):
    user.drop(*inputs["Change"])
    panel = user.run("Change")
    result, layer = panel.outcome.result, user.layer("Single-voxel p")
    user.click_layer(layer)
    user.wait()
    few = user.picture(user.axial)
    user.drag_threshold(0.3)
    limit, p = layer.display.threshold, layer.volume.data
    assert limit == pytest.approx(0.3, abs=0.01)
    counts = f"{(p <= limit).sum():,} voxels; {limit * np.isfinite(p).sum():,.0f} expected"
    assert counts in user.window.plots.histogram.summary.text()
    assert (np.ptp(user.picture(user.axial), axis=-1) > 30).sum() > 5 * (np.ptp(few, axis=-1) > 30).sum()
    assert panel.outcome.result is result and not panel.runner.busy


def test_clicking_a_voxel_shows_its_data_and_fit(user, inputs):
    user.drop(*inputs["Perfusion"])
    maps = user.run("Perfusion").outcome.result.maps
    series, plot = user.layer("dsc_after").volume, user.window.plots.curve
    user.click_at(user.axial, user.workspace.cursor + np.array([30, 0, 0]))
    index = series.grid.index_at(user.workspace.cursor)
    times, measured = plot.used.getData()
    signal = series.data[index][np.rint(times / series.timing.frame_times[1]).astype(int)]
    expected = -np.log(signal / maps["baseline"].data[index]) / series.timing.echo_time
    np.testing.assert_allclose(measured, expected, atol=0.5)
    assert np.trapezoid(*plot.fit.getData()[::-1]) == pytest.approx(maps["rcbv"].data[index], rel=0.02)
    user.click_at(user.axial, series.grid.to_world((0, 0, index[2])))
    assert "Outside the mask" in plot.summary.text() and len(plot.fit.getData()[0]) == 0


@pytest.mark.parametrize(
    ("title", "frames", "typed"),
    [("Atrophy", (), {"age": 71, "aligned": True}), ("Perfusion", (9,), {"te": 0.05, "frame_time": 2})],
)
def test_what_was_said_of_one_patients_scan_is_not_kept_for_the_next(user, tmp_path, title, frames, typed):
    values = np.random.default_rng(0).random((6, 6, 6, *frames))
    user.drop(write(tmp_path / "one.nii", values))
    form = user.task(title).form
    form.fill(typed)
    user.drop(write(tmp_path / "other.nii", values))
    assert all(form.values[name] for name in typed)
    user.workspace.remove([user.layer("one")])
    assert form.sources == (user.layer("other"),) and not any(form.values[name] for name in typed)


def test_fusion_nests(user, inputs):
    user.drop(*inputs["Fusion"])
    panel = user.task("Fusion")
    panel.form.fill({"independent": True})
    first = user.run("Fusion").outcome
    user.drop(inputs["third map"])
    boxes = panel.form.editors["maps"].boxes
    user.pick(boxes[0], first.layers["p"].title)
    user.pick(boxes[1], "Leave out")
    second = user.run("Fusion").outcome

    def equation_6(product):
        return product * (1 - np.log(product))

    a, b, c = (user.layer(name).volume.data.astype(float) for name in "abc")
    np.testing.assert_allclose(second.layers["p"].volume.data, equation_6(equation_6(a * b) * c), rtol=1e-4)
    assert user.workspace.outcomes == [first, second]


def test_a_newer_request_wins_over_a_running_one(user, inputs, monkeypatch):
    user.drop(*inputs["Perfusion"])
    panel = user.task("Perfusion")
    user.wait()
    hold, published = Hold(monkeypatch), []
    panel.published.connect(lambda outcome: published.append(outcome.analysis.cutoff))
    user.click(panel.run_button)
    user.wait_until(hold.reached.is_set)
    user.type_into(panel.form.editors["cutoff"].box, "0.4")
    user.click(panel.run_button)
    hold.released.set()
    user.wait()
    assert published == [0.4]
    user.type_into(panel.form.editors["cutoff"].box, "0.3")
    assert "other inputs" in panel.state.text()


@pytest.mark.parametrize(
    ("title", "field", "name", "words"),
    [
        ("Perfusion", "series", "flair_before", "needs a 4D series"),
        ("Change", "before", "constant", "is constant"),
        ("Change", "before", "elsewhere", "does not overlap"),
    ],
)
def test_unsuitable_scans_get_one_message_and_keep_the_state(
    user, inputs, tmp_path, title, field, name, words
):
    far = np.eye(4)
    far[0, 3] = 900
    constant = write(tmp_path / "constant.nii", np.full((20, 20, 20), 5))
    elsewhere = write(tmp_path / "elsewhere.nii", np.random.default_rng(0).random((20, 20, 20)), far)
    user.drop(inputs["Change"][0], inputs["Change"][1], constant, elsewhere)
    panel = user.task(title)
    editor = panel.form.editors[field]
    user.pick(editor.boxes[0] if editor.parameter.many else editor.box, name)
    before = list(user.workspace.layers), user.workspace.drawn()
    user.run(title)
    assert f"{name}.nii" in panel.message.text() and words in panel.message.text()
    assert str(tmp_path) not in panel.message.text()
    assert before == (user.workspace.layers, user.workspace.drawn())


def test_the_prior_follows_delete_and_undo_and_cannot_be_its_own_result(user, inputs):
    user.drop(inputs["Tissue"][0])
    panel = user.run("Tissue")
    chooser = panel.form.editors["prior_roi"].box
    user.workspace.move_cursor((0, -10, 18))
    user.pick(chooser, "Draw")
    user.drag(user.axial, (40, -35, 18), (-15, 15, 18))
    user.wait()
    with_roi = panel.outcome.result.measures
    user.press(Key.Key_W, Qt.KeyboardModifier.ControlModifier)
    user.press(Key.Key_Delete)
    user.wait()
    assert panel.outcome.result.measures != with_roi
    user.press(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.wait()
    assert panel.outcome.result.measures == with_roi
    assert "gm" not in panel.outcome.layers  # It was closed, and only Run brings it back.
    user.pick(chooser, "CSF")
    assert not panel.runner.busy
    assert "would be replaced" in user.run("Tissue").message.text()
    panel.form.fill({"prior_roi": None, "seed_rois": [user.layer("CSF")]})
    assert "would be replaced" in user.run("Tissue").message.text()


def test_a_moved_scan_lies_under_its_maps_where_it_was_aligned_to(user, inputs, tmp_path):
    before, after = inputs["Change"]
    image = nib.load(before)
    moved = nib.affines.from_matvec(np.eye(3), (12, -6, 0)) @ image.affine
    user.drop(write(tmp_path / "moved.nii", image.get_fdata(), moved), after)
    user.run("Change")
    user.press(Key.Key_S)
    reference = user.picture(user.axial).ravel()
    user.click_layer(user.layer("moved"))
    assert user.workspace.top(overlay=False) is user.layer("moved")
    assert np.corrcoef(reference, user.picture(user.axial).ravel())[0, 1] > 0.97
