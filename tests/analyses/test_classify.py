import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import mrviewer
from mrviewer.core.errors import InputError
from mrviewer.core.table import Document, Table
from mrviewer.io.formats.tables import read_table
from tests.cohorts import as_table, drawn

COHORT = as_table(drawn((40, 15, 20), apart=2.5, ageing=0.1))
CASES = Table(("id", "age", "a", "b", "c"), (("x", 60, 7.2, 7.4, 6), ("far", 60, -30, 40, 6)), name="new")
ROLES = {"label": "group", "features": ("a", "b", "c"), "age": "age", "normal": "normal"}
COSTS = Table(("action", "other", "ILL", "normal"), (("wait", 5, 50, 0), ("treat", 1, 1, 2)))


def classify(cohort=COHORT, **options):
    return mrviewer.classify(cohort, **ROLES | options)


def each(table, quantity):
    return np.transpose([table.numbers(f"{quantity}_{name}") for name in ("Normal", "Ill", "Other")])


def edited(table, changes):
    rows = [list(row) for row in table.rows]
    for (row, column), cell in changes.items():
        rows[row][table.find(column)] = cell
    return replace(table, rows=tuple(map(tuple, rows)))


def test_priors_and_costs_change_what_follows_the_evidence_and_never_the_evidence():
    own = Table(("class", "prior"), (("other", "10%"), ("ill", "5%"), ("normal", "85%")))
    first = classify(cases=CASES).tables["cases"]
    for priors, shares in (("equal", [1, 1, 1]), ("sample", [40, 15, 20]), (own, [85, 5, 10])):
        cases = classify(cases=CASES, priors=priors, costs=COSTS).tables["cases"]
        for quantity in ("likelihood", "log_likelihood", "p"):
            np.testing.assert_array_equal(each(cases, quantity), each(first, quantity))
        joint = each(cases, "likelihood")[0] * shares
        np.testing.assert_allclose(each(cases, "posterior")[0], joint / joint.sum())
        assert cases.numbers("risk_wait")[0] == pytest.approx(joint @ [0, 50, 5] / joint.sum())
    assert (cases.texts("predicted")[0], cases.texts("action")[0]) == ("Normal", "treat")


def test_one_class_typed_in_three_ways_is_one_class():
    typings = ("Démence", "De\u0301mence", "DÉMENCE.")
    cohort = edited(COHORT, {(row, "group"): typings[row % 3] for row in range(40, 55)})
    assert [row[0] for row in classify(cohort).tables["confusion"].rows] == ["Normal", typings[1], "Other"]


def test_a_stranger_is_like_none_of_these():
    result = classify(cases=CASES)
    assert result.tables["cases"].texts("like")[1] == "none of these"
    assert "Normal" in result.tables["cases"].texts("like")[0]
    assert any("Like none" in warning and "far" in warning for warning in result.warnings)


def test_the_confusion_matrix_has_the_truth_in_its_rows():
    result = classify()
    counts = np.array([row[1:] for row in result.tables["confusion"].rows])
    assert counts.sum(axis=1).tolist() == [40, 15, 20]
    measures = {key: measure.value for key, measure in result.measures.items()}
    assert measures["accuracy_low"] < measures["accuracy"] == pytest.approx(np.trace(counts) / 75)
    assert measures["balanced_accuracy"] > 0.85


def test_a_saved_model_needs_no_cohort_and_names_nobody(tmp_path):
    trained = classify(cases=CASES, priors="sample", subject="who")
    mrviewer.save(trained, tmp_path)
    again = mrviewer.classify(tmp_path / "model.json", cases=CASES, priors="sample")
    assert again.tables["cases"] == trained.tables["cases"]
    assert '"s1' not in (tmp_path / "model.json").read_text()


def test_a_model_of_version_1_still_opens():
    cases = Table(("volume", "age"), ((13.0, 60.0),))
    found = mrviewer.classify(Path(__file__).with_name("classifier_version_1.json"), cases=cases).tables[
        "cases"
    ]
    # Its place is (13 - 4 - 0.1 × 60) / 2 = 1.5, and the centres are drawn in to 0.8 of their distances.
    kernels = np.exp(-0.5 * ((1.5 - np.array([-0.8, 0, 0.8])) / 0.6) ** 2) / (2 * 0.6 * np.sqrt(2 * np.pi))
    assert found.numbers("likelihood_small")[0] == pytest.approx(kernels.mean())


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "later mrviewer"), ({"origin": [1]}, "not a whole"), ({"classes": 3}, "not a whole")],
)
def test_a_model_that_cannot_be_used_is_refused(change, cause):
    text = json.dumps(json.loads(classify().documents["model.json"]) | change)
    with pytest.raises(InputError, match=cause):
        mrviewer.classify(Document(text, name="model"), cases=CASES)


def test_a_batch_s_summary_is_read_as_it_is_and_its_failures_are_named():
    rows = [(*row, "done", "") for row in COHORT.rows] + [
        ("s99", "Ill", 70, "", "", "", "failed", "no brain")
    ]
    summary = Table(
        ("subject", "group", "age", "step.a", "step.b", "step.c", "status", "reason"), tuple(rows)
    )
    result = classify(summary)
    assert result.tables["left_out"].rows == (("s99", 76, "a, b, c", "no brain"),)
    assert "row 76 (s99) has no a, b, c (no brain)" in result.warnings[0]
    assert result.tables["confusion"] == classify().tables["confusion"]


def test_letter_case_and_stray_spaces_do_not_make_new_classes_but_signs_do():
    assert (
        classify(edited(COHORT, {(3, "group"): "NORMAL", (45, "group"): "ill "})).measures
        == classify().measures
    )
    signed = as_table(drawn((10, 10)), names=("A+", "A-"))
    assert classify(signed, normal="a-").tables["confusion"].columns[1:] == ("A+", "A-")


def test_a_constant_feature_is_named_and_left_out():
    table = Table((*COHORT.columns, "site"), tuple((*row, 3) for row in COHORT.rows))
    result = classify(table, features=("a", "site", "b", "c", "A"), cases=CASES)
    assert "site" in result.warnings[0]
    assert result.tables["cases"] == classify(cases=CASES).tables["cases"]


def test_a_column_called_subject_keeps_visits_together_without_being_asked():
    cohort = drawn((15, 15), apart=0, visits=3)
    asked, unasked = classify(as_table(cohort), subject="who"), classify(as_table(cohort, person="Subject"))
    assert asked.measures == unasked.measures != classify(as_table(cohort)).measures


def test_an_incomplete_case_is_named_and_gets_no_answer():
    result = classify(cases=edited(CASES, {(0, "b"): "NA"}))
    assert result.tables["cases"].texts("action", required=False)[0] == ""
    assert "row 1 (x) has no b" in result.warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cohort": edited(COHORT, {(0, "group"): "Nromal"})}, r"Too small to fit: Nromal \(1\)"),
        ({"cohort": edited(COHORT, {(4, "b"): "high"})}, "row 5: b is 'high'"),
        ({"cohort": edited(COHORT, {(4, "b"): 1e200})}, "row 5: b is too large"),
        ({"normal": "well"}, "no row's group is well"),
        ({"normal": None}, "--normal"),
        ({"label": "a", "features": ("b",)}, "2 to 30 classes"),
        ({"features": ("a", "age")}, "age holds the ages"),
        ({"features": ("d",)}, "no column d"),
        ({"features": ()}, "--features"),
        ({"priors": Table(("class", "prior"), (("ill", 1), ("normal", 1)))}, "prior for Other"),
        ({"priors": Table(("ill", "normal", "other"), ((1, -1, 1),))}, "negative"),
        ({"costs": edited(COSTS, {(1, "ill"): ""})}, "row 2: ILL has no value"),
    ],
)
def test_bad_input_is_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        classify(**options)


def test_on_the_dementia_cohort_it_matches_logistic_regression_and_shuffled_is_chance(data):
    parts = {
        name: read_table(data / "dementia-cohort" / f"{name}_cortical_lobes.csv")
        for name in ("healthy", "AD")
    }
    rows = [(*row, name) for name, table in parts.items() for row in table.rows if row[3] != "NaN"]
    table = Table((*parts["AD"].columns, "group"), tuple(rows))
    roles = {"features": ("ACA", "MCA", "PCA"), "normal": "healthy"}
    x, ill = np.array([row[:4] for row in rows], float), np.array(table.texts("group")) == "AD"
    x = StandardScaler().fit_transform(
        x[:, :3] - np.outer(x[:, 3], np.polyfit(x[~ill, 3], x[~ill, :3], 1)[0])
    )
    # Scored on its own training rows, which favours it.
    right = LogisticRegression(class_weight="balanced").fit(x, ill).predict(x) == ill
    assert (
        classify(table, **roles).measures["balanced_accuracy"].value
        >= (right[ill].mean() + right[~ill].mean()) / 2
    )
    names = np.random.default_rng(0).permutation(table.texts("group")).tolist()
    shuffled = replace(table, rows=tuple((*row[:-1], name) for row, name in zip(rows, names, strict=True)))
    measures = classify(shuffled, **roles).measures
    assert measures["balanced_accuracy_low"].value < 0.5 < measures["balanced_accuracy_high"].value
