import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.geometry.distance import depth


@pytest.mark.parametrize("shape", [(14, 9, 11), (20, 1, 13), (1, 17, 1)])
def test_depth_is_scipys_distance_transform(shape):
    mask, spacing = np.asfortranarray(np.random.default_rng(0).random(shape) < 0.97), np.array([0.7, 3, 1.2])
    mask[0, 0, 0] = False
    np.testing.assert_allclose(depth(mask, spacing), ndimage.distance_transform_edt(mask, spacing), rtol=1e-5)
