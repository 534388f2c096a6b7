import gzip
import json
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mrviewer
from mrviewer import Task, load
from mrviewer.cli import main
from mrviewer.core.harmless_names import harmless_part
from mrviewer.workspace.contents import Contents
from mrviewer.workspace.display import default_display
from mrviewer.workspace.locating import put_back
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.opening import open_workspace
from mrviewer.workspace.saving import save_workspace
from tests.scans import write

SECRETS = ("Quux", "Zebé", "Zeb\\u", "19570312", "4711083", "03-12")
STEMS = ("Quux_Zebédée_19570312_t1", "p 4711083 1957-03-12")


def p_map(path, seed=0):
    """With zeros, which a warning names the map for, and a broken sidecar, which another does."""
    values = np.random.default_rng(seed).random((16, 16, 12))
    values[4:6, 4:6, 4:6] = 0
    path.with_suffix(".json").write_text("{")
    return write(path, values)


def contents_of(file):
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return archive.read("workspace.json")
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


def assert_anonymous(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        if file.suffix == ".html":  # Its pictures' base 64 could spell anything.
            text = b"".join(word for word in file.read_bytes().split(b'"') if not word.startswith(b"data:"))
        else:
            text = contents_of(file)
        assert not [word for word in SECRETS if word.encode() in text + bytes(file.relative_to(folder))], file


@pytest.mark.parametrize(
    "name",
    [
        *("t1", "sub-01_ses-2_FLAIR", "sub-0123_acq-mprage_T1w", "flair_before", "visit2_FLAIR", "a", "07"),
        *("AxT2Flair", "T1_post", "avg152T1_LR", "p_neighbours", "t1_mprage_sag_p2_iso_0.9mm"),
    ],
)
def test_an_ordinary_name_is_harmless(name):
    assert harmless_part(name) == name


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        *((f"{who}_t1", "t1") for who in ("Smith_J", "O'Neil", "White^Ann", "JS", "王", "Mu\u0308ller")),
        *((f"t1_{when}", "t1") for when in ("20210304", "2021-03-04", "4.3.21", "4_Mar_21", "12-345-678")),
        ("SmithFLAIR", ""),
        ("sub-4711083_ses-20210304_T1w", "sub-ses-T1w"),
    ],
)
def test_a_name_number_or_date_is_not(name, kept):
    assert harmless_part(name) == kept


@given(st.dates(), st.sampled_from(["%Y%m%d", "%d.%m.%y", "%m-%d-%Y", "%d%b%y", "%d %B %Y"]))
def test_no_spelling_of_a_date_is_kept(date, spelling):
    assert harmless_part(f"flair_{date:{spelling}}_after") == "flair_after"


def test_no_byte_of_a_result_report_or_batch_holds_a_files_name(tmp_path):
    first, second = (p_map(tmp_path / f"{stem}.nii", seed) for seed, stem in enumerate(STEMS))
    out = tmp_path / "out"
    assert main(["fuse", str(first), str(second), "-o", str(out / "fuse")]) == 0
    record = json.loads((out / "fuse/result.json").read_text())
    marks = [f"[hidden {load(path).source.sha256[:6]}]" for path in (first, second)]
    assert [each["name"] for each in record["inputs"]["maps"]] == [f"{marks[0]}_t1.nii", f"{marks[1]}.nii"]
    assert sum(f"{marks[0]}_t1" in warning for warning in record["warnings"]) == 2
    mrviewer.write_report(mrviewer.fuse([first, second]), out / "report.html")
    (tmp_path / "Quux_2.nii").write_bytes(b"damaged" * 100)
    rows = f"subject,file\ns1,{STEMS[0]}\ns2,Quux_2\n"
    (tmp_path / "cohort.csv").write_text(rows, encoding="utf-8")
    (tmp_path / "recipe.toml").write_text(
        f'[[step]]\ncommand = "fuse"\nmaps = ["{{file}}.nii", "{second.name}"]'
    )
    summary = mrviewer.run_batch(tmp_path / "cohort.csv", tmp_path / "recipe.toml", out / "batch")
    assert summary.texts("status") == ["done", "failed"]
    assert_anonymous(out)


def test_a_document_keeps_its_numbers_and_loses_the_name_however_it_spells_it(tmp_path):
    scans = tuple(load(p_map(tmp_path / f"{stem}.nii", len(stem))) for stem in ("Zebédée", "4711"))
    text = json.dumps({"contrasts": [scan.name for scan in scans], "means": [0.4711, 4711.5]})
    mrviewer.save(mrviewer.Result(documents={"model.json": text}, inputs={"scans": scans}), tmp_path / "out")
    model = json.loads((tmp_path / "out/model.json").read_text())
    assert model["means"] == [0.4711, 4711.5]
    assert model["contrasts"] == [f"[hidden {scan.source.sha256[:6]}]" for scan in scans]


def test_a_maps_labels_lose_the_name_whatever_the_maps_key(tmp_path):
    scan = load(p_map(tmp_path / f"{STEMS[0]}.nii"))
    drawn = mrviewer.Volume(scan.data > 0.5, scan.grid, scan.name, "labels", labels={1: scan.name})
    mrviewer.save(mrviewer.Result({"outline": drawn}, inputs={"scan": (scan,)}), tmp_path / "out")
    assert_anonymous(tmp_path / "out")


def test_a_class_that_shares_its_tables_name_is_kept(tmp_path):
    rows = "".join(f"{'Pick' if row % 2 else 'normal'},{row % 2 + row / 50}\n" for row in range(20))
    (tmp_path / "Pick.csv").write_text(f"group,x\n{rows}")
    mrviewer.save(mrviewer.classify(tmp_path / "Pick.csv", label="group", features=["x"]), tmp_path / "out")
    assert "Pick" in (tmp_path / "out/confusion.csv").read_text()


def test_an_identifier_in_the_sidecar_goes_even_if_it_looks_harmless(tmp_path):
    path = p_map(tmp_path / "007_t1.nii")
    path.with_suffix(".json").write_text('{"PatientID": "007"}')
    mrviewer.save(mrviewer.Result(inputs={"scan": (scan := load(path),)}), tmp_path / "out")
    (named,) = json.loads((tmp_path / "out/result.json").read_text())["inputs"]["scan"]
    assert named["name"] == f"[hidden {scan.source.sha256[:6]}]_t1.nii"


@pytest.mark.parametrize("stem", [STEMS[0], "grid", "layer", "Grey"])
def test_a_workspace_hides_the_name_opens_without_the_file_and_shows_it_once_found(tmp_path, stem):
    scan, workspace, path = load(p_map(tmp_path / f"{stem}.nii")), Workspace(), tmp_path / "out/a.mrviewer"
    workspace.add(scan, default_display(scan))
    save_workspace(Contents.of(workspace), path, Task())
    assert open_workspace(path, Task()).contents.layers[0].name == stem
    moved = shutil.move(scan.source.path, tmp_path / f"{stem}.nii.moved")
    open_workspace(path, Task()).contents.put_into(workspace)
    mrviewer.write_report(path, tmp_path / "out/report.html")
    assert_anonymous(tmp_path / "out")
    put_back(workspace, workspace.layers[0].volume, load(shutil.move(moved, scan.source.path)))
    assert workspace.layers[0].name == stem
