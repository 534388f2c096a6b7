import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.algorithms.geometry.pyramid import flatten, rescale, shrink
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from tests.heads import head, scan, shaded
from tests.scans import affine_for, world_of


@given(st.floats(0.5, 6), st.tuples(*[st.floats(-90, 90)] * 3))
def test_shrinking_keeps_values_in_their_place(spacing, degrees):
    shape, slope = (41, 35, 17), np.array([1, -2, 0.5])
    affine = affine_for(shape, (0.7, -1, 3), degrees)
    small = shrink(Volume(world_of(shape, affine) @ slope, Grid(shape, affine)), spacing, Task())
    np.testing.assert_allclose(small.data, world_of(small.grid.shape, small.grid.affine) @ slope, atol=1e-3)


def test_flattening_removes_most_shading():
    plain, lit = rescale(scan("t1")), rescale(shaded(scan("t1")))
    white = head().fractions["wm"] > 0.99
    before = np.log(lit.data[white] / plain.data[white]).std()
    after = np.log(flatten(lit, Task()).data[white] / flatten(plain, Task()).data[white]).std()
    assert after < before / 4
