"""Exported DICOM, read back by dcm2niix, lands on the source scan."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest

import mrviewer
from mrviewer import InputError, Result, Task, Volume, load
from mrviewer.cli import main
from mrviewer.io.dicom.export import export_dicom
from tests.dicoms import IDENTIFIERS, assert_same, by_dcm2niix, enhanced, scan, slices, store


def maps_on(source):
    data = source.frame(0)
    high = np.percentile(data, [60, 90])
    return {
        "flow": Volume(
            np.where(data > high[0], data / 7, np.nan), source.grid, "Flöw\\", "parameter", "ml/100 g"
        ),
        "labels": Volume(np.digitize(data, high), source.grid, "Tissues", "labels", labels={2: "Bright"}),
    }


def assert_lands(source, tmp_path):
    maps = maps_on(source)
    turned = {key: volume.canonical() for key, volume in maps.items()}
    assert export_dicom(turned, source, tmp_path / "out", Task()) == []
    for key, volume in maps.items():
        (back,) = by_dcm2niix(tmp_path / f"out/{key}.dcm", tmp_path / key)
        assert_same(*(replace(each, data=np.nan_to_num(each.data)) for each in (back, volume)))
        assert_same(load(tmp_path / f"out/{key}.dcm"), volume)


@pytest.mark.parametrize(
    ("turn", "shape", "as_frames"),
    [((10, -20, 30), (10, 8, 5), False), ((90, 5, 80), (9, 7, 4, 2), True), ((180, 0, 0), (10, 8, 2), False)],
)
def test_maps_land_on_made_up_series(tmp_path, turn, shape, as_frames):
    images = slices(scan(shape, turn))
    assert_lands(load(store(tmp_path / "in", [enhanced(images)] if as_frames else images)), tmp_path)


@pytest.mark.parametrize(
    "address", ["enhanced", "siemens-mosaic@sag", "siemens-mosaic@cor", "phantom-pd-t2@e2", "philips-4d"]
)
def test_maps_land_on_real_series(data, tmp_path, address):
    assert_lands(load(data / "dicom" / address), tmp_path)


def test_the_series_are_new_derived_for_research_and_of_the_same_study(tmp_path):
    images = slices(scan())
    source, picture = load(store(tmp_path / "in", images)), np.arange(189, dtype=np.uint8).reshape(7, 9, 3)
    empty, elsewhere = replace(source, data=source.data * 0, kind="labels"), scan(turn=(0, 0, 0))
    maps = maps_on(source) | {"none": empty, "far": elsewhere}
    left_out = export_dicom(maps, source, tmp_path / "out", Task(), {"Finding 1": picture})
    assert left_out == ["none is left out: it is empty.", "far is left out: it is not on the scan's grid."]
    written = {path.stem: pydicom.dcmread(path) for path in (tmp_path / "out").iterdir()}
    assert len({each.SeriesInstanceUID for each in (*written.values(), images[0])}) == 4
    for each in written.values():
        assert (each.StudyInstanceUID, each.PatientName) == (
            images[0].StudyInstanceUID,
            IDENTIFIERS["PatientName"],
        )
        assert (each.ImageType[0], each.ContentQualification) == ("DERIVED", "RESEARCH")
        assert each.SeriesDescription.startswith("RESEARCH ONLY")
    assert written["flow"].FrameOfReferenceUID == images[0].FrameOfReferenceUID
    assert [each.SegmentLabel for each in written["labels"].SegmentSequence][-2:] == ["Tissues 1", "Bright"]
    np.testing.assert_array_equal(written["key_image_1"].pixel_array, picture)


def test_one_slice_keeps_its_thickness(tmp_path):
    source = load(store(tmp_path / "in", slices(scan((10, 8, 1)))))
    export_dicom({"copy": source}, source, tmp_path / "out", Task())
    assert_same(load(tmp_path / "out"), source)


def test_a_scan_from_nifti_has_no_study(tmp_path):
    with pytest.raises(InputError, match="not read from DICOM"):
        export_dicom({}, scan(), tmp_path, Task())


def test_the_command_finds_the_source_series_and_refuses_another_patients(tmp_path, capsys):
    shape = (20, 20, 10)
    store(tmp_path / "in", [*slices(scan(shape)), *slices(scan(shape, seed=1), SeriesNumber=8)])
    store(tmp_path / "other", slices(scan(shape, seed=2), PatientID="other"))
    source = load(tmp_path / "in@8")
    result = Result(maps_on(source), analysis="segment", inputs={"scans": (source,)})
    mrviewer.save(result, tmp_path / "results")
    command = ["export-dicom", str(tmp_path / "results"), "-o", str(tmp_path / "out")]
    assert main([*command, str(tmp_path / "other")]) == 2
    assert "made from series 8" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main([*command, str(tmp_path / "in")]) == 0
    referenced = pydicom.dcmread(tmp_path / "out/labels.dcm").ReferencedSeriesSequence[0].SeriesInstanceUID
    assert referenced == pydicom.dcmread(source.source.files[0]).SeriesInstanceUID
    assert pydicom.dcmread(tmp_path / "out/key_image_1.dcm").pixel_array.std() > 10
