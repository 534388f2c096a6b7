import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.posterior import Inference
from mrviewer.algorithms.tissue.tissues import BRAIN, HEAD
from mrviewer.core.task import Task


def random_model(seed, contrasts, lenient=False):
    random = np.random.default_rng(seed)
    roots = 0.03 * (np.eye(contrasts) + 0.25 * random.uniform(-1, 1, (3, contrasts, contrasts)) / contrasts)
    means, covariances = random.uniform(0.2, 1, (3, contrasts)), roots @ roots.swapaxes(1, 2)
    model = Mixture(BRAIN.names, means, covariances, BRAIN.typical, 0.01, np.full(contrasts, 1.5), lenient)
    return model.with_priors(BRAIN.typical)


def draw(model, count, seed=0):
    """Voxels (C, V) from the model's own story, and their true fractions (V, K)."""
    random = np.random.default_rng(seed)
    first, second = np.divmod(random.choice(9, count, p=(model.priors / model.priors.sum()).ravel()), 3)
    held = random.random((count, 1))
    fractions = held * np.eye(3)[first] + (1 - held) * np.eye(3)[second]
    roots = np.linalg.cholesky(np.einsum("vk,kcd->vcd", fractions, model.covariances))
    noise = np.einsum("vcd,vd->vc", roots, random.normal(size=(count, model.means.shape[1])))
    return (fractions @ model.means + noise).T.astype(np.float32), fractions


def posterior(model, values):
    cells = np.zeros(values.shape[1], np.uint16)
    return Inference(model, model.node_priors[None], model.nodes.contents).counted(values, cells, Task())


def test_table_1_is_as_printed():
    assert HEAD.typical.sum() == pytest.approx(48641.1)
    assert np.array_equal(HEAD.typical, HEAD.typical.T)
    assert np.count_nonzero(np.triu(HEAD.typical, 1)) == 10


@pytest.mark.parametrize("height", [0.3, 0.5, 1.0])
def test_the_weighted_bridge_matches_its_closed_form(height):
    noise = 0.1
    covariances, priors = np.full((3, 1, 1), noise**2), np.array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    model = Mixture(BRAIN.names, np.array([[1.0], [0.0], [5.0]]), covariances, priors, 0, np.ones(1))
    densities = np.exp(model.log_densities @ [1, height, height**2]) * model.node_priors
    normal = stats.norm(height, noise)
    exact = 2 * (height * (normal.cdf(1) - normal.cdf(0)) + noise**2 * (normal.pdf(0) - normal.pdf(1)))
    assert 2 * model.nodes.contents[0] @ densities == pytest.approx(exact, rel=0.005)


@given(st.integers(0, 1000), st.integers(1, 6), st.booleans())
def test_the_kernel_agrees_with_scipy(seed, contrasts, lenient):
    model = random_model(seed, contrasts, lenient)
    values, _ = draw(model, 300, seed)
    values[:, 0] = 3
    nodes = zip(model.node_means, model.node_covariances, strict=True)
    densities = [stats.multivariate_normal(mean, covariance).pdf(values.T) for mean, covariance in nodes]
    joint = np.array([*densities, np.full(300, 1.5**-contrasts)]) * model.node_priors[:, None]
    expected = joint / joint.sum(axis=0)
    found = posterior(model, values)
    np.testing.assert_allclose(found.expected, model.nodes.contents @ expected, atol=1e-3)
    np.testing.assert_allclose(found.counts[0], expected.sum(axis=1), atol=0.02)
    np.testing.assert_allclose(found.moments[:, 1 : 1 + contrasts], expected @ values.T, atol=0.02)
    assert found.log_likelihood == pytest.approx(np.log(joint.sum(axis=0)).mean(), abs=1e-3)
    assert model.node_priors.sum() == pytest.approx(1)
    assert found.expected[-1, 0] == pytest.approx(1)


@given(st.integers(0, 1000), st.floats(0.2, 3), st.floats(-1, 1))
def test_a_rescaled_model_gives_the_same_answer(seed, scale, offset):
    model = random_model(seed, 2)
    values, _ = draw(model, 200, seed)
    moved = posterior(model.rescaled(np.full(2, scale), np.full(2, offset)), offset + scale * values)
    np.testing.assert_allclose(moved.expected, posterior(model, values).expected, atol=0.02)


def test_fractions_are_calibrated_and_counts_give_back_the_priors():
    model = random_model(3, 2)
    values, truth = draw(model, 60_000)
    found = posterior(model, values)
    estimate = found.expected[1] / found.expected[:3].sum(axis=0)
    for low in np.arange(0, 1, 0.2):
        band = (estimate >= low) & (estimate < low + 0.2)
        assert truth[band, 1].mean() == pytest.approx(estimate[band].mean(), abs=0.01)
    np.testing.assert_allclose(model.nodes.table(found.counts[0, :-1]) / 60_000, model.priors, atol=0.01)


def test_a_bridge_has_no_gaps_when_there_is_almost_no_noise():
    covariances = np.full((3, 1, 1), 1e-5)
    model = Mixture(
        BRAIN.names, np.array([[0.0], [0.9], [1.0]]), covariances, BRAIN.typical, 0.01, np.ones(1)
    )
    values = np.linspace(0.05, 0.85, 500, dtype=np.float32)[None]
    assert posterior(model.with_priors(BRAIN.typical), values).expected[-1].max() < 0.2
