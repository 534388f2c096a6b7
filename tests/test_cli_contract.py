"""The command line on small files that other programs wrote."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import stats

import mrviewer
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


@pytest.mark.parametrize(("darkest", "levels"), [(50, 3), (0, 2)])
def test_in_a_drawing_only_zero_is_background(tmp_path, darkest, levels):
    image = write(tmp_path / "drawn.nii", darkest + 50 * (stripes()[0] - 1))
    assert run(tmp_path, "levels", image)["measures"]["levels"] == levels


def test_python_takes_a_glob_or_a_lone_name_and_explains_an_array(tmp_path):
    for p in (0.2, 0.5):
        write(tmp_path / f"{p}.nii", np.full((4, 4, 2), p))
    fused = mrviewer.fuse(tmp_path.glob("*.nii"), independent=True)
    np.testing.assert_allclose(fused.maps["p"].data, 0.1 * (1 + np.log(10)), 1e-5)
    cohort = tmp_path / "cohort.csv"
    cohort.write_text("group,size\n" + "".join(f"{n // 6},{n + 50 * (n // 6)}\n" for n in range(12)))
    assert mrviewer.classify(cohort, label="group", features="size").measures["accuracy"].value == 1
    with pytest.raises(mrviewer.InputError, match=r"ndarray: .* Volume\(array"):
        mrviewer.levels(stripes()[1])


@pytest.mark.parametrize("slices", [1, 7])
def test_levels_in_a_mask_file_on_the_same_grid(tmp_path, slices):
    truth = np.repeat(stripes()[0][..., None], slices, axis=2)
    image = 100 + 20 * truth + np.random.default_rng(0).normal(0, 10, truth.shape)
    mask = write(tmp_path / "mask.nii", truth < 3)
    assert (
        run(tmp_path, "levels", write(tmp_path / "a.nii", image), "--mask", mask)["measures"]["levels"] == 2
    )
    assert np.mean(written(tmp_path, "labels") == truth * (truth < 3)) > 0.98
