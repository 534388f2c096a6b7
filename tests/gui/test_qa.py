from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from pypdf import PdfReader
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QLineEdit

import mrviewer
from mrviewer.algorithms.simulate.phantom import Phantom
from mrviewer.gui.tasks.qa.limits import LimitsEditor
from mrviewer.workspace.qa_site import QaSite
from tests import dicoms
from tests.gui.user import LEFT
from tests.scans import write

PHANTOM = Phantom(shape=(96, 96, 5), spacing=(2.5, 2.5, 5.0), bubble=10)
TODAY = datetime(2024, 5, 6, 8)


def stored(folder, phantom, time, number, **fields):
    scanner = {"DeviceSerialNumber": "4711", "ReceiveCoilName": "Head", "SeriesDescription": "Weekly QA"}
    scan = phantom.scan(np.random.default_rng([time.toordinal(), number]))
    return dicoms.store(
        folder,
        dicoms.slices(
            scan,
            start=time,
            SeriesNumber=number,
            StudyInstanceUID=f"1.2.{time.toordinal()}",
            **scanner,
            **fields,
        ),
    )


def click_measure(panel, key):
    item = panel.measures.topLevelItem([each.key for each in panel.measures.verdicts].index(key))
    panel.measures.scrollToItem(item)
    QTest.mouseClick(panel.measures.viewport(), LEFT, pos=panel.measures.visualItemRect(item).center())
    return [item.text(column) for column in range(3)]


def test_the_radiographers_story(user, tmp_path):
    site = QaSite()
    for weeks in (3, 2, 1):
        site.record(site.check(stored(tmp_path / f"{weeks}", PHANTOM, TODAY - timedelta(weeks=weeks), 2)))
    today = replace(PHANTOM, noise=1.3)
    folders = [
        stored(tmp_path / "first", today, TODAY, 2),
        stored(tmp_path / "second", today, TODAY + timedelta(minutes=4), 3, EchoTime=33),
    ]

    user.drop(*reversed(folders))
    panel = user.run("QA")
    assert [scan.acquisition.protocol["SeriesNumber"] for scan in panel.outcome.analysis.scans] == [2, 3]
    assert "EchoTime: 0.03 → 0.033 s" in panel.protocol.text()
    assert panel.verdict.text() == "Fail: SNR vs baseline. Warn: Protocol changes."
    assert click_measure(panel, "snr_vs_baseline")[::2] == ["SNR vs baseline", "fail"]
    trend = panel.charts[0].chart.series[0]
    assert trend.x == (0, 7, 14, 21) and trend.y[-1] / trend.y[0] == pytest.approx(1 / 1.3, rel=0.04)
    assert all(chart.isVisible() and chart.chart for chart in panel.charts)
    assert "at a bubble" in panel.warnings.text() and len(user.workspace.rois.entries) == 9
    assert panel.outcome.result.measures == site.check(folders).measures
    assert panel.outcome.analysis.signal_roi is None  # So that a recipe places its own.

    # Shrink the ROI by its front handle, then drag it clear of the bubble.
    signal, before = user.workspace.rois.selected, panel.outcome.result.measures["uniformity"].value
    front = np.add(signal.roi.centre, signal.roi.half_axes[1])
    user.drag(user.axial, front, front - (0, 35, 0))
    user.drag(user.axial, signal.roi.centre, np.add(signal.roi.centre, (0, 6, 0)))
    user.wait()
    assert not signal.roi.mask(PHANTOM.grid)[PHANTOM.grid.index_at(PHANTOM.bubble_centre)]
    assert not panel.warnings.isVisible() and not panel.state.isVisible()
    moved = panel.outcome.result.measures
    assert moved["uniformity"].value != before
    assert moved["snr"] == mrviewer.qa(folders, signal_roi=signal.roi).measures["snr"]

    user.type_into(panel.note, "Noisy <b>since</b> the service")
    user.click(panel.pdf_button)
    user.answer_file_dialog(tmp_path / "today.pdf")
    (page,) = PdfReader(tmp_path / "today.pdf").pages
    text = page.extract_text()
    assert all(words in text for words in ("Noisy <b>since</b> the service", "Fail: SNR", "no accreditation"))

    user.click(panel.run_button)
    user.wait()
    *_, last = entries = site.entries()
    assert len(user.workspace.rois.entries) == 9 and panel.outcome.analysis.air_rois == ()
    assert len(entries) == 4 and (last.status, last.note) == ("fail", "Noisy <b>since</b> the service")
    assert last.values["uniformity"] == moved["uniformity"].value
    user.click(panel.history_button)
    user.answer_file_dialog(tmp_path / "history.csv")
    written = (tmp_path / "history.csv").read_text()
    assert len(written.splitlines()) == 5
    everything = (text + written + site.history.read_bytes().decode("latin-1")).lower()
    assert not any(secret in everything for secret in dicoms.SECRETS)

    user.workspace.discard(panel.outcome)
    assert user.run("QA").note.text() == "Noisy <b>since</b> the service"


def test_a_zeroed_background_says_why_and_an_edited_limit_is_kept_for_the_site(user, tmp_path):
    scan = PHANTOM.scan(np.random.default_rng(0))
    user.drop(path := write(tmp_path / "zeroed.nii", scan.data * (PHANTOM.fluid > 0), scan.grid.affine))
    panel = user.run("QA")
    assert click_measure(panel, "ghosting") == ["Ghosting: not measurable", "", ""]
    assert panel.measures.reason.text().startswith("Ghosting: The background has been zeroed")
    assert panel.verdict.text() == "Pass, but not measurable: Ghosting."
    assert user.workspace.rois.entries and not user.workspace.rois.unsaved

    user.click(panel.limits_button)
    editor = panel.findChild(LimitsEditor)
    user.wait_until(editor.isActiveWindow)

    def enter(column, text):
        where = editor.view.visualRect(editor.view.model().index(0, column)).center()
        QTest.mouseClick(editor.view.viewport(), LEFT, pos=where)
        QTest.mouseDClick(editor.view.viewport(), LEFT, pos=where)
        user.type_into(next(box for box in editor.view.findChildren(QLineEdit) if box.isVisible()), text)
        user.wait()

    enter(1, "100")
    assert "must rise" in editor.message.text() and QaSite().limits() is None
    enter(2, "")
    assert panel.verdict.text() == "Fail: SNR." and QaSite().check(path).failed
    user.click(editor.reset_button)
    user.wait()
    assert panel.verdict.text().startswith("Pass") and QaSite().limits() is None


def test_of_two_echoes_the_first_is_proposed_as_on_the_command_line(user, tmp_path):
    user.drop(*(stored(tmp_path / f"{n}", PHANTOM, TODAY, 2, EchoNumbers=n, EchoTime=30 * n) for n in (1, 2)))
    assert len(user.workspace.layers) == 2
    assert [layer.volume.timing.echo_time for layer in user.task("QA").form.values["scans"]] == [0.03]
