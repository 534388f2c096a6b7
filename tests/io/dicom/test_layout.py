"""Made-up series with known voxels: order, scale, time, and what is missing."""

from dataclasses import replace
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import encaps, uid

from mrviewer import Grid, InputError, load
from mrviewer.io.dicom import series as series_module
from mrviewer.io.images import load_all
from tests.dicoms import assert_same, by_dcm2niix, enhanced, scan, slices, store

STILL, MOVING = scan(), scan((10, 8, 5, 6))


def without(images, *lost):
    return [image for index, image in enumerate(images) if index not in lost]


def emptied(truth, *where):
    data = truth.data.copy()
    data[:, :, *where] = np.nan
    return replace(truth, data=data)


@given(st.tuples(*[st.integers(-180, 180)] * 3), st.booleans(), st.booleans())
def test_any_orientation_lands_where_it_was(tmp_path_factory, turn, backwards, as_frames):
    truth = scan((4, 3, 3), turn)
    if backwards:
        truth = replace(truth, grid=truth.grid.cropped(np.s_[:, :, ::-1]))
    images = slices(truth)
    assert_same(load(store(tmp_path_factory.mktemp("d"), [enhanced(images)] if as_frames else images)), truth)


def test_the_made_up_series_mean_the_same_to_dcm2niix(tmp_path):
    (converted,) = by_dcm2niix(store(tmp_path / "in", slices(MOVING)), tmp_path / "out")
    assert_same(converted, MOVING)


def test_a_tilted_stack_is_sheared_not_resampled(tmp_path):
    affine = STILL.grid.affine.copy()
    affine[:3, 2] += 0.6 * affine[:3, 1]
    truth = replace(STILL, grid=Grid(STILL.grid.shape, affine))
    assert_same(load(store(tmp_path, slices(truth))), truth)


def test_one_slice_opens(tmp_path):
    truth = scan((10, 8, 1))
    assert_same(load(store(tmp_path, slices(truth))), truth)


@pytest.mark.parametrize("as_frames", [False, True])
def test_frames_follow_their_times_not_their_numbers(tmp_path, as_frames):
    images = slices(MOVING)
    images = [images[index] for index in np.random.default_rng(1).permutation(len(images))]
    for number, image in enumerate(images, 1):
        image.InstanceNumber = number
    volume = load(store(tmp_path, [enhanced(images)] if as_frames else images))
    assert_same(volume, MOVING)
    assert (volume.timing.frame_times, volume.timing.echo_time) == ((0, 1.5, 3, 4.5, 6, 7.5), 0.03)
    assert volume.warnings == ()


@pytest.mark.parametrize(
    ("times", "repetition", "expected", "source"),
    [
        ((0, 1.51, 2.99, 4.51, 6, 7.52), 1500, (0, 1.5, 3, 4.5, 6, 7.5), "repetition"),
        ((0, 1, 3, 4, 6, 7), 1500, (0, 1.5, 3, 4.5, 6, 7.5), "repetition"),
        ((0,) * 6, 1500, (0, 1.5, 3, 4.5, 6, 7.5), "repetition"),
        ((0, 2.2, 4.4, 6.6, 8.8, 11), 17, (0, 2.2, 4.4, 6.6, 8.8, 11), "acquisition"),
        ((0, 2, 4, 6, 8, 10), 1000, (0, 2, 4, 6, 8, 10), "acquisition"),
        ((0, 1.5, 3, 9.2, 20, 60), 1500, (0, 1.5, 3, 9.2, 20, 60), "acquisition"),
        ((0,) * 6, 5, None, ""),
    ],
)
def test_frame_times_come_from_the_best_record_and_are_never_assumed(
    tmp_path, times, repetition, expected, source
):
    volume = load(store(tmp_path, slices(MOVING, times, RepetitionTime=repetition)))
    assert volume.timing.frame_times == expected and source in volume.timing.frame_times_source
    assert volume.warnings == ()


def test_trigger_times_count_where_acquisition_times_stand_still(tmp_path):
    images = slices(MOVING, (0,) * 6, RepetitionTime=20, Manufacturer="GE MEDICAL SYSTEMS")
    for index, image in enumerate(images):
        image.TriggerTime = 1800 * (index // 5) + 50 * (index % 5)
    assert load(store(tmp_path, images)).timing.frame_times == (0, 1.8, 3.6, 5.4, 7.2, 9)


def test_a_series_may_run_past_midnight(tmp_path):
    volume = load(store(tmp_path, slices(MOVING, start=datetime(2021, 3, 4, 23, 59, 57))))
    assert_same(volume, MOVING)
    assert volume.timing.frame_times[-1] == 7.5


@pytest.mark.parametrize("as_frames", [False, True])
def test_pet_takes_each_slices_own_slope(tmp_path, as_frames):
    times = (0, 10, 20, 50, 110, 410)
    images = slices(MOVING, times, Modality="PT", Units="BQML", RepetitionTime=None, RescaleIntercept=0)
    slopes = np.arange(1, 31) / 8
    for image, slope in zip(images, slopes, strict=True):
        image.RescaleSlope = slope
    volume = load(store(tmp_path, [enhanced(images)] if as_frames else images))
    assert_same(volume, replace(MOVING, data=MOVING.data * slopes.reshape(6, 5).T))
    assert (volume.unit, volume.timing.frame_times) == ("Bq/mL", times)


@pytest.mark.parametrize("maker", ["Philips Medical Systems", "SIEMENS"])
def test_philips_scaling_is_undone_frame_by_frame_and_only_for_philips(tmp_path, maker):
    images = slices(MOVING, Manufacturer=maker, RescaleSlope=2, RescaleIntercept=-10)
    scales = np.arange(1, 7) / 16
    for index, image in enumerate(images):
        image.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(
            0x0E, "FL", scales[index // 5]
        )
    shown = 2 * MOVING.data - 10
    truth = replace(MOVING, data=shown if maker == "SIEMENS" else shown / (2 * scales))
    assert_same(load(store(tmp_path / "in", images)), truth)


@pytest.mark.parametrize("as_frames", [False, True])
def test_echoes_are_split_and_can_be_chosen(tmp_path, as_frames):
    second = scan((10, 8, 5, 6), seed=1)
    images = [*slices(second, EchoTime=45), *slices(MOVING, EchoTime=8)]
    store(tmp_path, [enhanced(images)] if as_frames else images)
    with pytest.raises(InputError, match=r"(?s)2 series.*@7e1.*@7e2"):
        load(tmp_path)
    for choice, truth, echo in (("7e1", MOVING, 0.008), ("flair,e2", second, 0.045)):
        volume = load(f"{tmp_path}@{choice}")
        assert_same(volume, truth)
        assert volume.timing.echo_time == echo


def test_phase_and_other_planes_are_split_but_a_wavering_echo_time_is_not(tmp_path):
    images, phase, other = slices(STILL), scan(seed=2), scan(turn=(90, 0, 0))
    images[2].EchoTime = 30.4
    store(tmp_path, [*images, *slices(phase, ImageType=["ORIGINAL", "PRIMARY", "P"])])
    assert [volume.name for volume in load_all(tmp_path)] == ["t2_flair", "t2_flair phase"]
    assert_same(load(f"{tmp_path}@7_ph"), phase)
    store(tmp_path / "more", slices(other, start=datetime(2021, 3, 4, 10)))
    assert sorted(volume.grid.matches(load(tmp_path / "more").grid) for volume in load_all(tmp_path)) == [
        0,
        0,
        1,
    ]


def test_copies_of_a_file_count_once(tmp_path):
    store(tmp_path / "a", slices(STILL))
    store(tmp_path / "b", slices(STILL)[:3])
    assert_same(load(tmp_path), STILL)


def test_missing_slices_are_named_and_the_rest_stay_in_place(tmp_path):
    truth = scan((6, 4, 12))
    volume = load(store(tmp_path, without(slices(truth), 2, 6, 7)))
    assert_same(volume, emptied(truth, [2, 6, 7]))
    assert volume.warnings == ("slices 3, 7–8 of 12 are missing, and left empty.",)


@pytest.mark.parametrize(("lost", "fields"), [(0, {}), (4, {"ImagesInAcquisition": 5})])
def test_a_slice_missing_at_an_end_is_named_where_the_header_shows_it(tmp_path, lost, fields):
    (warning,) = load(store(tmp_path, without(slices(STILL, **fields), lost))).warnings
    assert "1 may be missing" in warning


@pytest.mark.parametrize("numbering", ["by frame", "by slice", "temporal", "times only"])
@pytest.mark.parametrize("lost", [(27, 28, 29), (25, 27, 29), (12,)])
def test_an_aborted_last_volume_or_a_lost_image_is_named(tmp_path, numbering, lost):
    images = slices(MOVING, None if numbering == "times only" else (0,) * 6)
    for index, image in enumerate(images):
        frame, place = divmod(index, 5)
        if numbering != "by frame":
            image.InstanceNumber = place * 6 + frame + 1 if numbering == "by slice" else 1
        if numbering == "temporal":
            image.TemporalPositionIdentifier = frame + 1
    volume = load(store(tmp_path, without(images, *lost)))
    (warning,) = volume.warnings
    if len(lost) == 1:
        assert_same(volume, emptied(MOVING, 2, 2))
        assert "slice 3 of volume 3 is missing" in warning
    else:
        assert_same(volume, replace(MOVING, data=MOVING.data[..., :5]))
        assert "last volume (6) is incomplete, with 2 of 5 slices" in warning
    assert len(volume.timing.frame_times) == volume.frames


@pytest.mark.parametrize("timed", [True, False])
def test_a_lost_volume_is_named_and_the_others_keep_their_times(tmp_path, timed):
    images = slices(MOVING, None if timed else (0,) * 6)
    volume = load(store(tmp_path, without(images, *range(10, 15))))
    assert volume.timing.frame_times == (0, 1.5, 4.5, 6, 7.5)
    assert "volume 3 is missing" in volume.warnings[0]


def test_a_lost_image_that_cannot_be_placed_is_refused(tmp_path):
    images = slices(MOVING, (0,) * 6, InstanceNumber=None, AcquisitionTime="")
    with pytest.raises(InputError, match="not recorded which are missing"):
        load(store(tmp_path, without(images, 12)))


def test_uneven_slices_are_resampled_by_dcm2niix_and_named(tmp_path):
    images = slices(scan((10, 8, 16), (0, 0, 0)))
    volume = load(store(tmp_path, [images[place] for place in (0, 2, 4, 7, 10, 13)]))
    assert "unevenly spaced (8 to 12 mm" in volume.warnings[0] and "resampled" in volume.warnings[0]
    assert volume.grid.shape[2] > 6 and volume.grid.spacing[2] == pytest.approx(8, abs=0.7)


def test_a_united_imaging_grid_is_unpacked_by_dcm2niix(tmp_path):
    truth = scan((8, 8, 4), (0, 0, 0))
    images = slices(truth, Manufacturer="UIH", SpacingBetweenSlices=4)
    tiles = truth.data.T.reshape(2, 2, 8, 8).swapaxes(1, 2).reshape(16, 16)
    grid = slices(truth, Manufacturer="UIH", SpacingBetweenSlices=4)[0]
    grid.set_pixel_data(tiles.astype(np.uint16), "MONOCHROME2", 12)
    block = grid.private_block(0x0065, "Image Private Header", create=True)
    block.add_new(0x50, "DS", 4)
    block.add_new(0x51, "SQ", [image.group_dataset(0x0020) for image in images])
    volume = load(store(tmp_path, [grid]))
    assert volume.data.shape == (8, 8, 4) and volume.name == "t2_flair"
    np.testing.assert_array_equal(np.sort(volume.data, None), np.sort(truth.data, None))


@pytest.mark.parametrize("scrambled", [False, True])
def test_diffusion_takes_dcm2niixs_order_unless_a_slice_is_misplaced(tmp_path, monkeypatch, scrambled):
    real = series_module.convert

    def reordered(paths, task):
        ((name, volume),) = real(paths, task).items()
        return {name: replace(volume, data=volume.data[:, :, ::-1] if scrambled else volume.data[..., ::-1])}

    monkeypatch.setattr(series_module, "convert", reordered)
    volume = load(store(tmp_path, slices(MOVING, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"])))
    assert_same(volume, MOVING if scrambled else replace(MOVING, data=MOVING.data[..., ::-1]))


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, lambda plane: imagecodecs.ljpeg_encode(plane, bitspersample=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEG2000Lossless,
            lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k", reversible=True),
        ),
    ],
)
def test_compressed_frames_in_several_fragments_keep_their_sign(tmp_path, syntax, encode):
    images = slices(STILL, PixelRepresentation=1)
    whole = enhanced(images)
    planes = [np.frombuffer(image.PixelData, np.uint16).reshape(8, 10) for image in images]
    whole.PixelData = encaps.encapsulate([bytes(encode(plane)) for plane in planes], 2, has_bot=False)
    whole.file_meta.TransferSyntaxUID = syntax
    signed = np.where(STILL.data >= 2048, STILL.data - 4096, STILL.data)
    assert_same(load(store(tmp_path, [whole])), replace(STILL, data=signed))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, None])
def test_other_encodings_and_files_without_a_preamble(tmp_path, syntax):
    whole = enhanced(slices(MOVING))
    whole.file_meta.TransferSyntaxUID = syntax
    if syntax is None:
        del whole.file_meta
        whole.save_as(tmp_path / "bare", implicit_vr=True)
    else:
        store(tmp_path, [whole])
    assert_same(load(tmp_path), MOVING)
