import numpy as np
import pytest

from mrviewer.algorithms.perfusion.brain import brain_mask
from mrviewer.core.task import Task
from mrviewer.io.images import load

SPACING = np.array([2.0, 2.0, 5.0])


def head():
    """A shaded ball of brain with a dark lesion, inside a skull and a scalp that touches it at one place."""
    x, y, z = (SPACING * (np.moveaxis(np.indices((96, 96, 21)), 0, -1) - (48, 48, 10))).transpose(3, 0, 1, 2)
    radius = np.sqrt(x**2 + y**2 + z**2)
    brain, scalp = radius < 70, (radius > 76) & (radius < 85)
    bridge = (np.hypot(y, z) < 4) & (x > 0) & (radius < 80)
    image = 600.0 * ((brain | scalp | bridge) & (np.sqrt((x - 20) ** 2 + y**2 + z**2) > 10)) * (1 + y / 250)
    return np.abs(image + np.random.default_rng(0).normal(15, 5, image.shape)), brain, scalp


@pytest.mark.parametrize("slices", [slice(None), slice(10, 11)])
def test_keeps_the_brain_and_drops_scalp_and_air(slices):
    image, brain, scalp = (array[:, :, slices] for array in head())
    mask = brain_mask(image, SPACING, Task())
    assert mask[brain].mean() > 0.995
    assert not mask[scalp].any()
    assert mask[~brain].mean() < 0.002


def test_a_stripped_image_keeps_its_outline():
    image, brain, _ = head()
    brain[48, 5:20, 10] = True
    np.testing.assert_array_equal(brain_mask(image * brain, SPACING, Task()), brain)


@pytest.mark.parametrize("shape", [(1, 1, 1), (14, 1, 1), (10, 10, 1), (20, 20, 6)])
def test_a_block_of_curves_is_kept_whole(shape):
    assert brain_mask(np.random.default_rng(0).uniform(60, 120, shape), SPACING, Task()).all()


@pytest.mark.parametrize("name", ["ax_asc_35sl_6", "fMRI_MB_asc_25"])
def test_real_echo_planar_heads_give_a_brain_of_adult_size(data, name):
    scan = load(data / f"dicom/siemens-mosaic/Ref/{name}.nii").canonical()
    assert 1200 < brain_mask(scan.frame(0), scan.grid.spacing, Task()).sum() * scan.grid.voxel_ml < 1550
