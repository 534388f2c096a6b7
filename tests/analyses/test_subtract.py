from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

from mrviewer.analyses.subtract import Subtract
from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.images import load

# Too narrow for a brain, so that no time goes on looking for one.
GRID = Grid((80, 72, 48), np.diag([1.35, 1.35, 1.35, 1]))
X, Y, Z = np.meshgrid(*(np.linspace(-1, 1, size) for size in GRID.shape), indexing="ij")
INSIDE = X**2 + Y**2 + Z**2 < 1.2
NOISE = 4.0
# Fluid, grey and white matter, and the same at a longer echo time.
SHORT_ECHO, LONG_ECHO = (200, 120, 90), (190, 90, 58)


def ball(centre, radius=4):
    return np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) - centre, axis=-1) <= radius


LESION, OTHER_LESION = ball((25, 36, 24)), ball((55, 36, 24))


def smooth_noise(seed, sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(GRID.shape), sigma)
    return noise / noise.std()


TISSUE = np.digitize(smooth_noise(0, 3), [-1.1, 0])
TISSUE[ndimage.binary_dilation(LESION | OTHER_LESION, iterations=3)] = 2


def scan(seed, levels=SHORT_ECHO, smoothing=0.0):
    anatomy = ndimage.gaussian_filter(np.array(levels, dtype=float)[TISSUE], 0.5)
    return anatomy + NOISE * smooth_noise(seed, smoothing)


def request(before, after, mask=INSIDE, grid=GRID, **options):
    def volumes(images, name):
        images = images if isinstance(images, list) else [images]
        return tuple(Volume(image.astype(np.float32), grid, name) for image in images)

    region = Volume(mask.astype(np.uint8), grid, "region")
    before, after = volumes(before, "earlier"), volumes(after, "later")
    return Subtract(before=before, after=after, mask=region, aligned=True, **options)


def maps(*arguments, **options):
    return {name: volume.data for name, volume in request(*arguments, **options).run().maps.items()}


def ratio(p, threshold=0.005):
    return np.mean(p < threshold) / threshold


@pytest.mark.parametrize("neighbours", ["in-plane", "3d"])
@pytest.mark.parametrize("smoothing", [0, 0.6, 1])
def test_unchanged_pairs_are_calibrated(smoothing, neighbours):
    found = maps(scan(1, smoothing=smoothing), scan(2, LONG_ECHO, smoothing), neighbours=neighbours)
    assert stats.kstest(found["p"][INSIDE], "uniform").statistic < 0.004
    assert ratio(found["p_neighbours"][INSIDE]) == pytest.approx(1, abs=0.3)
    assert found["evidence"][INSIDE].std() == pytest.approx(1, abs=0.1)
    assert np.abs(found["evidence"][INSIDE]).max() < 6
    for name in ("p", "p_neighbours", "evidence", "difference"):
        np.testing.assert_array_equal(np.isfinite(found[name]), INSIDE)


def test_a_ragged_mask_is_calibrated_with_its_true_neighbour_counts():
    mask = INSIDE & (np.random.default_rng(0).random(GRID.shape) < 0.5)
    found = maps(scan(1, smoothing=0.6), scan(2, smoothing=0.6), mask)
    assert ratio(found["p_neighbours"][mask], 0.02) == pytest.approx(1, abs=0.2)
    cross = ndimage.generate_binary_structure(2, 1)[..., None].astype(int)
    alone = mask & (ndimage.convolve(mask.astype(int), cross, mode="constant") == 1)
    np.testing.assert_allclose(found["p_neighbours"][alone], found["p"][alone], rtol=1e-5)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_change_keeps_its_sign_and_is_not_calibrated_away(smoothing):
    before, after = scan(1, smoothing=smoothing), scan(2, LONG_ECHO, smoothing)
    quiet = request(before, after).run()
    result = request(before + 8 * NOISE * OTHER_LESION, after + 6 * NOISE * LESION).run()
    evidence = result.maps["evidence"].data
    assert np.median(evidence[LESION]) > 4
    assert np.median(evidence[OTHER_LESION]) < -4
    assert np.median(result.maps["p_neighbours"].data[LESION]) < 0.02
    worth = [each.measures["effective_neighbours"].value for each in (quiet, result)]
    assert worth[1] == pytest.approx(worth[0], rel=0.05)


def test_a_bright_lesion_that_filled_its_own_column_is_seen_to_go():
    large = ball((40, 36, 24), 11)
    assert large.sum() > 0.02 * INSIDE.sum()
    before, after = (np.where(large, scan(seed, (90, 90, 90)), scan(seed)) for seed in (1, 2))
    assert np.median(maps(before + 200 * large, after)["evidence"][large]) < -10


def test_mixed_up_contrasts_are_pointed_out():
    assert not request(scan(1), scan(2, LONG_ECHO)).run().warnings
    assert "same order" in request(scan(1), scan(2, (30, 80, 110))).run().warnings[0]


def test_contrasts_that_change_in_opposite_directions_add_up():
    inverted = (30, 80, 110)
    before = [scan(1), scan(2, inverted)]
    after = [scan(3) + 2 * NOISE * LESION, scan(4, inverted) - 2 * NOISE * LESION]
    one, both = maps(before[0], after[0]), maps(before, after)
    assert np.median(both["evidence"][LESION]) > 1.2 * np.median(one["evidence"][LESION]) > 4
    far = INSIDE & ~ndimage.binary_dilation(LESION, iterations=3)
    assert both["evidence"][far].std() == pytest.approx(1, abs=0.1)
    assert ratio(both["p_neighbours"][far]) == pytest.approx(1, abs=0.3)


def test_a_repeated_contrast_is_not_counted_twice():
    found = maps([scan(1)] * 2, [scan(2)] * 2)
    assert ratio(found["p"][INSIDE]) == pytest.approx(1, abs=0.2)


def test_strong_shading_and_another_scale_are_removed_but_a_lesion_stays():
    gain = np.exp(0.35 * np.sin(1.5 * X + 0.4) + 0.2 * Y * Z)
    clean = scan(2) + 3 * NOISE * LESION
    result = request(scan(1), 40 * gain * clean).run()
    (matched,) = result.details.after
    left_over = matched.data[INSIDE] / clean[INSIDE]
    assert left_over.std() / left_over.mean() < 0.004
    assert np.isnan(matched.data[~INSIDE]).all()
    np.testing.assert_allclose(result.details.before[0].data[INSIDE], scan(1)[INSIDE], rtol=1e-6)
    np.testing.assert_allclose(
        result.maps["difference"].data[INSIDE], (40 * gain * clean - scan(1))[INSIDE], 1e-5
    )
    assert np.median(result.maps["evidence"].data[LESION]) > 5


@pytest.mark.parametrize("step", [2, 8])
def test_coarse_whole_numbers_stay_calibrated(step):
    found = maps((scan(1) / step).round(), (scan(2, LONG_ECHO) / step).round())
    assert ratio(found["p_neighbours"][INSIDE]) == pytest.approx(1, abs=0.3)
    assert np.abs(found["evidence"][INSIDE]).max() < 6


def test_identical_scans_show_no_evidence_until_something_is_added():
    result = request(scan(1), scan(1)).run()
    assert np.nanmax(np.abs(result.maps["evidence"].data)) < 0.1
    assert ratio(result.maps["p_neighbours"].data[INSIDE]) == pytest.approx(1, abs=0.3)
    assert "identical" in result.warnings[0]
    assert "flat whether or not anything changed" in " ".join(result.notes)
    evidence = maps(scan(1), scan(1) + NOISE * LESION)["evidence"]
    assert evidence[LESION].min() > 5
    assert np.abs(evidence[INSIDE & ~ndimage.binary_dilation(LESION, iterations=7)]).max() < 1


def test_wild_voxels_do_not_disturb_the_rest():
    before, after = scan(1), scan(2) + 3 * NOISE * LESION
    before[40, 10, 24], before[41, 60, 24], after[60, 20, 20], after[60, 50, 20] = 1e8, np.nan, 1e8, np.inf
    found = maps(before, after)
    assert np.isnan(found["p"][[41, 60], [60, 50], [24, 20]]).all()
    assert found["p"][60, 20, 20] < 0.002
    assert np.median(found["evidence"][LESION]) > 5
    assert np.nanquantile(np.abs(found["evidence"]), 0.95) == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_intensity_scale_does_not_matter(scale):
    expected = maps(scan(1), scan(2))["evidence"]
    np.testing.assert_allclose(maps(scale * scan(1), scale * scan(2))["evidence"], expected, atol=0.1)


def test_a_single_coronal_slice_works():
    box = (slice(None), slice(36, 37), slice(None))
    result = request(scan(1)[box], (scan(2) + 4 * NOISE * LESION)[box], INSIDE[box], GRID.cropped(box)).run()
    assert np.median(result.maps["evidence"].data[LESION[box]]) > 4
    assert result.measures["effective_neighbours"].value == pytest.approx(5, abs=1)


def test_the_stored_axis_order_changes_nothing():
    grid = Grid(GRID.shape, np.diag([3, 1, 1, 1]))
    turned = Grid(GRID.shape[::-1], grid.affine[:, [2, 1, 0, 3]]).cropped((slice(None, None, -1),) * 3)
    arrays = (scan(1), scan(2), INSIDE)
    found = maps(*(turned.from_canonical(array) for array in arrays), turned)
    for name, expected in maps(*arrays, grid).items():
        np.testing.assert_array_equal(turned.to_canonical(found[name]), expected)


def test_another_neighbourhood_reuses_the_comparison_and_cancelling_stops_it():
    task, in_plane = Task(), request(scan(1), scan(2))
    first, second = in_plane.run(task), in_plane.model_copy(update={"neighbours": "3d"}).run(task)
    assert second.details.comparison is first.details.comparison
    assert second.measures["effective_neighbours"].value == pytest.approx(7, abs=0.4)
    late = Task(on_progress=lambda fraction, _: fraction >= 0.6 and late.cancel())
    with pytest.raises(Cancelled):
        in_plane.run(late)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([scan(1), scan(2)], scan(3)), "earlier: it has no partner"),
        ((scan(1), scan(2), LESION), "region: the mask holds only 257 voxels"),
        ((scan(1), INSIDE * 7), "later: the image is constant in the mask"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        request(*arguments).run()


def test_real_gadolinium_enhancement_stands_out(data):
    before, after = (load(data / "ms-contrasts/mild" / name) for name in ("T1.nii.gz", "T1POST.nii.gz"))
    # Another scale, as from another scanner.
    result = Subtract(before=(replace(before, data=before.data / 30),), after=(after,)).run()
    evidence = result.maps["evidence"].data
    enhanced = np.isfinite(evidence) & (after.data > 2 * before.data) & (after.data > 500)
    assert enhanced.sum() > 100
    assert np.median(evidence[enhanced]) > 3
    assert np.median(result.maps["p_neighbours"].data[enhanced]) < 0.02
    assert evidence[enhanced].min() > -4
    assert np.sum(evidence > 5) > 5 * np.sum(evidence < -5)


@pytest.mark.parametrize("patient", ["patient01", "patient19"])
def test_real_lesion_change_has_the_strongest_evidence(data, patient):
    before, after, truth = (
        load(data / "ms-followup" / patient / f"{name}.nii.gz")
        for name in ("visit1_FLAIR", "visit2_FLAIR", "truth_change")
    )
    size = np.nan_to_num(np.abs(Subtract(before=(before,), after=(after,)).run().maps["evidence"].data))
    changed = truth.data > 0.5
    strongest = size >= np.sort(size, axis=None)[-changed.sum()]
    assert changed[strongest].mean() > 0.4
