import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.algorithms.tissue.tissues import HEAD
from mrviewer.analyses.segment import Segment
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.images import load
from mrviewer.io.results.writing import save_volume
from tests.algorithms.tissue.test_mixture import draw, random_model
from tests.heads import on_unit_grid

BRAIN = ("csf", "gm", "wm")


@pytest.fixture(scope="module")
def head():
    return make_head(voxel_size=2.0)


@pytest.fixture(scope="module")
def scans(head):
    return tuple(Scanner().scan(head, contrast) for contrast in ("ir", "pd", "t2", "flair"))


@pytest.fixture(scope="module")
def result(head, scans):
    return segment(scans, mask=head.mask)


def segment(scans, task=None, **options):
    return Segment(scans=scans, aligned=True, **options).run(task)


def stacked(result, keys=BRAIN):
    return np.array([result.maps[key].data for key in keys])


def shares(result):
    volumes = np.array([result.measures[f"{key}_ml"].value for key in BRAIN])
    return volumes / volumes.sum()


def ball(centre, radius):
    return Roi("ROI 1", "ellipse", tuple(centre), tuple(map(tuple, radius * np.eye(3))))


def test_fractions_and_volumes_match_the_truth(head, result):
    inside = head.intracranial
    for key in BRAIN:
        truth = head.fractions[key][inside]
        assert np.sqrt(np.mean((result.maps[key].data[inside] - truth) ** 2)) < 0.05
        assert result.measures[f"{key}_ml"].value == pytest.approx(truth.sum() * head.grid.voxel_ml, rel=0.02)
    assert result.warnings == ()


def test_outputs_agree_with_each_other(head, scans, result):
    keys = (*BRAIN, "outlier")
    maps, inside = stacked(result, keys), head.intracranial
    np.testing.assert_allclose(maps.sum(axis=0), inside, atol=1e-4)
    assert maps.min() >= 0
    assert maps.max() <= 1
    assert np.array_equal(result.maps["labels"].data, (maps.argmax(axis=0) + 1) * inside)
    volumes = maps.sum(axis=(1, 2, 3), dtype=float) * head.grid.voxel_ml
    assert [row[1] for row in result.tables["volumes"].rows] == pytest.approx(volumes)
    model = result.details.model
    assert json.loads(result.documents["model.json"])["means"] == model.means.tolist()
    assert np.array_equal(model.priors, model.priors.T)
    assert model.priors.sum() + model.outlier_prior == pytest.approx(1)
    for corrected, scan, white in zip(result.details.scans, scans, model.means[2], strict=True):
        pure = inside & (head.fractions["wm"] == 1)
        assert np.array_equal(np.isfinite(corrected.data), inside)
        assert corrected.data[pure].mean() == pytest.approx(white, rel=0.01)
        assert corrected.data[pure].std() < scan.data[pure].std()


def test_without_the_spatial_term_the_maps_are_equation_2_of_the_saved_model(head, scans):
    result = segment(scans[::2], mask=head.mask, spatial=False)
    saved = json.loads(result.documents["model.json"])
    means, covariances, priors = (np.array(saved[key]) for key in ("means", "covariances", "priors"))
    values = np.array([scan.data[head.intracranial][::100] for scan in result.details.scans]).T
    weighted = np.zeros((4, len(values)))
    weighted[3] = saved["outlier_prior"] / np.prod(saved["outlier_box"])
    for i, j in np.ndindex(3, 3):
        for a in (np.arange(200) + 0.5) / 200:
            density = stats.multivariate_normal(
                a * means[i] + (1 - a) * means[j], a * covariances[i] + (1 - a) * covariances[j]
            )
            weighted[i] += priors[i, j] * 2 * a * density.pdf(values) / 200
    found = stacked(result, (*BRAIN, "outlier"))[:, head.intracranial][:, ::100]
    np.testing.assert_allclose(found, weighted / weighted.sum(axis=0), atol=0.03)
    assert np.abs(found - weighted / weighted.sum(axis=0)).mean() < 1e-3


def test_without_the_spatial_term_the_fit_is_the_papers_and_needs_no_anatomy():
    truth = replace(random_model(3, 2), means=np.array([[0.2, 1.0], [0.6, 0.45], [0.85, 0.4]]))
    truth = replace(truth, covariances=truth.covariances * np.array([2, 1.4, 0.7])[:, None, None])
    values, _ = draw(truth, 30**3)
    scans = tuple(on_unit_grid(100 * part.reshape(30, 30, 30)) for part in values)
    result = segment(scans, mask=on_unit_grid(np.ones((30, 30, 30))), spatial=False, shading=False)
    model = result.details.model
    np.testing.assert_allclose(model.means, 100 * truth.means, atol=0.6)
    variances = (np.einsum("kcc->kc", each.covariances) for each in (model, truth))
    np.testing.assert_allclose(next(variances), 1e4 * next(variances), rtol=0.25)
    np.testing.assert_allclose(model.priors, truth.priors, atol=0.015)
    (progress,) = result.charts["likelihood"].series
    assert np.diff(progress.y).min() > -2e-3
    assert progress.y[-1] > progress.y[0] + 0.1
    assert result.maps["gm"].prior == pytest.approx(truth.shares[1], abs=0.01)


def test_shading_outline_and_charts(head, scans, result):
    inside, labels = head.intracranial, result.maps["labels"].data
    for number, scan in enumerate(scans, 1):
        field, gain = result.maps[f"shading_{number}"].data, Scanner().gain(head, scan.name)[inside]
        assert np.isnan(field[~inside]).all()
        assert np.abs(field[inside] - gain / gain.mean()).mean() < 0.003
        data, model = (np.array(series.y) for series in result.charts[f"histogram_{number}"].series[:2])
        assert np.abs(data - model).sum() < 20
    white = result.maps["wm"].data >= 0.5
    edge = white & ~ndimage.binary_erosion(white, border_value=1)
    assert np.array_equal(result.maps["outline"].data == 3, edge & (labels == 3))


@pytest.mark.parametrize("contrasts", [("t1",), ("ir", "t2")])
def test_the_automatic_mask_keeps_the_outer_csf(head, contrasts):
    measures = segment(tuple(Scanner().scan(head, contrast) for contrast in contrasts)).measures
    for key in BRAIN:
        truth = head.fractions[key][head.intracranial].sum() * head.grid.voxel_ml
        assert measures[f"{key}_ml"].value == pytest.approx(truth, rel=0.06 if key == "csf" else 0.02)


def test_a_pale_thalamus_is_grey_but_a_white_one_is_not_invented(head):
    x, y, z = np.moveaxis(head.grid.to_world(np.moveaxis(np.indices(head.grid.shape), 0, -1)), -1, 0)
    near = (np.abs(x) < 24) & (np.abs(y + 17) < 19) & (np.abs(z - 6) < 13)
    core = (np.abs(np.abs(x) - 10) < 4) & (np.abs(y + 17) < 7) & (np.abs(z - 6) < 5)
    found = []
    for paleness in (0.6, 1.0):
        moved = paleness * near * head.fractions["gm"]
        fractions = head.fractions | {"gm": head.fractions["gm"] - moved, "wm": head.fractions["wm"] + moved}
        scan = Scanner().scan(replace(head, fractions=fractions), "ir")
        found.append(segment((scan,), mask=head.mask).maps["gm"].data[core].mean())
    assert found[0] > 0.85
    assert found[1] < 0.1


def test_a_prior_roi_moves_the_priors_but_does_not_refit(head):
    previews = []
    task = Task(on_preview=previews.append)
    noisy = (Scanner(noise=0.1).scan(head, "ir"),)
    mask, white = head.mask, Volume((head.fractions["wm"] == 1).astype(np.uint8), head.grid, "white")
    whole = segment(noisy, task, mask=mask)
    assert previews
    previews.clear()
    local, everywhere = (segment(noisy, task, mask=mask, prior_roi=roi) for roi in (white, mask))
    equal = segment(noisy, task, mask=mask, priors="equal")
    assert not previews
    assert np.array_equal(local.details.model.means, whole.details.model.means)
    assert local.details.model.shares[2] > 0.9
    assert shares(local)[2] > shares(whole)[2] + 0.02
    assert any("CSF is all but absent from white" in warning for warning in local.warnings)
    np.testing.assert_allclose(shares(everywhere), shares(whole), atol=0.01)
    classes = equal.details.model.priors * (2 - np.eye(3))
    np.testing.assert_allclose(classes, classes[0, 0])


def test_the_head_has_six_tissues_and_keeps_forbidden_pairs(head, scans):
    result = segment(scans, tissues="head")
    for key in HEAD.keys:
        assert np.sqrt(np.mean((result.maps[key].data - head.fractions[key]) ** 2)) < 0.05
    assert np.array_equal(result.details.model.priors == 0, HEAD.typical == 0)


def test_the_stored_axis_order_changes_nothing(head, scans, result):
    def stored(array):
        return np.ascontiguousarray(array.transpose(2, 0, 1)[::-1])

    turned = Grid(stored(head.intracranial).shape, head.grid.affine[:, [2, 0, 1, 3]])
    grid = turned.cropped(np.s_[::-1, :, :])
    other = segment((Volume(stored(scans[0].data), grid), *scans[1:]), mask=head.mask)
    assert other.maps["gm"].grid.matches(grid)
    assert np.array_equal(other.maps["gm"].data, stored(result.maps["gm"].data))


def test_the_thread_count_changes_nothing(tmp_path, head, scans):
    np.savez(tmp_path / "case.npz", scan=scans[0].data, mask=head.intracranial, affine=head.grid.affine)
    script = (
        "import sys, numpy as np; from mrviewer.analyses.segment import Segment;"
        "from mrviewer.core.grid import Grid; from mrviewer.core.volume import Volume;"
        "case = np.load(sys.argv[1]); grid = Grid(case['mask'].shape, case['affine']);"
        "scan, mask = Volume(case['scan'], grid), Volume(case['mask'].view(np.uint8), grid);"
        "print(Segment(scans=(scan,), mask=mask).run().measures['gm_ml'].value)"
    )
    environment = os.environ | {"MRVIEWER_THREADS": "5", "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "case.npz"], env=environment)
    assert float(printed) == segment(scans[:1], mask=head.mask).measures["gm_ml"].value


def test_a_seed_from_a_file_does_not_pass_on_a_patients_name(head, scans, tmp_path):
    path = tmp_path / "Smith_John_lesion.nii"
    save_volume(Volume(ball((25, 0, 25), 5).mask(head.grid).astype("u1"), head.grid), path, Task())
    result = segment(scans[:1], mask=head.mask, seed_rois=(load(path),))
    assert list(result.measures) == ["csf_ml", "gm_ml", "wm_ml", "lesion_ml", "outlier_ml"]


def test_a_single_slice_with_missing_voxels(head, scans):
    box = np.s_[:, :, 70:71]
    data = scans[0].data[box].copy()
    data[40, 50:53, 0] = np.nan, np.inf, -np.inf
    found = segment((Volume(data, head.grid.cropped(box)),), mask=head.mask).maps["wm"].data
    assert not found[40, 50:53].any()
    assert np.abs(found - head.fractions["wm"][box])[head.intracranial[box]].mean() < 0.04


def test_doubtful_input_is_warned_about(head, scans):
    noise = Volume(np.random.default_rng(0).normal(100, 5, head.grid.shape), head.grid, "noise")
    warnings = " ".join(segment((noise,), mask=head.mask).warnings)
    for expected in ("Grey and white matter are hard", "CSF is hard"):
        assert expected in warnings


def test_bad_input_is_refused(head, scans):
    with pytest.raises(InputError, match="copy: it repeats IR"):
        segment((scans[0], replace(scans[0], name="copy")), mask=head.mask)
    with pytest.raises(InputError, match="ROI 1: the region is empty"):
        segment(scans[:1], mask=head.mask, prior_roi=ball(head.grid.corners[0], 10))
    with pytest.raises(InputError, match=r"ROI 1: the mask holds only \d+ voxels"):
        segment(scans[:1], mask=ball(head.grid.centre, 5))
    flat = replace(scans[1], data=np.where(head.intracranial, 7, scans[1].data))
    with pytest.raises(InputError, match="PD: the image is constant in the mask"):
        segment((scans[0], flat), mask=head.mask)
    stripped = replace(scans[0], data=scans[0].data * head.intracranial)
    with pytest.raises(InputError, match="IR: no brain within a scalp"):
        segment((stripped,), tissues="head")


def real(data, folder, *names):
    return tuple(load(data / folder / f"{name}.nii.gz") for name in names)


@pytest.mark.parametrize("names", [("T1", "T2", "FLAIR"), ("FLAIR", "T2"), ("T1POST",), ("T2",), ("FLAIR",)])
def test_a_real_patient_in_any_contrasts(data, names):
    result = segment(real(data, "ms-contrasts/mild", *names))
    csf, gm, wm = shares(result)
    assert 0.05 < csf < 0.3
    assert 0.35 < gm < 0.6
    assert 0.25 < wm < 0.55
    (t1,) = real(data, "ms-contrasts/mild", "T1")
    csf, gm, wm = (np.median(t1.data[result.maps["labels"].data == label]) for label in (1, 2, 3))
    assert csf < 0.7 * gm
    assert gm < 0.85 * wm


def test_real_deep_nuclei_are_grey(data):
    grey = segment(real(data, "colin27", "ch2")).maps["gm"]
    # The thalamus, the putamen and the internal capsule, in the MNI space that Colin27 is in.
    thalamus, putamen, capsule = (
        [grey.data[grey.grid.index_at((side * x, y, z))] for side in (-1, 1)]
        for x, y, z in ((12, -18, 7), (26, 2, 3), (24, -16, 12))
    )
    assert min(*thalamus, *putamen) > 0.8
    assert max(capsule) < 0.2


def test_real_lesions_stand_out_as_outliers(data):
    *scans, lesions = real(data, "ms-contrasts/severe", "T1", "T2", "FLAIR", "truth_lesions")
    maps = segment(tuple(scans)).maps
    sound = (maps["labels"].data > 0) & (lesions.data == 0)
    assert maps["outlier"].data[lesions.data > 0].mean() > 3 * maps["outlier"].data[sound].mean()


@pytest.mark.parametrize("names", [("T1", "T2", "FLAIR"), ("T1",)])
def test_two_raw_visits_agree_on_brain_volume(data, names):
    volumes = []
    for visit in ("visit1", "visit2"):
        scans = real(data, "ms-followup/patient01", *(f"{visit}_{name}" for name in names))
        measures = Segment(scans=scans).run().measures
        volumes.append(measures["gm_ml"].value + measures["wm_ml"].value)
    assert volumes[0] == pytest.approx(volumes[1], rel=0.02)


def test_a_flair_with_faint_contrast_is_not_taken_for_a_t1(data):
    result = segment(real(data, "ms-followup/patient19", "visit1_FLAIR"))
    csf, gm, wm = result.details.model.means[:, 0]
    assert csf < wm < gm
    assert any("hard to tell apart" in warning for warning in result.warnings)


def test_brainweb(data):
    scan, mask, *truths = real(data, "brainweb-2mm", "t1", "mask", *(f"truth_{key}" for key in BRAIN))
    inside = mask.data > 0
    found, truth = stacked(segment((scan,), mask=mask))[:, inside], np.array([t.data[inside] for t in truths])
    assert (np.sqrt(((found - truth) ** 2).mean(axis=1)) < [0.095, 0.165, 0.14]).all()
    one, other = (fractions.argmax(axis=0) == np.arange(3)[:, None] for fractions in (found, truth))
    assert (2 * (one & other).sum(axis=1) / (one.sum(axis=1) + other.sum(axis=1)) > 0.925).all()


def _volumes_of(labels, means):
    noise = np.random.default_rng(0).normal(0, 4, labels.shape)
    image = Volume(np.abs(np.array(means)[labels] + noise), Grid(labels.shape, np.eye(4)))
    measures = segment((image,)).measures
    return [measures[f"{tissue}_ml"].value for tissue in ("csf", "gm", "wm")]


def test_voxels_drawn_independently_keep_their_csf():
    labels = np.random.default_rng(1).choice(3, (30, 30, 20), p=(0.15, 0.5, 0.35))
    assert _volumes_of(labels, (30, 75, 110)) == pytest.approx(np.bincount(labels.ravel()) / 1000, rel=0.03)


def test_the_air_beside_a_bright_rim_is_not_taken_for_csf():
    labels = 2 - np.digitize(np.linalg.norm(np.indices((48,) * 3) - 23.5, axis=0), [13, 19, 22])
    truth = np.bincount(labels[labels >= 0]) / 1000
    assert _volumes_of(labels, (160, 90, 60, 0)) == pytest.approx(truth, rel=0.03)
