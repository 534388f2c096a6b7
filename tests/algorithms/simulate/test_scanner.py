import numpy as np
import pytest
from scipy import stats

from mrviewer.algorithms.simulate import PROTOCOLS, TISSUES, Scanner


@pytest.mark.parametrize(
    ("contrast", "dark_to_bright"),
    [
        ("ir", ("csf", "gm", "wm", "fat")),
        ("t1", ("csf", "gm", "wm", "fat")),
        ("pd", ("air_bone", "wm", "gm", "csf")),
        ("t2", ("soft", "wm", "gm", "csf")),
        ("flair", ("csf", "soft", "wm", "gm")),
    ],
)
def test_tissues_have_their_familiar_order(head, contrast, dark_to_bright):
    scan = Scanner().scan(head, contrast)
    assert (np.diff([np.median(scan.data[head.fractions[name] == 1]) for name in dark_to_bright]) > 0).all()


@pytest.mark.parametrize("tissue", ["air_bone", "csf", "wm"])
def test_noise_is_rician(head, tissue):
    scanner, protocol = Scanner(shading=0), PROTOCOLS["flair"]
    values = scanner.scan(head, "flair").data[head.fractions[tissue] == 1][:20_000]
    sd = scanner.noise_sd(protocol)
    assert stats.kstest(values, stats.rice(protocol.signal(tissue) / sd, scale=sd).cdf).pvalue > 0.001


def test_contrasts_have_independent_noise(head):
    air = head.fractions["air_bone"] == 1
    pd, t2 = (Scanner().scan(head, contrast).data[air] for contrast in ("pd", "t2"))
    assert abs(np.corrcoef(pd, t2)[0, 1]) < 0.01


def test_two_echoes_give_back_t2(head):
    early, late = (Scanner(noise=0).scan(head, "t2", echo_time=time) for time in (0.05, 0.12))
    grey = head.fractions["gm"] == 1
    np.testing.assert_allclose(0.07 / np.log(early.data[grey] / late.data[grey]), TISSUES["gm"].t2, rtol=1e-4)
    assert late.timing.echo_time == 0.12


def test_shading_is_smooth_and_has_the_range_asked_for(head):
    gain = Scanner(shading=0.3).gain(head, "IR")
    assert np.ptp(np.log(gain[head.intracranial])) == pytest.approx(0.3, rel=1e-3)
    assert max(np.abs(np.diff(np.log(gain), axis=axis)).max() for axis in range(3)) < 0.02
