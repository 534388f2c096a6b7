"""Finding and choosing series, and keeping the patient out of what is written."""

import json
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from pydicom.fileset import FileSet

import mrviewer
from mrviewer import InputError, load
from mrviewer.cli import main
from mrviewer.io.privacy.patients import patient_key, without_identifiers
from tests.dicoms import SECRETS, assert_same, scan, slices, store

FLAIR, T1, LATER, SERIES = scan(), scan(seed=1), scan(seed=2), scan((10, 8, 5, 4), seed=3)


@pytest.fixture
def study(tmp_path):
    """Two visits, mixed and nested among other files, in a folder named after the patient."""
    folder = tmp_path / "Zürcher Quilla@home"
    store(
        folder / "a/b",
        [*slices(FLAIR), *slices(T1, SeriesNumber=3, SeriesDescription="T1 Quilla MRN7734001")],
    )
    store(folder / "c", slices(LATER, start=datetime(2022, 5, 6), SeriesDescription="Ax FLAIR"))
    store(folder / "c", slices(SERIES, (0, 2, 5, 9), SeriesNumber=9, SeriesDescription="../perf<b>"))
    picture = slices(FLAIR, SeriesNumber=99, SeriesDescription="Screen save")[0]
    picture.set_pixel_data(np.zeros((4, 4, 3), np.uint8), "RGB", 8)
    store(folder, [picture])
    (folder / "notes.txt").write_text("not an image")
    (folder / "empty").touch()
    (folder / "a/loop").symlink_to(folder)
    return folder


def assert_anonymous(text):
    assert not [secret for secret in SECRETS if secret in text.casefold()]


@pytest.mark.parametrize(
    ("choice", "truth"),
    [
        ("3", T1),
        ("t1", T1),
        ("7.1", FLAIR),
        ("FLAIR, 2022", LATER),
        ("7,2021-03-04", FLAIR),
        ("perf", SERIES),
    ],
)
def test_a_series_is_chosen_by_number_words_or_date(study, choice, truth):
    assert_same(load(f"{study}@{choice}"), truth)


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ("", "4 series"),
        ("@flair", "2 series"),
        ("@7", "2 series"),
        ("@dwi", "no series matches"),
        ("@99", "colour"),
    ],
)
def test_an_open_choice_is_never_made_for_the_user(study, choice, words):
    with pytest.raises(InputError, match=words) as refusal:
        load(f"{study}{choice}")
    assert_anonymous(str(refusal.value).replace(str(study), ""))


def test_one_file_opens_its_whole_series_and_a_dicomdir_its_folder(tmp_path):
    files = FileSet()
    for image in slices(FLAIR, StudyID="1", AccessionNumber=""):
        files.add(image)
    files.write(tmp_path / "disc")
    files._stage["t"].cleanup()  # pydicom leaves its own temporary folder behind.
    assert_same(load(tmp_path / "disc/DICOMDIR"), FLAIR)
    store(tmp_path / "flat", slices(FLAIR))
    store(tmp_path / "flat", slices(T1, SeriesNumber=3))
    assert_same(load((tmp_path / "flat/IM7").rename(tmp_path / "flat/7.img")), T1)


def test_a_folder_without_dicom_says_what_to_do(tmp_path):
    (tmp_path / "t1.nii.gz").write_bytes(b"x")
    with pytest.raises(InputError, match=r"no DICOM images.*t1\.nii\.gz"):
        load(tmp_path)


def test_a_source_finds_its_series_after_a_move_and_notices_a_change(study, tmp_path):
    source = load(f"{study}@7.2").source
    moved = shutil.move(study / "c", tmp_path / "moved")
    for path in list(moved.iterdir()):
        path.rename(path.with_name(f"{path.name[::-1]}.dcm"))
    address = replace(source, path=tmp_path).address
    again = load(address).source
    assert (again.sha256, again.path) == (source.sha256, moved)
    again.files[0].write_bytes(again.files[0].read_bytes()[:-1] + b"\1")
    assert load(address).source.sha256 != source.sha256


def test_info_describes_every_series_and_names_the_patient_only_if_asked(study, capsys):
    assert main(["info", str(study)]) == 0
    text = capsys.readouterr().out
    for expected in ("@7.2  Ax FLAIR", "10×8×5×4", "1.5×2×4 mm", "4, at 0, 2, 5, 9 s", "0.03 s", "colour"):
        assert expected in text
    assert_anonymous(text)
    assert main(["info", f"{study}@3", "--identifiers"]) == 0
    assert "Zürcher^Quilla, MRN7734001, 19610419" in capsys.readouterr().out


def test_convert_keeps_values_geometry_and_timing_but_not_the_patient(study, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["convert", str(study), "-o", str(out)]) == 0
    printed = capsys.readouterr()
    assert "Screen save is left out" in printed.err
    truths = {"3_T1": T1, "7-1_t2_flair": FLAIR, "7-2_Ax_FLAIR": LATER, "9__perf_b": SERIES}
    assert {path.name for path in out.iterdir()} == {
        name + end for name in truths for end in (".nii.gz", ".json")
    }
    for name, truth in truths.items():
        assert_same(load(out / f"{name}.nii.gz"), truth)
        assert_anonymous((out / f"{name}.json").read_text() + printed.out + printed.err)
    before, after = load(f"{study}@9"), load(out / "9__perf_b.nii.gz")
    assert (after.timing.frame_times, after.timing.echo_time) == ((0, 2, 5, 9), 0.03)
    assert (after.acquisition.protocol, after.acquisition.time) == (
        before.acquisition.protocol,
        before.acquisition.time,
    )
    assert main(["convert", f"{study}@9", "-o", str(out), "--identifiers"]) == 0
    assert load(out / "9__perf_b.nii.gz").acquisition.patient == before.acquisition.patient


def test_convert_writes_nothing_if_a_series_fails_and_never_over_its_input(study, tmp_path, capsys):
    broken = slices(T1, SeriesNumber=4)[0]
    broken.compress("1.2.840.10008.1.2.4.80")
    broken.PixelData = broken.PixelData.replace(b"\xff\xd8", b"no")
    assert main(["convert", str(store(study, [broken])), "-o", str(tmp_path / "out")]) == 2
    assert "damaged" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main(["convert", f"{study}@3", "-o", str(tmp_path)]) == 0
    assert main(["convert", str(tmp_path / "3_T1.nii.gz"), "-o", str(tmp_path)]) == 2
    assert "overwritten" in capsys.readouterr().err


def test_an_analysis_takes_a_folder_records_no_identifier_and_refuses_two_patients(tmp_path):
    def p_map(name, **fields):
        fields |= {"RescaleSlope": 1 / 4096, "RescaleIntercept": 0}
        return store(tmp_path / f"Quilla {name}", slices(scan((20, 20, 10), seed=len(name)), **fields))

    one, same, other = p_map("a"), p_map("bb", SeriesNumber=8), p_map("ccc", PatientID="other")
    mrviewer.save(mrviewer.fuse([one, same], independent=True), tmp_path / "out")
    text = (tmp_path / "out/result.json").read_text()
    assert_anonymous(text)
    assert next(iter(json.loads(text)["inputs"].values()))[0]["name"] == "series 7 t2_flair"
    with pytest.raises(InputError, match="different patients"):
        mrviewer.fuse([one, other], independent=True)


def test_patients_are_told_apart_by_more_than_a_shared_id():
    assert patient_key("DOE^JANE^^", "12", "") == patient_key("Doe Jane", "12 ", "")
    assert patient_key("Doe^Jane", "12", "19610419") == patient_key("Roe^Jane", "12", "1961-04-19")
    assert patient_key("Doe^Jane", "anon", "") != patient_key("Roe^Jane", "anon", "")
    assert patient_key("Doe^Jane", "12", "19610419") != patient_key("Doe^Jane", "13", "19610419")
    assert patient_key("", "", "") == ""


def test_identifiers_are_cut_from_descriptions_but_not_from_inside_words():
    text = without_identifiers("flair_AIR_ann2 19.04.1961 x77123", "Air^Ann", "X77123", "19610419")
    assert text == "flair__2"
