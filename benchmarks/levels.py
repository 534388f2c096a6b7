"""Grey levels: how often K is right beside scikit-learn's BIC, and speed beside it and DIPY's HMRF."""

import numpy as np
from dipy.segment.tissue import TissueClassifierHMRF
from sklearn.mixture import GaussianMixture

import mrviewer
from benchmarks.timing import timed
from mrviewer.algorithms.simulate import Scanner, make_head
from tests.patches import patch_image, patch_labels

PATTERNS = ("cells", "bands", "blobs", "discs")
# The separation in sd of the noise as it is after blurring, the blur in pixels, and the share wanted.
CONDITIONS = {
    "sharp, 2 sd apart": (2, 0, 95),
    "blurred, 2 sd apart after the blur": (2, 1, 80),
    "blurred, 2 sd apart before it": (7.1, 1, 80),
    "blurred, 30 sd apart": (30, 1, 80),
}


def bic_sweep(values):
    column = values.reshape(-1, 1).astype(float)
    return 1 + np.argmin([GaussianMixture(k, random_state=0).fit(column).bic(column) for k in range(1, 9)])


def draw(seed, separation, blur):
    rng, count = np.random.default_rng(seed), seed % 5 + 1
    image = patch_image(patch_labels(PATTERNS[seed // 5 % 4], count, 256, rng), separation, rng, blur, blur)
    return count, mrviewer.Volume(image[..., None], mrviewer.Grid((256, 256, 1), np.eye(4)))


def main():
    mrviewer.levels(draw(0, 2, 0)[1])
    for name, (separation, blur, wanted) in CONDITIONS.items():
        right, seconds = np.zeros(3, int), np.zeros(2)
        for seed in range(100):
            count, image = draw(seed, separation, blur)
            (result, ours), (peer, theirs) = timed(mrviewer.levels, image), timed(bic_sweep, image.data)
            right += np.equal(
                [result.measures["levels"].value, result.measures["levels_plic"].value, peer], count
            )
            seconds += (ours, theirs)
        print(
            f"{name}: right in {right[0]} of 100 (target {wanted}); plain PLIC {right[1]},"
            f" scikit-learn {right[2]}."
            f" Time over scikit-learn's {seconds[0] / seconds[1]:.2f} (target 0.5)",
            flush=True,
        )
    head = make_head(voxel_size=1)
    scan = Scanner().scan(head, "t1")
    _, ours = timed(mrviewer.levels, scan, mask=head.mask)
    _, theirs = timed(bic_sweep, scan.data[head.intracranial])
    print(f"1 mm brain, K to 8: {ours:.1f} s, scikit-learn {theirs:.1f} s, {ours / theirs:.2f} (target 0.5)")
    _, ours = timed(mrviewer.levels, scan, mask=head.mask, max_levels=3)
    stripped = (scan.data * head.intracranial).astype(float)
    _, theirs = timed(TissueClassifierHMRF(verbose=False).classify, stripped, 3, 0.1, max_iter=10)
    print(f"K to 3: {ours:.1f} s, DIPY at K = 3, ten rounds {theirs:.1f} s, {ours / theirs:.3f} (target 0.1)")


if __name__ == "__main__":
    main()
