import numpy as np
import pytest

from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.planting import Sphere
from mrviewer.analyses.sensitivity import Sensitivity
from mrviewer.analyses.steps.visits import compare_visits
from mrviewer.analyses.subtract import Subtract
from mrviewer.core.task import Task
from tests.visits import NOISE, request, scan


@pytest.mark.parametrize("darker", [False, True])
def test_plain_lesions_are_found_and_the_faintest_are_not(darker):
    task, asked = Task(), request(scan(1), scan(2), analysis=Sensitivity, repeats=2, darker=darker)
    fitted = Subtract(before=asked.before, after=asked.after, mask=asked.mask, aligned=True).run(task)
    result = asked.run(task)
    assert task.memo[compare_visits][1] is fitted.details.comparison
    table = result.tables["sensitivity"]
    size, contrast, share = map(table.numbers, ("diameter_mm", "contrast_sd", "share_found"))
    assert share[(size >= 8) & (contrast >= 4)].min() == 1
    assert share[(size == 4) & (contrast <= 1)].max() == 0
    assert [y for series in result.charts["share_found"].series for y in series.y] == list(100 * share)
    assert result.measures["noise_sd"].value == pytest.approx(NOISE, rel=0.15)


def test_a_sphere_keeps_its_volume_in_thick_slices():
    lattice = Lattice.of(np.ones((21, 21, 7), dtype=bool), np.array([0.7, 0.7, 4]))
    sphere = Sphere.at(len(lattice) // 2, 6, lattice)
    assert sphere.shares.sum() * lattice.spacing.prod() == pytest.approx(np.pi * 6**3 / 6, rel=0.03)
