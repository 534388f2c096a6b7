"""Two passes of a contrast bolus, the second arriving late in the left middle cerebral territory."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mrviewer.algorithms.simulate.anatomy import to_mni
from mrviewer.algorithms.simulate.head import Head, cut_into_voxels
from mrviewer.algorithms.simulate.scanner import TIMING_SOURCE, Protocol, Scanner
from mrviewer.algorithms.simulate.shapes import (
    Axes,
    axes_of,
    ellipsoid,
    ramp,
    random_stream,
    rod,
    smooth_noise,
    union,
    upright_grid,
)
from mrviewer.core.arrays import Array, Vector
from mrviewer.core.task import Task
from mrviewer.core.volume import Kind, Volume

DSC_VOXEL_MM = (2.5, 2.5, 5.0)
_PROTOCOL = Protocol("DSC", repetition_time=1.5, echo_time=0.03, fat_share=0.15)
_FRAMES = 50
# Large voxels make the series less noisy than the anatomical scans.
_NOISE_SHARE = 0.5
_SLAB = ((-90.0, -117.5, -60.0), (90.0, 92.5, 85.0))
_ALPHA = 3
_GAMMA_OF_ALPHA_PLUS_ONE = 6
_VOXELS_PER_CHUNK = 4096
# A voxel with less than this area, a fifth of white matter's, has no bolus worth timing.
_LEAST_AREA = 8


@dataclass(frozen=True)
class _Bolus:
    """A first pass: the area under ΔR2*, the arrival in s, and the time constant β in s."""

    area: float
    arrival: float
    beta: float


_BOLUSES = {"artery": _Bolus(300, 14, 1.1), "gm": _Bolus(90, 15.2, 1.5), "wm": _Bolus(40, 16, 1.75)}
# The right side's arteries, as a radius and a path in MNI mm: middle, anterior and posterior cerebral.
_ARTERIES: tuple[tuple[float, tuple[Vector, ...]], ...] = (
    (2.8, ((14, 2, -30), (16, 3, -19), (36, 8, -17), (43, 4, -4), (44, -14, 8), (50, -30, 17))),
    (1.8, ((16, 3, -19), (2, 12, -14), (2, 34, 2), (2, 32, 18), (2, 8, 31))),
    (2.2, ((0, -18, -48), (0, -11, -22), (16, -16, -18), (21, -32, -9), (8, -52, 2))),
)


@dataclass(frozen=True, eq=False)
class Perfusion:
    """Two series, and the head on their grid.

    `truth` describes the first pass: `rcbv`, `width`, `ttm_before`, `ttm_after`, `delay` (the
    difference of those two) and `arteries` (a fraction). Times are NaN where there is no bolus.
    """

    before: Volume
    after: Volume
    truth: dict[str, Volume]
    head: Head
    noise_sd: float


def make_perfusion(
    head: Head,
    scanner: Scanner | None = None,
    *,
    voxel_size: float | Vector = DSC_VOXEL_MM,
    delay: float = 3.0,
    task: Task | None = None,
) -> Perfusion:
    """The person of `head` on a grid of its own. `delay` is in seconds, at the territory's core."""
    scanner, task = scanner or Scanner(), task or Task()
    grid = upright_grid(*_SLAB, voxel_size)
    head = cut_into_voxels(head.seed, head.anatomy, grid, task.stage("Measuring the tissues", 0, 0.3))
    mni = to_mni(axes_of(grid))
    arteries = _artery_fraction(mni, float(grid.spacing.min())) * head.intracranial
    task.check()
    area, arrival, beta = _first_pass(head, arteries)
    lateness = delay * ramp(ellipsoid(mni, (-54, -12, 14), (42, 62, 52)), 0, -8)
    sd = _NOISE_SHARE * scanner.noise_sd(_PROTOCOL)
    times = np.arange(_FRAMES, dtype=np.float32) * _PROTOCOL.repetition_time

    def series(visit: str, onset: Array, stage: Task) -> Volume:
        protocol = replace(_PROTOCOL, name=f"DSC {visit}")
        baseline = protocol.image(head) * scanner.gain(head, protocol.name)
        signal = np.repeat(baseline.reshape(-1, 1), _FRAMES, axis=1)
        perfused = np.flatnonzero(area)

        def attenuate(chunk: slice) -> None:
            voxels = perfused[chunk]
            size, start, scale = (values.reshape(-1, 1)[voxels] for values in (area, onset, beta))
            signal[voxels] *= np.exp(-protocol.echo_time * size * _passage(times - start, scale))

        stage.map_chunks(attenuate, perfused.size, _VOXELS_PER_CHUNK, report=False)
        volume = scanner.record(head, protocol, signal.reshape(*grid.shape, _FRAMES), sd, stage)
        timing = replace(volume.timing, frame_times=tuple(times.tolist()), frame_times_source=TIMING_SOURCE)
        return replace(volume, timing=timing)

    def truth(values: Array, name: str, kind: Kind = "parameter", unit: str = "") -> Volume:
        return Volume(values.astype(np.float32), grid, f"{name} (truth)", kind, unit)

    def seconds(values: Array, name: str) -> Volume:
        return truth(np.where(area >= _LEAST_AREA, values, np.nan), name, unit="s")

    ttm = arrival + (_ALPHA + 1) * beta
    maps = {
        "rcbv": truth(area, "rCBV"),
        "width": seconds(beta * np.sqrt(_ALPHA + 1), "Width"),
        "ttm_before": seconds(ttm, "TTM before"),
        "ttm_after": seconds(ttm + lateness, "TTM after"),
        "delay": seconds(lateness, "Delay"),
        "arteries": truth(arteries, "Arteries", "fraction"),
    }
    before = series("before", arrival, task.stage("Scanning DSC before", 0.4, 0.7))
    after = series("after", arrival + lateness, task.stage("Scanning DSC after", 0.7, 1))
    return Perfusion(before, after, maps, head, sd)


def _artery_fraction(mni: Axes, voxel_size: float) -> Array:
    either_side = (np.abs(mni[0]), mni[1], mni[2])
    distance = union(
        *(rod(either_side, *ends, radius) for radius, path in _ARTERIES for ends in pairwise(path))
    )
    return np.clip(0.5 - distance / voxel_size, 0, 1)


def _first_pass(head: Head, arteries: Array) -> tuple[Array, Array, Array]:
    """Area, arrival and β. Parameters are mixed, not curves, so each voxel has one exact answer."""
    shares = {tissue: head.fractions[tissue] * (1 - arteries) for tissue in ("gm", "wm")}
    blood = {part: share * _BOLUSES[part].area for part, share in (shares | {"artery": arteries}).items()}
    area = np.asarray(sum(blood.values()))
    weights = {part: amount / np.maximum(area, 1e-9) for part, amount in blood.items()}
    arrival = sum(weight * _BOLUSES[part].arrival for part, weight in weights.items())
    beta = sum(weight * _BOLUSES[part].beta for part, weight in weights.items())
    random = random_stream(head.seed, "perfusion")
    # Drawn over a fixed box, so that the regional variation is the same at every voxel size.
    volume, timing = (
        smooth_noise(random, upright_grid(*_SLAB, 5), 30).at(axes_of(head.grid)) for _ in range(2)
    )
    return area * np.exp(0.06 * volume), arrival + 0.25 * timing * (1 - arteries), np.asarray(beta)


def _gamma_variate(elapsed: Array, beta: Array) -> Array:
    """(t/β)^α·e^(-t/β), scaled to unit area."""
    scaled = np.maximum(elapsed, 0) / beta
    return scaled**_ALPHA * np.exp(-scaled) / (_GAMMA_OF_ALPHA_PLUS_ONE * beta)


def _passage(elapsed: Array, beta: Array) -> Array:
    """A first pass of unit area, a broad second one, and the level at which the agent then stays."""
    second_pass = 0.2 * _gamma_variate(elapsed - 11, 2 * beta)
    return _gamma_variate(elapsed, beta) + second_pass + 0.008 * ramp(elapsed, 12, 32)
