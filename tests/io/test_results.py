import csv
import errno
import hashlib
import json

import numpy as np
import pytest

from mrviewer import InputError, Result, load, save
from mrviewer.core.result import Measure
from mrviewer.core.table import Table
from tests.scans import write_marked


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "Patient_Name").mkdir()
    return load(write_marked(tmp_path / "Patient_Name/p.nii.gz"))


def test_the_record_has_checksums_and_no_folder_names(scan, tmp_path):
    measures = {"a_ml": Measure("A", np.float32(1.5), "ml"), "none": Measure("B", np.nan)}
    save(Result(measures=measures, inputs={"scans": (scan,)}), tmp_path / "out")
    text = (tmp_path / "out/result.json").read_text()
    record = json.loads(text)
    assert record["measures"] == {"a_ml": 1.5, "none": None} and record["units"]["a_ml"] == "ml"
    assert record["inputs"]["scans"][0]["sha256"] == hashlib.sha256(scan.source.path.read_bytes()).hexdigest()
    assert "Patient_Name" not in text


def test_an_input_is_never_overwritten(scan):
    folder, content = scan.source.path.parent, scan.source.path.read_bytes()
    with pytest.raises(InputError, match="would be overwritten"):
        save(Result({"other": scan, "p": scan}, inputs={"maps": (scan,)}), folder)
    assert list(folder.iterdir()) == [scan.source.path] and scan.source.path.read_bytes() == content


def test_a_full_disk_leaves_earlier_results_and_no_partial_output(scan, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(Result(notes=("first",)), tmp_path / "old")
    monkeypatch.setattr("mrviewer.io.results.writing.write_csv", full)
    for folder in ("old", "new/deeper"):
        with pytest.raises(InputError, match="No space left"):
            save(Result({"a": scan}, tables={"t": Table(("x",), ())}), tmp_path / folder)
    assert not (tmp_path / "new").exists()
    assert [file.name for file in (tmp_path / "old").iterdir()] == ["result.json"]
    assert "first" in (tmp_path / "old/result.json").read_text()


def test_formulas_in_tables_stay_text(tmp_path):
    save(Result(tables={"t": Table(("name", "value"), (("=1+1", -2.5),))}), tmp_path)
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1] == ["'=1+1", "-2.5"]


def test_another_analysis_in_the_same_folder_keeps_its_record(tmp_path):
    for analysis in ("mask", "segment", "segment"):
        save(Result(analysis=analysis), tmp_path)
    records = {file.name: json.loads(file.read_text())["analysis"] for file in tmp_path.iterdir()}
    assert records == {"result_mask.json": "mask", "result.json": "segment"}


def test_one_volume_is_saved_as_nifti_but_not_over_its_own_file(scan, tmp_path):
    save(scan, tmp_path / "copy.nii.gz")
    again = load(tmp_path / "copy.nii.gz")
    assert np.array_equal(again.data, scan.data) and again.grid.matches(scan.grid)
    with pytest.raises(InputError, match="overwritten"):
        save(scan, scan.source.path)
