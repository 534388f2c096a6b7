import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mrviewer.algorithms.geometry.pyramid import rescale
from mrviewer.algorithms.geometry.similarity import AFFINE, TURNS, Samples, climb, information
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.core.errors import Cancelled
from mrviewer.core.task import Task
from tests.heads import head, on_unit_grid, relocated, scan, worst_error


def test_information_of_known_pairs():
    random = np.random.default_rng(0)
    bits, others = random.integers(0, 2, (2, 30, 30, 30)).astype(np.float32)
    samples = Samples(np.argwhere(np.ones(bits.shape)).astype(float), bits.ravel())
    poses = np.array([np.eye(4), rigid_move((0, 0, 0), (15, 0, 0)), rigid_move((0, 0, 0), (99, 0, 0))])
    nats, overlap = information(samples, on_unit_grid(1 - bits), poses, Task())
    assert nats == pytest.approx([np.log(2), 0, 0], abs=0.01)
    assert overlap == pytest.approx([1, 0.5, 0])
    assert information(samples, on_unit_grid(others), poses[:1], Task())[0] == pytest.approx([0], abs=0.01)


@given(st.tuples(*[st.floats(-1.8, 1.8)] * 3))
def test_a_turn_is_scipys_rotation(turn):
    samples = Samples(np.vstack([np.eye(3), -np.eye(3)]), np.zeros(6))
    (pose,) = samples.moves(np.array([turn]) @ TURNS)
    np.testing.assert_allclose(pose[:3, :3], Rotation.from_rotvec(turn).as_matrix(), atol=0.003)
    np.testing.assert_allclose(pose @ pose.T, np.eye(4), atol=1e-12)


def test_climbing_finds_a_known_affine_unless_cancelled():
    move = rigid_move((2, -1, 2), (2, 1, -2)) @ np.diag([1.04, 0.97, 1, 1])
    samples = Samples.draw(rescale(scan("t1")), head().intracranial, 20_000, bins=32)
    moving, task = relocated(rescale(scan("t2")), move), Task()
    found = climb(samples, moving, np.eye(4), AFFINE, 1.0, task)
    assert worst_error(found, move, head().grid, head().intracranial) < 0.5
    task.cancel()
    with pytest.raises(Cancelled):
        climb(samples, moving, np.eye(4), AFFINE, 1.0, task)
