"""Users' own tissues, seeds, saved models and tables of priors."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mrviewer
from mrviewer.algorithms.tissue.tissues import HEAD
from mrviewer.analyses.steps.tissue_files import (
    listed_tissues,
    priors_table,
    read_model,
    read_plan,
    read_priors,
    with_held_mean,
)
from mrviewer.core.errors import InputError
from mrviewer.core.table import Document, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from tests.algorithms.tissue.test_mixture import random_model
from tests.heads import head, on_unit_grid, scan, with_data


def table(*lines):
    columns, *rows = (tuple(line.split(",")) for line in lines)
    return Table(columns, tuple(rows), name="list.csv")


@cache
def patient():
    """Two scans with a lesion in the white matter, the lesion, and the mask."""
    world = head().grid.to_world(np.moveaxis(np.indices(head().grid.shape), 0, -1))
    lesion = (np.linalg.norm(world - (26, -10, 30), axis=-1) < 11) & (head().fractions["wm"] == 1)
    scans = tuple(
        with_data(scan(name), scan(name).data * np.where(lesion, gain, 1))
        for name, gain in (("t1", 0.8), ("flair", 1.9))
    )
    return scans, lesion, head().mask


def segment(task=None, **options):
    scans, _, mask = patient()
    return mrviewer.segment(**{"scans": scans, "mask": mask, "aligned": True} | options, task=task)


@cache
def usual():
    return segment()


def test_a_lesion_class_starts_by_itself_or_from_a_seed():
    lesion = patient()[1]
    assert usual().maps["outlier"].data[lesion].mean() > 0.9
    seed = Volume((lesion & (np.indices(lesion.shape)[0] % 3 == 0)).view(np.uint8), head().grid, "MS plaque")
    listed = segment(tissues=table("Name", "MS plaque", "wm", "Gray matter", "CSF"))
    for result in (listed, segment(seed_rois=[seed])):
        assert list(result.maps["labels"].labels.values())[3:] == ["MS plaque", "Unexplained"]
        assert result.maps["ms_plaque"].data[lesion].mean() > 0.9
        assert result.measures["ms_plaque_ml"].value == pytest.approx(lesion.sum() * 0.008, rel=0.25)
        assert result.measures["gm_ml"].value == pytest.approx(usual().measures["gm_ml"].value, rel=0.01)


def test_a_held_mean_stays_and_a_free_one_returns():
    model, names = usual().details.model, ["T1", "FLAIR"]
    wanted = model.means[1] * 1.04
    held = with_held_mean("brain", names, model, "Grey matter", wanted)
    np.testing.assert_allclose(segment(tissues=held).details.model.means[1], wanted, rtol=1e-5)
    free = replace(held, rows=tuple((*row[:-1], "no") for row in held.rows))
    np.testing.assert_allclose(segment(tissues=free).details.model.means[1], model.means[1], rtol=0.01)
    both = read_plan(with_held_mean(held, names, model, "CSF", model.means[0]), names, ())
    assert both.held == {0, 1}


@pytest.mark.parametrize("spatial", [True, False])
def test_tissues_need_not_be_a_brains(spatial):
    oil = np.clip((np.indices((40, 30, 20))[0] - 18) / 4, 0, 1)
    noisy = on_unit_grid(50 + 100 * oil + np.random.default_rng(0).normal(0, 4, oil.shape), "phantom")
    options = {"mask": on_unit_grid(np.ones(oil.shape)), "spatial": spatial}
    result = mrviewer.segment([noisy], tissues=table("tissue,phantom", "Water,60", "Oil,135"), **options)
    np.testing.assert_allclose(result.details.model.means[:, 0], (50, 150), atol=2)
    assert np.abs(result.maps["oil"].data - oil).mean() < 0.02


def test_a_saved_model_fits_other_gains_and_another_order(tmp_path):
    mrviewer.save(usual(), tmp_path)
    t1, flair = patient()[0]
    again = segment(scans=(with_data(flair, 0.01 * flair.data), t1), tissues=tmp_path / "model.json")
    saved, reused = (result.details.model for result in (usual(), again))
    gains = reused.means[:, ::-1] / saved.means
    np.testing.assert_allclose(gains, [gains[0]] * 3, rtol=1e-6)
    np.testing.assert_allclose(gains[0], (1, 0.01), rtol=0.01)
    assert np.abs(again.maps["gm"].data - usual().maps["gm"].data)[head().intracranial].mean() < 0.01
    others = segment(scans=(scan("t2"), scan("pd")), tissues=tmp_path / "model.json")
    assert any("does not describe these scans" in text for text in others.warnings)
    with pytest.raises(InputError, match=r"model\.json: the model is of 2 contrast\(s\), and 1"):
        segment(scans=(t1,), tissues=tmp_path / "model.json")


def test_saved_priors_give_the_same_maps_and_edited_ones_do_not(tmp_path):
    task, mask = Task(), patient()[2]
    first = segment(task, mask=mask, priors="equal")
    mrviewer.save(first, tmp_path)
    for name in ("priors.csv", "model.json"):
        again = segment(task, priors=tmp_path / name)
        np.testing.assert_allclose(again.maps["gm"].data, first.maps["gm"].data, atol=1e-3)
    edited = segment(task, priors=table("tissue,csf,gm,wm", "csf,1,1,0", "gm,,5,0", "wm,,,0"))
    assert edited.measures["wm_ml"].value < 0.01 * first.measures["wm_ml"].value
    assert any("White matter is all but absent from list.csv" in text for text in edited.warnings)


@given(st.permutations(range(6)), st.permutations(range(6)), st.floats(1e-6, 1e6))
def test_priors_are_read_by_name_from_any_larger_table(rows, columns, scale):
    cells = tuple((HEAD.keys[row], *(scale * HEAD.typical[row, columns]).tolist()) for row in rows)
    found = read_priors(Table(("", *(HEAD.names[at] for at in columns)), cells), random_model(0, 1))
    np.testing.assert_allclose(found / found.sum(), HEAD.typical[:3, :3] / HEAD.typical[:3, :3].sum())


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("t,csf,gm", "csf,1,1", "gm,1,1"), "one row for White matter"),
        (("t,csf,gm,wm", "csf,1,1,1", "gm,2,1,1", "wm,1,1,1"), "CSF with Grey matter differs"),
        (("t,csf,gm,wm", "csf,1,1,1", "gm,1,-1,1", "wm,1,1,1"), "row 2: .* is negative"),
        (("t,csf,gm,wm", "csf,1,1,", "gm,1,1,1", "wm,,1,1"), "has no value"),
        (("t,csf,gm,wm", "csf,0,0,0", "gm,0,0,0", "wm,0,0,0"), "every prior is 0"),
    ],
)
def test_faulty_priors_are_refused(lines, cause):
    with pytest.raises(InputError, match=f"list.csv.*{cause}"):
        read_priors(table(*lines), random_model(0, 1))


def test_a_forbidden_pair_cannot_be_given_a_prior():
    model = random_model(0, 1).with_priors(np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]))
    with pytest.raises(InputError, match="CSF with White matter must be 0"):
        read_priors(priors_table(model.with_priors(np.ones((3, 3)))), model)


def test_a_list_chooses_its_pairs_and_makes_safe_file_names():
    plan = read_plan(
        table("tissue,mixes with", "csf,gm", "gm,", "wm,", "../Œdème 1,wm", "腫瘍,none"), ["T1"], ()
    )
    assert plan.tissues.keys == ("csf", "gm", "wm", "deme_1", "tissue_5")
    assert np.argwhere(np.triu(plan.tissues.typical, 1)).tolist() == [[0, 1], [1, 2], [2, 3]]
    np.testing.assert_array_equal(listed_tissues(HEAD.names[::-1], "").typical, HEAD.typical)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("tissue", "csf"), "2 to 10 tissues"),
        (("tissue", "csf", "gm", "Grey"), "Grey matter is listed twice"),
        (("tissue", "csf", "gm", "wm", "Labels"), "name of another output"),
        (("tissue", "Water", "Oil"), "Water needs a mean"),
        (("tissue,T2", "csf,1", "gm,2"), "the column T2 is not"),
        (("tissue,mixes with", "csf,bone", "gm,"), "bone is not one of the tissues"),
        (("tissue,T1,hold", "csf,1,perhaps", "gm,,"), "neither yes nor no"),
    ],
)
def test_faulty_lists_are_refused(lines, cause):
    with pytest.raises(InputError, match=f"list.csv.*{cause}"):
        read_plan(table(*lines), ["T1"], ())


@pytest.mark.parametrize(
    "change",
    [
        {"means": [[1]]},
        {"names": 3},
        {"priors": [[-1] * 3] * 3},
        {"covariances": [[[1, 2], [2, 1]]] * 3},
        {"outlier_box": None},
    ],
)
def test_damaged_models_are_refused(change):
    text = json.dumps(json.loads(usual().documents["model.json"]) | change)
    for damaged in (text, text[:50], "[]", "{}"):
        with pytest.raises(InputError, match=r"model\.json: this is not a tissue model"):
            read_model(Document(damaged, name="model.json"))
