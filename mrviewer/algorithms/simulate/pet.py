"""An FDG scan of a simulated head: a few levels of uptake, blurred, with noise that is blurred too."""

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.simulate.head import Head
from mrviewer.core.arrays import Array
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task

LEVELS = {"Fluid": 0.05, "White matter": 0.35, "Grey matter": 1.0, "Tumour": 2.0}
_TUMOUR = Roi.sphere("Tumour", (30, -18, 18), 17)
_BLUR_SD_MM = 1.3


def make_pet(head: Head, noise: float, task: Task) -> tuple[Array, Array]:
    """The scan inside the skull, and the number in `LEVELS` of what each voxel mostly holds.

    `noise` is the sd in grey matter, and grows as the root of the uptake.
    """
    tumour = _TUMOUR.mask(head.grid)
    shares = np.array([*(head.fractions[tissue] * ~tumour for tissue in ("csf", "wm", "gm")), tumour])
    sds = _BLUR_SD_MM / head.grid.spacing
    uptake = ndimage.gaussian_filter(np.tensordot(list(LEVELS.values()), shares, 1), sds)
    task.report(0.5)
    grain = ndimage.gaussian_filter(np.random.default_rng(head.seed).standard_normal(head.grid.shape), sds)
    image = uptake + noise * np.sqrt(uptake) * grain / grain.std()
    return (image * head.intracranial).astype(np.float32), (shares.argmax(axis=0) + 1) * head.intracranial
