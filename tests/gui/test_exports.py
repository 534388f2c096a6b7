import csv
import shutil

import nibabel as nib
import numpy as np
import pydicom
import pytest
from PIL import Image
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from mrviewer import Roi, load
from mrviewer.io.images import load_all
from mrviewer.workspace.display import default_display
from tests.report.test_report import text_of
from tests.workspace.example import build, change_between, write_scans
from tests.workspace.test_saving import save


@pytest.fixture
def opened(user, tmp_path):
    user.drop(save(build(write_scans(tmp_path / "Smith_John", "Smith_John_")), tmp_path / "work.mrviewer"))
    return user


def export(user, command, path):
    user.window.commands[command].trigger()
    user.wait()
    user.answer_file_dialog(path)
    return path


def export_table(user, words, path):
    user.window.commands["Save a table or plot as CSV…"].trigger()
    dialog = next(found for found in user.window.findChildren(QInputDialog) if found.isVisible())
    dialog.setTextValue(next(item for item in dialog.comboBoxItems() if words in item))
    dialog.accept()
    user.answer_file_dialog(path)
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


def test_tables_and_plots(opened, tmp_path):
    header, row = export_table(opened, "Findings", tmp_path / "a.csv")
    assert (header[-1], row[:2], row[-1]) == ("verdict", ["1", "right"], "real")
    assert export_table(opened, "Trend", tmp_path / "b.csv")[1] == ["Seen", "0.0", "3.0"]
    opened.workspace.select(opened.workspace.layers[1])
    opened.window.plots.show_only(opened.window.plots.histogram)
    opened.wait()
    rows = export_table(opened, opened.window.plots.histogram.chart.title, tmp_path / "c.csv")
    assert len(rows) > 10 and "Smith" not in str(rows)


def test_a_layer_a_picture_a_report_and_results(opened, tmp_path):
    saved = nib.load(export(opened, "Save layer…", tmp_path / "z.nii.gz"))
    np.testing.assert_array_equal(saved.get_fdata(), opened.workspace.selected.volume.data)
    with Image.open(export(opened, "Save a picture of the views…", tmp_path / "view.png")) as picture:
        assert picture.width > 1000 and len(picture.getcolors(1 << 20)) > 50
    assert "Marked real" in text_of(export(opened, "Save a report…", tmp_path / "report.pdf"))
    export(opened, "Save results…", tmp_path)
    assert (tmp_path / "subtract_1/findings.csv").read_text().strip().endswith(",real")


def test_an_open_scan_is_not_overwritten(opened):
    source = opened.workspace.layers[0].volume.source.path
    content = source.read_bytes()
    opened.window.commands["Save layer…"].trigger()
    dialog = opened.window.findChildren(QFileDialog)[-1]
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    opened.answer_file_dialog(source)
    assert source.read_bytes() == content and "would be overwritten" in opened.window.banner.message.text()


def test_dicom_needs_a_study(opened):
    opened.window.commands["Export as DICOM…"].trigger()
    opened.wait()
    assert "not opened from DICOM" in opened.window.banner.message.text()


def test_an_roi_leaves_as_a_segmentation_of_its_study(user, data, tmp_path):
    first = min((data / "dicom").glob("**/In/**/*.dcm"))
    scan = load_all(shutil.copytree(first.parent, tmp_path / "in"))[0]
    user.workspace.add(scan, default_display(scan))
    user.workspace.rois.add(Roi.sphere("Ball", user.workspace.cursor, 15))
    export(user, "Export as DICOM…", tmp_path)
    written = pydicom.dcmread(tmp_path / "dicom_1/roi_1.dcm")
    assert (written.Modality, written.SegmentSequence[-1].SegmentLabel) == ("SEG", "Ball")
    assert written.StudyInstanceUID == pydicom.dcmread(scan.source.files[0]).StudyInstanceUID


def test_the_pdf_under_the_findings_leaves_out_another_patient(opened, tmp_path):
    workspace = opened.workspace
    mine, scans = workspace.outcomes[0], [load(path) for path in write_scans(tmp_path / "other", "t2_")]
    layers = tuple(workspace.add(scan, default_display(scan), show=False) for scan in scans)
    looks = {key: layer.automatic for key, layer in mine.layers.items()}
    workspace.publish("Another", layers, mine.analysis, change_between(*scans), looks)
    opened.click(opened.window.task.report_button)
    opened.answer_file_dialog(tmp_path / "one.pdf")
    text = text_of(tmp_path / "one.pdf")
    assert "Marked real" in text and not any(word in text for word in ("Another", "t2_", "Stale", "Smith"))
    assert "t2_before" in text_of(export(opened, "Save a report…", tmp_path / "all.pdf"))
