from functools import cache

import numpy as np
import pytest

from mrviewer.algorithms.simulate import Scanner
from mrviewer.analyses.compare_priors import ComparePriors
from mrviewer.analyses.segment import Segment
from mrviewer.core.errors import InputError
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from tests.heads import head

CENTRAL, SIDEWAYS = Roi.sphere("A", (0, -10, 15), 30), Roi.sphere("B", (32, -10, 15), 34)


@cache
def inputs():
    return {"scans": (Scanner(noise=0.08).scan(head(), "t1"),), "mask": head().mask}


@pytest.fixture(scope="module")
def task():
    return Task()


def test_the_difference_is_that_of_two_segmentations_where_the_regions_overlap(task):
    result = ComparePriors(**inputs(), rois=(CENTRAL, SIDEWAYS)).run(task)
    a, b = (Segment(**inputs(), prior_roi=roi).run(task).maps for roi in (CENTRAL, SIDEWAYS))
    overlap = CENTRAL.mask(head().grid) & SIDEWAYS.mask(head().grid) & head().intracranial
    for key in ("csf", "gm", "wm"):
        found, expected = result.maps[f"{key}_difference"].data, (b[key].data - a[key].data)[overlap]
        assert np.array_equal(np.isfinite(found), overlap)
        np.testing.assert_allclose(found[overlap], expected, atol=1e-5)
        assert result.measures[f"{key}_change_ml"].value == pytest.approx(expected.sum() * 0.008, abs=1e-3)
        (histogram,) = result.charts[f"{key}_histogram"].series
        assert sum(histogram.y) == overlap.sum()
        assert np.average(histogram.x, weights=histogram.y) == pytest.approx(expected.mean(), abs=0.002)
    assert np.nanmax(np.abs(result.maps["gm_difference"].data)) > 0.02


def test_a_regions_priors_are_its_true_shares(task):
    volumes = ComparePriors(**inputs(), rois=(CENTRAL, SIDEWAYS)).run(task).tables["volumes"]
    for roi, column in ((CENTRAL, "a_prior"), (SIDEWAYS, "b_prior")):
        inside = roi.mask(head().grid) & head().intracranial
        truth = [head().fractions[key][inside].mean() for key in ("csf", "gm", "wm")]
        np.testing.assert_allclose(volumes.numbers(column)[:3], truth, atol=0.06)


@pytest.mark.parametrize(
    ("analysis", "choice", "key"),
    [
        (ComparePriors, {"rois": (CENTRAL, SIDEWAYS)}, "gm_difference"),
        (Segment, {"prior_roi": CENTRAL}, "gm"),
    ],
)
def test_a_glance_is_the_full_answer_in_three_slices(task, analysis, choice, key):
    request, point = analysis(**inputs(), **choice), (16.0, -9.0, 14.0)
    glance, result = request.glance(point, task), request.run(task)
    full = result.maps[key].canonical()
    np.testing.assert_allclose(glance.values[key], full.data[tuple(glance.indices)], atol=1e-5)
    assert (np.array(full.grid.index_at(point)) == glance.indices.T).any(axis=1).all()
    for name, measure in glance.result.measures.items():
        assert measure.value == pytest.approx(result.measures[name].value, rel=0.1, abs=0.01)


def test_other_priors_stand_in_for_a_region(task):
    alone = ComparePriors(**inputs(), rois=(CENTRAL,)).run(task)
    assert alone.tables["priors_a"] == Segment(**inputs()).run(task).tables["priors"]
    same = ComparePriors(**inputs(), priors=(alone.tables["priors_a"], "fitted")).run(task)
    assert np.abs(same.maps["gm_difference"].data[head().intracranial]).max() < 1e-4


def test_a_region_that_all_but_removes_a_tissue_is_named(task):
    warnings = (
        ComparePriors(**inputs(), rois=(SIDEWAYS, Roi.sphere("Deep", (26, -10, 30), 6))).run(task).warnings
    )
    assert any("CSF is all but absent from Deep" in warning for warning in warnings)


def test_regions_must_be_given_and_must_overlap(task):
    with pytest.raises(InputError, match="Far: it does not overlap A"):
        ComparePriors(**inputs(), rois=(CENTRAL, Roi.sphere("Far", (45, -10, 15), 8))).run(task)
    with pytest.raises(InputError, match="choose two regions"):
        ComparePriors(**inputs()).run(task)
