import numpy as np
import pytest

from mrviewer.algorithms.change.compare import Comparison
from mrviewer.algorithms.change.planting import sphere
from mrviewer.analyses.sensitivity import Sensitivity
from mrviewer.analyses.steps.prepare import prepare
from mrviewer.analyses.subtract import Subtract
from mrviewer.core.task import Task
from tests.visits import LESION, LONG_ECHO, NOISE, OTHER_LESION, X, ball, filters_over, request, scan


@pytest.mark.parametrize("darker", [False, True])
def test_plain_lesions_are_found_and_the_faintest_are_not(darker):
    task, asked = Task(), request(scan(1), scan(2), analysis=Sensitivity, repeats=2, darker=darker)
    Subtract(before=asked.before, after=asked.after, mask=asked.mask, aligned=True).visits(task)
    prepared = task.memo[prepare]
    result = asked.run(task)
    assert task.memo[prepare] is prepared
    table = result.tables["sensitivity"]
    size, contrast, share = map(table.numbers, ("diameter_mm", "contrast_sd", "share_found"))
    assert share[(size >= 8) & (contrast >= 4)].min() == 1
    assert share[(size == 4) & (contrast <= 1)].max() == 0
    assert [y for series in result.charts["share_found"].series for y in series.y] == list(100 * share)
    assert result.measures["noise_sd"].value == pytest.approx(NOISE, rel=0.15)


@pytest.mark.parametrize("contrasts", [1, 2])
def test_planting_agrees_with_comparing_the_planted_scan_afresh(contrasts):
    lesions = np.float32(NOISE * (1.2 * LESION - 5 * OTHER_LESION + 6 * ball((40, 20, 24), 2)))
    before = [scan(1) * np.exp(0.2 * X), scan(3)][:contrasts]
    after = [scan(2, LONG_ECHO), scan(4)][:contrasts]

    def compared(after):
        visits = request(before, after).visits(Task())
        filters = visits.filters(Task())
        return Comparison.of(visits.before, visits.after, visits.white, filters), filters

    comparison, filters = compared(after)
    both = (
        comparison.candidates_with(lesions, filters),
        compared([after[0] + lesions, *after[1:]])[0].candidates,
    )
    quick, afresh = ([each for each in found if each.p < 0.05] for found in both)
    assert len(quick) == len(afresh) == 3
    for one, other in zip(quick, afresh, strict=True):
        assert one.z == pytest.approx(other.z, rel=0.06)
        assert len(np.setxor1d(one.voxels, other.voxels)) <= 0.15 * len(other.voxels)


def test_a_sphere_keeps_its_volume_in_thick_slices():
    filters = filters_over(np.ones((21, 21, 7), bool), (0.7, 0.7, 4))
    _, shares = sphere(np.array([10, 10, 3]), 6, filters)
    assert shares.sum() * filters.spacing.prod() == pytest.approx(np.pi * 6**3 / 6, rel=0.03)
