"""Make `tissue_atlas.npz` from `template.npz`: python resources/derive_tissue_atlas.py

Segmentation needs only coarse maps, and loads these in a twentieth of the template's time.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.template import template

# Ellipsoids in MNI millimetres, on the right: centre, half-axes, degrees turned about the vertical, and
# the least grey matter that the template must have. Earlier ones win where they overlap.
NUCLEI = {
    "thalamus": ((12.5, -18.5, 7), (10.5, 17.5, 11), 18, 0.22),
    "caudate": ((12, 11, 11), (7.5, 15, 14), 0, 0.6),
    "putamen": ((26, 1.5, 2), (7.5, 22, 13), 14, 0.45),
    "pallidum": ((19.5, -4, -1), (4.5, 13, 6), 27, 0.0),
}
MARGIN = 10


def main() -> None:
    brain = template()
    x, y, z = np.moveaxis(brain.grid.to_world(np.moveaxis(np.indices(brain.grid.shape), 0, -1)), -1, 0)
    taken, nuclei = np.zeros(x.shape, bool), []
    for (cx, cy, cz), (a, b, c), degrees, least_grey in NUCLEI.values():
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        across, along = cos * (abs(x) - cx) + sin * (y - cy), cos * (y - cy) - sin * (abs(x) - cx)
        inside = (across / a) ** 2 + (along / b) ** 2 + ((z - cz) / c) ** 2 < 1
        nuclei.append(ndimage.binary_opening(inside & (brain.gm.data >= least_grey) & ~taken))
        taken |= nuclei[-1]

    def coarse(image: np.ndarray, sigma: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(np.pad(image.astype(np.float32), MARGIN), sigma)
        return np.rint(255 * smooth[::2, ::2, ::2]).astype(np.uint8)

    solid, white = brain.gm.data + brain.wm.data, brain.wm.data
    affine = brain.grid.affine @ np.diag([2.0, 2, 2, 1])
    affine[:3, 3] -= MARGIN
    np.savez_compressed(
        Path(__file__).with_name("tissue_atlas.npz"),
        affine=affine,
        outline=coarse(solid, 5)[..., None],
        tissue=np.stack([coarse(solid, 2), coarse(white, 2)], axis=-1),
        nuclei=np.stack([coarse(nucleus, 1.5) for nucleus in nuclei], axis=-1),
    )


if __name__ == "__main__":
    main()
