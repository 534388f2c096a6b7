import numpy as np
import pytest

from mrviewer.algorithms.brain.extract import extract_brain
from mrviewer.algorithms.brain.outline import foreground, unpadded
from mrviewer.algorithms.brain.peel import peel
from mrviewer.core.task import Task
from mrviewer.io.images import load
from tests.ellipsoids import CAVITY, RADIUS, ellipsoid_head
from tests.heads import cropped, dice, with_data


def peeled(scan):
    return peel(scan, foreground(scan, unpadded(scan.data), Task()), True, Task())


@pytest.mark.parametrize("levels", [(250, 600, 850), (1000, 600, 400)])
@pytest.mark.parametrize("box", [np.s_[:, :, :], np.s_[:, :, 30:31], np.s_[:, 35:38, :]])
def test_the_inside_of_the_skull_is_found_in_a_head_a_slice_and_a_slab(levels, box):
    assert dice(peeled(cropped(ellipsoid_head(*levels), box)), CAVITY[box]) > 0.97


def test_nothing_is_taken_from_a_brain_with_no_scalp():
    head = ellipsoid_head()
    assert peeled(with_data(head, head.data * (RADIUS < 1.09))) is None


def test_a_real_slice_loses_its_scalp_and_keeps_its_brain(data):
    head, brain = (
        cropped(load(data / f"colin27/{name}.nii.gz"), np.s_[:, :, 95:96]) for name in ("ch2", "ch2bet")
    )
    found = extract_brain(head, False, Task())
    assert found.basis == "skull" and dice(found.mask, brain.canonical().data > 0) > 0.95
