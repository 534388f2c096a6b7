from dataclasses import replace

import numpy as np
import pytest

import mrviewer
from mrviewer.algorithms.atrophy.profile import BOX_KEYS, REDUCED_KEYS
from mrviewer.algorithms.simulate import Scanner, rigid_move
from mrviewer.algorithms.simulate.atrophy import POSE, posed, true_boxes
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from tests.ellipsoids import FLUID, RADIUS, ellipsoid_head
from tests.heads import cropped, restored

MOVE = rigid_move((9, -7, 12), (8, -15, 5)) @ np.diag([0.92, 0.95, 0.9, 1])


@pytest.fixture(scope="module")
def case():
    return mrviewer.simulate("atrophy", voxel_size=1.5)


@pytest.fixture(scope="module")
def head(case):
    return posed(case.details, MOVE, 2.0)


@pytest.fixture(scope="module")
def scan(head):
    return Scanner().scan(head, "t2")


@pytest.fixture(scope="module")
def measure(scan):
    memo = {}
    return lambda age=68, **options: mrviewer.atrophy(scan, age, task=Task(memo=memo), **options)


def test_every_box_of_a_small_turned_head_is_near_the_truth(head, measure):
    found = measure().tables["profile"].numbers("csf_ml")
    truth = true_boxes(head, MOVE @ POSE, Task())
    # One contrast at 2 mm keeps this quick. The benchmark holds finer scans to 5%.
    np.testing.assert_allclose(found, truth, rtol=0.07)
    assert found.sum() == pytest.approx(truth.sum(), rel=0.04)


def test_the_map_agrees_with_the_table_on_which_side_is_which(measure):
    boxes = measure().maps["boxes"]
    number = boxes.data[boxes.grid.index_at((MOVE @ [-30, 40, 25, 1])[:3])]
    assert boxes.labels[number] == "Front left upper"
    assert measure().tables["profile"].rows[number - 1][:2] == ("front_left_upper", number)


def test_the_values_are_corrected_roots_and_age_changes_no_volume(measure):
    young, old = measure(40), measure(70)
    csf = old.tables["profile"].numbers("csf_ml")
    expected = np.sqrt(csf * 1500 / old.measures["intracranial_ml"].value / 1.01**30)
    np.testing.assert_allclose([old.measures[key].value for key in BOX_KEYS], expected, rtol=1e-6)
    assert young.measures["csf_ml"] == old.measures["csf_ml"]


def test_the_stored_axis_order_changes_nothing(scan, measure):
    turned = mrviewer.atrophy(restored(scan), 68)
    np.testing.assert_allclose(
        turned.tables["case"].rows[0][1:], measure().tables["case"].rows[0][1:], atol=1e-3
    )


def test_against_the_simulated_cohort_the_front_stands_out_and_every_view_says_simulated(case, measure):
    cohort = case.tables["cohort"]
    result = measure(reference=cohort)
    z = result.tables["profile"].numbers("z_simulated")
    assert z[:3].min() > 2 > np.abs(z[8:]).max()
    assert result.measures == measure().measures
    roles = {"label": "diagnosis", "features": REDUCED_KEYS, "age": "age", "normal": "normal"}
    classified = mrviewer.classify(cohort, cases=result.tables["case"], **roles)
    assert classified.tables["cases"].texts("predicted") == ["Fronto-temporal"]
    for each in (result, classified):
        assert "SIMULATED" in each.warnings[0] and all(
            "SIMULATED" in chart.title for chart in each.charts.values()
        )
    assert all(
        "simulated" in " ".join(classified.tables[key].columns) for key in ("cases", "held_out", "confusion")
    )


def test_a_reference_that_cannot_serve_is_refused(case, measure):
    cohort = case.tables["cohort"]
    renamed = replace(
        cohort, rows=tuple((row[0], row[1].replace("Normal", "Well"), *row[2:]) for row in cohort.rows)
    )
    for table, cause in (
        (renamed, "--normal"),
        (replace(cohort, rows=cohort.rows[57:]), "5 complete normal people, not 3"),
        (replace(cohort, rows=cohort.rows[:1] * 9), "not 1"),
        (Table(("age",), ((60,),)), "no column front_left_upper"),
    ):
        with pytest.raises(InputError, match=cause):
            measure(reference=table)


def test_half_a_brain_or_a_single_slice_is_refused(scan):
    middle = scan.grid.shape[2] * 3 // 5
    for box in (np.s_[:, :, middle:], np.s_[:, :, middle : middle + 1]):
        with pytest.raises(InputError, match=r"whole brain|template"):
            mrviewer.atrophy(cropped(scan, box), 68)


def test_a_scan_that_hardly_shows_csf_is_refused(head):
    with pytest.raises(InputError, match="CSF cannot be told from brain"):
        mrviewer.atrophy(Scanner().scan(head, "pd"), 68)


def test_two_visits_of_one_patient_agree(data):
    folder = data / "ms-followup" / "patient01"
    first, second = (mrviewer.atrophy(folder / f"visit{visit}_FLAIR.nii.gz", 40) for visit in (1, 2))
    assert second.measures["csf_ml"].value == pytest.approx(first.measures["csf_ml"].value, rel=0.05)


def test_a_head_unlike_the_template_is_boxed_by_its_shape():
    result = mrviewer.atrophy(ellipsoid_head(), 68)
    boxes = result.maps["boxes"].data
    assert any("mask's shape" in warning for warning in result.warnings)
    assert set(np.unique(boxes)) == set(range(13)) and (boxes[RADIUS > 1.09] == 0).all()
    csf = result.maps["csf"].data
    assert csf.sum() == pytest.approx(np.count_nonzero(FLUID), rel=0.1)
