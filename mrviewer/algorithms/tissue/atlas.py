"""The template's tissues and deep nuclei, and reading them between voxels."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mrviewer.algorithms.kernel import kernel
from mrviewer.core.about import resource
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid

# Any tissue may turn up anywhere: the atlas's odds of white against grey stay within about ten to one.
_DOUBT = 0.1


@dataclass(frozen=True, eq=False)
class Atlas:
    """Fractions in 255ths, with channels last, on one 2 mm grid in MNI space.

    `outline` is grey plus white matter, much blurred; `tissue` is that sum and white matter; and `nuclei`
    is the thalamus, caudate, putamen and pallidum.
    """

    grid: Grid
    outline: Array
    tissue: Array
    nuclei: Array


@cache
def atlas() -> Atlas:
    with np.load(resource("tissue_atlas.npz")) as stored:
        maps = [stored[name] for name in ("outline", "tissue", "nuclei")]
        return Atlas(Grid(maps[0].shape[:3], stored["affine"]), *maps)


def look_up(maps: Array, places: Array) -> Array:
    """The atlas's `maps` at `places` (3, V) in its voxels, as fractions (channels, V)."""
    return interpolated(maps, places, False)[0] / np.float32(255)


def log_odds(solid: Array, white: Array) -> Array:
    """Of white against grey matter, from the atlas's tissue."""
    return np.log((white + _DOUBT) / (np.maximum(solid - white, 0) + _DOUBT))


def interpolated(maps: Array, places: Array, sloped: bool) -> tuple[Array, Array]:
    """The values (channels, V) of any maps at `places` (3, V), and if `sloped` slopes (channels, 3, V)."""
    values = np.empty((maps.shape[3], places.shape[1]), np.float32)
    slopes = np.empty((len(values), 3, places.shape[1] if sloped else 0), np.float32)
    _interpolate(maps, np.ascontiguousarray(places, np.float32), values, slopes)
    return values, slopes


@kernel
def _interpolate(maps: Array, places: Array, values: Array, slopes: Array) -> None:
    """Trilinear, with the edge carried outwards."""
    nx, ny, nz, channels = maps.shape
    zero, sloped = np.float32(0), slopes.shape[2] > 0
    for v in range(places.shape[1]):
        x = min(max(places[0, v], zero), np.float32(nx - 1.001))
        y = min(max(places[1, v], zero), np.float32(ny - 1.001))
        z = min(max(places[2, v], zero), np.float32(nz - 1.001))
        i, j, k = np.uint32(x), np.uint32(y), np.uint32(z)
        wx, wy, wz = x - np.float32(i), y - np.float32(j), z - np.float32(k)
        i1, j1, k1 = i + np.uint32(1), j + np.uint32(1), k + np.uint32(1)
        for m in range(channels):
            a, b = np.float32(maps[i, j, k, m]), np.float32(maps[i, j1, k, m])
            c, d = np.float32(maps[i1, j, k, m]), np.float32(maps[i1, j1, k, m])
            da, db = np.float32(maps[i, j, k1, m]) - a, np.float32(maps[i, j1, k1, m]) - b
            dc, dd = np.float32(maps[i1, j, k1, m]) - c, np.float32(maps[i1, j1, k1, m]) - d
            a, b, c, d = a + wz * da, b + wz * db, c + wz * dc, d + wz * dd
            near, far = a + wy * (b - a), c + wy * (d - c)
            values[m, v] = near + wx * (far - near)
            if sloped:
                slopes[m, 0, v] = far - near
                slopes[m, 1, v] = b - a + wx * (d - c - b + a)
                near, far = da + wy * (db - da), dc + wy * (dd - dc)
                slopes[m, 2, v] = near + wx * (far - near)
