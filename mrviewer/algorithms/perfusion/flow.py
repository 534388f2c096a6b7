"""Blood volume, flow, transit time and Tmax: the tissue's curve is CBF times the artery's ⊗ R(t - Tmax)."""

from dataclasses import dataclass

import numpy as np
from numpy import fft
from scipy.special import gammainc

from mrviewer.algorithms.perfusion import residue_fit
from mrviewer.algorithms.perfusion.bolus import noise_sd
from mrviewer.algorithms.perfusion.curves import Signals, between_frames, concentration, map_curves
from mrviewer.algorithms.perfusion.least_squares import Prior
from mrviewer.algorithms.perfusion.residue_fit import DELAY, LEAK, SHAPE, TRANSIT, VOLUME, fit_residues
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_WINDOW = 80.0  # seconds after the artery's peak
_FINE_STEP = 0.2
_START_DELAYS = np.arange(-9.0, 31.0)
_START_TRANSITS = (2.0, 5.0, 12.0, 28.0)
_SHAPE_SAMPLE, _SHAPE_VOTES, _SHAPE_SD = 400, 40, 0.6
_CLEAR_BOLUS = 6.0
_LARGEST_EXCESS = 30.0  # in χ²
# In χ². The exponential of one well-mixed compartment is kept unless the series speaks against it.
_AGAINST_OTHER_SHAPES = 12.0
_SVD_THRESHOLD = 0.15
_SVD_UPSAMPLING = 4


@dataclass(frozen=True, eq=False)
class Flow:
    """One value for each curve: `volume` as a share of the artery's, and the times in seconds.

    `evidence` is how many standard errors the bolus stands above nothing, and NaN if the fit failed.
    """

    volume: Array
    transit: Array
    delay: Array
    evidence: Array


def deconvolve(signal: Signals, times: Array, baseline: range, artery: Array, task: Task) -> Flow:
    """Fit each of the signal curves (n, frames) with a model of R. `artery` (frames,) is TE·ΔR2*.

    Transit times follow a gamma distribution, whose mean and shape are fitted along with the delay, the
    volume and a leak. Nothing is smoothed, so fast flow is not underestimated as it is by an SVD.
    """
    used = slice(baseline.stop, int(np.searchsorted(times, times[artery.argmax()] + _WINDOW)))
    origin = min(times[used.start], times[(artery != 0).argmax()]) - 10
    fine = np.arange(origin, times[used][-1] + 10, _FINE_STEP)
    supply = between_frames(artery, times, fine)
    responses, leak = _responses(supply), _FINE_STEP * (np.cumsum(supply) - supply / 2)
    places = (times[used] - origin) / _FINE_STEP
    starts, patterns, to_linear = _starts(responses, leak, places)

    def solve(part: slice, shape: Prior) -> tuple[Array, Array, Array]:
        change = concentration(signal[part], baseline)[:, used].astype(float, order="C")
        best = (change @ patterns).argmax(axis=1)
        at = starts[best]
        at[:, [VOLUME, LEAK]] = np.einsum("vkf,vf->vk", to_linear[best], change)
        # The same curve in a squarer shape has a longer transit time.
        at[:, SHAPE] = shape.usual
        at[:, TRANSIT] += min(shape.usual, 2)
        return at, *fit_residues(np.exp(-change), (responses, leak, places, len(baseline)), shape, at)

    sample = slice(None, None, 1 + len(signal) // _SHAPE_SAMPLE)
    shapes = [Prior(node, 0.01) for node in range(len(residue_fit.LOG_SHAPES))]
    trials = task.map(lambda shape: solve(sample, shape), shapes, report=False)
    tissue_noise = noise_sd(np.exp(-concentration(signal[sample], baseline)[:, used]))
    usual = _usual_shape(trials, noise_sd(np.exp(-artery[used])) / max(tissue_noise, 1e-6))

    def fit(part: slice) -> Array:
        at, evidence, _ = solve(part, Prior(usual, _SHAPE_SD))
        transit = np.exp(residue_fit.LOG_TRANSITS[0] + residue_fit.TRANSIT_STEP * at[:, TRANSIT])
        return np.array([at[:, VOLUME], transit, _FINE_STEP * at[:, DELAY], evidence], np.float32)

    return Flow(*map_curves(fit, len(signal), task))


def _usual_shape(trials: list[tuple[Array, Array, Array]], artery_noise: float) -> float:
    """The shape that suits the series, as a position in the table, from the same curves fitted at each node.

    One curve seldom shows its shape, which moves CBF by up to a factor of two, but many together do.
    `artery_noise` is relative to theirs.
    """
    fits, evidence, costs = (np.array(each) for each in zip(*trials, strict=True))
    # An artery's own curve has no transit time to show a shape with.
    clear = (evidence.min(axis=0) > _CLEAR_BOLUS) & (fits[0, :, TRANSIT] > 4)
    if not clear.any():
        return 0.0
    nodes = np.arange(len(trials))
    excess = np.minimum(costs[:, clear] - costs[:, clear].min(axis=0), _LARGEST_EXCESS).mean(axis=1)
    # All the curves share the artery's errors, so they count as only so many.
    shared = 1 / _SHAPE_VOTES + (artery_noise * np.median(fits[0, clear, VOLUME])) ** 2
    cost = excess / (1 / clear.sum() + shared) + _AGAINST_OTHER_SHAPES * (nodes > 0)
    return float(np.average(nodes, weights=np.exp((cost.min() - cost) / 2)))


def _responses(supply: Array) -> Array:
    """The tissue curves of unit volume, (shapes, transits, fine times)."""
    shape, transit = np.exp(residue_fit.LOG_SHAPES)[:, None, None], np.exp(residue_fit.LOG_TRANSITS)[:, None]
    scaled = _FINE_STEP * (np.arange(len(supply)) + 0.5) / transit
    # ∫R/MTT up to the middle of each step.
    passed = scaled * (1 - gammainc(shape, shape * scaled)) + gammainc(shape + 1, shape * scaled)
    size = 1 << (2 * len(supply)).bit_length()
    spectrum = fft.rfft(np.diff(passed, prepend=0), size) * fft.rfft(supply, size)
    return np.ascontiguousarray(fft.irfft(spectrum, size)[..., : len(supply)], np.float32)


def _starts(responses: Array, leak: Array, places: Array) -> tuple[Array, Array, Array]:
    """Coarse guesses: their parameters, the unit curves that choose among them, and their linear fits."""
    transits = np.searchsorted(residue_fit.LOG_TRANSITS, np.log(_START_TRANSITS))
    starts: Array = np.zeros((len(_START_DELAYS), len(transits), residue_fit.PARAMETERS))
    starts[..., DELAY] = _START_DELAYS[:, None] / _FINE_STEP
    starts[..., TRANSIT] = transits
    starts = starts.reshape(-1, starts.shape[-1])
    at = np.clip(places - starts[:, [DELAY]], 0, len(leak) - 1).round().astype(int)
    curves = responses[0, starts[:, [TRANSIT]].astype(int), at].astype(float)
    to_linear = np.linalg.pinv(np.stack([curves, leak[at]], axis=-1), 1e-6)
    # A guess that arrives after the last frame is empty, and is never chosen.
    length = np.linalg.norm(to_linear[:, 0], axis=1)
    return starts, to_linear[:, 0].T / np.where(length > 0, length, np.inf), to_linear


def deconvolve_by_svd(signal: Signals, times: Array, baseline: range, artery: Array, task: Task) -> Flow:
    """Block-circulant SVD. A circulant's singular vectors are Fourier's, so it is a filter."""
    step = float(np.median(np.diff(times)))
    even = np.arange(times[baseline.start], times[-1] + step / 2, step)
    to_even = np.array([np.interp(even, times, unit) for unit in np.eye(len(times))])
    size = 2 * len(even)
    spectrum = step * fft.rfft(artery @ to_even, size)
    kept = np.abs(spectrum) > _SVD_THRESHOLD * np.abs(spectrum).max()
    inverse = np.divide(_SVD_UPSAMPLING, spectrum, out=np.zeros_like(spectrum), where=kept)
    lags = np.arange(_START_DELAYS[0], _START_DELAYS[-1], step / _SVD_UPSAMPLING)
    lags = np.round(lags / step * _SVD_UPSAMPLING).astype(int) % (size * _SVD_UPSAMPLING)
    to_residue = fft.irfft(fft.rfft(to_even, size) * inverse, size * _SVD_UPSAMPLING)[:, lags]
    delays = step * fft.fftfreq(size * _SVD_UPSAMPLING, 1 / size)[lags]
    to_volume = to_even.sum(axis=1) / (artery @ to_even).sum()

    def fit(part: slice) -> Array:
        change = concentration(signal[part], baseline).astype(float)
        residue, volume = change @ to_residue, change @ to_volume
        flow = residue.max(axis=1)
        noise = np.diff(change[:, baseline.start :], 2).std(axis=1) / np.sqrt(6)
        with np.errstate(divide="ignore", invalid="ignore"):
            evidence = np.where(flow > 0, flow / noise / np.linalg.norm(to_residue, axis=0).mean(), np.nan)
            return np.stack([volume, volume / flow, delays[residue.argmax(axis=1)], evidence])

    return Flow(*map_curves(fit, len(signal), task))
