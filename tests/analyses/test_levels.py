import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrviewer
from mrviewer import Grid, InputError, Volume
from tests.patches import patch_image, patch_labels

RNG = np.random.default_rng(0)
TRUTH = patch_labels("cells", 3, 128, RNG)
IMAGE = patch_image(TRUTH, 5, RNG)


def volume(image, affine=None):
    image = np.atleast_3d(image).astype(np.float32)
    return Volume(image, Grid(image.shape, np.eye(4) if affine is None else affine), "culprit")


@settings(max_examples=8)
@given(st.sampled_from([1e-9, 1.0, 1e9]), st.sampled_from([-1e3, 0.0, 1e3]), st.booleans())
def test_units_padding_and_bad_voxels_change_nothing(scale, offset, whole):
    image = np.pad((np.rint(IMAGE) if whole else IMAGE) + offset, 20, constant_values=offset) * scale
    image[40, 40], image[50, 50], image[60, 60] = np.nan, np.inf, 1e6 * scale
    result = mrviewer.levels(volume(image))
    labels = result.maps["labels"].data[..., 0]
    assert result.measures["levels"].value == 3
    assert not labels[:20].any() and labels[40, 40] == labels[50, 50] == 0
    assert np.mean(labels[20:-20, 20:-20] == TRUTH + 1) > 0.98


def test_the_stored_axis_order_changes_nothing():
    affine = np.array([[0, -1, 0, 127], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    usual, turned = mrviewer.levels(volume(IMAGE)), mrviewer.levels(volume(IMAGE[::-1].T, affine))
    assert turned.tables == usual.tables
    np.testing.assert_array_equal(turned.maps["labels"].canonical().data, usual.maps["labels"].data)


def test_bayes_factors_have_their_direction_and_strength():
    result = mrviewer.levels(volume(IMAGE), max_levels=4, levels=2)
    plic = result.tables["criteria"].numbers("plic")
    rows = {row[:3]: row[3:] for row in result.tables["bayes_factors"].rows}
    assert rows["plic", 2, 3] == (pytest.approx(plic[1] - plic[2]), 3, "very strong")
    assert rows["discounted", 3, 4][0] > 0 and rows["discounted", 3, 4][1] == 3
    assert result.measures["levels"].value == 3 and result.maps["labels"].data.max() == 2
    assert "There may be more" in mrviewer.levels(volume(IMAGE), max_levels=2).warnings[0]


def test_a_mask_limits_the_levels_to_those_inside_it():
    assert mrviewer.levels(volume(IMAGE), mask=volume(TRUTH > 0)).measures["levels"].value == 2


def test_an_image_with_no_noise():
    assert mrviewer.levels(volume(TRUTH), mask=volume(TRUTH >= 0)).measures["levels"].value == 3


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.ones((20, 20)), "constant"),
        (IMAGE[:5, :5], "only 25 voxels"),
        (np.pad(np.ones((9, 9)), 5), "constant"),
    ],
)
def test_what_cannot_be_analysed_is_refused(image, cause):
    with pytest.raises(InputError, match=f"^culprit: .*{cause}"):
        mrviewer.levels(volume(image))


def test_simulated_pet_has_its_four_levels_where_plain_plic_counts_more():
    case = mrviewer.simulate("pet", voxel_size=2.5)
    result, truth = mrviewer.levels(case.maps["pet"]), case.maps["truth_levels"].data
    assert result.measures["levels"].value == 4 < result.measures["levels_plic"].value
    assert np.mean(result.maps["labels"].data[truth == 4] == 4) > 0.8


def test_real_pet_puts_cortex_above_white_matter(data):
    result = mrviewer.levels(data / "pet-fdg/fdg.nii.gz", mask=data / "pet-fdg/mask.nii.gz")
    labels = result.maps["labels"]
    precuneus, centrum_semiovale = (
        labels.data[labels.grid.index_at(at)] for at in ((4, -58, 30), (26, -12, 32))
    )
    assert 2 <= result.measures["levels"].value <= 4 and precuneus > centrum_semiovale > 0


def test_brainweb_has_its_three_tissues(data):
    result = mrviewer.levels(data / "brainweb-2mm/t1.nii.gz", mask=data / "brainweb-2mm/mask.nii.gz")
    assert result.measures["levels"].value == 3
