import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import find_peaks

from mrviewer.algorithms.perfusion.bolus import find_bolus, most_prominent_dip
from mrviewer.core.errors import InputError

TIMES = 1.5 * np.arange(60)


def mean_signal(arrival, area=80.0):
    passage = stats.gamma(4, arrival, 1.8)
    change = area * (passage.pdf(TIMES) + 0.01 * passage.cdf(TIMES - 8))
    return 500 * np.exp(-0.03 * change) + np.random.default_rng(0).normal(0, 0.5, len(TIMES))


@given(st.floats(1.5, 55), st.floats(30, 200))
def test_baseline_ends_as_the_bolus_arrives(arrival, area):
    bolus = find_bolus(mean_signal(arrival, area), TIMES)
    assert bolus.baseline.start <= 1
    assert arrival - 4.5 < TIMES[bolus.baseline[-1]] < arrival + 1.5
    assert TIMES[bolus.peak] == pytest.approx(arrival + 5.4, abs=1.5)


@pytest.mark.parametrize("arrival", [5, 25])
@pytest.mark.parametrize("approach", [(1.35, 1.06), (0.5, 0.9), (np.nan, 1.2)])
def test_frames_before_steady_state_are_dropped(arrival, approach):
    signal = mean_signal(arrival)
    signal[:2] *= approach
    assert find_bolus(signal, TIMES).baseline.start == 2


def test_one_noisy_curve_shows_its_bolus_and_noise_alone_does_not():
    def is_found(signal):
        try:
            return bool(find_bolus(signal, TIMES))
        except InputError:
            return False

    noise = np.random.default_rng(0).normal(0, 25, (200, len(TIMES)))
    assert np.mean([is_found(mean_signal(20) + each) for each in noise]) > 0.7
    assert np.mean([is_found(500 + each) for each in noise]) <= 0.01


@given(st.integers(0, 10**6), st.integers(2, 70))
def test_the_most_prominent_dip_is_scipys(seed, reach):
    signal = np.random.default_rng(seed).standard_normal(60).cumsum()
    _, dips = find_peaks(-signal, prominence=0, width=0, wlen=2 * reach + 1)
    expected = [dips[key][dips["prominences"].argmax()] for key in ("prominences", "left_ips", "right_ips")]
    assert most_prominent_dip(signal, reach) == pytest.approx(expected)


def test_one_dark_frame_is_not_the_bolus():
    signal = mean_signal(20)
    signal[45] *= 0.4
    assert find_bolus(signal, TIMES).peak == 17


@pytest.mark.parametrize(
    ("signal", "reason"),
    [
        (mean_signal(20, area=0), "no bolus"),
        (np.full(60, 7.0), "no bolus"),
        (mean_signal(20, area=0) * np.linspace(1, 0.95, 60), "no bolus"),
        (mean_signal(20, area=0) * (1 + 0.3 * 0.3 ** np.arange(60)), "no bolus"),
        (1000 - mean_signal(20), "no bolus"),
        (mean_signal(84), "cut off by the end"),
        (mean_signal(-2), "no baseline"),
        (np.full(60, np.nan), "no frame holds"),
    ],
)
def test_refusals_give_the_reason(signal, reason):
    with pytest.raises(InputError, match=reason):
        find_bolus(signal, TIMES)
