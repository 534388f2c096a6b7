"""The command line on small files that other programs wrote."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import stats

from mrviewer.cli import main
from tests.scans import write


def stripes():
    level = np.indices((48, 40))[0] // 16
    return level + 1, 100 + 50 * level + np.random.default_rng(0).normal(0, 4, level.shape)


def run(folder, *words):
    assert main([*map(str, words), "-o", str(folder / "out")]) == 0
    return json.loads((folder / "out/result.json").read_text())


def written(folder, name):
    return np.asanyarray(nib.load(folder / f"out/{name}.nii.gz").dataobj)


@pytest.mark.parametrize("shape", [(48, 40), (48, 40, 1), (48, 1, 40)])
def test_a_slice_gets_maps_with_the_axes_of_its_file(tmp_path, shape):
    truth, image = stripes()
    run(tmp_path, "levels", write(tmp_path / "slice.nii", image.reshape(shape)), "--aligned")
    np.testing.assert_array_equal(written(tmp_path, "labels"), truth.reshape(shape))
    assert written(tmp_path, "labels").shape == shape


@pytest.mark.parametrize(("stored", "least"), [(np.float32, -35), (np.float64, -140)])
def test_tiny_p_values_keep_their_size_in_the_files(tmp_path, stored, least):
    p = np.logspace(least, -1, 24).reshape(4, 3, 2).astype(stored)
    nib.Nifti1Image(p, np.eye(4)).to_filename(tmp_path / "one.nii")
    # The same places on a longer grid, so that this one is resampled.
    nib.Nifti1Image(np.concatenate([p, p]), np.eye(4)).to_filename(tmp_path / "other.nii")
    record = run(tmp_path, "fuse", tmp_path / "one.nii", tmp_path / "other.nii", "--independent")
    expected = stats.combine_pvalues(np.array([p, p], dtype=float), axis=0).pvalue
    np.testing.assert_allclose(written(tmp_path, "p"), expected, rtol=1e-4)
    assert not any("exactly 0" in warning for warning in record["warnings"])


def test_a_mask_keeps_a_zero_background_out_of_fusion(tmp_path):
    inside = np.indices((8, 8, 2))[0] < 4
    maps = [write(tmp_path / f"{p}.nii", inside * p / 10) for p in (2, 5)]
    mask = write(tmp_path / "mask.nii", inside)
    record = run(tmp_path, "fuse", *maps, "--independent", "--mask", mask, "--aligned")
    np.testing.assert_allclose(written(tmp_path, "p"), np.where(inside, 0.1 * (1 + np.log(10)), np.nan), 1e-5)
    assert not any("exactly 0" in warning for warning in record["warnings"])


def test_a_bad_value_is_named_by_its_flag(tmp_path, capsys):
    image = write(tmp_path / "slice.nii", stripes()[1])
    assert main(["levels", str(image), "--max-levels", "0", "-o", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.startswith("mrviewer: --max-levels: ")
