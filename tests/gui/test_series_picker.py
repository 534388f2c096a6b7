from datetime import datetime

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest

from mrviewer.gui.files.series_picker import SeriesPicker
from tests.dicoms import assert_same, scan, slices, store

EARLY, LATE = scan(seed=1), scan(seed=2)


@pytest.fixture
def visits(tmp_path):
    def visit(name, flair, year, **fields):
        start, images = datetime(year, 3, 4), []
        for number, (description, truth) in enumerate([("Localizer T1", scan()), ("T1", scan()), flair], 1):
            images += slices(truth, start=start, SeriesNumber=number, SeriesDescription=description, **fields)
        return store(tmp_path / name, images)

    return visit("new", ("Ax FLAIR", LATE), 2022), visit("old", ("t2_tirm <b>", EARLY), 2021), visit


def click_row(picker, row, click=QTest.mouseClick):
    where = picker.list.visualItemRect(picker.list.topLevelItem(row)).center()
    click(picker.list.viewport(), Qt.MouseButton.LeftButton, pos=where)


def test_a_folder_of_one_series_opens_at_once_and_names_what_is_missing(user, tmp_path):
    images = slices(scan())
    user.drop(store(tmp_path / "Quilla", images[:2] + images[3:]))
    assert user.window.findChild(SeriesPicker) is None
    assert [layer.name for layer in user.workspace.layers] == ["t2_flair"]
    assert "slice 3 of 5 is missing" in user.window.banner.message.text()


def test_two_visits_are_offered_like_against_like_and_open_in_date_order(user, visits):
    user.drop(*visits[:2])
    picker = user.window.findChild(SeriesPicker)
    assert picker.isVisible() and not picker.isModal() and not picker.caution.isVisible()
    cells = [picker.list.topLevelItem(2).text(column) for column in range(5)]
    assert cells == ["Zürcher Quilla (MRN7734001)", "2021-03-04 00:00", "3.1", "t2_tirm <b>", "10×8×5"]
    user.click(picker.open_button)
    user.wait()
    assert [layer.name for layer in user.workspace.scans] == [
        "2021-03-04 t2_tirm <b>",
        "2022-03-04 Ax FLAIR",
    ]
    for layer, truth in zip(user.workspace.scans, (EARLY, LATE), strict=True):
        assert_same(layer.volume, truth)
    assert user.window.task is user.window.tasks["Change"]
    form = user.window.task.form.values
    assert (*form["before"], *form["after"]) == tuple(user.workspace.scans)


def test_different_patients_are_pointed_out_before_and_after_opening(user, visits):
    user.drop(visits[0], visits[2]("other", ("FLAIR", EARLY), 2020, PatientID="other"))
    picker = user.window.findChild(SeriesPicker)
    assert picker.caution.isVisible() and "different patients" in picker.caution.text()
    user.click(picker.open_button)
    user.wait()
    assert "different patients" in user.window.banner.message.text()


def test_series_are_filtered_clicked_and_double_clicked(user, visits):
    user.drop(visits[0])
    picker = user.window.findChild(SeriesPicker)
    assert not picker.open_button.isEnabled()
    click_row(picker, 0)
    click_row(picker, 2)
    assert picker.open_button.text() == "Open 2 series"
    QTest.keyClicks(picker.filter, "t1")
    assert [series.number for series in picker.chosen] == [1]
    click_row(picker, 1)
    click_row(picker, 1, QTest.mouseDClick)
    user.wait()
    assert [layer.name for layer in user.workspace.layers] == ["T1"]


def test_a_second_patients_visits_are_compared_with_each_other(user, visits):
    user.drop(f"{visits[0]}@2")
    years = (2020, 2021)
    user.drop(*(visits[2](f"{year}", ("FLAIR", EARLY), year, PatientID="other") for year in years))
    user.click(user.window.findChild(SeriesPicker).open_button)
    user.wait()
    assert user.window.task.title == "Change"
    assert [layer.volume.acquisition.time.year for layer in user.window.task.form.sources] == list(years)
