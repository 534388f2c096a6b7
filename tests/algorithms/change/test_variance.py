import numpy as np

from mrviewer.algorithms.change.variance import Causes


def test_each_cause_gets_its_weight_and_none_is_negative():
    random = np.random.default_rng(0)
    noise, artefacts = np.ones((1, 40_000), np.float32), random.random((3, 40_000), np.float32)
    artefacts[2] = 1 - artefacts[0]
    residual = np.sqrt(2 + 5 * artefacts[0]) * random.standard_normal(40_000, np.float32)
    fitted = Causes(noise, artefacts[:2], 0.01).fit(residual, np.arange(40_000))
    np.testing.assert_allclose([*fitted.noise_weights, *fitted.artefact_weights], [2, 5, 0], atol=0.25)
    assert Causes(noise, artefacts[2:], 0.01).fit(residual, np.arange(40_000)).artefact_weights == 0
