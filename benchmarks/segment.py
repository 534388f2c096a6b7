"""`segment` against ANTs Atropos, on the same scans and mask in memory. Needs the `peers` extra.

    python benchmarks/segment.py [CASE...]

Cases `four` and `t1` are a simulated 1 mm head with 4% noise and 20% shading. `mild` (real, 1 mm,
no truth) and `brainweb` (2 mm) need MRVIEWER_TEST_DATA.

mrviewer is timed from scans to maps with its defaults, which include the shading fields; the best of
three runs counts, after one that compiles. Atropos runs once, as ANTsPy's examples configure it: a
k-means start, a Markov weight of 0.2 and five iterations, with as many threads as mrviewer. It is scored
with and without N4 on every contrast, and its classes are given the names that suit it best.
"""

import os
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np

from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.analyses.segment import Segment
from mrviewer.core.arrays import Array
from mrviewer.core.task import thread_count
from mrviewer.core.volume import Volume
from mrviewer.io.images import load

TISSUES = ("csf", "gm", "wm")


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


def accuracy(found: Array, truth: Array | None) -> str:
    """Each figure for CSF, grey and white matter."""

    def three(values: Array, form: str) -> str:
        return " / ".join(format(value, form) for value in values)

    if truth is None:
        return f"share % {three(100 * found.mean(axis=1), '.1f')}"
    one, other = (fractions.argmax(axis=0) == np.arange(3)[:, None] for fractions in (found, truth))
    dice = 2 * (one & other).sum(axis=1) / (one.sum(axis=1) + other.sum(axis=1))
    rmse = np.sqrt(((found - truth) ** 2).mean(axis=1))
    error = 100 * (found.sum(axis=1) / truth.sum(axis=1) - 1)
    return f"Dice {three(dice, '.3f')}  RMSE {three(rmse, '.3f')}  volume % {three(error, '+.1f')}"


def compare(name: str) -> None:
    case = CASES[name]()
    truth = case.masked([volume.data for volume in case.truth]) if case.truth else None
    fractions, seconds = ours(case)
    print(f"{name}: {len(case.scans)} contrast(s), {fractions.shape[1]:,} voxels, {thread_count()} threads")
    print(f"  {'mrviewer':12} {seconds:6.2f} s {'':5}  {accuracy(fractions, truth)}", flush=True)
    guide = fractions if truth is None else truth
    for label, n4 in (("Atropos", False), ("N4 + Atropos", True)):
        classes, taken = atropos(case, n4=n4)
        namings = (classes[list(order)] for order in permutations(range(3)))
        named = min(namings, key=lambda found: ((found - guide) ** 2).sum())
        print(f"  {label:12} {taken:6.2f} s {taken / seconds:4.0f}×  {accuracy(named, truth)}", flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or list(CASES)[: None if "MRVIEWER_TEST_DATA" in os.environ else 2]:
        compare(chosen)
