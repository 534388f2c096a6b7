import numpy as np
import pytest
import SimpleITK as sitk

from mrviewer.algorithms.simulate import rigid_move
from mrviewer.algorithms.simulate.anatomy import SCALE
from mrviewer.algorithms.template import template
from mrviewer.analyses.register import Register
from mrviewer.core.errors import InputError
from mrviewer.io.images import load
from tests.heads import head, relocated, restored, scan, worst_error
from tests.scans import write


def test_simpleitk_reproduces_the_image_from_the_transform_file(tmp_path):
    fixed, moving = restored(scan("t1")), relocated(scan("t2"), rigid_move((0, 12, 0), (15, -9, 4)))
    result = Register(moving=moving, fixed=fixed).run()
    registered = result.maps["registered"]
    assert registered.grid is fixed.grid
    assert np.isfinite(registered.data).all()
    assert result.measures["rotation_degrees"].value == pytest.approx(12, abs=0.2)

    (tmp_path / "transform.tfm").write_text(result.documents["transform.tfm"])
    images = [
        sitk.ReadImage(str(write(tmp_path / f"{volume.name}.nii", volume.data, volume.grid.affine)))
        for volume in (moving, fixed)
    ]
    expected = sitk.Resample(*images, sitk.ReadTransform(str(tmp_path / "transform.tfm")))
    brain = restored(head().mask).data > 0
    np.testing.assert_allclose(registered.data[brain], sitk.GetArrayFromImage(expected).T[brain], atol=0.1)
    assert np.corrcoef(registered.data[brain], restored(scan("t2")).data[brain])[0, 1] > 0.99


def test_an_aligned_scan_comes_back_unchanged():
    result = Register(moving=scan("t2"), fixed=scan("t1")).run()
    np.testing.assert_array_equal(result.maps["registered"].data, scan("t2").data)
    assert result.measures["shift_mm"].value == 0


def test_two_heads_of_like_shape_are_told_apart_by_their_brains(data):
    one = load(data / "ms-followup/patient01/visit1_FLAIR.nii.gz")
    other = load(data / "ms-followup/patient19/visit2_FLAIR.nii.gz")
    with pytest.raises(InputError, match="anatomy differs"):
        Register(moving=one, fixed=other).run()


@pytest.mark.parametrize("turn", [9, 180])
def test_the_template_is_reached_by_an_affine(turn):
    move = rigid_move((12, -6, turn), (15, -20, 10)) @ np.diag([0.95, 1.05, 1, 1])
    result = Register(moving=relocated(scan("t2"), move), fixed="template").run()
    brain, truth = template(), move @ np.diag([SCALE, SCALE, SCALE, 1])
    assert worst_error(result.details.transform, truth, brain.grid, brain.mask.data) < 2.5
    assert result.measures["volume_ratio"].value == pytest.approx(np.linalg.det(truth), rel=0.04)
    aligned = result.maps["registered"]
    assert aligned.grid.matches(brain.grid)
    assert np.corrcoef(aligned.data[brain.mask.data], brain.csf.data[brain.mask.data])[0, 1] > 0.6


@pytest.mark.parametrize("turn", [(0, 180, 0), (90, 0, 0)])
def test_a_head_that_the_template_cannot_reach_is_refused(turn):
    with pytest.raises(InputError, match="T1: it could not be aligned with the template"):
        Register(moving=relocated(scan("t1"), rigid_move(turn, (0, 0, 0))), fixed="template").run()


def test_a_mask_chooses_what_to_match_and_aligned_only_resamples():
    move = rigid_move((0, 6, 0), (5, -3, 2))
    inputs = {"moving": relocated(scan("t2"), move), "fixed": scan("t1")}
    found = Register(**inputs, mask=head().mask).run().details.transform
    assert worst_error(found, move, head().grid, head().intracranial) < 0.3
    assert Register(**inputs, aligned=True).run().measures["shift_mm"].value == 0
