"""The header walk against pydicom, and on damaged files."""

import warnings
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrviewer import InputError, load
from mrviewer.io.dicom.attributes import STANDARD
from mrviewer.io.dicom.header import read_file
from tests.dicoms import enhanced, scan, slices, store

SAMPLES = Path(pydicom.__file__).parent / "data"


def test_the_table_agrees_with_the_standards_dictionary():
    for name, (tag, form) in STANDARD.items():
        assert (pydicom.datadict.keyword_for_tag(tag), pydicom.datadict.dictionary_VR(tag)) == (name, form)


@pytest.mark.parametrize(
    "name",
    [
        *("test_files/MR_small.dcm", "test_files/MR_small_implicit.dcm", "test_files/MR_small_bigendian.dcm"),
        *("test_files/MR_small_RLE.dcm", "test_files/MR_small_jp2klossless.dcm", "test_files/CT_small.dcm"),
        *("test_files/MR_small_jpeg_ls_lossless.dcm", "test_files/MR_small_padded.dcm"),
        *("test_files/image_dfl.dcm", "test_files/693_J2KI.dcm", "test_files/examples_overlay.dcm"),
        *("charset_files/chrH31.dcm", "charset_files/chrRuss.dcm", "charset_files/chrX1.dcm"),
    ],
)
def test_other_writers_files_read_as_pydicom_reads_them(tmp_path, name):
    path = tmp_path / "image"
    path.write_bytes((SAMPLES / name).read_bytes())
    with warnings.catch_warnings(action="ignore"):
        expected = pydicom.dcmread(path)
        values = pydicom.pixels.apply_rescale(expected.pixel_array, expected)
    assert read_file(str(path), {}).header.text("PatientName").rstrip("=") == str(expected.PatientName)
    np.testing.assert_array_equal(load(path).data[:, ::-1, 0].T, values)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    images = slices(scan((4, 3, 2, 2)))
    packed = enhanced(images)
    packed.compress(pydicom.uid.RLELossless)
    folder = store(tmp_path_factory.mktemp("good"), [images[0], enhanced(images), packed])
    return [path.read_bytes() for path in sorted(folder.iterdir())]


@given(st.integers(0, 2), st.floats(0, 0.99))
def test_a_file_cut_anywhere_is_refused_by_name(originals, tmp_path_factory, which, share):
    folder = tmp_path_factory.mktemp("cut")
    (folder / "image").write_bytes(originals[which][: int(share * len(originals[which]))])
    with pytest.raises(InputError, match=folder.name):
        load(folder / "image")


@settings(max_examples=150)
@given(
    st.integers(0, 2), st.lists(st.tuples(st.floats(0.1, 0.999), st.integers(0, 255)), min_size=1, max_size=4)
)
def test_changed_bytes_give_an_image_or_a_message(originals, tmp_path_factory, which, changes):
    content, folder = bytearray(originals[which]), tmp_path_factory.mktemp("changed")
    for share, value in changes:
        content[int(share * len(content))] = value
    (folder / "image").write_bytes(content)
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=UserWarning):
        assert 0 < load(folder).data.size <= 48


def test_a_truncated_file_in_a_series_is_named_with_its_slice(tmp_path):
    store(tmp_path, slices(scan()))
    (path,) = (path for path in tmp_path.iterdir() if pydicom.dcmread(path).InstanceNumber == 3)
    path.write_bytes(path.read_bytes()[:-20])
    damaged, missing = load(tmp_path).warnings
    assert "truncated" in damaged and "(image 3)" in damaged and "slice 3 of 5" in missing


@pytest.mark.parametrize(("compressed", "words"), [(False, "truncated"), (True, "past the limit")])
def test_a_small_file_that_claims_a_huge_image_is_refused(tmp_path, compressed, words):
    image = slices(scan())[0]
    if compressed:
        image.compress(pydicom.uid.RLELossless)
    image.Rows = image.Columns = 65_000
    with pytest.raises(InputError, match=words):
        load(store(tmp_path, [image]))


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (pydicom.uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode),
        (pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (pydicom.uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode),
    ],
)
@pytest.mark.parametrize("side", [4, 300])
def test_a_compressed_stream_of_another_size_than_its_header_is_refused(tmp_path, syntax, encode, side):
    image = slices(scan())[0]
    image.PixelData = pydicom.encaps.encapsulate([bytes(encode(np.ones((side, side), np.uint16)))])
    image.file_meta.TransferSyntaxUID = syntax
    with pytest.raises(InputError, match="damaged"):
        load(store(tmp_path, [image]))
