"""The average brain that ships with the program: ICBM152 2009a. See `resources/NOTICE`."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mrviewer.core.about import resource
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Volume


@dataclass(frozen=True)
class Template:
    """Skull-stripped, symmetric, and on one canonical 1 mm grid in MNI space.

    `t1` runs from 0 to 1. The fractions add up to 1 inside `mask`, which is boolean, and to 0
    outside it. MNI space is larger than most heads: this brain holds 1.9 litres.
    """

    t1: Volume
    csf: Volume
    gm: Volume
    wm: Volume
    mask: Volume

    @property
    def grid(self) -> Grid:
        return self.t1.grid


@cache
def template() -> Template:
    with np.load(resource("template.npz")) as stored:
        # The file holds the left half, ending on the midline.
        halves = (stored[name] for name in ("t1", "gm", "wm"))
        t1, gm, wm = (np.concatenate([half, half[-2::-1]]) / np.float32(255) for half in halves)
        grid = Grid(t1.shape, stored["affine"])
    mask = t1 > 0
    gm = np.minimum(gm, 1 - wm)
    return Template(
        t1=Volume(t1, grid, "Template T1"),
        csf=Volume((1 - wm - gm) * mask, grid, "Template CSF", "fraction"),
        gm=Volume(gm, grid, "Template grey matter", "fraction"),
        wm=Volume(wm, grid, "Template white matter", "fraction"),
        mask=Volume(mask, grid, "Template brain", "labels", labels={1: "Brain"}),
    )
