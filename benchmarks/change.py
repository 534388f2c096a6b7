"""False alarms, sensitivity, accuracy and speed of `subtract`, and `fuse`: python -m benchmarks.change

Real pairs are read from MRVIEWER_TEST_DATA if that is set, and ANTs is timed if antspyx is installed.
A ratio is the share of unchanged voxels under a threshold, divided by that threshold: 1 is ideal.
"""

import importlib.util
import os
import time
from collections import defaultdict
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from scipy import ndimage, special

from mrviewer.algorithms.geometry.resample import resample
from mrviewer.algorithms.simulate import PROTOCOLS, Head, Scanner, make_head, rigid_move
from mrviewer.algorithms.simulate.followup import moved
from mrviewer.analyses.fuse import Fuse
from mrviewer.analyses.subtract import Subtract
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.images import load
from tests.lesions import lesion_scores, shaded

RANDOM = np.random.default_rng(0)
SPHERES = ((8, 1), (12, 0.5), (8, 2), (12, 2))
REAL_PAIRS = (("patient01", ("FLAIR",)), ("patient01", ("FLAIR", "T1", "T2")), ("patient19", ("FLAIR",)))


def ratio(p: Array, threshold: float) -> float:
    return float(np.mean(p[np.isfinite(p)] < threshold) / threshold)


def scan(
    head: Head,
    contrast: str,
    echo_ratio: float = 1,
    smoothing: float = 0,
    *,
    shading: float = 0,
    move: bool = False,
) -> Volume:
    """Noise is smoothed by so many voxels, and keeps its size. A move is of about 7° and 7 mm."""
    scanner, usual = Scanner(shading=shading), PROTOCOLS[contrast]
    signal = replace(usual, echo_time=usual.echo_time * echo_ratio).image(head)
    if move:
        signal = moved(signal, head.grid, rigid_move(*RANDOM.normal(0, 4, (2, 3))), Task())
    if shading:
        signal = signal * scanner.gain(head, str(RANDOM.random()))
    noise = ndimage.gaussian_filter(RANDOM.standard_normal(signal.shape, np.float32), smoothing)
    return Volume(signal + noise * (scanner.noise_sd(usual) / noise.std()), head.grid, contrast)


def unchanged_pairs(head: Head, count: int, disturbed: bool) -> None:
    settings = product((1.1, 1.3, 1.5), (0, 0.5, 1), ("flair", "t2", "t1"))
    given = {} if disturbed else {"mask": head.mask, "aligned": True}
    shading = 0.4 * disturbed
    alarms, ratios, spreads = 0, [], []
    for echo_ratio, smoothing, contrast in islice(
        cycle(RANDOM.permutation(np.array([*settings], object))), count
    ):
        before = scan(head, contrast, 1, smoothing, shading=shading, move=disturbed)
        after = scan(head, contrast, echo_ratio, smoothing, shading=shading)
        result = Subtract(before=(before,), after=(after,), **given).run()
        alarms += result.measures["findings"].value > 0
        ratios.append(ratio(result.maps["p_neighbours"].data, 0.005))
        spreads.append(np.nanstd(result.maps["evidence"].data))
    kind = "with motion and shading" if disturbed else "(targets: at most 5%, and 0.7 to 1.3)"
    print(f"Unchanged pairs at {head.grid.spacing[0]:g} mm {kind}")
    print(f"  {alarms} of {count} have a finding")
    print(f"  p_neighbours ratio at 0.005: {min(ratios):.2f} to {max(ratios):.2f}")
    print(f"  sd of the evidence: {min(spreads):.2f} to {max(spreads):.2f}")


def spheres(head: Head, pairs: int) -> None:
    white = (head.fractions["wm"] > 0.5) & head.intracranial
    deep = head.grid.to_world(np.argwhere(ndimage.distance_transform_edt(white) > 5))
    volumes = defaultdict(list)
    for contrast in islice(cycle(("flair", "t2")), pairs):
        before, after = scan(head, contrast), scan(head, contrast, 1.2)
        image, free, planted = after.data.copy(), RANDOM.permutation(deep), []
        for diameter, size in SPHERES * 5:
            inside = Roi.sphere("", free[0], diameter / 2).mask(head.grid)
            free = free[np.linalg.norm(free - free[0], axis=1) > 20]
            image[inside] += size * Scanner().noise_sd(PROTOCOLS[contrast])
            planted.append(((diameter, size), inside))
        request = Subtract(
            before=(before,), after=(replace(after, data=image),), mask=head.mask, aligned=True
        )
        labels = request.run().maps["findings"].data
        for kind, inside in planted:
            volumes[kind].append(np.isin(labels, np.setdiff1d(labels[inside], 0)).sum() / inside.sum())
    print("Spheres in white matter at 1 mm (targets: 80% found; at 2 sd, volumes within 20%)")
    for (diameter, size), shares in volumes.items():
        found = [share for share in shares if share]
        print(
            f"  {diameter:2} mm at {size:3} sd: {len(found)} of {len(shares)} found, with"
            f" {np.median(found):.2f} of their volume ({min(found):.2f} to {max(found):.2f})"
        )


def plain_subtraction(result: Result, truth: Mask) -> tuple[float, float]:
    """The best F1, and the best Dice, that any threshold gives on the smoothed difference of scaled scans."""
    difference, grid = result.maps["difference"].data, result.maps["difference"].grid
    before, inside = result.maps["before_aligned"].data, np.isfinite(difference)
    after = before + difference
    change = np.where(inside, after / np.median(after[inside]) - before / np.median(before[inside]), 0)
    size = np.abs(ndimage.gaussian_filter(change, 1.5 / grid.spacing))
    levels = np.percentile(size[inside], 100 - np.geomspace(0.03, 5, 8))
    return tuple(np.max([lesion_scores(size > level, truth, grid) for level in levels], axis=0))


def tissue_level(scan: Volume) -> float:
    return float(np.median(scan.data[scan.data > scan.data.mean()]))


def noisier(scan: Volume) -> Volume:
    """By 4% of the tissue's brightness."""
    noise = 0.04 * tissue_level(scan) * RANDOM.standard_normal(scan.grid.shape, np.float32)
    return replace(scan, data=np.abs(scan.data + noise))


def regraded(scan: Volume) -> Volume:
    return replace(scan, data=(scan.data.clip(0) / np.float32(tissue_level(scan))) ** 1.3)


def reposed(scan: Volume) -> Volume:
    """Resampled, with a move of about 4° and 4 mm."""
    move = rigid_move(*RANDOM.normal(0, 2.5, (2, 3)))
    return replace(scan, data=moved(scan.data.astype(np.float32), scan.grid, move, Task()))


def real_pairs(folder: Path) -> None:
    print("Real pairs: lesion F1 and Dice (targets: 0.55 and 0.6)")
    for patient, contrasts in REAL_PAIRS:
        earlier, later = (
            [load(folder / patient / f"visit{n}_{name}.nii.gz") for name in contrasts] for n in (1, 2)
        )
        truth = load(folder / patient / "truth_change.nii.gz")
        print(f"  {patient} {'+'.join(contrasts)}")
        for name, before, after in (
            ("as scanned", earlier, later),
            ("visits swapped", later, earlier),
            ("extra shading", (shaded(one, 0) for one in earlier), (shaded(one, 1) for one in later)),
            ("extra noise", map(noisier, earlier), map(noisier, later)),
            ("gamma of 1.3", earlier, map(regraded, later)),
            ("re-posed", map(reposed, earlier), later),
        ):
            result = Subtract(before=tuple(before), after=tuple(after)).run()
            found, move = result.maps["findings"], result.transforms.get(later[0])
            changed = resample(truth, found.grid, Task(), transform=move, nearest=True) > 0.5
            print(f"    {name:15}", *(f"{x:.2f}" for x in lesion_scores(found.data > 0, changed, found.grid)))
            if name == "as scanned":
                print("    plain, at best ", *(f"{x:.2f}" for x in plain_subtraction(result, changed)))


def real_copies(folder: Path) -> None:
    counts = []
    for seed, path in enumerate(sorted(folder.glob("*/visit?_FLAIR.nii.gz"))):
        one = load(path)
        pair = noisier(one), noisier(shaded(regraded(reposed(one)), seed))
        for before, after in (pair, pair[::-1]):
            counts.append(Subtract(before=(before,), after=(after,)).run().measures["findings"].value)
    print("A real FLAIR and its re-posed, regraded and shaded copy, both with extra noise")
    print(f"  {np.count_nonzero(counts)} of {len(counts)} have a finding")


def speed(folder: Path) -> None:
    paths = [folder / "patient01" / f"visit{n}_FLAIR.nii.gz" for n in (1, 2)]
    task, start = Task(), time.perf_counter()
    request = Subtract(before=(load(paths[0]),), after=(load(paths[1]),))
    request.run(task)
    ours, start = time.perf_counter() - start, time.perf_counter()
    request.model_copy(update={"significance": 0.5}).run(task)
    print(f"Raw FLAIR files to findings: {ours:.2f} s")
    print(f"  Another threshold: {1000 * (time.perf_counter() - start):.0f} ms")
    if importlib.util.find_spec("ants"):
        import ants

        start = time.perf_counter()
        before, after = (ants.n4_bias_field_correction(ants.image_read(str(path))) for path in paths)
        ants.registration(after, before, type_of_transform="Rigid")
        theirs = time.perf_counter() - start
        print(
            f"  ANTs' N4 on both, then Rigid: {theirs:.1f} s, {theirs / ours:.1f} times as long (target: 5)"
        )


def fusion() -> None:
    print("Three two-sided maps: ratios at 0.02, the last with a shared 3 sd signal in a tenth of the map")
    print("z correlation  equation 6  default  default, with signal")
    grid = Grid((80, 80, 80), np.eye(4))
    for correlation in (0, 0.3, 0.5, 0.7, 0.9):
        shared, *own = RANDOM.standard_normal((4, *grid.shape))
        z = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * np.array(own)
        ratios = []
        for independent, signal in ((True, 0), (False, 0), (False, 3)):
            z[:, :8] += signal
            maps = tuple(Volume(2 * special.ndtr(-np.abs(one)), grid) for one in z)
            ratios.append(ratio(Fuse(maps=maps, independent=independent).run().maps["p"].data[8:], 0.02))
        print(f"{correlation:13.1f}  {ratios[0]:10.2f}  {ratios[1]:7.2f}  {ratios[2]:20.2f}")


if __name__ == "__main__":
    coarse = make_head(voxel_size=2)
    unchanged_pairs(coarse, 100, disturbed=False)
    unchanged_pairs(coarse, 100, disturbed=True)
    spheres(make_head(voxel_size=1), 4)
    if data := os.environ.get("MRVIEWER_TEST_DATA"):
        real_pairs(Path(data) / "ms-followup")
        real_copies(Path(data) / "ms-followup")
        speed(Path(data) / "ms-followup")
    fusion()
