"""The whole fit, on a folded shell whose true fractions are known."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.segmentation import segment
from mrviewer.algorithms.tissue.soundness import is_collapsed, naming_evidence, swap_grey_and_white
from mrviewer.core.errors import Cancelled
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

GRID = Grid((60, 60, 60), np.diag([2.5, 2.5, 2.5, 1]))
# CSF, grey and white matter.
CONTRASTS = {"t1": (25, 75, 105), "t2": (260, 110, 75), "pd": (125, 108, 85), "flair": (15, 105, 80)}


@cache
def phantom():
    """The mask, the fractions (3, ...) and the coordinates, which run from -1 to 1."""
    x, y, z = np.meshgrid(*[np.linspace(-1, 1, 120)] * 3, indexing="ij", sparse=True)
    radius = np.sqrt(x**2 + y**2 + z**2)
    folded = radius + 0.07 * np.sin(13 * x) * np.sin(11 * y + 1) + 0.04 * np.sin(12 * z)
    labels = np.select([(radius < 0.25) | (folded > 0.88), folded > 0.67], [0, 1], 2)

    def halved(fine):
        return fine.reshape(60, 2, 60, 2, 60, 2).mean(axis=(1, 3, 5))

    fractions = np.array([halved(labels == tissue) for tissue in range(3)])
    return halved(radius) < 0.95, fractions, np.meshgrid(*[np.linspace(-1, 1, 60)] * 3, indexing="ij")


def scan(contrast, noise=3.5, gain=1.0, blur=0.0):
    mask, fractions, _ = phantom()
    draws = np.random.default_rng(list(CONTRASTS).index(contrast)).normal(size=mask.shape)
    draws = ndimage.gaussian_filter(draws, blur)
    return (np.tensordot(CONTRASTS[contrast], fractions, 1) * gain + noise * draws / draws.std()).astype("f4")


def run(*images, task=None, **options):
    found = segment(images, phantom()[0], GRID, Plan(**options), task or Task())
    return found, found.maps(found.model, Task()).contents


def error(contents):
    mask, fractions, _ = phantom()
    return np.sqrt(((contents[:3] - fractions)[:, mask] ** 2).mean())


@pytest.mark.parametrize(
    "names", [*permutations(CONTRASTS, 1), *permutations(CONTRASTS, 2), tuple(CONTRASTS)]
)
def test_tissues_are_named_whatever_the_contrasts(names):
    found, contents = run(*map(scan, names))
    mask, fractions, _ = phantom()
    np.testing.assert_allclose(found.described(found.model).means.T, [CONTRASTS[n] for n in names], atol=2.5)
    np.testing.assert_allclose(contents[:3, mask].sum(axis=1), fractions[:, mask].sum(axis=1), rtol=0.04)
    assert error(contents) < 0.09
    assert found.learnt.surely_named
    assert not found.learnt.recovered
    assert found.learnt.warp is None


def test_shading_is_removed_and_has_a_mean_of_one():
    mask, _, (x, y, z) = phantom()
    gain = np.exp(0.2 * np.sin(1.3 * x + 0.5) - 0.15 * (y**2 + z**2) + 0.1 * z)
    gain /= gain[mask].mean()
    shaded = scan("t1", gain=gain)
    found, contents = run(shaded)
    field = found.learnt.shading.image(0, Task())[mask]
    np.testing.assert_allclose(field * found.corrected(slice(None))[0], shaded[mask], rtol=1e-3)
    assert field.mean() == pytest.approx(1, abs=1e-3)
    assert np.std(field - gain[mask]) < 0.01
    assert error(contents) < min(0.06, error(run(shaded, shading=False)[1]) / 2)


@pytest.mark.parametrize("contrast", ["t1", "flair"])
def test_gross_shading_does_not_mislead_the_start(contrast):
    _, _, (x, y, z) = phantom()
    assert error(run(scan(contrast, gain=np.exp(0.6 * np.sin(x + 0.5 * y) - 0.4 * z**2)))[1]) < 0.09


@pytest.mark.parametrize("strength", [0, 0.03])
def test_stripes_between_interleaved_slices_are_divided_out(strength):
    mask, gain = phantom()[0], np.exp(strength * (-1) ** np.arange(60))[:, None]
    thick = Grid(GRID.shape, np.diag([2, 4, 2, 1]))
    found = segment((scan("t1", gain=gain).astype("f4"),), mask, thick, Plan(), Task())
    assert np.nanstd(found.learnt.shading.image(0, Task()) / gain) < 0.007
    assert found.learnt.shading.stripes[0, 0, :2, 0] == pytest.approx(gain[:2, 0], abs=strength / 8)


def test_neighbours_help_when_the_scan_is_noisy():
    noisy = scan("t1", noise=9)
    assert error(run(noisy)[1]) < 0.7 * error(run(noisy, spatial=False)[1])


@pytest.mark.parametrize("noise", [{"noise": 0}, {"noise": 5, "blur": 1.0}])
def test_noise_may_be_absent_or_correlated(noise):
    assert error(run(scan("t1", **noise), scan("t2", **noise))[1]) < 0.06


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, -90), (1, 1e5), (-1, 0)])
def test_any_intensity_scale_will_do(scale, offset):
    found, contents = run(scan("t1") * np.float32(scale) + np.float32(offset))
    means = (found.described(found.model).means[:, 0] - offset) / scale
    np.testing.assert_allclose(means, CONTRASTS["t1"], atol=1.5)
    assert error(contents) < 0.06


def test_lesions_and_spikes_are_outliers_and_do_not_drag_the_fit():
    mask, _, (x, y, z) = phantom()
    lesion = (x - 0.42) ** 2 + y**2 + z**2 < 0.17**2
    t1, flair = scan("t1"), scan("flair")
    t1[lesion] -= 20
    flair[lesion] += 70
    flair[30, 30, 15] = 1e30
    found, contents = run(t1, flair)
    assert contents[3, lesion].mean() > 0.95
    assert contents[3, 30, 30, 15] == pytest.approx(1)
    assert contents[3, mask & ~lesion].mean() < 0.003
    np.testing.assert_allclose(found.described(found.model).means[:, 1], CONTRASTS["flair"], atol=1)


def test_a_dark_fringe_is_not_counted_as_tissue():
    mask, fractions, _ = phantom()
    dimming = np.where(ndimage.binary_erosion(mask), 1, np.random.default_rng(0).random(mask.shape))
    _, contents = run(scan("t1", gain=dimming), scan("t2", gain=dimming))
    np.testing.assert_allclose(contents[:3, mask].sum(1), (fractions * dimming)[:, mask].sum(1), rtol=0.03)


@pytest.mark.parametrize("levels", [(100, 450, 850), (300, 700, 850), (1000, 600, 400), (150, 1050, 800)])
def test_csf_is_found_when_it_lies_only_on_the_outside(levels):
    mask, _, coordinates = phantom()
    truth = 2 - np.digitize(np.linalg.norm(coordinates, axis=0), (0.65, 0.87))
    image = np.take(levels, truth) + np.random.default_rng(0).normal(0, 20, mask.shape)
    assert np.mean(run(image.astype("f4"))[1].argmax(axis=0)[mask] == truth[mask]) > 0.99


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("shape", [(48, 40, 30), (60, 60, 1)])
def test_shading_does_not_take_up_the_steps_between_slabs(shape, noise):
    truth = np.indices(shape)[0] * 3 // shape[0]
    image = np.take(CONTRASTS["t1"], truth) + np.random.default_rng(0).normal(0, noise, shape)
    found = segment((image.astype("f4"),), truth >= 0, Grid(shape, np.eye(4)), Plan(), Task())
    assert np.mean(found.maps(found.model, Task()).labels == truth + 1) > 0.99


def test_a_collapse_is_noticed_and_recovered_from():
    found, contents = run(scan("flair", noise=10, blur=0.6))
    mask, fractions, _ = phantom()
    assert found.learnt.recovered
    assert (
        contents[2, mask & (fractions[2] == 1)].mean() > contents[2, mask & (fractions[1] == 1)].mean() + 0.5
    )


def test_soundness_reads_the_anatomy():
    model = run(scan("t2"))[0].model
    assert naming_evidence(model, 0, True) > 0 > naming_evidence(swap_grey_and_white(model), 0, True)
    assert naming_evidence(model, -0.5, True) < 0
    assert not is_collapsed(model, 0.5, True)
    assert is_collapsed(model.with_priors(np.diag([1, 9, 0.1, 0][: len(model.names)])), 0.5, True)


def test_previews_are_in_the_scans_units_and_the_fit_can_be_cancelled():
    previews = []

    def watch(history):
        previews.append(history[-1].model)
        if len(previews) == 12:
            task.cancel()

    task = Task(on_preview=watch)
    with pytest.raises(Cancelled):
        run(scan("t2"), scan("t1"), task=task)
    assert len(previews) == 12
    np.testing.assert_allclose(previews[-1].means.T, [CONTRASTS["t2"], CONTRASTS["t1"]], atol=3)
