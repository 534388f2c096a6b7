import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from mrviewer.algorithms.simulate import MARKER, make_head
from mrviewer.algorithms.simulate.head import cut_into_voxels
from mrviewer.algorithms.simulate.shapes import axes_of, upright_grid
from mrviewer.core.task import Task


def millilitres(head, tissue, within=True):
    return (head.fractions[tissue] * within).sum(dtype=float) * head.grid.voxel_ml


def test_the_brain_has_an_adults_volumes(head):
    assert 1300 < head.intracranial.sum() * head.grid.voxel_ml < 1700
    for tissue, low, high in (("csf", 150, 350), ("gm", 600, 800), ("wm", 450, 600)):
        assert low < millilitres(head, tissue, head.intracranial) < high
    assert millilitres(head, "gm", ~head.intracranial) < 1
    assert millilitres(head, "fat", head.intracranial) < 1


@settings(max_examples=5)
@given(st.tuples(*[st.floats(2.5, 7)] * 3))
def test_any_voxel_size_holds_the_same_tissues(head, size):
    grid = upright_grid(head.grid.corners[0], head.grid.corners[-1], size)
    other = cut_into_voxels(head.seed, head.anatomy, grid, Task())
    fractions = np.stack(list(other.fractions.values()))
    assert fractions.min() >= 0
    np.testing.assert_allclose(fractions.sum(axis=0), 1, atol=1e-6)
    for tissue in ("csf", "gm", "wm"):
        assert millilitres(other, tissue) == pytest.approx(millilitres(head, tissue), rel=0.02)
        centres = [one.grid.to_world(ndimage.center_of_mass(one.fractions[tissue])) for one in (head, other)]
        np.testing.assert_allclose(*centres, atol=1)


def test_the_capsule_is_on_the_right(head):
    x, y, z = MARKER
    assert x > 0
    assert head.fractions["fat"][head.grid.index_at((x, y, z))] == 1
    assert head.fractions["air_bone"][head.grid.index_at((-x, y, z))] == 1


def test_the_left_ventricle_is_larger(head):
    x, y, z = axes_of(head.grid)
    around = (np.abs(x) < 30) & (y > -55) & (y < 30) & (z > 5) & (z < 32)
    assert millilitres(head, "csf", around & (x < -3)) > 1.5 * millilitres(head, "csf", around & (x > 3))


def test_another_seed_is_another_person(head):
    other = make_head(seed=1, voxel_size=2)
    assert (np.abs(other.fractions["wm"] - head.fractions["wm"])[head.intracranial] > 0.5).mean() > 0.02
