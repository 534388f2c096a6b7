import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mrviewer.algorithms.change.midline import Midline
from mrviewer.algorithms.geometry.resample import resample
from mrviewer.algorithms.template import template
from mrviewer.core.grid import Grid, apply_affine
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, -12, 15)])
def test_sides_follow_a_head_that_is_turned_and_off_centre(degrees):
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), (25, 0, 0)
    affine = np.diag([2.0, 2, 4, 1])
    affine[:3, 3] = (-90, -130, -90)
    grid = Grid((110, 120, 48), affine)
    midline = Midline.of(
        Volume(resample(template().t1, grid, Task(), transform=np.linalg.inv(move)), grid), Task()
    )
    for y, z in ((60, 10), (-90, 0), (-20, 70)):
        sides = [midline.side(apply_affine(move, (x, y, z))) for x in (-4, 0, 4)]
        assert sides == ["left", "midline", "right"]
