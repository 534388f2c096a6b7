import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.simulate import Scanner, make_followup, rigid_move
from mrviewer.core.grid import apply_affine


def test_lesions_have_their_stated_place_size_and_contrast(head):
    scanner = Scanner(shading=0)
    changed = make_followup(head, scanner)
    # The same noise with no lesions, so that the difference is the lesions alone.
    plain = make_followup(head, scanner, lesions=())
    for contrast, sd in changed.noise_sd.items():
        new = changed.after[contrast].data - plain.after[contrast].data
        gone = changed.before[contrast].data - plain.before[contrast].data
        for number, lesion in enumerate(changed.lesions, 1):
            inside = changed.truth.data == number
            assert head.fractions["wm"][inside].mean() > 0.9
            np.testing.assert_allclose(
                head.grid.to_world(ndimage.center_of_mass(inside)), lesion.centre, atol=0.6
            )
            assert inside.sum() * head.grid.voxel_ml == pytest.approx(lesion.radius**3 * 4.19e-3, rel=0.2)
            at_centre = (new - gone)[head.grid.index_at(lesion.centre)]
            assert at_centre / sd == pytest.approx(lesion.contrast, rel=0.02)
        assert not (new - gone)[~ndimage.binary_dilation(changed.truth.data, iterations=2)].any()


def test_unchanged_visits_differ_by_independent_noise(head):
    visits = make_followup(head, Scanner(shading=0), lesions=(), echo_ratio=1)
    difference = (visits.after["t2"].data - visits.before["t2"].data)[head.intracranial]
    assert difference.std() == pytest.approx(np.sqrt(2) * visits.noise_sd["t2"], rel=0.02)


def test_visits_have_their_own_echo_time_and_shading(head):
    visits = make_followup(head, Scanner(noise=0), contrasts=("t2",))
    before, after = visits.before["t2"], visits.after["t2"]
    assert after.timing.echo_time == pytest.approx(1.05 * before.timing.echo_time)
    white = head.fractions["wm"] == 1
    assert (after.data[white] / before.data[white]).std() > 0.01


def test_the_move_takes_later_points_to_the_earlier_anatomy(head):
    move = rigid_move((3, -2, 5), (2, -3, 1.5))
    visits = make_followup(head, Scanner(noise=0, shading=0), contrasts=("t2",), echo_ratio=1, move=move)
    points = head.grid.to_world(np.argwhere(head.intracranial)[::20])

    def sample(volume, world):
        return ndimage.map_coordinates(volume.data, head.grid.to_voxel(world).T)

    later = sample(visits.after["t2"], points)
    assert np.corrcoef(later, sample(visits.before["t2"], apply_affine(move, points)))[0, 1] > 0.98
    assert np.corrcoef(later, sample(visits.before["t2"], points))[0, 1] < 0.5
