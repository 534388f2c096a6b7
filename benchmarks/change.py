"""Calibration and sensitivity of `subtract` and `fuse` on simulated data: python benchmarks/change.py

A ratio is the share of unchanged voxels under a threshold, divided by that threshold: 1 is ideal.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage, special

from mrviewer.algorithms.simulate import PROTOCOLS, Head, Lesion, Scanner, make_followup, make_head
from mrviewer.analyses.fuse import Fuse
from mrviewer.analyses.subtract import Subtract
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume

RANDOM = np.random.default_rng(0)


def ratio(p: Array, threshold: float) -> float:
    return float(np.mean(p[np.isfinite(p)] < threshold) / threshold)


def scan(head: Head, contrast: str, visit: str, echo_ratio: float, smoothing: float) -> Volume:
    """A shaded scan whose noise is smoothed by so many voxels, and keeps its size."""
    scanner, usual = Scanner(), PROTOCOLS[contrast]
    signal = replace(usual, echo_time=usual.echo_time * echo_ratio).image(head)
    noise = ndimage.gaussian_filter(RANDOM.standard_normal(signal.shape, np.float32), smoothing)
    noise *= scanner.noise_sd(usual) / noise.std()
    return Volume(signal * scanner.gain(head, contrast + visit) + noise, head.grid, visit)


def unchanged_pairs(head: Head) -> None:
    print("Unchanged pairs: ratios at 0.005, and the sd and largest size of the evidence")
    print("contrasts  TE ratio  noise smoothing     p  in-plane    3D  evidence sd  largest")
    for contrasts, echo_ratio, smoothing in product(
        (("t2",), ("flair",), ("flair", "t2")), (1.0, 1.3), (0.0, 0.6, 1.0)
    ):
        request = Subtract(
            before=tuple(scan(head, name, "before", 1, smoothing) for name in contrasts),
            after=tuple(scan(head, name, "after", echo_ratio, smoothing) for name in contrasts),
            mask=head.mask,
            aligned=True,
        )
        maps = request.run().maps
        solid = request.model_copy(update={"neighbours": "3d"}).run().maps["p_neighbours"]
        single, in_plane, in_3d = (ratio(p.data, 0.005) for p in (maps["p"], maps["p_neighbours"], solid))
        evidence = maps["evidence"].data
        print(
            f"{'+'.join(contrasts):9}  {echo_ratio:8.1f}  {smoothing:15.1f}  {single:4.2f}  {in_plane:8.2f}"
            f"  {in_3d:4.2f}  {np.nanstd(evidence):11.2f}  {np.nanmax(np.abs(evidence)):7.1f}"
        )


def lesions(head: Head) -> None:
    print("\n8 mm spheres on FLAIR: share of their voxels found where 0.1% of the others are marked")
    print("offset (noise sd)     p  p_neighbours  evidence")
    centres = ((25, -12, 30), (-22, 28, 12), (29, -46, 20), (-26, -30, 34), (21, 29, 12))
    for offset in (0.5, 1, 2, 4):
        spheres = tuple(Lesion(centre, 4, offset) for centre in centres)
        pair = make_followup(head, contrasts=("flair",), lesions=spheres)
        maps = (
            Subtract(
                before=(pair.before["flair"],), after=(pair.after["flair"],), mask=head.mask, aligned=True
            )
            .run()
            .maps
        )
        changed = pair.truth.data > 0
        elsewhere = head.intracranial & ~ndimage.binary_dilation(changed, iterations=3)
        single, pooled, evidence = (
            np.mean(score[changed] > np.quantile(score[elsewhere], 0.999))
            for score in (-maps["p"].data, -maps["p_neighbours"].data, np.abs(maps["evidence"].data))
        )
        print(f"{offset:17.1f}  {single:4.2f}  {pooled:12.2f}  {evidence:8.2f}")


def fusion() -> None:
    print("\nThree two-sided maps: ratios at 0.02, the last with a shared 3 sd signal in a tenth of the map")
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
    unchanged_pairs(make_head(voxel_size=1.5))
    lesions(make_head(voxel_size=1))
    fusion()
