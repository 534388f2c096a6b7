"""`atrophy` against simulated truth and on a real pair of visits: python -m benchmarks.atrophy

The real pair needs MRVIEWER_TEST_DATA.
"""

import os
import time
from pathlib import Path

import numpy as np

import mrviewer
from mrviewer.algorithms.simulate import Scanner, make_head, rigid_move
from mrviewer.algorithms.simulate.atrophy import PATTERNS, POSE, posed, true_boxes, with_atrophy
from mrviewer.core.task import Task

CONTRASTS = (("t1",), ("t2",), ("t1", "t2"), ("ir", "pd", "t2", "flair"))


def simulated() -> None:
    print("Simulated heads in random poses and sizes, at 1.5 mm. Target: every box within 5%")
    print("The truth is for the true boxes; 'as drawn' leaves out the error in placing them")
    print("pattern          size  scans            worst box  as drawn  all CSF  seconds")
    random, task = np.random.default_rng(0), Task()
    for seed, pattern in enumerate(PATTERNS):
        size = random.uniform(0.88, 1.1)
        stretch = np.diag([*size * random.uniform(0.96, 1.04, 3), 1])
        move = rigid_move(random.uniform(-15, 15, 3), random.uniform(-20, 20, 3)) @ stretch
        head = posed(with_atrophy(make_head(seed, 1.0), pattern, task), move, 1.5)
        truth = true_boxes(head, move @ POSE, task)
        for contrasts in CONTRASTS:
            scans = [Scanner().scan(head, contrast) for contrast in contrasts]
            start = time.perf_counter()
            result = mrviewer.atrophy(scans, 70)
            found, boxes = result.tables["profile"].numbers("csf_ml"), result.maps["boxes"].data
            drawn = np.bincount(boxes.ravel(), head.fractions["csf"].ravel())[1:] * head.grid.voxel_ml
            worst, as_drawn = (max(found / true - 1, key=abs) for true in (truth, drawn))
            print(
                f"{pattern:15}  {size:4.2f}  {'+'.join(contrasts):15}  {worst:+9.1%}  {as_drawn:+8.1%}"
                f"  {found.sum() / truth.sum() - 1:+7.1%}  {time.perf_counter() - start:7.1f}"
            )


def two_visits(folder: Path) -> None:
    print("\nTwo visits of ms-followup/patient01. Target: total CSF within 5%")
    print("scans        CSF (ml)      difference  worst box")
    for contrasts in (("T1",), ("T2",), ("FLAIR",), ("T1", "T2", "FLAIR")):
        first, second = (
            mrviewer.atrophy([folder / f"visit{visit}_{name}.nii.gz" for name in contrasts], 40)
            .tables["profile"]
            .numbers("csf_ml")
            for visit in (1, 2)
        )
        print(
            f"{'+'.join(contrasts):11}  {first.sum():5.1f}, {second.sum():5.1f}"
            f"  {second.sum() / first.sum() - 1:+10.1%}  {max(second / first - 1, key=abs):+9.1%}"
        )


if __name__ == "__main__":
    simulated()
    if data := os.environ.get("MRVIEWER_TEST_DATA"):
        two_visits(Path(data) / "ms-followup" / "patient01")
