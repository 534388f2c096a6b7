"""Accuracy and speed of `mask` and `register`: python -m benchmarks.preparation

Real scans are read from MRVIEWER_TEST_DATA if that is set. ANTs' Rigid runs beside ours if antspyx is
installed. Times are in memory, after one warm-up run.
"""

import importlib.util
import os
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.timing import timed
from mrviewer.algorithms.simulate import PROTOCOLS, Head, Scanner, make_head
from mrviewer.algorithms.simulate.anatomy import SCALE
from mrviewer.algorithms.template import template
from mrviewer.analyses.mask import BrainMask
from mrviewer.analyses.register import Register
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import LPS_TO_RAS, apply_affine
from mrviewer.core.volume import Volume
from mrviewer.io.images import load

RANDOM = np.random.default_rng(0)


def report_mask(name: str, scan: Volume, truth: Mask, target: float = 0, intracranial: bool = False) -> None:
    result, seconds = timed(BrainMask(scan=scan, intracranial=intracranial).run)
    found = result.maps["mask"].data > 0
    dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    print(f"{name:32} Dice {dice:.3f}{f' (target {target})' if target else ''}  {seconds:5.2f} s")


def moved(scan: Volume) -> tuple[Volume, Array]:
    """The scan after a move of 20 mm and 15° in random directions, on its own grid, and that move."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in RANDOM.normal(size=(2, 3)))
    move = np.eye(4)
    move[:3, :3] = Rotation.from_rotvec(15 * axis, degrees=True).as_matrix()
    move[:3, 3] = scan.grid.centre - move[:3, :3] @ scan.grid.centre + 20 * direction
    to_source = scan.grid.inverse @ np.linalg.inv(move) @ scan.grid.affine
    return Volume(ndimage.affine_transform(scan.data, to_source, order=3), scan.grid), move


def ants_rigid(moving: Volume, fixed: Volume) -> tuple[Array, float]:
    import ants

    def convert(volume: Volume) -> object:
        lps, spacing = LPS_TO_RAS @ volume.grid.affine, volume.grid.spacing
        return ants.from_numpy(
            np.array(volume.data), tuple(lps[:3, 3]), tuple(spacing), lps[:3, :3] / spacing
        )

    images = convert(fixed), convert(moving)
    found, seconds = timed(lambda: ants.registration(*images, type_of_transform="Rigid"))
    transform = ants.read_transform(found["fwdtransforms"][0])
    pose, centre = np.eye(4), transform.fixed_parameters
    pose[:3, :3] = transform.parameters[:9].reshape(3, 3)
    pose[:3, 3] = transform.parameters[9:] + centre - pose[:3, :3] @ centre
    return LPS_TO_RAS @ pose @ LPS_TO_RAS, seconds


def report_alignment(name: str, still: Volume, fixed: Volume, brain: Mask) -> None:
    moving, move = moved(still)
    points = fixed.grid.to_world(np.argwhere(brain)[::50])

    def describe(pose: Array, seconds: float) -> str:
        errors = np.linalg.norm(apply_affine(pose, points) - apply_affine(move, points), axis=1)
        return f"mean {errors.mean():.2f}, worst {errors.max():.2f} mm (target 0.3), {seconds:5.2f} s"

    result, seconds = timed(Register(moving=moving, fixed=fixed).run)
    line = f"{name:32} {describe(result.details.transform, seconds)}"
    if importlib.util.find_spec("ants"):
        pose, ants_seconds = ants_rigid(moving, fixed)
        line += f"  | ANTs {describe(pose, ants_seconds)}  | {ants_seconds / seconds:.1f}× (target 5)"
    print(line, flush=True)


def simulated(head: Head) -> None:
    scans = {contrast: Scanner().scan(head, contrast) for contrast in PROTOCOLS}
    BrainMask(scan=scans["t1"]).run()
    for contrast, scan in scans.items():
        report_mask(f"simulated {contrast}, intracranial", scan, head.intracranial, intracranial=True)
    points = template().grid.to_world(np.argwhere(template().mask.data)[::50])
    for contrast, scan in scans.items():
        result, seconds = timed(Register(moving=scan, fixed="template").run)
        errors = np.linalg.norm(apply_affine(result.details.transform, points) - SCALE * points, axis=1)
        print(f"{f'simulated {contrast} to the template':32} mean {errors.mean():.2f} mm  {seconds:5.2f} s")
    for moving, fixed in (("t2", "t1"), ("pd", "flair")):
        report_alignment(f"simulated {moving} to {fixed}", scans[moving], scans[fixed], head.intracranial)


def real(folder: Path) -> None:
    colin, brain = load(folder / "colin27/ch2.nii.gz"), load(folder / "colin27/ch2bet.nii.gz").data > 0
    report_mask("colin27 against ch2bet", colin, brain, 0.95)
    patient = folder / "ms-followup/patient01"
    flair, truth = load(patient / "visit2_FLAIR.nii.gz"), load(patient / "truth_brain.nii.gz").data > 0
    report_mask("patient01 FLAIR", flair, truth, 0.93)
    report_alignment("colin27", colin, colin, brain)
    report_alignment("patient01 FLAIR", flair, flair, truth)


if __name__ == "__main__":
    simulated(make_head(0, 1.0))
    if data := os.environ.get("MRVIEWER_TEST_DATA"):
        real(Path(data))
