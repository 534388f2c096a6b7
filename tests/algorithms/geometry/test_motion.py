import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mrviewer.algorithms.geometry.motion import estimate_motion
from mrviewer.algorithms.geometry.realign import realign
from mrviewer.core.grid import apply_affine
from mrviewer.core.task import Task
from mrviewer.io.images import load

SPACING = np.array([3.0, 3.0, 3.0])
X, Y, Z = np.ogrid[-24:24, -24:24, -8:8]
HEAD = ndimage.gaussian_filter(1.0 * ((X / 16) ** 2 + (Y / 19) ** 2 + (Z / 9) ** 2 < 1), 0.7)
HEAD *= 1000 + 1500 * ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(HEAD.shape), 1.5)


def follow(reference, *frames, noise=15, spacing=SPACING):
    series = np.stack([reference, reference, *frames], axis=-1)
    series = series + np.random.default_rng(1).normal(0, noise, series.shape)
    return estimate_motion(series[..., 2:], (series[..., 0], series[..., 1]), spacing, Task())


def error_in_voxels(found, pose, image):
    points = np.argwhere(image > image.max() / 3)
    return np.linalg.norm(apply_affine(found, points) - apply_affine(pose, points), axis=1).mean()


@settings(max_examples=8)
@given(st.tuples(*[st.floats(-2, 2)] * 3), st.tuples(*[st.floats(-4, 4)] * 3))
def test_a_move_is_found_while_one_side_darkens(shift, degrees):
    pose, centre = np.eye(4), np.array(HEAD.shape) / 2
    pose[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    pose[:3, 3] = centre - pose[:3, :3] @ centre + np.multiply(shift, (1, 1, 0.5))
    frame = ndimage.affine_transform(HEAD * np.where(X < 0, 0.6, 0.9), np.linalg.inv(pose), mode="nearest")
    assert error_in_voxels(follow(HEAD, frame).poses[0], pose, HEAD) < 0.12


@pytest.mark.parametrize("slices", [1, 6])
def test_no_move_is_invented_along_a_cylinder(slices):
    cylinder = np.repeat(1000.0 * (X**2 + Y**2 < 17**2), slices, axis=2)
    motion = follow(cylinder, cylinder, np.roll(cylinder, 4, axis=0))
    np.testing.assert_allclose(motion.shift_mm, (0, 12), atol=0.2)
    assert motion.explained[0] < 0.1 < 0.5 < motion.explained[1]


def test_noise_alone_shows_no_position():
    assert follow(0 * HEAD, 0 * HEAD) is None
    assert follow(HEAD, 0 * HEAD).match[0] < 0.1


def test_realigning_is_exact_for_quadratics_and_leaves_gaps_where_they_are():
    image = (500.0 + X**2 + 3 * Y + Z**2).astype(np.float32)
    image[30, 30, 8] = np.nan
    pose = np.eye(4)
    pose[:3, 3] = 0.3, -0.4, 1.2
    where = np.broadcast_to(X > -20, image.shape)
    moved = realign(image[..., None], pose[None], where, Task())[..., 0]
    expected = 500 + (X + 0.3) ** 2 + 3 * (Y - 0.4) + (Z + 1.2) ** 2
    np.testing.assert_allclose(moved[5:25, 2:-2, :-3], expected[5:25, 2:-2, :-3], rtol=1e-5)
    assert np.isnan(moved).sum() == 1
    assert not moved[:5].any() and not moved[..., -1].any()


def test_a_real_echo_planar_head(data):
    scan = load(data / "dicom/siemens-mosaic/Ref/fMRI_MB_int_26.nii")
    first, second = (scan.frame(n).astype(float) for n in range(2))
    still, moved = follow(first, second, ndimage.shift(second, (3, -2, 0.5)), spacing=scan.grid.spacing).poses
    still[:3, 3] += 3, -2, 0.5
    assert error_in_voxels(moved, still, first) < 0.2
