from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.mixture import GaussianMixture

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.levels.field import Field
from mrviewer.algorithms.levels.mixtures import Histogram, Mixture, fit_mixtures
from mrviewer.algorithms.levels.sweep import first_maximum, sweep
from mrviewer.core.task import Task
from tests.patches import patch_image, patch_labels


def swept(image, most, mask=None):
    image = np.atleast_3d(image)
    voxels = Voxels.of(np.ones(image.shape, bool) if mask is None else mask)
    return sweep(Field.of(voxels, voxels.gather(image, Task()), np.ones(3), Task()), most, Task())


@pytest.mark.parametrize("shape", [(24, 21, 1), (24, 1, 20), (9, 8, 7)])
def test_plic_is_the_formula_evaluated_voxel_by_voxel(shape):
    rng = np.random.default_rng(0)
    image = (50 + 7 * (2.0 * (np.indices(shape)[0] * 3 // shape[0]) + rng.standard_normal(shape))).astype(
        np.float32
    )
    mask = rng.random(shape) > 0.15
    found = swept(image, 3, mask)
    for count, plic in enumerate(found.plic, 1):
        segmentation = found.plain_segmentation(count, Task())
        labels = found.field.sets.whole(segmentation.labels, Task())
        where = list(zip(*np.nonzero(mask), strict=True))
        padded, ways = np.pad(labels, 1), [way for way in product((0, 1, 2), repeat=3) if way != (1, 1, 1)]
        votes = np.array(
            [
                [sum(padded[tuple(np.add(at, way))] == k + 1 for way in ways) for k in range(count)]
                for at in where
            ]
        )
        y, own = image[mask].astype(float), labels[mask] - 1
        densities = np.transpose(
            [stats.norm.pdf(y, y[own == k].mean(), y[own == k].std()) for k in range(count)]
        )
        priors = special.softmax(segmentation.strength * votes, axis=1)
        expected = 2 * np.log((densities * priors).sum(axis=1)).sum() - (2 * count + 1) * np.log(len(y))
        assert plic == pytest.approx(expected, rel=1e-6)
        if count > 1:

            def cost(strength, votes=votes, own=own):
                return -special.log_softmax(strength * votes, axis=1)[np.arange(len(own)), own].sum()

            best = optimize.minimize_scalar(cost, bounds=(0, 24 / found.field.sets.neighbours.shape[1])).x
            assert segmentation.strength == pytest.approx(best, rel=0.03)


def test_mmic_is_the_bic_of_a_gaussian_mixture():
    rng = np.random.default_rng(1)
    image = patch_image(patch_labels("cells", 3, 128, rng), 4, rng)
    values = image.reshape(-1, 1).astype(float)
    expected = [
        -GaussianMixture(k, tol=1e-7, max_iter=500, random_state=0).fit(values).bic(values) for k in (1, 3)
    ]
    np.testing.assert_allclose(swept(image, 3).mmic[[0, 2]], expected, atol=12)


@pytest.mark.parametrize(("separation", "blur"), [(2, 0), (4, 1), (25, 1)])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_the_number_of_levels_is_found(count, separation, blur):
    rng = np.random.default_rng(count)
    truth = patch_labels(("cells", "blobs")[count % 2], count, 256, rng)
    found = swept(patch_image(truth, separation, rng, blur, blur), 7)
    assert np.argmax(found.plateaus.criterion) + 1 == count
    labels = found.field.sets.whole(found.segmentation(count, Task()).labels, Task())
    assert np.mean(labels[..., 0] == truth + 1) > 0.88
    if separation == 25 and count > 1:
        assert first_maximum(found.plic) > count  # The fault that the default is there to avoid.


def test_a_bridged_mixture_has_unit_mass_and_finds_the_pure_levels():
    rng = np.random.default_rng(0)
    values = np.concatenate([np.zeros(30_000), np.ones(20_000), rng.random(25_000)]) + rng.normal(
        0, 0.05, 75_000
    )
    histogram = Histogram.of(values, 128)
    fit = fit_mixtures(histogram, 2, bridged=True, least_sd=0.01)[1]
    np.testing.assert_allclose([*fit.means, *fit.sds, *fit.bridges], [0, 1, 0.05, 0.05, 1 / 3], atol=0.006)
    lopsided = Mixture(np.array([0.3, 0.45]), np.array([0.12, 0.02]), np.zeros(2), np.ones(1))
    assert lopsided.densities(histogram).sum() * histogram.width == pytest.approx(1)
