from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from mrviewer.algorithms.brain.extract import extract_brain
from mrviewer.algorithms.geometry.pyramid import shrink
from mrviewer.algorithms.simulate import PROTOCOLS, Scanner, rigid_move
from mrviewer.core.task import Task
from mrviewer.io.images import load
from tests.heads import (
    cropped,
    dice,
    head,
    on_unit_grid,
    relocated,
    restored,
    scan,
    shaded,
    thickened,
    with_data,
)


def brain_of(volume):
    found = extract_brain(volume, False, Task())
    assert found.basis == "brain"
    return volume.grid.from_canonical(found.mask)


@cache
def undisturbed(contrast):
    return brain_of(scan(contrast))


@pytest.mark.parametrize("contrast", ["t1", "t2", "pd", "flair", "ir"])
def test_every_contrast(contrast):
    fractions, brain = head().fractions, undisturbed(contrast)
    tissue = (fractions["gm"] + fractions["wm"]) * head().intracranial
    assert tissue[brain].sum() > 0.99 * tissue.sum()
    assert (fractions["fat"] + fractions["soft"])[brain].mean() < 0.002
    cavity = extract_brain(scan(contrast), True, Task()).mask
    assert dice(cavity, head().intracranial) > 0.975
    assert not (brain & ~cavity).any()


@pytest.mark.parametrize(
    "disturb",
    [
        shaded,
        lambda volume: relocated(volume, rigid_move((-30, 15, 20), (70, -50, 90))),
        lambda volume: relocated(volume, np.diag([0.8, 0.75, 0.8, 1])),
        lambda volume: with_data(volume, volume.data * 1e-6 - 0.01),
        lambda volume: with_data(volume, volume.data * 1e-36),
    ],
    ids=["shading", "pose", "child", "intensity scale", "tiny values"],
)
def test_disturbances_hardly_change_the_mask(disturb):
    assert dice(brain_of(disturb(scan("t2"))), undisturbed("t2")) > 0.985


@pytest.mark.parametrize("box", [np.s_[:, :, 62:], np.s_[:, :, 55:80], np.s_[:52, :, :], np.s_[:, :, ::3]])
def test_partial_and_thick_scans(box):
    assert dice(brain_of(cropped(scan("t1"), box)), undisturbed("t1")[box]) > 0.975


@pytest.mark.parametrize("blank", [0, np.nan])
def test_blank_slices_count_as_out_of_view(blank):
    data = scan("t1").data.copy()
    data[:46] = blank
    found = brain_of(with_data(scan("t1"), data))
    assert not found[:46].any() and dice(found[46:], undisturbed("t1")[46:]) > 0.975


def test_a_very_long_echo_does_not_let_the_mask_into_the_skull():
    usual = PROTOCOLS["t2"]
    signal = replace(usual, echo_time=2 * usual.echo_time).image(head())
    noisy = np.random.default_rng(0).normal(signal, Scanner().noise_sd(usual) / 2)
    brain = brain_of(with_data(scan("t2"), np.abs(noisy)))
    beyond = ndimage.distance_transform_edt(~head().intracranial, head().grid.spacing) > 4
    assert (brain & beyond).sum() * head().grid.voxel_ml < 1
    assert dice(brain, undisturbed("t2")) > 0.98


def test_thick_slices_do_not_swell_the_skull():
    thin, thick = (
        extract_brain(each, True, Task()).mask.sum() * each.grid.voxel_ml
        for each in (scan("flair"), thickened(scan("flair")))
    )
    assert thick == pytest.approx(thin, rel=0.01)


def test_a_defaced_scan_with_missing_voxels():
    data = scan("t1").data.copy()
    data[:, 85:, :42] = 0
    data[np.random.default_rng(0).random(data.shape) < 0.002] = np.nan
    data[40, 50, 60] = np.inf
    assert dice(brain_of(with_data(scan("t1"), data)), undisturbed("t1")) > 0.99


def test_a_bright_lesion_in_the_cortex_stays_inside():
    brain = undisturbed("flair")
    voxels = np.argwhere(brain)
    centre = voxels[voxels[:, 0].argmax()] - (2, 0, 0)
    lesion = brain & (np.linalg.norm(np.indices(brain.shape).T - centre, axis=-1).T < 5)
    lit = with_data(scan("flair"), np.where(lesion, 2.2, 1) * scan("flair").data)
    assert brain_of(lit)[lesion].mean() > 0.9


def test_air_that_is_mid_grey_noise_as_in_mp2rage():
    noise = np.random.default_rng(0).uniform(0, 2, head().grid.shape) * np.median(
        scan("t1").data[undisturbed("t1")]
    )
    data = np.where(head().fractions["air_bone"] > 0.9, noise, scan("t1").data)
    assert dice(brain_of(with_data(scan("t1"), data)), undisturbed("t1")) > 0.97


def test_a_coil_does_not_make_a_head_on_a_blank_background_look_stripped(data):
    colin = shrink(load(data / "colin27/ch2.nii.gz"), 2, Task())
    x, y, _ = np.ogrid[tuple(slice(-1, 1, size * 1j) for size in colin.grid.shape)]
    assert dice(brain_of(with_data(colin, colin.data * np.exp(1.3 * (x**2 + y**2)))), brain_of(colin)) > 0.98


def test_a_tumour_does_not_hide_a_brain_with_little_contrast(data):
    flair = shrink(load(data / "ms-followup/patient19/visit2_FLAIR.nii.gz"), 2, Task())
    brain, points = brain_of(flair), flair.grid.to_world(np.moveaxis(np.indices(flair.grid.shape), 0, -1))
    tumour = brain & (np.linalg.norm(points - points[brain].mean(axis=0) - (35, 10, 20), axis=-1) < 32)
    assert dice(brain_of(with_data(flair, flair.data * (1 + tumour))), brain) > 0.98


def test_axis_order_changes_nothing():
    np.testing.assert_array_equal(extract_brain(restored(scan("t1")), False, Task()).mask, undisturbed("t1"))


@pytest.mark.parametrize("contrast", ["t2", "ir"])
def test_a_stripped_scan_keeps_its_outline(contrast):
    found = extract_brain(with_data(scan(contrast), scan(contrast).data * head().intracranial), False, Task())
    assert found.basis == "outline"
    np.testing.assert_array_equal(found.mask, head().intracranial)


def test_a_phantom_the_size_of_a_head_is_not_a_brain():
    ball = np.linalg.norm(np.indices(head().grid.shape).T - (46, 55, 54), axis=-1).T < 38
    noise = np.random.default_rng(0).normal(0, 5, ball.shape)
    found = extract_brain(with_data(scan("t1"), np.abs(100 * ball + noise)), False, Task())
    assert found.basis == "foreground"
    assert dice(found.mask, ball) > 0.97


def test_a_single_slice_loses_its_scalp():
    box = np.s_[:, :, 70:71]
    found = extract_brain(cropped(scan("t1"), box), False, Task())
    assert found.basis == "skull"
    assert dice(found.mask, head().intracranial[box]) > 0.9


def test_an_image_with_no_air_is_all_foreground():
    stripes = np.repeat([40, 100, 150], 10)[:, None, None] + np.random.default_rng(0).normal(
        0, 4, (30, 20, 20)
    )
    assert extract_brain(on_unit_grid(stripes), False, Task()).mask.all()


@pytest.mark.parametrize(
    ("name", "truth", "least"),
    [
        ("colin27/ch2", "colin27/ch2bet", 0.95),
        ("ms-followup/patient01/visit2_FLAIR", "ms-followup/patient01/truth_brain", 0.93),
    ],
)
def test_real_heads(data, name, truth, least):
    assert dice(brain_of(load(data / f"{name}.nii.gz")), load(data / f"{truth}.nii.gz").data > 0) > least


def test_real_visits_and_contrasts_agree_in_volume(data):
    scans = [load(path) for path in sorted((data / "ms-followup/patient01").glob("visit*.nii.gz"))]
    volumes = [brain_of(volume).sum() * volume.grid.voxel_ml for volume in scans]
    assert len(volumes) == 6
    assert max(volumes) < 1.05 * min(volumes)


@pytest.mark.parametrize("name", ["mild/T2", "severe/T1"])
def test_real_stripped_scans_keep_their_negative_values(data, name):
    volume = load(data / f"ms-contrasts/{name}.nii.gz").canonical()
    found = extract_brain(volume, False, Task())
    assert found.basis == "outline"
    assert found.mask[volume.data != 0].all()
    assert dice(found.mask, volume.data != 0) > 0.999
