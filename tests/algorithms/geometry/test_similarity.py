import numpy as np
import pytest

from mrviewer.algorithms.geometry.similarity import Samples, information
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.core.task import Task
from tests.heads import on_unit_grid


def test_information_of_known_pairs():
    random = np.random.default_rng(0)
    bits, others = random.integers(0, 2, (2, 30, 30, 30)).astype(np.float32)
    samples = Samples(np.argwhere(np.ones(bits.shape)).astype(float), bits.ravel())
    poses = np.array([np.eye(4), rigid_move((0, 0, 0), (15, 0, 0)), rigid_move((0, 0, 0), (99, 0, 0))])
    nats, overlap = information(samples, on_unit_grid(1 - bits), poses, Task())
    assert nats == pytest.approx([np.log(2), 0, 0], abs=0.01)
    assert overlap == pytest.approx([1, 0.5, 0])
    assert information(samples, on_unit_grid(others), poses[:1], Task())[0] == pytest.approx([0], abs=0.01)
