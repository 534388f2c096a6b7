import numpy as np
import pytest

from mrviewer.algorithms.simulate import rigid_move
from mrviewer.analyses.steps.prepare import prepare
from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.task import Task
from tests.heads import cropped, dice, head, on_unit_grid, relocated, restored, scan, with_data

MOVE = rigid_move((5, 0, -8), (6, 11, -9))


def test_only_the_scan_that_moved_is_interpolated():
    progress = []
    task = Task(on_progress=lambda fraction, _: progress.append(fraction))
    scans = (restored(scan("t1")), scan("t2"), relocated(scan("flair"), MOVE))
    prepared = prepare(scans, None, False, "intracranial", task)
    assert prepared.basis == "brain"
    assert dice(prepared.mask, head().intracranial) > 0.975
    assert prepared.transforms[:2] == (None, None)
    np.testing.assert_array_equal(prepared.images[1], scan("t2").data)
    assert np.corrcoef(prepared.images[2][prepared.mask], scan("flair").data[prepared.mask])[0, 1] > 0.99
    np.testing.assert_array_equal(prepared.volume(prepared.images[0], "first").data, scans[0].data)
    assert len(prepared.notes) == 4
    assert "brightest CSF" in prepared.notes[-1]
    assert not prepared.warnings
    assert (np.diff(progress) > -1e-9).all()


def test_aligned_and_a_mask_are_obeyed():
    shifted = relocated(scan("t2"), rigid_move((0, 0, 0), (2, 0, 0)))
    prepared = prepare((scan("t1"), shifted), head().mask, True, "brain", Task())
    np.testing.assert_array_equal(prepared.mask, head().intracranial)
    np.testing.assert_allclose(prepared.images[1][1:], scan("t2").data[:-1], atol=1e-3)


def test_everything_leaves_out_only_the_padding():
    inner = np.random.default_rng(0).integers(-7, 9, (12, 12, 12))
    inner[[0, -1]] = inner[:, [0, -1]] = inner[:, :, [0, -1]] = 1
    padded = on_unit_grid(np.pad(inner, 3, constant_values=-7))
    expected = np.pad(np.ones(inner.shape, bool), 3)
    np.testing.assert_array_equal(prepare((padded,), None, False, "everything", Task()).mask, expected)
    assert prepare((scan("t1"),), None, False, "everything", Task()).mask.all()


def test_a_shorter_scan_narrows_the_mask_with_a_warning():
    prepared = prepare(
        (scan("t1"), cropped(scan("t2"), np.s_[:, :, :75])), head().mask, True, "brain", Task()
    )
    np.testing.assert_array_equal(prepared.mask[:, :, :75], head().intracranial[:, :, :75])
    assert not prepared.mask[:, :, 75:].any()
    assert "does not cover" in prepared.warnings[0]


def test_a_stripped_later_scan_narrows_the_automatic_mask():
    stripped = with_data(scan("t2"), scan("t2").data * head().intracranial)
    prepared = prepare((scan("t1"), stripped), None, True, "everything", Task())
    np.testing.assert_array_equal(prepared.mask, head().intracranial)


def test_tiny_images_are_left_in_place():
    one, other = map(on_unit_grid, np.random.default_rng(0).normal(size=(2, 6, 6, 6)))
    prepared = prepare((one, other), None, False, "brain", Task())
    np.testing.assert_array_equal(prepared.images[1], other.data)
    assert "too few voxels" in prepared.notes[1]
    assert "no brain was recognised" in prepared.warnings[0]


def test_a_failed_alignment_is_refused():
    noise = with_data(scan("t2"), np.random.default_rng(0).random(head().grid.shape))
    with pytest.raises(InputError, match=r"T2: it could not be aligned with T1"):
        prepare((scan("t1"), noise), head().mask, False, "brain", Task())


def test_views_that_do_not_overlap_are_refused():
    far = relocated(scan("t2"), rigid_move((0, 0, 0), (500, 0, 0)))
    with pytest.raises(InputError, match="does not overlap"):
        prepare((scan("t1"), far), None, False, "brain", Task())


def test_cancelling():
    task = Task(on_progress=lambda fraction, _: task.cancel() if fraction > 0.1 else None)
    with pytest.raises(Cancelled):
        prepare((scan("t1"), scan("t2")), None, False, "brain", task)
