"""Where two scans of an unchanged head disagree: the patterns that noise and artefacts follow."""

import numpy as np

from mrviewer.algorithms.change.brightness import FINEST_MM, Brightness
from mrviewer.algorithms.change.filters import Filters, Places
from mrviewer.algorithms.change.variance import Causes
from mrviewer.algorithms.geometry.smoothing import gaussian_taps
from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array

RIM_MM = 3.0
_GRAIN_MM = 4.0
_CALM_PERCENT = 70
_FLAT_PERCENT = 12
_PLAIN_FLUID = 0.15
_LEAST_FLUID = 0.005
# A copy of a scan shares its noise. It is allowed this share of the noise that a second scan would add.
_LEAST_NOISE_SHARE = 0.5
_LEAST_SD = 1e-3


def causes_of_difference(visits: Brightness, white: Array, filters: Filters) -> Causes:
    """At the finest scale. `white` is the prior chance of white matter."""
    artefacts = _artefacts(visits.smooth, white, filters)
    grain = _grain(visits, artefacts[:2], filters)
    kept = np.prod([np.linalg.norm(gaussian_taps(FINEST_MM / size)) for size in filters.spacing])
    noise = noise_sd(filters.voxelwise(lambda at: visits.sharp[:, at].mean(axis=0)), filters)
    least_sd = max(_LEAST_NOISE_SHARE * noise * float(kept), _LEAST_SD)
    return Causes(np.array([filters.ones, 1 + grain]), artefacts, least_sd)


def noise_sd(scan: Array, filters: Filters) -> float:
    """The sd of a scan's fine grain, where it is flattest."""
    sigma_mm, chosen = max(2.0, 1.2 * float(np.median(filters.spacing))), filters.sample
    smooth = filters.smooth(scan, sigma_mm)
    slopes = filters.voxelwise(lambda at: np.abs(filters.differences(smooth, at)[0]).sum(axis=0))
    steepness = filters.smooth(slopes, sigma_mm)[chosen]
    flat = chosen[steepness <= np.percentile(steepness, _FLAT_PERCENT)]
    return robust_sd(scan[flat] - smooth[flat])


def _grain(visits: Brightness, edges: Array, filters: Filters) -> Array:
    """The share by which the variance of fine detail exceeds the usual. Coils and interpolation vary it."""

    def detail(at: Places) -> Array:
        earlier, later = visits.sharp[:, at] - visits.smooth[:, at]
        return later - earlier

    sd = robust_sd(detail(filters.sample)) + 1e-6
    steep = float(np.percentile(edges[:, filters.sample].sum(axis=0), _CALM_PERCENT))
    excess = filters.voxelwise(lambda at: (detail(at) / sd).clip(-3, 3) ** 2 - 1)
    calm = filters.voxelwise(lambda at: (edges[:, at].sum(axis=0) <= steep).astype(np.float32))
    return filters.local_fit(excess, filters.ones, calm, _GRAIN_MM)


def _artefacts(smooth: Array, white: Array, filters: Filters) -> Array:
    """Edges in and across the slice, fluid, old lesions, thin sheets, flow, ventricles' walls and the rim.

    A sheet that lies along the slices has no slope in its middle, where slicing alters it most.
    All but flow must be in both scans, so that a new lesion does not count against itself.
    """
    across, chosen = filters.slice_axis, filters.sample
    usual = smooth[:, chosen]
    sd = robust_sd(usual.mean(axis=0))
    # Fluid is the longer tail of the grey levels.
    towards_fluid = 1 if np.percentile(usual.mean(axis=0), [2, 98]).sum() > 0 else -1
    # Without fluid in the mask, a lesion would be all that the pattern of flow had to explain.
    has_fluid = np.mean((towards_fluid * usual).min(axis=0) > max(2 * sd, _PLAIN_FLUID)) > _LEAST_FLUID

    def patterns(scan: Array) -> Array:
        def unsmoothed(at: Places) -> Array:
            (slopes, bends), grey = np.square(filters.differences(scan, at)), towards_fluid * scan[at]
            fluid, dense = np.maximum(grey - 2 * sd, 0) ** 2, np.maximum(-grey - sd, 0) ** 2
            in_plane = slopes[across - 1] + slopes[across - 2]
            return np.array([in_plane, slopes[across], fluid, dense, bends[across]])

        return filters.smooth(filters.voxelwise(unsmoothed), FINEST_MM)

    earlier, later = map(patterns, smooth)
    # Noise makes slight edges of its own, which must not be blamed for it.
    slight = np.percentile(np.minimum(earlier[:, chosen], later[:, chosen]), _FLAT_PERCENT, axis=1)
    covered = filters.coverage(RIM_MM)

    def rows(at: Places) -> Array:
        shared = np.maximum(np.minimum(earlier[:, at], later[:, at]) - 3 * slight[:, None], 0)
        flow = np.maximum(earlier[2, at], later[2, at]) * (1 - white[at]) * has_fluid
        return np.vstack([shared, flow, shared[2] * white[at], (1 - covered[at]) ** 2])

    return filters.voxelwise(rows)
