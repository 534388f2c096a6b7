from datetime import datetime

import pytest

from mrviewer import Task
from mrviewer.io.dicom.listing import series_among
from mrviewer.workspace.proposal import proposed_series
from tests.dicoms import scan, slices, store


@pytest.mark.parametrize(
    ("descriptions", "proposed"),
    [(("Localizer", "QA", "QA", "QA"), [3, 4]), (("Scout", "T1"), [2]), (("T1", "T1", "FLAIR"), [])],
)
def test_one_visit_is_proposed_only_if_it_holds_one_kind_of_scan(tmp_path, descriptions, proposed):
    images = []
    for number, description in enumerate(descriptions, 1):
        start = datetime(2024, 3, 4, 8, number)
        images += slices(
            scan(), start=start, SeriesNumber=number, SeriesDescription=description, StudyInstanceUID="1.2.3"
        )
    found = series_among([store(tmp_path / "visit", images)], Task())
    assert [series.number for series in proposed_series(found)] == proposed
