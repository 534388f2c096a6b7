from dataclasses import replace

import numpy as np
import pytest

import mrviewer
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table
from tests.cohorts import as_table, drawn
from tests.heads import on_unit_grid, restored

COSTS = Table(("action", "A", "B", "C"), (("wait", 0, 4, 9), ("scan / test", 1, 1, 6), ("treat", 5, 2, 0)))
PRIORS = Table(("hypothesis", "prior"), (("c", 1), ("a", 6), ("b", 3)))
CHANGE = Table(("action", "changed", "no change"), (("ignore", 10, 0), ("report", 0, 1)))
LIKELIHOODS = np.random.default_rng(0).gamma(0.5, size=(3, 4, 5, 6)).astype(np.float32)
MAPS = [on_unit_grid(values, f"map{n}") for n, values in enumerate(LIKELIHOODS)]


def test_each_voxel_gets_the_action_of_least_expected_cost():
    result = mrviewer.decide(MAPS, COSTS, priors=PRIORS)
    joint = np.moveaxis(LIKELIHOODS, 0, -1) * [6, 3, 1]
    risks = joint @ np.array([row[1:] for row in COSTS.rows]).T / joint.sum(axis=-1, keepdims=True)
    np.testing.assert_array_equal(result.maps["action"].data, risks.argmin(axis=-1) + 1)
    np.testing.assert_allclose(result.maps["risk_scan_test"].data, risks[..., 1], rtol=1e-5)
    np.testing.assert_allclose(result.maps["log_likelihood_b"].data, np.log(LIKELIHOODS[1]), atol=1e-6)
    assert result.measures["treat_ml"].value == pytest.approx(np.sum(risks.argmin(axis=-1) == 2) / 1000)


def test_every_way_of_giving_the_same_thing_decides_the_same():
    expected = mrviewer.decide(MAPS, COSTS, priors=PRIORS).maps["action"].data
    named = [
        replace(MAPS[0], name="x"),
        replace(MAPS[2], name="likelihood_c"),
        replace(restored(MAPS[1]), name="B"),
    ]
    turned = Table(
        ("truth", "wait", "scan", "treat"), tuple(zip(COSTS.columns, *COSTS.rows, strict=True))[1:]
    )
    annotated = Table(
        ("A", "B", "C", "action", "note"), tuple((*row[1:], row[0], "ok") for row in COSTS.rows)
    )
    for evidence, costs, options in (
        (named, COSTS, {}),
        (MAPS, turned, {}),
        (MAPS, annotated, {}),
        (MAPS, COSTS, {"priors": Table(("%", "kind"), ((60, "a"), (30, "b"), (10, "c"), (100, "Total")))}),
        (replace(MAPS[0], data=np.moveaxis(LIKELIHOODS, 0, -1)), COSTS, {}),
        ([replace(each, data=np.log(each.data) - 500) for each in MAPS], COSTS, {"scale": "log-likelihood"}),
        (MAPS, COSTS, {"priors": Table(("b", "a", "c"), ((0.3, 0.6, 0.1),))}),
        (MAPS, COSTS, {"priors": Table(("b", "0.3"), (("a", "0.6"), ("c", "0.1")))}),
    ):
        found = mrviewer.decide(evidence, costs, **{"priors": PRIORS} | options)
        np.testing.assert_array_equal(found.maps["action"].data, expected)


def test_maps_keep_the_first_one_s_axis_order():
    stored = restored(MAPS[0])
    action = mrviewer.decide([stored, *MAPS[1:]], COSTS).maps["action"]
    assert action.grid is stored.grid
    np.testing.assert_array_equal(action.canonical().data, mrviewer.decide(MAPS, COSTS).maps["action"].data)


def test_a_lone_p_map_tests_the_null_wherever_that_is_in_the_costs():
    p = replace(on_unit_grid([[[0.9, 0.001, 1e-9, 0, np.nan]]]), kind="p")
    result = mrviewer.decide(p, CHANGE, priors=Table(("changed", "no change"), ((1, 999),)))
    assert result.maps["action"].data.ravel().tolist() == [1, 1, 2, 2, 0]
    assert result.maps["posterior_changed"].data[0, 0, 1] == pytest.approx(20.8 / (20.8 + 999), rel=0.01)
    assert np.isnan(result.maps["risk_report"].data[0, 0, -1]) and not result.warnings


def test_an_unmarked_p_map_with_zeros_around_it_needs_no_warning_and_reports_no_air():
    p = np.pad(np.random.default_rng(0).random((9, 9, 9)), 3)
    result = mrviewer.decide(on_unit_grid(p), CHANGE)
    np.testing.assert_array_equal(result.maps["action"].data > 0, p > 0)
    assert not result.warnings
    assert "not flat" in mrviewer.decide(on_unit_grid(p**3), CHANGE).warnings[0]


def test_likelihoods_too_small_for_single_precision_still_decide():
    tiny = [replace(each, data=each.data.astype(float) * 1e-200) for each in MAPS]
    found, expected = (mrviewer.decide(maps, COSTS).maps["action"].data for maps in (tiny, MAPS))
    np.testing.assert_array_equal(found, expected)


def test_an_unclear_null_is_pointed_out_and_can_be_named():
    costs, table = replace(CHANGE, columns=("action", "nodule", "cyst")), Table(("p",), ((1e-6,),))
    assert "--null" in mrviewer.decide(table, costs).warnings[0]
    assert mrviewer.decide(table, costs, null="cyst").tables["decisions"].texts("predicted") == ["nodule"]


def test_with_a_p_value_for_each_hypothesis_the_one_not_contradicted_wins():
    table = Table(("p_a", "p_b", "p_c"), ((1e-5, 0.4, 1e-3), (0.3, 0.3, 0.3)))
    decisions = mrviewer.decide(table, COSTS, priors=PRIORS).tables["decisions"]
    assert decisions.texts("predicted")[0] == "B"
    assert decisions.numbers("posterior_A")[1] == pytest.approx(0.6)


def test_it_takes_up_where_classify_leaves_off(tmp_path):
    cohort, options = as_table(drawn((10, 10, 10)), names="ABC"), {"costs": COSTS, "priors": PRIORS}
    mrviewer.save(mrviewer.classify(cohort, label="group", features=("a", "b")), tmp_path)
    direct = mrviewer.classify(cohort, label="group", features=("a", "b"), **options).tables["cases"]
    decided = mrviewer.decide(tmp_path / "cases.csv", **options).tables["decisions"]
    assert decided.texts("action") == direct.texts("action")
    np.testing.assert_allclose(decided.numbers("risk_treat"), direct.numbers("risk_treat"))


def test_a_row_of_totals_is_no_case():
    table = Table(("case", "A", "B", "C"), (("one", 1, 0, 0), ("two", 0, 0, 2), ("Total:", 1, 0, 2)))
    assert mrviewer.decide(table, COSTS).tables["decisions"].texts("case") == ["one", "two"]


def test_rows_that_cannot_be_decided_are_named():
    table = Table(("case", "A", "B", "C"), (("one", 1, "", 1), ("two", 0, 0, 0), ("three", 0, 0, 2)))
    result = mrviewer.decide(table, COSTS)
    assert result.tables["decisions"].texts("action", required=False) == ["", "", "treat"]
    assert "(one) has no B" in result.warnings[0] and "two" in result.warnings[1]


@pytest.mark.parametrize(
    ("evidence", "costs", "cause"),
    [
        (MAPS[:2], COSTS, "3 hypotheses"),
        (MAPS[0], CHANGE, "between 0 and 1"),
        ([replace(each, data=-each.data) for each in MAPS], COSTS, "never negative"),
        ([replace(each, data=each.data * np.inf) for each in MAPS], COSTS, "infinite"),
        ([replace(MAPS[0], kind="p"), *MAPS[1:]], COSTS, "one kind of evidence"),
        ([replace(MAPS[0], kind="fraction"), *MAPS[1:]], COSTS, "priors already in them"),
        ([MAPS[0], COSTS], COSTS, "one or the other"),
        (PRIORS, COSTS, "a column for each of A, B, C"),
        (MAPS, PRIORS, "a cost table needs"),
        (MAPS, replace(COSTS, rows=COSTS.rows * 2), "name of their own"),
    ],
)
def test_bad_input_is_refused_by_name(evidence, costs, cause):
    with pytest.raises(InputError, match=cause):
        mrviewer.decide(evidence, costs)
