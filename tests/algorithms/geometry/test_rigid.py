import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrviewer.algorithms.geometry.rigid import align
from mrviewer.algorithms.simulate import rigid_move
from mrviewer.core.task import Task
from mrviewer.io.images import load
from tests.heads import (
    cropped,
    head,
    moved,
    on_unit_grid,
    relocated,
    restored,
    scan,
    shaded,
    thickened,
    with_data,
    worst_error,
)

MOVE = rigid_move((9, -7, 10), (12, -14, 8))


def error(found, move):
    return worst_error(found.transform, move, head().grid, head().intracranial)


@pytest.mark.parametrize(("moving", "fixed"), [("t2", "t1"), ("ir", "flair")])
def test_a_known_move_across_contrasts(moving, fixed):
    found = align(shaded(moved(scan(moving), MOVE)), scan(fixed), Task(), head().mask)
    assert found.trusted
    assert error(found, MOVE) < 0.3


@settings(max_examples=5)
@given(st.tuples(*[st.floats(-25, 25)] * 3), st.tuples(*[st.floats(-90, 90)] * 3))
def test_distant_scanner_coordinates(degrees, millimetres):
    move = rigid_move(degrees, millimetres)
    assert error(align(relocated(scan("t2"), move), scan("flair"), Task(), head().mask), move) < 0.5


def test_a_quarter_turn_is_found_by_the_wider_search():
    move = rigid_move((90, 0, 0), (0, 0, 0))
    assert error(align(relocated(scan("t2"), move), scan("t1"), Task()), move) < 0.5


def test_a_slab_finds_its_place_in_a_whole_head():
    slab = relocated(cropped(scan("t2"), np.s_[:, :, 55:85]), MOVE)
    assert error(align(slab, scan("t1"), Task(), head().mask), MOVE) < 0.5


@pytest.mark.parametrize("contrast", ["ir", "pd", "t2", "flair"])
def test_aligned_scans_stay_exactly_put(contrast):
    found = align(scan(contrast), scan("t1"), Task(), head().mask)
    assert found.trusted
    np.testing.assert_array_equal(found.transform, np.eye(4))


def test_half_a_millimetre_is_not_negligible():
    move = rigid_move((0, 0, 0), (0, 0.5, 0))
    assert error(align(relocated(scan("ir"), move), scan("t1"), Task(), head().mask), move) < 0.2


@pytest.mark.parametrize("shape", [(40, 40, 40), (24, 24, 12), (64, 64, 1)])
def test_symmetric_phantoms_are_left_alone(shape):
    random = np.random.default_rng(1)
    axes = np.meshgrid(*(np.linspace(-1, 1, size + 2)[1:-1] for size in shape), indexing="ij")
    for layer in (np.linalg.norm(axes, axis=0), (axes[0] + 1) / 2):
        classes = np.digitize(layer, (0.4, 0.75))
        one, other = (
            on_unit_grid(np.take(levels, classes) + random.normal(0, 5, shape))
            for levels in ((40, 100, 150), (160, 100, 50))
        )
        found = align(one, other, Task())
        assert found.trusted
        assert not found.moved


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("levels", [((100, 100, 100, 0),) * 2, ((150, 150, 100, 0), (80, 80, 120, 0))])
def test_a_phantom_with_a_blank_inside_is_not_taken_for_another(levels, noise):
    radius = np.linalg.norm((np.indices((40, 40, 40)).T - 19.5) * (1.2, 1, 1.35), axis=-1)
    layers, random = np.digitize(radius, (8, 13, 16)), np.random.default_rng(0)
    found = align(*(on_unit_grid(random.normal(np.take(each, layers), noise)) for each in levels), Task())
    assert found.trusted and not found.rough and not found.moved


def test_a_single_slice_moves_in_its_plane():
    box, move = np.s_[:, :, 70:71], rigid_move((0, 0, 11), (9, -6, 0))
    fixed = cropped(scan("t1"), box)
    found = align(moved(cropped(scan("t2"), box), move), fixed, Task())
    assert found.in_plane
    np.testing.assert_allclose(found.transform[2], (0, 0, 1, 0), atol=1e-9)
    assert worst_error(found.transform, move, fixed.grid, head().intracranial[box]) < 0.6


def test_a_large_new_lesion_is_still_the_same_head():
    data = scan("flair").data.copy()
    data[52:72, 40:65, 60:82] *= 1.8
    found = align(relocated(with_data(scan("flair"), data), MOVE), scan("t1"), Task(), head().mask)
    assert found.trusted
    assert error(found, MOVE) < 0.6


def test_thick_slices_of_another_contrast_match_well():
    found = align(scan("t1"), thickened(scan("pd")), Task(), head().mask)
    assert found.trusted and not found.rough


def test_a_scan_that_moved_halfway_through_is_not_trusted():
    data = scan("t2").data.copy()
    data[:, :, 65:] = np.roll(data[:, :, 65:], 3, axis=0)
    assert not align(with_data(scan("t2"), data), scan("t1"), Task(), head().mask).trusted


def test_noise_is_unrelated():
    noise = with_data(scan("t1"), np.random.default_rng(0).normal(size=head().grid.shape))
    assert not align(noise, scan("t1"), Task()).related


def test_threads_and_axis_order_change_nothing():
    class Alone(Task):
        def map(self, function, items, *, report=True):
            return list(map(function, items))

    moving, fixed = relocated(scan("t2"), MOVE), scan("t1")
    expected = align(moving, fixed, Alone()).transform
    np.testing.assert_array_equal(align(moving, fixed, Task()).transform, expected)
    np.testing.assert_allclose(
        align(restored(moving), restored(fixed), Task()).transform, expected, atol=1e-6
    )


def test_real_visits_and_contrasts_close_a_loop(data):
    folder = data / "ms-followup/patient01"
    flair, t1, t2 = (load(folder / f"{name}.nii.gz") for name in ("visit2_FLAIR", "visit1_T1", "visit1_T2"))
    brain = load(folder / "truth_brain.nii.gz")
    legs = align(t1, flair, Task(), brain), align(t2, t1, Task()), align(t2, flair, Task(), brain)
    assert all(leg.trusted for leg in legs)
    assert (
        worst_error(legs[1].transform @ legs[0].transform, legs[2].transform, brain.grid, brain.data > 0) < 1
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ms-followup/patient19/visit2_FLAIR", "ms-followup/patient01/visit2_FLAIR"),
        ("ms-contrasts/severe/T1", "ms-contrasts/mild/T1"),
    ],
)
def test_two_people_are_told_apart(data, one, other):
    assert not align(load(data / f"{one}.nii.gz"), load(data / f"{other}.nii.gz"), Task()).trusted
