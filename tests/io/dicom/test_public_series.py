"""Real scanners' series against the references that come with them."""

import json

import nibabel as nib
import numpy as np
import pydicom
import pytest

from mrviewer import load
from mrviewer.io.images import load_all
from tests.dicoms import assert_same, by_dcm2niix, store

SETS = (
    "enhanced",
    "ge-siemens-multiecho",
    "phantom-pd-t2",
    "philips-4d",
    "siemens-mosaic",
    "transfer-syntaxes",
)


@pytest.mark.parametrize("name", SETS)
def test_every_series_matches_its_reference(data, name):
    found = {
        (volume.acquisition.protocol["SeriesNumber"], volume.timing.echo_time): volume
        for volume in load_all(data / "dicom" / name / "In")
    }
    references = sorted((data / "dicom" / name / "Ref").glob("*.nii"))
    assert len(found) == len(references) > 0
    for path in references:
        image, fields = nib.load(path), json.loads(path.with_suffix(".json").read_text())
        volume = found[fields["SeriesNumber"], fields.get("EchoTime")]
        np.testing.assert_allclose(volume.data, image.get_fdata(), rtol=1e-6)
        np.testing.assert_allclose(volume.grid.affine, image.affine, atol=1e-3)
        if volume.frames > 1:
            assert volume.timing.frame_times == pytest.approx(
                fields["RepetitionTime"] * np.arange(volume.frames)
            )
        protocol = volume.acquisition.protocol
        shared = (set(protocol) & set(fields)) - {"ImageType"}
        assert shared >= {"Manufacturer", "ManufacturersModelName", "RepetitionTime", "FlipAngle", "Modality"}
        for key in shared:
            assert protocol[key] == (
                fields[key] if type(fields[key]) is str else pytest.approx(fields[key], 1e-5)
            )
        assert volume.warnings == ()


def test_diffusion_mosaics_are_read_directly_as_dcm2niix_reads_them(data, tmp_path, monkeypatch):
    images = [pydicom.dcmread(path) for path in (data / "dicom/siemens-mosaic/In").glob("*/ax/axasc35/MR*")]
    for image in images:
        image.ImageType.insert(2, "DIFFUSION")
    (converted,) = by_dcm2niix(folder := store(tmp_path / "in", images), tmp_path / "out")
    monkeypatch.delattr("mrviewer.io.dicom.series.convert")
    assert converted.frames > 1
    assert_same(load(folder), converted)


@pytest.mark.parametrize("plane", ["ax/axasc35", "cor", "sag"])
def test_a_mosaic_without_its_private_header_keeps_its_sides_and_says_it_guessed(data, tmp_path, plane):
    folder = data / "dicom/siemens-mosaic/In/Orientation" / plane
    images = [pydicom.dcmread(path) for path in folder.rglob("MR*")]
    for image in images:
        del image[0x00291010]
    volume = load(store(tmp_path, images))
    assert_same(volume, load(folder))
    assert "guess" in volume.warnings[0]
