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


@pytest.mark.parametrize(
    ("name", "truth", "level", "least"),
    [
        ("colin27/ch2", "colin27/ch2bet", 95, 0.95),
        ("colin27/ch2", "colin27/ch2bet", 140, 0.85),  # A thick scalp, on a blank background.
        ("ms-followup/patient01/visit2_FLAIR", "ms-followup/patient01/truth_brain", 33, 0.93),  # A dim one.
    ],
)
def test_a_real_slice_loses_its_scalp_and_keeps_its_brain(data, name, truth, level, least):
    head, brain = (
        cropped(load(data / f"{each}.nii.gz").canonical(), np.s_[:, :, level : level + 1])
        for each in (name, truth)
    )
    found = extract_brain(head, False, Task())
    assert found.basis == "skull" and dice(found.mask, brain.data > 0) > least


def test_a_stripped_slice_with_wide_sulci_keeps_its_outline(data):
    scan = cropped(load(data / "ms-contrasts/severe/FLAIR.nii.gz").canonical(), np.s_[:, :, 90:91])
    assert extract_brain(scan, False, Task()).basis == "outline"
