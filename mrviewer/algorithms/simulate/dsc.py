"""A contrast bolus through a head, with true volume, flow, transit time, delay, leakage and motion."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from mrviewer.algorithms.simulate.anatomy import to_mni
from mrviewer.algorithms.simulate.followup import moved, rigid_move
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
_VOXELS_PER_CHUNK = 4096

# The artery's first pass is a gamma distribution in time, and so are the transit times through tissue.
_ARRIVAL, _SHAPE, _SCALE = 14.0, 4, 1.2
_TRANSIT_SHAPE = 2
_AREA_PER_CBV = 20.0
_STEP, _TRANSIT_STEP = 0.1, 0.25
# A voxel with less than this CBV, a fifth of white matter's, has no bolus worth timing.
_LEAST_CBV = 0.4


@dataclass(frozen=True)
class _Bed:
    """CBV in ml/100 ml, and MTT and the delay after the artery in seconds."""

    cbv: float
    mtt: float
    delay: float


# Even the best arterial voxel is only partly blood, as in a real series.
_BEDS = {
    "artery": _Bed(18, 0.25, 0),
    "gm": _Bed(4.4, 4.2, 0.7),
    "wm": _Bed(2, 5.2, 1.4),
    "tumour": _Bed(7, 4.6, 0.9),
}
_TUMOUR = ((28.0, 8.0, 24.0), (17.0, 19.0, 16.0))
_TUMOUR_K2 = 3.0  # 1/min, against the mean of grey and white matter
# The right side's arteries, as a radius and a path in MNI mm: middle, anterior and posterior cerebral.
_ARTERIES: tuple[tuple[float, tuple[Vector, ...]], ...] = (
    (2.8, ((14, 2, -30), (16, 3, -19), (36, 8, -17), (43, 4, -4), (44, -14, 8), (50, -30, 17))),
    (1.8, ((16, 3, -19), (2, 12, -14), (2, 34, 2), (2, 32, 18), (2, 8, 31))),
    (2.2, ((0, -18, -48), (0, -11, -22), (16, -16, -18), (21, -32, -9), (8, -52, 2))),
)


@dataclass(frozen=True, eq=False)
class Visit:
    """`injection` and `stenosis`, the delay of the left middle cerebral territory, are in seconds.

    `pose` (4×4) takes a world point of the head to where it lies at this visit. `jolt` is how many
    millimetres and degrees it then moves, suddenly, as the bolus arrives.
    """

    name: str
    dose: float = 1.0
    injection: float = 0.0
    stenosis: float = 0.0
    pose: Array | None = None
    jolt: float = 0.0


@dataclass(frozen=True, eq=False)
class Perfusion:
    """The circulation of a head. Arrays are on `head.grid`, in the units of `_Bed`."""

    head: Head
    scanner: Scanner
    cbv: Array
    mtt: Array
    delay: Array
    territory: Array
    arteries: Array
    tumour: Array

    @property
    def noise_sd(self) -> float:
        return _NOISE_SHARE * self.scanner.noise_sd(_PROTOCOL)

    def _delay(self, visit: Visit) -> Array:
        return self.delay + visit.stenosis * self.territory

    def poses(self, visit: Visit) -> Array:
        """For each frame, the 4×4 that takes a world point of the head to where it then lies."""
        jolted = rigid_move(*(visit.jolt * np.array([(0.7, -0.3, 0.6), (0.6, -0.7, 0.4)])))
        times = np.arange(_FRAMES) * _PROTOCOL.repetition_time
        poses = np.where(times[:, None, None] > _ARRIVAL + visit.injection + 2, jolted, np.eye(4))
        return poses if visit.pose is None else poses @ visit.pose

    def scan(self, visit: Visit, task: Task | None = None) -> Volume:
        task, head = task or Task(), self.head
        protocol = replace(_PROTOCOL, name=f"DSC {visit.name}".strip())
        times = np.arange(_FRAMES) * protocol.repetition_time
        baseline = protocol.image(head) * self.scanner.gain(head, protocol.name)
        signal = baseline.reshape(-1, 1) * np.ones(_FRAMES, baseline.dtype)  # np.repeat would hold the GIL.
        perfused, onset = np.flatnonzero(self.cbv), _ARRIVAL + visit.injection + self._delay(visit)
        usual = (_BEDS["gm"].cbv + _BEDS["wm"].cbv) / 2

        def attenuate(chunk: slice) -> None:
            voxels = perfused[chunk]
            cbv, mtt, start, tumour = (
                values.reshape(-1, 1)[voxels] for values in (self.cbv, self.mtt, onset, self.tumour)
            )
            at = np.broadcast_arrays(mtt / _TRANSIT_STEP - 1, (times - start) / _STEP)
            inside, leaked = (
                ndimage.map_coordinates(table, at, order=1, mode="nearest") for table in _tables()
            )
            change = cbv * inside - tumour * _TUMOUR_K2 / 60 * usual * leaked
            signal[voxels] *= np.exp(-protocol.echo_time * visit.dose * _AREA_PER_CBV * change)

        task.map_chunks(attenuate, perfused.size, _VOXELS_PER_CHUNK, report=False)
        signal = signal.reshape(*head.grid.shape, _FRAMES)
        for frame, pose in enumerate(self.poses(visit)):
            if not np.allclose(pose, np.eye(4)):
                signal[..., frame] = moved(np.ascontiguousarray(signal[..., frame]), head.grid, pose, task)
        volume = self.scanner.record(head, protocol, signal, self.noise_sd, task)
        timing = replace(volume.timing, frame_times=tuple(times.tolist()), frame_times_source=TIMING_SOURCE)
        return replace(volume, timing=timing)

    def truth(self, visit: Visit) -> dict[str, Volume]:
        """The first pass without leakage, where the head lies before any move. Times need a bolus."""
        delay, mtt = self._delay(visit), self.mtt
        # The mean and the variance in time of the residue function.
        mean = mtt * (1 + 1 / _TRANSIT_SHAPE) / 2
        variance = 2 * mean * mtt * (1 + 2 / _TRANSIT_SHAPE) / 3 - mean**2

        def volume(values: Array, name: str, unit: str = "", kind: Kind = "parameter") -> Volume:
            values = np.where(self.cbv >= _LEAST_CBV, values, np.nan) if unit == "s" else values
            return Volume(values.astype(np.float32), self.head.grid, f"{name} (truth)", kind, unit)

        return {
            "rcbv": volume(visit.dose * _AREA_PER_CBV * self.cbv, "rCBV"),
            "ttm": volume(_ARRIVAL + visit.injection + _SHAPE * _SCALE + delay + mean, "TTM", "s"),
            "width": volume(np.sqrt(_SHAPE * _SCALE**2 + variance), "Width", "s"),
            "cbv": volume(self.cbv, "CBV", "ml/100 ml"),
            "cbf": volume(60 * self.cbv / mtt, "CBF", "ml/100 ml/min"),
            "mtt": volume(mtt, "MTT", "s"),
            "tmax": volume(delay, "Tmax", "s"),
            "delay": volume(visit.stenosis * self.territory, "Delay", "s"),
            "k2": volume(_TUMOUR_K2 * self.tumour, "K2", "1/min"),
            "arteries": volume(self.arteries, "Arteries", kind="fraction"),
        }


def make_perfusion(
    head: Head,
    scanner: Scanner | None = None,
    *,
    voxel_size: float | Vector = DSC_VOXEL_MM,
    tumour: bool = False,
    task: Task | None = None,
) -> Perfusion:
    """The person of `head` on a grid of its own, with a leaking tumour on the right if wanted."""
    grid = upright_grid(*_SLAB, voxel_size)
    head = cut_into_voxels(head.seed, head.anatomy, grid, task or Task())
    mni = to_mni(axes_of(grid))
    arteries = _artery_fraction(mni, float(grid.spacing.min())) * head.intracranial
    growth = (
        tumour * ramp(ellipsoid(mni, *_TUMOUR), 1.5, -1.5) * (head.fractions["gm"] + head.fractions["wm"])
    )
    shares = {tissue: head.fractions[tissue] * (1 - growth) for tissue in ("gm", "wm")} | {"tumour": growth}
    shares = {part: share * (1 - arteries) for part, share in shares.items()} | {"artery": arteries}
    # Parameters are mixed, not curves, so that each voxel has one exact answer.
    blood = {part: share * _BEDS[part].cbv for part, share in shares.items()}
    cbv = np.asarray(sum(blood.values()))
    weights = {part: amount / np.maximum(cbv, 1e-9) for part, amount in blood.items()}
    mtt = np.maximum(sum(weight * _BEDS[part].mtt for part, weight in weights.items()), _TRANSIT_STEP)
    delay = sum(weight * _BEDS[part].delay for part, weight in weights.items())
    random = random_stream(head.seed, "perfusion")
    # Drawn over a fixed box, so that the regional variation is the same at every voxel size.
    volume, timing = (smooth_noise(random, upright_grid(*_SLAB, 5), 30).at(axes_of(grid)) for _ in range(2))
    territory = ramp(ellipsoid(mni, (-54, -12, 14), (42, 62, 52)), 0, -8)
    varied = (cbv * np.exp(0.06 * volume), mtt, delay + 0.25 * timing * (1 - arteries))
    return Perfusion(head, scanner or Scanner(), *varied, territory, arteries, shares["tumour"])


def _artery_fraction(mni: Axes, voxel_size: float) -> Array:
    either_side = (np.abs(mni[0]), mni[1], mni[2])
    distance = union(
        *(rod(either_side, *ends, radius) for radius, path in _ARTERIES for ends in pairwise(path))
    )
    return np.clip(0.5 - distance / voxel_size, 0, 1)


def _gamma_density(elapsed: Array, scale: float) -> Array:
    scaled = np.maximum(elapsed, 0) / scale
    return scaled ** (_SHAPE - 1) * np.exp(-scaled) / (special.gamma(_SHAPE) * scale)


@cache
def _tables() -> tuple[Array, Array]:
    """Tissue curves whose first pass has unit area, (transit times, times since arrival), and their sums."""
    elapsed = np.arange(0, _FRAMES * _PROTOCOL.repetition_time, _STEP)
    # A broad second pass, and the level at which the agent then stays.
    later = 0.15 * _gamma_density(elapsed - 14, 2 * _SCALE) + 0.005 * ramp(elapsed, 15, 35)
    artery = _gamma_density(elapsed, _SCALE) + later
    transits = _TRANSIT_STEP * np.arange(1, 25)[:, None]
    residues = special.gammaincc(_TRANSIT_SHAPE, _TRANSIT_SHAPE * elapsed / transits)
    residues[:, 0] /= 2
    curves = np.array([np.convolve(artery, each / each.sum())[: len(elapsed)] for each in residues])
    return curves, _STEP * curves.cumsum(axis=1)
