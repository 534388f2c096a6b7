import numpy as np
import pytest

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.algorithms.simulate.anatomy import SCALE
from mrviewer.algorithms.tissue.atlas import atlas
from mrviewer.algorithms.tissue.sample import Subgrid
from mrviewer.algorithms.tissue.warp import Warp
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from tests.heads import head


@pytest.mark.parametrize(
    "move", [np.eye(4), rigid_move((-25, 8, 10), (40, -30, 60)) @ np.diag([0.85, 0.9, 0.8, 1])]
)
def test_the_atlas_finds_a_brain_however_it_lies(move):
    grid = Grid(head().grid.shape, move @ head().grid.affine)
    lattice = Subgrid.over(Voxels.of(head().intracranial), grid.spacing, 30_000)
    solid = lattice.pick(head().fractions["gm"] + head().fractions["wm"])
    warp = Warp.fit(lattice, grid, solid, None, Task())
    errors = (
        atlas().grid.to_world(warp.places(lattice.nodes).T) - head().grid.to_world(lattice.indices.T) / SCALE
    )
    assert np.linalg.norm(errors, axis=1).mean() < 2
    inner = lattice.depth(solid >= 0) > 12
    assert warp.explains(solid, inner, Task())
    assert not warp.explains(np.random.default_rng(0).permutation(solid), inner, Task())
