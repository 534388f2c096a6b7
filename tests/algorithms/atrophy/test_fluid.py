import numpy as np
import pytest

from mrviewer.algorithms.atrophy.fluid import completed, outside_white_matter
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.simulate.shapes import upright_grid
from mrviewer.core.task import Task


def complete(csf, inside, even, gain=1.0):
    voxels = Voxels.of(inside)
    return completed(csf[inside], 0 * csf[inside], even[inside][None], voxels, [gain * even], Task())


@pytest.mark.parametrize("share", [0.3, 0.7])
@pytest.mark.parametrize("level", [250, 40])
def test_csf_beside_bone_is_counted_on_either_side_of_the_mask(share, level):
    csf, brain = np.zeros((2, 14, 4, 4), np.float32)
    brain[:4], csf[4:9], csf[9] = 1, 1, share
    even = 100 * brain + level * csf
    misread = np.clip((even - 100) / (level - 100), 0, 1)
    # Beside the other faces lies bone alone.
    csf, inside, even, misread = (np.pad(each, 2) for each in (csf, brain + csf > 0.5, even, misread))
    np.testing.assert_allclose(complete(misread, inside, even, 1.2)[:, 3:5, 3:5], csf[:, 3:5, 3:5], atol=1e-5)


def test_dark_csf_is_left_to_the_mask_where_marrow_hides_the_bone():
    csf = np.zeros((12, 4, 4), np.float32)
    csf[4:8] = 1
    even = np.float32([100, 100, 100, 100, 40, 40, 40, 20, 45, 60, 60, 60])[:, None, None] + 0 * csf
    even[8, 0] = 5
    np.testing.assert_array_equal(complete(csf, np.indices(csf.shape)[0] < 8, even)[:8], csf[:8])


def test_a_flow_void_is_not_csf_where_csf_is_bright():
    csf = np.zeros((12, 4, 4), np.float32)
    csf[:3] = 1
    even, misread = 100 + 150 * csf, csf.copy()
    even[6, 1], misread[6, 1] = 10, 1
    np.testing.assert_array_equal(complete(misread, np.ones(csf.shape, bool), even), csf)


def test_brain_against_bone_does_not_become_csf():
    csf, brain = np.zeros((2, 12, 4, 4), np.float32)
    csf[:3], brain[3:8], brain[8] = 1, 1, 0.4
    np.testing.assert_allclose(complete(csf, brain + csf > 0.5, 100 * brain + 250 * csf), csf)


def test_a_lesion_is_not_taken_for_csf_but_a_cistern_may_be():
    grid = upright_grid((-40, -40, -40), (40, 40, 40), 2)
    voxels = Voxels.of(np.ones(grid.shape, bool))
    kept = outside_white_matter(np.ones(len(voxels), np.float32), voxels, grid, np.eye(4)).reshape(grid.shape)
    assert (kept[grid.index_at((26, -10, 32))], kept[grid.index_at((0, -8, -30))]) == (0, 1)
