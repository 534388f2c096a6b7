import numpy as np
import pytest

from mrviewer.algorithms.template import template


def test_fractions_fill_the_mask_and_nothing_else():
    brain = template()
    fractions = np.stack([brain.csf.data, brain.gm.data, brain.wm.data])
    assert fractions.min() >= 0
    assert np.abs(fractions.sum(axis=0) - brain.mask.data).max() < 1e-6
    assert brain.mask.data.sum() * brain.grid.voxel_ml == pytest.approx(1887, abs=1)


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(
    ("tissue", "mni"), [("csf", (6, 8, 14)), ("gm", (13, 14, 8)), ("wm", (26, -10, 35))]
)  # The frontal horn, the caudate head and the centrum semiovale.
def test_landmarks_lie_at_their_mni_coordinates(tissue, mni, side):
    brain = template()
    assert getattr(brain, tissue).data[brain.grid.index_at(np.multiply(mni, (side, 1, 1)))] > 0.8


def test_the_midline_is_at_zero():
    assert template().grid.centre[0] == 0
