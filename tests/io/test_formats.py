"""One contract for every format, and the public files against their twins."""

import json
import struct
import zlib
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import psutil
import pytest
import SimpleITK as sitk
from PIL import Image

from mrviewer import Cancelled, InputError, Task, load
from mrviewer.cli import main
from mrviewer.io.images import load_all
from tests.dicoms import assert_same, scan, slices, store
from tests.scans import write

TRUTH = scan((20, 16, 9))
NAMES = (
    "a.nii",
    "a.nii.gz",
    "a.hdr",
    "a.mgz",
    "a.mgh",
    "a.nrrd",
    "z.nrrd",
    "a.nhdr",
    "a.mha",
    "z.mha",
    "a.mhd",
)
REFUSED = {
    "complex.nii.gz": "complex",
    "itkBrainSliceComplex.mha": "complex",
    "ct_perfusion.nii.gz": "colours",
    ".raw": "header that names this file",
    ".zraw": "header that names this file",
    "LICENSE": "not an image",
    "COPYING": "not an image",
}


def written(folder, name):
    """Through each format's own library, which places the image by itself."""
    path = folder / name
    if name == "dicom":
        return store(path, slices(TRUTH))
    if name.endswith(("nrrd", "nhdr", "mha", "mhd")):
        sitk.WriteImage(sitk.ReadImage(written(folder, "source.nii")), path, useCompression=name[0] == "z")
    else:
        nib.save(nib.Nifti1Image(TRUTH.data, TRUTH.grid.affine), path)
    return path


@pytest.mark.parametrize("name", [*NAMES, "dicom"])
def test_every_format_opens_converts_and_checks_memory(tmp_path, monkeypatch, name):
    path = written(tmp_path, name)
    volume = load(path)
    assert_same(volume, TRUTH)
    assert volume.warnings == () and volume.data.dtype == np.float32
    assert load(volume.source.address).source == volume.source
    assert main(["info", str(path)]) == main(["convert", str(path), "-o", str(tmp_path / "out")]) == 0
    assert_same(load(next((tmp_path / "out").glob("*.nii.gz"))), TRUTH)
    task = Task()
    task.cancel()
    with pytest.raises(Cancelled):
        load(path, task)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(InputError, match="GB of memory"):
        load(path)


@pytest.mark.parametrize("share", [0.002, 0.6])
@pytest.mark.parametrize("name", NAMES)
def test_a_truncated_file_gets_one_message_and_nothing_else(tmp_path, capfd, name, share):
    path = written(tmp_path, name)
    capfd.readouterr()
    holder = max((path, *load(path).source.files), key=lambda each: each.stat().st_size)
    holder.write_bytes(holder.read_bytes()[: int(share * holder.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        load(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.hdr", "a.nhdr", "a.mhd"])
def test_a_header_and_its_data_are_checked_and_missed_together(tmp_path, name):
    path = written(tmp_path, name)
    before = load(path).source
    (other,) = before.files
    other.write_bytes(other.read_bytes()[::-1])
    assert load(path).source.sha256 != before.sha256
    other.unlink()
    with pytest.raises(InputError, match=f"other half, {other.name}, is missing"):
        load(path)


def png_header(side):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(("side", "words"), [(30_000, "past the limit"), (1500, "truncated")])
def test_a_small_file_that_claims_a_huge_image_is_refused(tmp_path, side, words):
    sizes = f"{side} {side} {side}"
    nrrd = f"NRRD0004\ntype: short\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: gzip\n\nx"
    meta = f"NDims = 3\nDimSize = {sizes}\nElementType = MET_SHORT\nElementDataFile = LOCAL\nx"
    files = {
        "a.nrrd": nrrd.encode(),
        "a.mha": meta.encode(),
        "a.mgh": struct.pack(">6i", 1, side, side, side, 1, 3).ljust(400, b"\0"),
        "a.png": png_header(side),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=words):
            load(tmp_path / name)


@pytest.mark.parametrize("as_vectors", [False, True])
def test_a_nrrd_series_has_its_frames_last(tmp_path, as_vectors):
    data = scan((6, 5, 4, 7)).data
    stored = data.transpose(2, 1, 0, 3) if as_vectors else data.T
    sitk.WriteImage(sitk.GetImageFromArray(stored, isVector=as_vectors), tmp_path / "a.nrrd")
    np.testing.assert_array_equal(load(tmp_path / "a.nrrd").data, data)


def test_analyze_says_that_its_sides_are_a_guess_even_after_conversion(tmp_path):
    nib.AnalyzeImage(TRUTH.data, np.diag([-1.5, 2, 4, 1])).to_filename(tmp_path / "a.img")
    assert main(["convert", str(tmp_path / "a.img"), "-o", str(tmp_path / "out")]) == 0
    for volume in (load(tmp_path / "a.hdr"), load(tmp_path / "out/a.nii.gz")):
        np.testing.assert_array_equal(volume.data, TRUTH.data)
        assert (
            volume.grid.spacing.tolist() == [1.5, 2, 4] and "left and right are a guess" in volume.warnings[0]
        )


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "L"), ("a.png", "RGB"), ("a.png", "I;16"), ("a.TIF", "F")]
)
def test_a_picture_is_a_slice_with_its_top_left_at_the_right_front(tmp_path, name, mode):
    rows = np.arange(12, dtype=np.uint8).reshape(3, 4)
    Image.fromarray(rows).convert(mode).save(tmp_path / name)
    volume = load(tmp_path / name)
    np.testing.assert_array_equal(volume.canonical().data[::-1, ::-1, 0].T, rows)
    assert "no position" in volume.warnings[0]


def test_a_colour_picture_is_refused(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png")
    with pytest.raises(InputError, match="colours"):
        load(tmp_path / "a.png")


@pytest.mark.parametrize("stored", [np.uint8, np.int16, np.float32])
def test_labels_nudged_by_scaling_are_still_labels(tmp_path, stored):
    labels = np.rint(TRUTH.data / 600)
    nib.save(nib.Nifti1Image(labels * 0.9999, np.eye(4), dtype=stored), tmp_path / "a.nii")
    volume = load(tmp_path / "a.nii")
    assert volume.kind == "labels"
    np.testing.assert_array_equal(volume.data, labels)


@pytest.mark.parametrize("levels", [(0.001, 0.999), (0, 1e-9), (0, 0.001, 0.999), (0, 0.5), (np.nan, 0.999)])
def test_values_that_only_lie_near_whole_numbers_are_left_alone(tmp_path, levels):
    data = np.resize(np.array(levels, np.float32), (4, 5, 6))
    np.testing.assert_array_equal(load(write(tmp_path / "a.nii", data)).data, data)


def test_a_sidecar_inherits_from_its_dataset_and_keeps_only_the_protocol(tmp_path):
    folder = tmp_path / "sub-01/perf"
    folder.mkdir(parents=True)
    sidecars = {
        "dataset_description.json": {},
        "task-a_dsc.json": {"EchoTime": 0.03, "RepetitionTime": 9, "Manufacturer": "GE"},
        "task-b_dsc.json": {"FlipAngle": 10},
        "sub-01/perf/sub-01_task-a_dsc.json": {
            "RepetitionTime": 2,
            "PatientName": "Doe",
            "ImageComments": "Doe",
        },
    }
    for name, fields in sidecars.items():
        (tmp_path / name).write_text(json.dumps(fields))
    volume = load(write(folder / "sub-01_task-a_dsc.nii", np.ones((2, 2, 2, 3))))
    assert volume.acquisition.protocol == {"EchoTime": 0.03, "RepetitionTime": 2, "Manufacturer": "GE"}
    assert volume.timing.frame_times == (0, 2, 4) and volume.acquisition.patient


@pytest.mark.parametrize(
    ("fields", "times", "warnings"),
    [
        ({"FrameTimesStart": [5, 15, 45]}, (0, 10, 40), 0),
        ({"VolumeTiming": [0, 1], "RepetitionTime": 2}, (0, 2, 4), 1),
        ({"RepetitionTime": 0.005}, None, 0),
    ],
)
def test_a_sidecars_frame_times_must_fit_the_series(tmp_path, fields, times, warnings):
    (tmp_path / "a.json").write_text(json.dumps(fields))
    volume = load(write(tmp_path / "a.nii", np.ones((2, 2, 2, 3))))
    assert (volume.timing.frame_times, len(volume.warnings)) == (times, warnings)


def test_every_public_file_opens_as_its_library_reads_it_or_is_refused_with_the_reason(data):
    files = [path for path in (data / "formats").glob("[mn]*/*") if ".nii" not in path.name]
    assert len(files) > 30
    for path in files:
        if reason := REFUSED.get(path.name) or REFUSED.get(path.suffix):
            with pytest.raises(InputError, match=reason):
                load(path)
        elif path.suffix in (".mha", ".mhd", ".nrrd", ".nhdr"):
            image, volume = sitk.ReadImage(path), load(path)
            np.testing.assert_array_equal(volume.data.squeeze(), sitk.GetArrayFromImage(image).T)
            place = image.TransformIndexToPhysicalPoint((7, 9, 0)[: image.GetDimension()])
            np.testing.assert_allclose(volume.grid.to_world((7, 9, 0))[:2], np.negative(place[:2]), atol=1e-4)
        elif path.suffix in (".mnc", ".HEAD", ".hdr"):
            image, volume = nib.load(path), load(path)
            values = np.moveaxis(image.get_fdata(), 0, -1) if "_4d.mnc" in path.name else image.get_fdata()
            np.testing.assert_allclose(volume.data, values.reshape(volume.data.shape), rtol=1e-6)
            np.testing.assert_allclose(volume.grid.affine, image.affine)
        else:
            assert np.ptp(load(path).data) > 0


@pytest.mark.parametrize(
    ("one", "twin"),
    [
        ("mixed/FLAIR.nrrd", "mixed/FLAIR.nii.gz"),
        ("mixed/avg152T1_RL_nifti.nii.gz", "nifti/avg152T1_LR_nifti.nii.gz"),
        ("nifti/big.nii.gz", "nifti/little.nii.gz"),
        ("nifti/air.hdr.gz", "nifti/air2.img.gz"),
        ("nibabel/minc1_4d.mnc", "nibabel/minc2_4d.mnc"),
    ],
)
def test_twins_agree(data, one, twin):
    assert_same(load(data / "formats" / one), load(data / "formats" / twin))


def test_all_48_axis_orders_are_one_brain(data):
    first, *others = map(load, sorted((data / "formats/48-orientations").glob("*.gz")))
    assert len(others) == 47
    for other in others:
        assert_same(other, first)


def test_par_rec_agrees_with_the_same_scans_dicom_up_to_the_consoles_scale(data):
    par = load(data / "formats/nibabel/phantom_EPI_asc_CLEAR_2_1.PAR").canonical()
    dicom = load(data / "dicom/philips-4d").canonical()
    np.testing.assert_allclose(par.data / par.data.max(), dicom.data / dicom.data.max(), atol=1e-5)
    np.testing.assert_allclose(par.grid.affine, dicom.grid.affine, atol=0.05)
    assert (par.timing.frame_times, par.timing.echo_time) == ((0, 2, 4), 0.03)


def edited_par(data, folder, edit):
    source = data / "formats/nibabel/phantom_EPI_asc_CLEAR_2_1.PAR"
    lines = source.read_text().splitlines()
    rows = [line.split() for line in lines if line.strip()[:1].isdigit()]
    general = [line for line in lines if line.startswith(("#", "."))]
    (folder / "a.PAR").write_text("\n".join([*general, *map(" ".join, edit(rows))]))
    (folder / "a.REC").write_bytes(source.with_suffix(".REC").read_bytes())
    return folder / "a.PAR", load(source)


def test_par_rec_names_an_aborted_volume(data, tmp_path):
    path, whole = edited_par(data, tmp_path, lambda rows: rows[:-4])
    np.testing.assert_array_equal(load(path).data, whole.data[..., :2])
    assert "last volume is incomplete" in load(path).warnings[0]


def test_par_rec_frames_that_the_console_scaled_apart_are_brought_together(data, tmp_path):
    def rescaled(rows):  # Frame n is shown n times as bright.
        return [[*row[:12], str(float(row[12]) * int(row[2])), *row[13:]] for row in rows]

    path, whole = edited_par(data, tmp_path, rescaled)
    np.testing.assert_allclose(load(path).data, whole.data, rtol=1e-6)
    assert load(path).warnings == ()


def test_par_rec_echoes_are_split(data, tmp_path):
    path, whole = edited_par(data, tmp_path, lambda rows: [[row[0], row[2], "1", *row[3:]] for row in rows])
    assert len(load_all(path)) == 3
    with pytest.raises(InputError, match="@e1, @e2, @e3"):
        load(path)
    np.testing.assert_array_equal(load(load(f"{path}@e2").source.address).data, whole.data[..., 1])
