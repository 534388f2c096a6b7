import gzip
import json
import zlib

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, InputError, Volume, load
from mrviewer.io.formats.nifti import write_nifti
from tests.scans import affine_for, write, write_marked

VALUES = np.arange(120, dtype=np.float32).reshape(4, 5, 6)


def test_public_nifti_files_read_as_nibabel_reads_them(data):
    refused = {"complex.nii.gz": "complex", "ct_perfusion.nii.gz": "colours"}
    files = [file for file in (data / "formats").glob("[mn]*/*.nii*") if file.name != "5D_zeros.nii.gz"]
    assert len(files) > 15
    for file in files:
        if file.name in refused:
            with pytest.raises(InputError, match=refused[file.name]):
                load(file)
            continue
        volume, expected = load(file), nib.load(file)
        np.testing.assert_allclose(volume.data, expected.get_fdata().reshape(volume.data.shape), 1e-6, 1e-4)
        np.testing.assert_allclose(volume.grid.affine, expected.affine, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "A.NII", "A.NII.GZ", "a.hdr", "a.img", "a.b c é.nii.gz"]
)
def test_every_spelling_of_the_name_reads_alike(tmp_path, name):
    nib.save(nib.Nifti1Image(VALUES, np.eye(4)), tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name).data, VALUES)


def test_the_sform_wins_over_a_qform_that_disagrees(tmp_path):
    image = nib.Nifti1Image(VALUES, np.eye(4))
    image.set_qform(nib.affines.from_matvec(np.eye(3), (50, 0, 0)), 1, update_affine=False)
    nib.save(image, tmp_path / "a.nii")
    volume = load(tmp_path / "a.nii")
    np.testing.assert_array_equal(volume.grid.affine, np.eye(4))
    assert "50 mm" in volume.warnings[0]


@pytest.mark.parametrize(
    ("unit", "step", "seconds"), [("sec", 1.243, 1.243), ("msec", 1500, 1.5), ("unknown", 1, None)]
)
def test_the_time_step_is_converted_and_never_assumed(tmp_path, unit, step, seconds):
    image = nib.Nifti1Image(VALUES.reshape(2, 2, 10, 3), np.diag([0.002, 0.002, 0.002, 1]))
    image.header.set_xyzt_units("meter", unit)
    image.header["pixdim"][4] = step
    nib.save(image, tmp_path / "a.nii")
    volume = load(tmp_path / "a.nii")
    assert volume.timing.frame_times == (seconds and pytest.approx((0, seconds, 2 * seconds)))
    assert volume.timing.echo_time is None
    np.testing.assert_allclose(volume.grid.spacing, 2, 1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_gives_the_times(tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps({"EchoTime": 0.03, "RepetitionTime": "2"}), encoding)
    timing = load(write(tmp_path / "a.nii.gz", VALUES.reshape(2, 2, 10, 3))).timing
    assert (timing.echo_time, timing.frame_times, timing.frame_times_source) == (0.03, (0, 2, 4), "sidecar")


@pytest.mark.parametrize("text", ["{", "[1]", '{"EchoTime": [1, 2]}', "3"])
def test_a_broken_sidecar_is_named_and_the_image_still_opens(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    volume = load(write(tmp_path / "a.nii", VALUES))
    assert "a.json" in volume.warnings[0] and volume.timing.echo_time is None


@pytest.mark.parametrize("kind", ["scan", "p", "fraction", "signed", "labels"])
def test_writing_keeps_values_geometry_and_meaning(tmp_path, kind):
    affine = affine_for(VALUES.shape, (-1, 2, 3), (10, 20, 30))
    affine[0, 1] += 0.4  # Shear, which a qform cannot hold.
    values = VALUES if kind == "labels" else np.where(VALUES == 7, np.nan, VALUES / 1e9)
    write_nifti(
        Volume(values, Grid(VALUES.shape, affine), "a", kind, "µs", labels={1: "<a>"}), tmp_path / "a.nii.gz"
    )
    image, volume = nib.load(tmp_path / "a.nii.gz"), load(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(image.get_fdata(dtype=np.float32), values)
    np.testing.assert_allclose(image.affine, affine, atol=1e-6)
    assert image.get_data_dtype() == (np.uint8 if kind == "labels" else np.float32)
    assert (volume.kind, volume.unit, volume.labels, volume.warnings) == (kind, "µs", {1: "<a>"}, ())


@pytest.mark.parametrize("shape", [(1, 1, 1), (128, 128, 70), (128, 128, 40, 2), (8, 8, 8, 40)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_blocks_packed_side_by_side_are_one_plain_gzip_stream(tmp_path, shape, order):
    values = np.random.default_rng(0).integers(0, 9, shape).astype(np.float32, order=order)[::-1]
    for name in ("a.nii", "a.nii.gz"):
        write_nifti(Volume(values, Grid(shape[:3], np.eye(4))), tmp_path / name)
    unpacker = zlib.decompressobj(31)
    assert unpacker.decompress((tmp_path / "a.nii.gz").read_bytes()) == (tmp_path / "a.nii").read_bytes()
    assert unpacker.eof and not unpacker.unused_data
    np.testing.assert_array_equal(nib.load(tmp_path / "a.nii").dataobj, values)


@pytest.mark.parametrize(("shape", "words"), [((30_000,) * 3, "past the limit"), ((1500,) * 3, "truncated")])
def test_a_small_file_that_claims_a_huge_image_is_refused(tmp_path, shape, words):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    with pytest.raises(InputError, match=words):
        load(tmp_path / "a.nii.gz")


@pytest.fixture(scope="module")
def good_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    return [write_marked(folder / name, (21, 23, 17), (4, 4, 4)) for name in ("a.nii", "a.nii.gz")]


@given(st.integers(0, 1), st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_refused_by_name(good_files, which, share):
    content, cut = (
        good_files[which].read_bytes(),
        good_files[which].with_name(f"cut_{good_files[which].name}"),
    )
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=cut.name):
        load(cut)


@given(st.floats(0.02, 0.999))
def test_a_changed_byte_in_a_compressed_file_never_gives_a_wrong_image(good_files, share):
    content = bytearray(good_files[1].read_bytes())
    content[int(share * len(content))] ^= 0x55
    damaged = good_files[1].with_name("damaged.nii.gz")
    damaged.write_bytes(content)
    try:
        np.testing.assert_array_equal(load(damaged).data, load(good_files[1]).data)
    except InputError as error:
        assert "damaged.nii.gz" in str(error)


@pytest.mark.parametrize("kind", ["labels", "fraction", "p"])
def test_a_header_copied_onto_other_values_is_not_believed(tmp_path, kind):
    write_nifti(Volume(VALUES * 0, Grid(VALUES.shape, np.eye(4)), kind=kind), tmp_path / "a.nii")
    header = nib.load(tmp_path / "a.nii").header
    nib.save(nib.Nifti1Image(VALUES / 7, np.eye(4), header, dtype=np.float32), tmp_path / "b.nii")
    volume = load(tmp_path / "b.nii")
    assert volume.kind == "scan"
    np.testing.assert_array_equal(volume.data, VALUES / 7)
