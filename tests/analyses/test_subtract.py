from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

from mrviewer.analyses.subtract import Subtract
from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.images import load
from tests.lesions import lesion_scores, shaded
from tests.visits import GRID, INSIDE, LESION, LONG_ECHO, NOISE, OTHER_LESION, X, Y, Z, ball, request, scan


def maps(*arguments, **options):
    return {name: volume.data for name, volume in request(*arguments, **options).run().maps.items()}


def ratio(p, threshold=0.005):
    return np.mean(p < threshold) / threshold


@pytest.mark.parametrize(("smoothing", "neighbours"), [(0, "in-plane"), (0.6, "3d"), (1, "in-plane")])
def test_unchanged_pairs_are_calibrated(smoothing, neighbours):
    found = maps(scan(1, smoothing=smoothing), scan(2, LONG_ECHO, smoothing), neighbours=neighbours)
    assert stats.kstest(found["p"][INSIDE], "uniform").statistic < 0.004
    assert ratio(found["p_neighbours"][INSIDE]) == pytest.approx(1, abs=0.3)
    assert found["evidence"][INSIDE].std() == pytest.approx(1, abs=0.1)
    assert np.abs(found["evidence"][INSIDE]).max() < 6
    assert not found["findings"].any()
    for name in ("p", "p_neighbours", "evidence", "difference"):
        np.testing.assert_array_equal(np.isfinite(found[name]), INSIDE)


def test_a_ragged_mask_is_calibrated_with_its_true_neighbour_counts():
    mask = INSIDE & (np.random.default_rng(0).random(GRID.shape) < 0.5)
    found = maps(scan(1, smoothing=0.6), scan(2, smoothing=0.6), mask)
    assert ratio(found["p_neighbours"][mask], 0.02) == pytest.approx(1, abs=0.2)
    cross = ndimage.generate_binary_structure(2, 1)[..., None].astype(int)
    alone = mask & (ndimage.convolve(mask.astype(int), cross, mode="constant") == 1)
    np.testing.assert_allclose(found["p_neighbours"][alone], found["p"][alone], atol=0.03)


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
    scaled = maps(scale * scan(1), scale * scan(2))["evidence"]
    np.testing.assert_allclose(np.abs(scaled), np.abs(expected), atol=0.1)


def test_a_single_coronal_slice_works():
    box = (slice(None), slice(36, 37), slice(None))
    result = request(scan(1)[box], (scan(2) + 4 * NOISE * LESION)[box], INSIDE[box], GRID.cropped(box)).run()
    assert np.median(result.maps["evidence"].data[LESION[box]]) > 4
    assert result.measures["effective_neighbours"].value == pytest.approx(5, abs=1)


@settings(max_examples=12)
@given(
    st.sampled_from([(600, 1, 1), (1, 30, 30), (25, 25, 2), (12, 40, 9)]),
    st.sampled_from([(0.1, 0.1, 0.5), (1, 1, 8), (9, 9, 9)]),
    st.booleans(),
)
def test_noise_in_any_small_mask_and_voxel_size_gives_no_finding(shape, spacing, in_pieces):
    before, after, gaps = np.random.default_rng(0).normal(100, 1, (3, *shape))
    mask = (gaps < 101) & (np.indices(shape).max(axis=0) % 23 > 2) if in_pieces else gaps > 0
    found = maps(before, after, mask, Grid(shape, np.diag([*spacing, 1])), significance=0.001)
    assert not found["findings"].any()
    for name in ("p", "p_neighbours", "evidence"):
        np.testing.assert_array_equal(np.isfinite(found[name]), mask)


def test_noise_beside_a_sphere_is_not_added_to_its_volume():
    bump = ball((25, 42, 24), 1.5)
    found = maps(scan(1), scan(2) + NOISE * (3 * LESION + 1.6 * bump))
    assert found["evidence"][bump].max() > 3.5
    assert not found["findings"][bump].any()
    assert found["findings"].sum() == pytest.approx(LESION.sum(), rel=0.1)


@pytest.mark.parametrize("upwards", [1, -1])
def test_a_last_thick_slice_is_not_compared_with_anatomy_further_on(upwards):
    later = Grid((40, 40, 12), np.diag([1.35, 1.35, 4, 1]))
    earlier = Grid(later.shape, later.affine - np.outer((0, 0, 1.8 * upwards, 0), (0, 0, 0, 1)))

    def visit(grid, seed):
        height = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))[..., 2]
        return (Volume(np.random.default_rng(seed).normal(100 + 10 * height, 1), grid),)

    mask = Volume(np.ones(later.shape, np.uint8), later)
    result = Subtract(before=visit(earlier, 0), after=visit(later, 1), mask=mask, aligned=True).run()
    by_slice = result.maps["difference"].data.mean(axis=(0, 1))[::upwards]
    np.testing.assert_allclose(by_slice, [0] * 11 + [np.nan], atol=0.2)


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


@pytest.mark.parametrize(("patient", "more_shading"), [("patient01", False), ("patient19", True)])
def test_real_lesion_change_is_found(data, patient, more_shading):
    before, after, truth = (
        load(data / "ms-followup" / patient / f"{name}.nii.gz")
        for name in ("visit1_FLAIR", "visit2_FLAIR", "truth_change")
    )
    result = Subtract(before=(shaded(before, 0) if more_shading else before,), after=(after,)).run()
    f1, dice = lesion_scores(result.maps["findings"].data > 0, truth.data > 0.5, truth.grid)
    # One marginal finding moves patient01's F1 by 0.1, so the benchmark holds the exact figures.
    assert f1 > 0.4
    assert dice > 0.55
    assert result.tables["findings"].texts("side")[0] == ("left" if patient == "patient01" else "right")


def test_findings_have_their_place_direction_and_volume():
    result = request(scan(1) + 8 * NOISE * OTHER_LESION, scan(2, LONG_ECHO) + 2 * NOISE * LESION).run()
    table, labels = result.tables["findings"], result.maps["findings"].data
    assert table.texts("direction") == ["darker", "brighter"]
    assert table.numbers("p")[0] < table.numbers("p")[1] < 1e-6
    points = np.transpose([table.numbers(f"{axis}_mm") for axis in "xyz"])
    for number, (lesion, point, ml) in enumerate(
        zip((OTHER_LESION, LESION), points, table.numbers("volume_ml"), strict=True), 1
    ):
        assert lesion[GRID.index_at(point)]
        assert labels[GRID.index_at(point)] == number
        assert ml == pytest.approx(np.sum(labels == number) * GRID.voxel_ml)
        assert ml == pytest.approx(lesion.sum() * GRID.voxel_ml, rel=0.2)
    assert result.measures["changed_ml"].value == pytest.approx(table.numbers("volume_ml").sum())
    assert result.measures["excess_ml"].value > 0.5 * LESION.sum() * GRID.voxel_ml


def test_a_change_in_the_second_contrast_alone_is_found():
    after = [scan(3), scan(4, LONG_ECHO) - 3 * NOISE * LESION]
    result = request([scan(1), scan(2, LONG_ECHO)], after).run()
    assert result.tables["findings"].texts("direction") == ["darker"]
    assert result.maps["findings"].data[LESION].mean() > 0.7


@pytest.mark.parametrize(
    "regraded", [lambda x: x + 5000, lambda x: 300 - x, np.log], ids=["offset", "inverted", "log"]
)
def test_any_global_change_of_grey_levels_is_ignored(regraded):
    labels = maps(scan(1) - 110, regraded(scan(2) + 3 * NOISE * LESION))["findings"]
    assert labels.max() == 1
    assert labels[LESION].mean() > 0.8


def test_a_lesion_in_one_plain_tissue_does_not_pass_for_fluid():
    before, after = np.random.default_rng(0).normal(100, 1, (2, *GRID.shape))
    assert maps(before, after + LESION)["findings"][LESION].mean() > 0.5


def test_faint_change_in_the_noisier_scan_is_not_explained_away():
    noisy = 3 * scan(2) - 2 * scan(3)
    assert maps(scan(1), noisy + 4 * NOISE * LESION)["findings"][LESION].any()


def test_another_significance_reuses_every_map():
    task, faint = Task(), request(scan(1), scan(2) + 0.7 * NOISE * LESION, significance=1e-12)
    first, second = faint.run(task), faint.model_copy(update={"significance": 0.5}).run(task)
    assert first.notes[0].startswith("Nothing is beyond chance")
    assert second.maps["findings"].data[LESION].max() == 1
    assert second.measures["findings_by_chance"].value == pytest.approx(np.log(2), abs=0.005)
    assert all(second.maps[key] is first.maps[key] for key in first.maps if key != "findings")


def test_swapping_the_visits_only_flips_the_directions():
    earlier = (scan(1) + 3 * NOISE * OTHER_LESION) * np.exp(0.2 * X * Y)
    later = 3 * (scan(2, LONG_ECHO, 0.5) + 2 * NOISE * LESION) * np.exp(0.3 * Z)
    forwards, backwards = maps(earlier, later), maps(later, earlier)
    np.testing.assert_allclose(forwards["evidence"], -backwards["evidence"], atol=0.05)
    assert forwards["findings"].max() == 2
    assert np.count_nonzero(forwards["findings"] != backwards["findings"]) <= 2


def test_counts_and_columns_agree_with_the_maps():
    result = request(scan(1), scan(2)).run()
    excess = np.sum(result.maps["p_neighbours"].data <= 0.01) - 0.01 * INSIDE.sum()
    assert result.measures["excess_ml"].value == pytest.approx(excess / 0.99 * GRID.voxel_ml)
    assert abs(excess) < 0.003 * INSIDE.sum()
    p = result.maps["p"].data
    voxel = np.unravel_index(np.nanargmin(np.abs(p - 0.2)), p.shape)
    chart = result.details.column_at(GRID.to_world(voxel))
    commoner, rarer, own = chart.series
    assert chart.title.startswith("p = 0.2,")
    assert sum(rarer.y) / (sum(rarer.y) + sum(commoner.y)) == pytest.approx(0.2, abs=0.06)
    assert own.x[0] == pytest.approx(result.details.after[0].data[voxel], abs=NOISE / 2)
    assert result.details.column_at(GRID.to_world((0, 0, 0))) is None


def test_a_planted_lesion_is_found_and_announced():
    after = scan(2)
    result = request(scan(1), after, plant=Roi.sphere("spot", GRID.to_world((25, 36, 24)), 5.4)).run()
    assert "planted" in result.warnings[0]
    np.testing.assert_allclose(result.maps["planted"].data - after, 2 * NOISE * LESION, atol=0.3 * NOISE)
    assert result.measures["findings"].value == 1
    assert result.maps["findings"].data[LESION].mean() > 0.8
    with pytest.raises(InputError, match="corner: the region is empty"):
        request(scan(1), after, plant=Roi.sphere("corner", (0, 0, 0), 3)).run()
