"""The gamma-variate fit against a `scipy.optimize.curve_fit` loop, on the same simulated curves.

    python -m benchmarks.perfusion

mrviewer is timed from signal to parameters with standard errors, including the search for the bolus
and for each curve's cut. The loop is handed its ΔR2*, noise weights, frames and a good start for free:
only the calls to `curve_fit` are timed. It has one thread, as such loops do; set MRVIEWER_THREADS=1
to compare core for core. Errors are over the curves that both fit, and compiling is not timed.
"""

import time
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from mrviewer.algorithms.perfusion.bolus import Bolus, find_bolus
from mrviewer.algorithms.perfusion.fit import Fits, fit_first_pass
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.threads import thread_count

ECHO_TIME = 0.03
BASELINE = 1000.0
CURVES = 100_000
LOOP_CURVES = 15_000  # With fewer, chance moves the medians by more than the fits differ.
REPEATS = 3


@dataclass(frozen=True)
class Boluses:
    """ΔR2* curves (n, frames), with the true area, mean time and width of each one's first pass."""

    times: Array
    change: Array
    rcbv: Array
    ttm: Array
    width: Array

    def signal(self, snr: float = 50, seed: int = 1) -> Array:
        """The magnitude signal, with Rician noise."""
        real, imaginary = np.random.default_rng(seed).standard_normal((2, *self.change.shape), np.float32)
        clean = np.exp(-ECHO_TIME * self.change)
        return (BASELINE * np.hypot(clean + real / snr, imaginary / snr)).astype(np.float32)


def simulate(
    count: int,
    shape: str = "gamma",
    *,
    frames: int = 80,
    frame_time: float = 1.5,
    arrival: float = 24.0,
    recirculation: float = 1.0,
) -> Boluses:
    """Peaks of 3 to 25 /s and widths of 3 to 5.5 s, arriving within 4 s of `arrival`.

    `shape` is "gamma", "lognormal", or "dispersed" (a Gaussian bolus with an exponential wash-out).
    Recirculation adds a second pass with a fifth of the area, and a plateau at a tenth of the peak.
    """
    draw = np.random.default_rng(0).uniform
    height, width, start, skew = (
        draw(*limits, (count, 1)) for limits in ((3, 25), (3, 5.5), (arrival, arrival + 4), (0, 1))
    )
    family, form, lead = {
        "gamma": (stats.gamma, 3 + 3 * skew, 0),
        "lognormal": (stats.lognorm, 0.3 + 0.2 * skew, -0.2),
        "dispersed": (stats.exponnorm, 1 + 1.5 * skew, 2.5),
    }[shape]
    scale = width / family.std(form)
    first_pass = family(form, start + lead * scale, scale)
    times = frame_time * np.arange(frames)
    ttm = first_pass.mean()
    area = height / first_pass.pdf(ttm - width * np.linspace(0, 1, 25)).max(axis=1, keepdims=True)
    second_pass = stats.gamma(4, ttm + 6, 3.0)
    later = 0.2 * area * second_pass.pdf(times) + 0.1 * height * second_pass.cdf(times)
    change = area * first_pass.pdf(times) + recirculation * later
    return Boluses(times, change, area[:, 0], ttm[:, 0], width[:, 0])


def fit(signal: Array, times: Array, cutoff: float = 0.2) -> tuple[Fits, Bolus]:
    bolus = find_bolus(signal.mean(axis=0, dtype=float), times)
    return fit_first_pass(signal, times, ECHO_TIME, bolus, cutoff, Task()), bolus


def _gamma(times: Array, height: float, peak_time: float, rise: float, alpha: float) -> Array:
    phase = np.maximum((times - peak_time) / rise + 1, 1e-12)
    return height * np.exp(alpha * (1 + np.log(phase) - phase))


def curve_fit_loop(signal: Array, times: Array, bolus: Bolus, ends: Array) -> tuple[Array, Array, float]:
    """rCBV and TTM, NaN where the fit fails, and the seconds spent inside `curve_fit`."""
    baseline = signal[:, bolus.baseline].mean(axis=1, keepdims=True, dtype=float)
    change, noise = -np.log(signal / baseline) / ECHO_TIME, baseline / signal
    found, seconds = np.full((len(signal), 4), np.nan), 0.0
    with warnings.catch_warnings(action="ignore"):
        for row, end in enumerate(ends):
            used = slice(bolus.baseline.stop - 2, end)
            x, y, sd = times[used], change[row, used], noise[row, used]
            if len(x) < 5:
                continue
            start = (y.max(), x[np.convolve(y, (1, 2, 1), "same").argmax()], 6.0, 3.0)
            began = time.perf_counter()
            try:
                found[row] = optimize.curve_fit(_gamma, x, y, start, sd, check_finite=False)[0]
            except RuntimeError:
                pass
            finally:
                seconds += time.perf_counter() - began
        height, peak_time, rise, alpha = found.T
        area = height * rise * np.exp(alpha + special.gammaln(alpha + 1) - (alpha + 1) * np.log(alpha))
    return area, peak_time + rise / alpha, seconds


def compare(shape: str) -> None:
    truth = simulate(CURVES, shape)
    signal, shared = truth.signal(), slice(LOOP_CURVES)
    fit(signal[shared], truth.times)
    ours = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        fits, bolus = fit(signal, truth.times)
        ours.append(time.perf_counter() - began)
    loop_rcbv, loop_ttm, seconds = curve_fit_loop(signal[shared], truth.times, bolus, fits.end[shared])
    loop_rate = LOOP_CURVES / seconds
    both = np.isfinite(loop_rcbv) & fits.succeeded[shared]
    for name, rate, rcbv, ttm in (
        ("mrviewer", CURVES / min(ours), fits.rcbv[shared], fits.gamma.mean_time[shared]),
        ("curve_fit", loop_rate, loop_rcbv, loop_ttm),
    ):
        print(
            f"{shape:<11}{name:<11}{rate:>10,.0f}{rate / loop_rate:>9.0f}×"
            f"{np.median(np.abs(rcbv / truth.rcbv[shared] - 1)[both]):>12.2%}"
            f"{np.median(np.abs(ttm - truth.ttm[shared])[both]):>11.3f} s{np.isnan(rcbv).mean():>9.2%}"
        )


if __name__ == "__main__":
    print(f"SNR 50, 80 frames, with recirculation; median errors; mrviewer threads: {thread_count()}")
    print("curves     fit          curves/s     speed  rCBV error    TTM error   failed")
    for curve_shape in ("gamma", "lognormal", "dispersed"):
        compare(curve_shape)
