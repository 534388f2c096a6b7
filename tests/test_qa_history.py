import csv
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader

import mrviewer
from mrviewer.algorithms.simulate.phantom import Phantom
from mrviewer.cli import main
from mrviewer.io.formats.qa_history import add_entry, read_history
from mrviewer.workspace.qa_site import QaSite
from tests import dicoms
from tests.scans import write

PHANTOM = Phantom(shape=(64, 64, 3), spacing=(3.8, 3.8, 5.0))
# Written by the first release. Never make it again: it shows that old histories still open.
FORMAT_1 = Path(__file__).with_name("qa_history_format1.sqlite")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for name, gain in (("a", 1), ("b", 1), ("dim", 0.9)):
        write(tmp_path / f"{name}.nii", replace(PHANTOM, gain=gain).scan(random).data, PHANTOM.grid.affine)
    return tmp_path


def run(line):
    return main(line.split())


def record(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_the_command_writes_its_table_and_records_a_scan_once(folder):
    assert run("qa a.nii b.nii -o out --note first --pdf") == 0
    assert record("out")["measures"]["snr"] == mrviewer.qa(["a.nii", "b.nii"]).measures["snr"].value
    with Path("out/qa.csv").open(encoding="utf-8") as file:
        ghosting = next(row for row in csv.DictReader(file) if row["measure"] == "ghosting")
    assert (ghosting["unit"], ghosting["status"], ghosting["fail_above"]) == ("%", "pass", "2.5")
    assert mrviewer.load("out/rois.nii.gz").data.max() == 4 and len(PdfReader("out/qa.pdf").pages) == 1
    for again in ("a.nii b.nii", "a.nii", "a.nii b.nii --limits out/limits.csv", "b.nii a.nii"):
        assert run(f"qa {again} -o again") == 0
    assert [entry.note for entry in QaSite().entries()] == ["first"]
    assert run("qa a.nii dim.nii -o failed --no-history") == 3 and Path("failed/qa.csv").exists()
    assert QaSite().entries()[0].status == "pass"


def test_only_a_named_scanner_has_a_baseline_and_the_result_says_so(folder, capsys):
    assert [run(f"qa {name}.nii -o out") for name in ("a", "dim")] == [0, 0]
    named = "--scanner East --history east.sqlite -o out"
    assert [run(f"qa {name}.nii {named}") for name in ("a", "dim")] == [0, 3]
    assert "The baseline is the median of 1" in capsys.readouterr().out and "past" in record("out")["inputs"]
    assert run(f"qa a.nii {named}") == 0

    dim = read_history(folder / "east.sqlite")[-1].scan
    assert run(f"qa-history --history east.sqlite --entry {dim} --note =repaired --new-baseline") == 0
    assert "New baseline. =repaired" in capsys.readouterr().out
    assert run(f"qa b.nii {named}") == 3
    assert run("qa-history east --history east.sqlite -o all.csv") == 0
    assert "'=repaired" in Path("all.csv").read_text(encoding="utf-8")
    assert run("qa b.nii --scanner East --past all.csv --no-history -o exported") == 3
    assert record("exported")["measures"] == record("out")["measures"]
    assert run("qa-history --history east.sqlite -o all.pdf") == 0
    (page,) = PdfReader("all.pdf").pages
    assert "=repaired" in page.extract_text() and "Baseline" in page.extract_text()
    assert run(f"qa-history --history east.sqlite --entry {dim} --remove") == 0
    assert run(f"qa-history --history east.sqlite --entry {dim} --remove") == 2


def test_the_first_format_still_opens_and_takes_more(folder):
    first, second = read_history(path := Path(shutil.copy(FORMAT_1, folder)))
    assert path.read_bytes() == FORMAT_1.read_bytes()
    assert (first.time, first.scanner, first.coil) == ("2024-01-08T07:30:00", "Example MR1", "Head")
    assert (second.note, second.new_baseline) == ("After the service", True)
    assert first.values["snr"] == pytest.approx(80, rel=0.05)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: add_entry(path, replace(first, scan=f"{n % 6}", time="2025-01-01")), range(12))
        )
    assert len(read_history(path)) == 8 and read_history(path)[:2] == [first, second]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "newer mrviewer"),
        ("PRAGMA application_id = 0", "not a QA history"),
        ("", "not a database"),
    ],
)
def test_a_history_that_cannot_be_used_is_refused_by_name_and_left_alone(folder, capsys, statement, cause):
    path = Path(shutil.copy(FORMAT_1 if statement else "a.nii", "ours.sqlite"))
    if statement:
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    before = path.read_bytes()
    assert run("qa a.nii --history ours.sqlite -o out") == 2
    message = capsys.readouterr().err
    assert "ours.sqlite" in message and cause in message
    assert path.read_bytes() == before and not Path("out").exists()


def test_a_folder_with_a_repeated_series_is_a_pair(folder, capsys):
    def add(number, description):
        scan, start = PHANTOM.scan(np.random.default_rng(number)), datetime(2024, 1, 1, 8, number)
        dicoms.store(
            folder / "study",
            dicoms.slices(scan, start=start, SeriesNumber=number, SeriesDescription=description),
        )

    add(1, "Survey")
    add(2, "SE")
    assert run("qa study -o out") == 2 and "2 series to choose from" in capsys.readouterr().err
    add(3, "SE")
    assert run("qa study -o out") == 0
    assert [each["name"] for each in record("out")["inputs"]["scans"]] == ["series 2 SE", "series 3 SE"]


@pytest.mark.parametrize(
    ("name", "method"), [("phantom-pd-t2", "snr_image"), ("philips-4d", "snr_difference")]
)
def test_the_public_phantoms_run_with_no_options(data, tmp_path, name, method):
    assert main(["qa", str(data / "dicom" / name), "-o", str(tmp_path)]) == 0
    measures = record(tmp_path)["measures"]
    assert measures["snr"] == measures[method] > 100 and 80 < measures["uniformity"] < 100
    assert "snr_air" not in measures
    assert mrviewer.qa(data / "dicom" / name).measures["snr"].value == measures["snr"]
