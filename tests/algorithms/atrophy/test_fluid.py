import numpy as np
import pytest

from mrviewer.algorithms.atrophy.fluid import completed, outside_white_matter
from mrviewer.algorithms.simulate.shapes import upright_grid
from mrviewer.core.task import Task


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_bright_csf_beside_bone_is_counted_on_either_side_of_the_mask(share):
    csf, brain = np.zeros((2, 12, 4, 4), np.float32)
    brain[:4], csf[4:7], csf[7] = 1, 1, share
    even = 100 * brain + 250 * csf
    inside = brain + csf > 0.5
    misread = np.clip((even - 100) / 150, 0, 1) * inside
    found, reach = completed(misread, 0 * csf, inside, [1.2 * even], [np.where(inside, even, np.nan)], Task())
    np.testing.assert_allclose(found, csf, atol=1e-5)
    assert reach[csf > 0].all()


def test_brain_against_bone_does_not_become_csf():
    csf, brain = np.zeros((2, 12, 4, 4), np.float32)
    csf[:3], brain[3:8], brain[8] = 1, 1, 0.4
    even = 100 * brain + 250 * csf
    np.testing.assert_allclose(completed(csf, 0 * csf, brain + csf > 0.5, [even], [even], Task())[0], csf)


def test_a_lesion_is_not_taken_for_csf_but_a_cistern_may_be():
    grid = upright_grid((-40, -40, -40), (40, 40, 40), 2)
    kept = outside_white_matter(np.ones(grid.shape, np.float32), grid, np.eye(4))
    assert (kept[grid.index_at((26, -10, 32))], kept[grid.index_at((0, -8, -30))]) == (0, 1)
