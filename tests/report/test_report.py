import base64
import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from mrviewer import Grid, InputError, Result, Table, Volume, load, save
from mrviewer.cli import main
from mrviewer.core.about import VERSION
from mrviewer.core.chart import Chart, Series
from mrviewer.io.results.reading import read_results
from mrviewer.io.results.writing import Saved
from mrviewer.report.blocks import Text
from mrviewer.report.document import write_blocks, write_report
from mrviewer.report.fonts import runs
from mrviewer.report.key_images import KeyImages, key_pictures, thumbnail
from tests.workspace.example import build, change_between, write_scans
from tests.workspace.test_saving import save as save_workspace

MARKUP = '<b>x</b><img src="a.png"/>&amp;{{7*7}}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.links = "", set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data} "


def text_of(path):
    if path.suffix == ".pdf":
        return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
    page = Page(path)
    drawings = [base64.b64decode(link.split(",")[1]) for link in page.links if "svg" in link[:20]]
    return " ".join(
        [*page.text.split(), *(t for svg in drawings for t in ElementTree.fromstring(svg).itertext())]
    )


@pytest.fixture
def paths(tmp_path):
    return write_scans(tmp_path / "Smith_John", "Smith_John_")


@pytest.fixture
def change(paths):
    return change_between(*map(load, paths))


@pytest.fixture(params=["html", "pdf"])
def out(request, tmp_path):
    return tmp_path / f"report.{request.param}"


def test_a_workspace_gives_findings_verdicts_and_the_record(paths, tmp_path, out):
    workspace = save_workspace(build(paths), tmp_path / "work.mrviewer")
    assert main(["report", str(workspace), "-o", str(out)]) == 0
    text = text_of(out)
    wanted = ("Finding 1: right, brighter", "Marked real", "is noisy", "Self-test", "Trend", "neighbours 3d")
    assert not [each for each in (*wanted, "Painted", VERSION, "not a medical device") if each not in text]
    assert load(paths[0]).source.sha256 in text and "Smith" not in text and "Stale" not in text
    paths[1].unlink()
    write_report(workspace, out)
    assert "after.nii.gz is missing" in text_of(out) and "Verdicts: 1 real" in text_of(out)
    assert "Before After" in text and "Before After" not in text_of(out)


def test_a_folder_reports_as_its_result_does_without_the_scans_or_qt(change, tmp_path):
    write_report(change, direct := tmp_path / "direct.html")
    save(change, tmp_path / "out")
    shutil.rmtree(tmp_path / "Smith_John")
    code = "import sys, mrviewer.cli; mrviewer.cli.main(sys.argv[1:]); assert 'PyQt6' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", code, "report", tmp_path / "out", "-o", tmp_path / "a.html"], check=True
    )
    assert text_of(tmp_path / "a.html") == text_of(direct)
    page = Page(tmp_path / "a.html")
    assert len(page.links) == len(Page(direct).links) > 8 and all(
        each.startswith("data:") for each in page.links
    )
    assert not [file for file in (tmp_path / "out").iterdir() if b"Smith" in file.read_bytes()]


def test_folders_are_numbered_unless_their_names_are_asked_for(change, tmp_path):
    for name in ("Doe_Jane/subtract", "Roe_Rita/subtract"):
        save(change, tmp_path / "batch" / name)
    (tmp_path / "batch/Roe_Rita/subtract/result.json").write_text("{")
    write_report(tmp_path / "batch", out := tmp_path / "all.html")
    text = text_of(out)
    assert "Folder 1: Subtract" in text and "is damaged" in text and not re.search("Doe|Roe", text)
    assert (
        main(["report", str(tmp_path / "batch"), "-o", str(out), "--folder-names", "--title", "Trial"]) == 0
    )
    assert "Doe_Jane/subtract" in text_of(out) and "Trial" in text_of(out)


def test_a_folder_of_the_first_release_and_one_with_files_gone(change, tmp_path, out):
    save(replace(change, charts={}), folder := tmp_path / "old")
    record = json.loads((folder / "result.json").read_text())
    (folder / record["backdrop"]).unlink()
    (folder / "evidence.nii.gz").unlink()
    old = {
        key: value for key, value in record.items() if key not in ("labels", "tables", "failed", "backdrop")
    }
    (folder / "result.json").write_text(json.dumps(old))
    write_report(folder, out)
    assert "Finding 1: right" in text_of(out) and "evidence.nii.gz is missing" in text_of(out)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("flip", [1, -1])
def test_the_patients_right_is_on_the_left_in_any_stored_order(change, tmp_path, order, flip):
    def stored(volume):
        box = (slice(None, None, flip),) * 3
        data = volume.data.transpose(order)
        grid = Grid(data.shape, volume.grid.affine[:, [*order, 3]]).cropped(box)
        return replace(volume, data=data[box], grid=grid)

    maps = {key: stored(volume) for key, volume in change.maps.items()}
    save(replace(change, maps=maps, inputs={"after": (stored(change.inputs["after"][0]),)}), tmp_path / "out")
    (figure,) = KeyImages(*read_results(tmp_path / "out")).findings()
    whole, before, after, evidence = (
        np.asarray(Image.open(io.BytesIO(each.png)).convert("RGB")).astype(int) for each in figure.pictures
    )
    rows, columns = np.nonzero(whole[25:255, 25:255].min(axis=-1) > 245)
    assert columns.mean() + 25 < 100 and rows.mean() + 25 < 120  # Right and to the front.
    assert [each.caption for each in figure.pictures[1:3]] == ["Before", "After"]
    assert after[140, 140, 0] > before[140, 140, 0] + 50 and np.ptp(evidence[140, 140]) > 100


def test_markup_and_any_script_stay_text(change, out):
    words = ("Ωμέγα", "Иванова", "Łódź", "脳", "MARK" + MARKUP)
    maps = change.maps | {"extra": replace(change.maps["findings"], name=MARKUP, labels={1: MARKUP})}
    chart = Chart(MARKUP, "Время", "y\x00", (Series(MARKUP, (0,), (1,)), Series("b", (), ())), (MARKUP,))
    table = Table((MARKUP, "=1+1"), (("Ψ" * 5000, 1.0),))
    result = replace(change, maps=maps, notes=words, tables={"t": table}, charts={"c": chart})
    write_report(result, out, title=MARKUP)
    text = text_of(out)
    assert not [word for word in (*words, "Время", "=1+1") if word not in text]
    assert out.suffix == ".pdf" or ("b" not in Page(out).tags and "a.png" not in Page(out).links)


def test_right_to_left_text_is_joined_and_turned():
    assert "".join(part for _, part in runs("ROI שלום 2")) == "ROI םולש 2"
    assert "".join(part for _, part in runs("مخ")) == "\ufea6\ufee3"


def test_awkward_results(out):
    grid = Grid((1, 9, 7), np.diag([5.0, 1, 1, 1]))
    values = {"nan": np.nan, "zero": 0, "huge": 1e30, "inf": np.inf}
    kinds = ("scan", "fraction", "p", "signed", "parameter")
    maps = {
        f"{k}_{n}": Volume(np.full(grid.shape, v, np.float32), grid, n, k)
        for n, v in values.items()
        for k in kinds
    }
    wide = Table(tuple(f"column_{n}" for n in range(30)), tuple((1234.5,) * 30 for _ in range(130)))
    flat = Chart(
        "Flat", "x", "y", tuple(Series(s, (1, 2), (np.nan, 5), s) for s in ("bars", "joined", "backdrop"))
    )
    write_report(
        Result(maps, tables={"wide": wide, "none": Table(("a",), ())}, charts={"c": flat}, failed=True), out
    )
    assert not [each for each in ("Failed", "first 60 of 130 rows", "29") if each not in text_of(out)]


def test_one_wide_row_is_set_on_its_side_and_unset_parameters_are_left_out(out):
    case = Table(("case", *(f"box_{n}_ml" for n in range(14))), (("a", *range(100, 114)),))
    write_report(Result(tables={"case": case}, parameters={"mask": None, "age": 0, "aligned": False}), out)
    assert "box 11 (ml) 111" in text_of(out) and "Parameters: age 0; aligned no." in text_of(out)


def test_the_backdrop_is_the_scan_near_the_maps_and_black_far_from_them(tmp_path):
    grid, spot = Grid((60, 50, 40), np.eye(4)), np.zeros((60, 50, 40), np.uint8)
    spot[6:21, 9:24, 12:27] = 1
    scan = Volume(np.full(grid.shape, 7, np.float32), grid)
    save(Result({"mask": Volume(spot, grid, kind="labels")}, inputs={"scan": (scan,)}), tmp_path)
    grey = read_results(tmp_path)[0].backdrop.data
    assert grey[spot > 0].min() >= 254 and not grey[32:].any() and not grey[:, 35:].any()


def test_pictures_for_other_uses(change):
    assert Image.open(io.BytesIO(thumbnail(Saved.of(change)))).width == 480
    assert thumbnail(Saved.of(Result())) is None
    assert [title[:9] for title in key_pictures(Saved.of(change))] == ["Findings,", "Finding 1"]


def test_one_page(tmp_path):
    for one_page, pages in ((False, 2), (True, 1)):
        write_blocks("QA", [Text(f"Line {n}") for n in range(70)], tmp_path / "qa.pdf", one_page=one_page)
        assert len(PdfReader(tmp_path / "qa.pdf").pages) == pages and "Line 69" in text_of(
            tmp_path / "qa.pdf"
        )


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [(".", "a.pdf", "no result.json"), ("gone", "a.pdf", "No such file"), (".", "a.docx", "must end in")],
)
def test_bad_requests_leave_nothing(tmp_path, source, name, cause):
    with pytest.raises(InputError, match=cause):
        write_report(tmp_path / source, tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())


def test_a_planted_lesion_is_called_so_and_other_subjects_are_left_out(change, tmp_path):
    maps = change.maps | {"planted": change.inputs["after"][0]}
    tables = change.tables | {"held_out": Table(("subject",), (("Someone else",),))}
    write_report(replace(change, maps=maps, tables=tables), out := tmp_path / "a.html")
    assert "with a planted lesion" in text_of(out) and "Someone else" not in text_of(out)
