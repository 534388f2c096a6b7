"""What was done in the window, done again as a command, as Python and as a batch."""

import shlex

import numpy as np
import pytest
from PyQt6.QtWidgets import QApplication

import mrviewer
from mrviewer.cli import main
from mrviewer.io.formats.tables import read_table


@pytest.fixture
def done(user, simulated, tmp_path, monkeypatch):
    """Tissue maps with priors from an ROI, then the grey levels of the grey-matter map."""
    monkeypatch.chdir(tmp_path)
    scans = [tmp_path / f"Jane Doe's {name}.nii.gz" for name in ("t2", "flair")]
    for scan, name in zip(scans, ("t2", "flair"), strict=True):
        scan.write_bytes((simulated / f"head/{name}.nii.gz").read_bytes())
    user.drop(*scans)
    roi = user.workspace.rois.add(mrviewer.Roi.sphere("Middle", (0, -10, 18), 35))
    user.task("Tissue").form.fill({"prior_roi": roi, "shading": False})
    grey = user.run("Tissue").outcome.layers["gm"]
    user.task("Levels").form.fill({"image": grey, "max_levels": 3})
    return scans, user.run("Levels").outcome.result


def same_labels(path, result):
    np.testing.assert_array_equal(mrviewer.load(path).data, result.maps["labels"].data)


def test_copied_commands_and_python_give_the_windows_result(user, done, tmp_path):
    user.window.commands["Copy as a command"].trigger()
    lines = QApplication.clipboard().text().splitlines()
    assert [main(shlex.split(line)[1:]) for line in lines] == [0, 0]
    same_labels("levels/labels.nii.gz", done[1])

    (tmp_path / "levels/labels.nii.gz").unlink()
    user.window.commands["Copy as Python"].trigger()
    exec(QApplication.clipboard().text(), {})
    same_labels("levels/labels.nii.gz", done[1])


def test_an_exported_recipe_names_nobody_and_gives_the_windows_numbers(user, done, tmp_path):
    (t2, flair), result = done
    user.window.commands["Export a recipe…"].trigger()
    user.answer_file_dialog(tmp_path / "recipe.toml")
    assert "subject, T2w, FLAIR" in user.window.banner.message.text()
    assert "Jane" not in (tmp_path / "recipe.toml").read_text()

    (tmp_path / "cohort.csv").write_text(f"subject,t2w,flair\none,{t2.name},{flair.name}\n")
    (tmp_path / "out").mkdir()
    user.window.commands["Run a recipe on a cohort…"].trigger()
    for name in ("recipe.toml", "cohort.csv", "out"):
        user.answer_file_dialog(tmp_path / name)
    same_labels("out/one/levels/labels.nii.gz", result)
    in_window = user.window.tasks["Tissue"].outcome.result.measures["gm_ml"].value
    assert read_table(tmp_path / "out/summary.csv").numbers("gm_ml").tolist() == [in_window]
