"""`segment` against ANTs Atropos and scikit-learn, on the same scans and mask. Needs the `peers` extra.

    python -m benchmarks.segment [CASE...]

Cases `four` and `t1` are a simulated 1 mm head with 4% noise and 20% shading. `mild` (real, 1 mm, no
truth), `brainweb` (2 mm) and `real` (lesions and repeat visits, with no peer) need MRVIEWER_TEST_DATA.

mrviewer is timed from scans to maps with its defaults, which include the shading fields; the best of
three runs counts, after one that compiles. The whole command also starts Python, reads the files, checks
their alignment and writes every output, while the peers are timed in memory only. Atropos runs once, as
ANTsPy's examples configure it: a k-means start, a Markov weight of 0.2 and five iterations, with as many
threads as mrviewer. It is scored with and without N4 on every contrast, and its classes are given the
names that suit it best. GaussianMixture has three components and its defaults.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.analyses.segment import Segment
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.threads import thread_count
from mrviewer.core.volume import Volume
from mrviewer.io.images import load
from mrviewer.io.results.writing import save_volume

TISSUES = ("csf", "gm", "wm")
RMSE_TARGETS = {"four": 0.5, "t1": 0.7, "brainweb": 1.0}
# Linux passes the parent's peak on to `getrusage`, so the command reports its own.
COMMAND = (
    "import sys; from mrviewer.__main__ import program; code = program();"
    "print(*(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line)); sys.exit(code)"
)


@dataclass(frozen=True)
class Case:
    scans: tuple[Volume, ...]
    mask: Volume
    truth: tuple[Volume, ...] = ()

    def masked(self, images: list[Array]) -> Array:
        return np.array([image[self.mask.data > 0] for image in images])


def simulated(*contrasts: str) -> Case:
    head = make_head(voxel_size=1.0)
    scans = tuple(Scanner().scan(head, contrast) for contrast in contrasts)
    return Case(scans, head.mask, tuple(map(head.truth, TISSUES)))


def public(folder: str, *names: str) -> tuple[Volume, ...]:
    return tuple(load(Path(os.environ["MRVIEWER_TEST_DATA"], folder, f"{name}.nii.gz")) for name in names)


def mild() -> Case:
    scans = public("ms-contrasts/mild", "T1", "T2", "FLAIR")
    return Case(scans, Volume((scans[0].data != 0).astype(np.uint8), scans[0].grid))


def brainweb() -> Case:
    scan, mask, *truth = public("brainweb-2mm", "t1", "mask", *(f"truth_{tissue}" for tissue in TISSUES))
    return Case((scan,), mask, tuple(truth))


CASES: dict[str, Callable[[], Case]] = {
    "four": lambda: simulated("ir", "pd", "t2", "flair"),
    "t1": lambda: simulated("t1"),
    "mild": mild,
    "brainweb": brainweb,
}


def ours(case: Case) -> tuple[Array, float]:
    analysis = Segment(scans=case.scans, mask=case.mask, aligned=True)
    maps = analysis.run().maps
    seconds = min(timeit.repeat(analysis.run, number=1, repeat=3))
    return case.masked([maps[tissue].data for tissue in TISSUES]), seconds


def atropos(case: Case, *, n4: bool) -> tuple[Array, float]:
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(thread_count())
    import ants

    mask, *scans = (
        ants.from_numpy(volume.data.astype(np.float32), spacing=tuple(map(float, volume.grid.spacing)))
        for volume in (case.mask, *case.scans)
    )
    start = time.perf_counter()
    if n4:
        scans = [ants.n4_bias_field_correction(scan, mask) for scan in scans]
    found = ants.atropos(
        scans if len(scans) > 1 else scans[0], mask, i="Kmeans[3]", m="[0.2,1x1x1]", c="[5,0]"
    )
    seconds = time.perf_counter() - start
    return case.masked([image.numpy() for image in found["probabilityimages"]]), seconds


def gaussian_mixture(case: Case) -> tuple[Array, float]:
    from sklearn.mixture import GaussianMixture

    start = time.perf_counter()
    values = case.masked([scan.data for scan in case.scans]).T
    found = GaussianMixture(3, random_state=0).fit(values).predict_proba(values).T
    return found, time.perf_counter() - start


def whole_command(case: Case) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.nii.gz") for number in range(len(case.scans) + 1)]
        for volume, file in zip((*case.scans, case.mask), files, strict=True):
            save_volume(volume, file, Task())
        command = [sys.executable, "-c", COMMAND, "segment", *files[:-1], "--mask", files[-1], "-o", folder]
        runs = []
        for _ in range(2):
            start = time.perf_counter()
            kilobytes = int(subprocess.check_output(command).split()[-1])
            runs.append((time.perf_counter() - start, kilobytes / 1e6))
        return min(runs)


def three(values: Array, form: str) -> str:
    return " / ".join(format(value, form) for value in values)


def rmse(found: Array, truth: Array) -> Array:
    return np.sqrt(((found - truth) ** 2).mean(axis=1))


def accuracy(found: Array, truth: Array | None) -> str:
    """Each figure for CSF, grey and white matter."""
    if truth is None:
        return f"share % {three(100 * found.mean(axis=1), '.1f')}"
    one, other = (fractions.argmax(axis=0) == np.arange(3)[:, None] for fractions in (found, truth))
    dice = 2 * (one & other).sum(axis=1) / (one.sum(axis=1) + other.sum(axis=1))
    error = 100 * (found.sum(axis=1) / truth.sum(axis=1) - 1)
    return (
        f"Dice {three(dice, '.3f')}  RMSE {three(rmse(found, truth), '.3f')}  volume % {three(error, '+.1f')}"
    )


def compare(name: str) -> None:
    case = CASES[name]()
    truth = case.masked([volume.data for volume in case.truth]) if case.truth else None
    fractions, seconds = ours(case)
    print(f"{name}: {len(case.scans)} contrast(s), {fractions.shape[1]:,} voxels, {thread_count()} threads")
    print(f"  {'mrviewer':15} {seconds:6.2f} s {'':18}  {accuracy(fractions, truth)}", flush=True)
    command_seconds, gigabytes = whole_command(case)
    peers = [("GaussianMixture", gaussian_mixture, 2), ("N4 + Atropos", partial(atropos, n4=True), 50)]
    if truth is not None:
        peers.insert(1, ("Atropos", partial(atropos, n4=False), 0))
    guide, errors = fractions if truth is None else truth, []
    for label, peer, target in peers:
        classes, taken = peer(case)
        named = min(
            (classes[list(order)] for order in permutations(range(3))),
            key=lambda found: rmse(found, guide).sum(),
        )
        errors.append(rmse(named, guide))
        ratio = f"{taken / seconds:5.1f}× " + (f"(target {target})" if target else "")
        print(f"  {label:15} {taken:6.2f} s {ratio:18}  {accuracy(named, truth)}", flush=True)
    print(
        f"  Whole command {command_seconds:.2f} s: {taken / command_seconds:.1f}× N4 + Atropos (target 12);"
        f" peak {gigabytes:.2f} GB (target 1.5)"
    )
    if truth is not None:
        ratios = rmse(fractions, truth) / np.min(errors[1:], axis=0)
        print(f"  RMSE over the better Atropos's: {three(ratios, '.2f')} (target {RMSE_TARGETS[name]})")
    if name in ("four", "t1"):
        found = volumes(case.scans) / (truth.sum(axis=1) * case.mask.grid.voxel_ml)
        print(
            f"  Volume % with the automatic mask: {three(100 * found - 100, '+.1f')} (target ±2)", flush=True
        )


def volumes(scans: tuple[Volume, ...]) -> Array:
    measures = Segment(scans=scans).run().measures
    return np.array([measures[f"{tissue}_ml"].value for tissue in TISSUES])


def real() -> None:
    for contrasts in (("T1", "T2", "FLAIR"), ("T1",), ("T2",), ("FLAIR",)):
        first, second = (
            volumes(public("ms-followup/patient01", *(f"visit{visit}_{name}" for name in contrasts)))[
                1:
            ].sum()
            for visit in (1, 2)
        )
        change = 100 * (second / first - 1)
        print(
            f"patient01 {'+'.join(contrasts)}:"
            f" brain {first:.0f} then {second:.0f} ml, {change:+.1f}% (target ±2)"
        )
    for patient in ("mild", "severe"):
        *scans, truth = public(f"ms-contrasts/{patient}", "T1", "T2", "FLAIR", "truth_lesions")
        maps = Segment(scans=tuple(scans)).run().maps
        inside = maps["labels"].data > 0
        outlier, lesion = maps["outlier"].data[inside], truth.data[inside] > 0
        auc = (rankdata(outlier)[lesion].mean() - (lesion.sum() + 1) / 2) / (~lesion).sum()
        print(
            f"{patient}: the outlier map ranks lesions with an AUC of {auc:.2f}; over 0.5 it marks"
            f" {np.mean(outlier[lesion] > 0.5):.0%} of them and"
            f" {np.mean(outlier[~lesion] > 0.5):.1%} of the rest"
        )


if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*CASES, "real"][: None if "MRVIEWER_TEST_DATA" in os.environ else 2]:
        real() if chosen == "real" else compare(chosen)
