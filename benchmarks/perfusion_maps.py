"""Flow, leakage, change between visits and memory, each beside its target.

    MRVIEWER_TEST_DATA=FOLDER python -m benchmarks.perfusion_maps

The peer for flow is the block-circulant SVD, for leakage the plain two-term regression, and for change
the paper's Poisson errors. Without the folder, the public curves are left out.
"""

import csv
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy.io import loadmat

from benchmarks.perfusion import BASELINE, ECHO_TIME, simulate
from mrviewer.algorithms.simulate import make_head, rigid_move
from mrviewer.algorithms.simulate.dsc import Visit, make_perfusion
from mrviewer.analyses.perfusion import Perfusion
from mrviewer.analyses.perfusion_change import PerfusionChange
from mrviewer.core.arrays import Array, Mask, Shape
from mrviewer.core.grid import Grid
from mrviewer.core.result import Result
from mrviewer.core.volume import Timing, Volume
from mrviewer.io.images import load

PUBLIC_FRAME_TIME = 1.243


def block(signal: Any, shape: Shape = (12, 10, 2), step: float = 1.5) -> Volume:
    """Curves (n, frames) as a series with no background."""
    data = np.asfortranarray(np.reshape(signal, (*shape, -1)), dtype=np.float32)
    timing = Timing(tuple(step * np.arange(data.shape[3])), "header", ECHO_TIME, "sidecar")
    return Volume(data, Grid(shape, np.eye(4)), "dsc", timing=timing)


def with_artery(artery: Array, tissue: Array, step: float, **options: Any) -> dict[str, Array]:
    """The maps of some signal curves, as one value for each."""
    series = block(np.vstack([artery, tissue]), (1 + len(tissue), 1, 1), step)
    region = Volume(np.arange(1 + len(tissue)).reshape(-1, 1, 1) == 0, series.grid)
    result = Perfusion(series=series, aif_roi=region, **options).run()
    return {key: volume.data.ravel()[1:] for key, volume in result.maps.items()}


def osipi(data: Path, **options: Any) -> dict[str, tuple[Array, Array]]:
    """The measured and the true CBV and CBF of the 14 curves."""
    with (data / "dsc-osipi/dsc_data.csv").open() as file:
        rows = list(csv.DictReader(file))
    artery, tissue = (
        np.exp(-np.array([row[key].split() for row in rows], float) / 2) for key in ("C_aif", "C_tis")
    )
    maps = with_artery(artery[0], tissue, PUBLIC_FRAME_TIME, **options)
    return {key: (maps[key], np.array([float(row[key]) for row in rows])) for key in ("cbv", "cbf")}


def delayed(data: Path, flow: int, delay: int, **options: Any) -> dict[str, Array]:
    artery = load(data / "dsc-delay/aif.nii").data.ravel()
    tissue = load(data / f"dsc-delay/cbf{flow}_delay{delay}s.nii").data.reshape(-1, len(artery))
    return with_artery(artery, tissue, PUBLIC_FRAME_TIME, te=0.029, **options)


def measured_curves(data: Path) -> Array:
    """An artery, white matter, a tumour, and that tumour from two echoes, which cancels its T1 effect."""
    curves = loadmat(data / "dsc-osipi/data.mat")
    short, long = curves["tumor_SIt"].astype(float)
    return np.array([curves["AIF_SIt"][1], curves["NAWM_SIt"][1], long, 4e4 * (long / short) ** (30 / 28)])


def visits(shape: str, late: Mask, delay: float = 2.5) -> tuple[Volume, Volume, Array]:
    """Two blocks, and each voxel's peak. The second has 80% of the dose, 2.2 s later, and more in `late`."""
    first, prompt, slow = (simulate(late.size, shape, arrival=24 + shift) for shift in (0, 2.2, 2.2 + delay))
    second = replace(prompt, change=0.8 * np.where(late.reshape(-1, 1), slow.change, prompt.change))
    before, after = (block(each.signal(seed=seed), late.shape) for seed, each in enumerate((first, second)))
    return before, after, first.change.max(axis=1).reshape(late.shape)


def marked_by_quarter(result: Result, strength: Array) -> tuple[float, float]:
    """The share with p < 0.02 over the nominal one, in the weakest and the strongest quarter."""
    p = result.maps["p"].data
    p, strength = p[np.isfinite(p)], strength[np.isfinite(p)]
    weak, *_, strong = np.array_split(p[np.argsort(strength)], 4)
    return float(np.mean(weak < 0.02) / 0.02), float(np.mean(strong < 0.02) / 0.02)


def report_flow(data: Path) -> None:
    for method in ("model", "svd"):
        for key, (found, true) in osipi(data, deconvolution=method).items():
            within = np.abs(found - true) <= {"cbv": 1, "cbf": 15}[key] + 0.1 * true
            errors = " ".join(f"{error:+.0%}" for error in found / true - 1)
            print(f"OSIPI {key}, {method}: {within.sum()} of 14 within tolerance (target 14); {errors}")
        means = np.array(
            [
                [
                    np.nanmean(delayed(data, flow, delay, deconvolution=method)["cbf"])
                    for delay in (0, 1, 3, 6)
                ]
                for flow in range(10, 71, 10)
            ]
        )
        print(
            f"Delay, {method}: mean CBF moves by at most {np.abs(means / means[:, :1] - 1).max():.1%} "
            f"(target 10%); CBF 70 over CBF 10 reads {means[-1, 0] / means[0, 0]:.1f}"
        )


def report_tumour(data: Path) -> None:
    curves = measured_curves(data)
    maps = with_artery(curves[0], curves[1:], 1.5)
    white, tumour, both = (-np.log(curve / curve[:40].mean()) for curve in curves[1:])
    terms = np.column_stack([white, -white.cumsum()])
    plain = [
        (curve + np.linalg.lstsq(terms, curve)[0][1] * white.cumsum()).sum() / white.sum()
        for curve in (tumour, both)
    ]
    raw, corrected = (maps[key] / maps[key][0] for key in ("rcbv", "rcbv_corrected"))
    print(
        f"Tumour/white matter: one echo {raw[1]:.2f}, corrected {corrected[1]:.2f} (peer {plain[0]:.2f});"
        f" two echoes {raw[2]:.2f}, corrected {corrected[2]:.2f} (peer {plain[1]:.2f})"
    )


def report_change() -> None:
    nowhere = np.zeros((64, 64, 4), bool)
    quarter = nowhere | (np.arange(64) < 16)[:, None, None]
    cases = {}
    for shape in ("gamma", "dispersed"):
        before, after, peaks = visits(shape, nowhere)
        cases[f"{shape} curves"] = (before, after, peaks, visits(shape, quarter)[:2], quarter)
    study = make_perfusion(make_head(0, 4))
    after, core = study.scan(Visit("after", 0.8, 2.2)), (study.territory > 0.96) & (study.cbv > 1.5)
    for name, pose in (("head", None), ("head, moved", rigid_move((3, -2, 4), (3, -4, 2)))):
        before, late = (study.scan(Visit(f"{name} {s}", stenosis=s, pose=pose)) for s in (0, 2.5))
        cases[name] = (before, after, study.cbv, (late, after), core)
    print("No change: marked at 0.02 over nominal, weakest and strongest quarter (target 0.6 to 1.4)")
    for name, (before, after, strength, changed, region) in cases.items():
        null, poisson = (
            PerfusionChange(before=before, after=after, errors=errors).run()
            for errors in ("covariance", "poisson")
        )
        found = PerfusionChange(before=changed[0], after=changed[1]).run().maps["p"].data[region] < 0.02
        ours, paper = (" ".join(f"{x:.2f}" for x in marked_by_quarter(r, strength)) for r in (null, poisson))
        print(
            f"  {name:<17}{ours} (Poisson {paper}), {null.measures['findings'].value} findings; "
            f"a delay of 2.5 s is found in {found.mean():.0%} (target 80%)"
        )


def _peak_bytes(*arguments: str) -> int:
    """Of a command in a fresh process. With none, of the program once it has loaded its commands."""
    code = "import sys; from mrviewer.cli import main; sys.argv[1:] and main(sys.argv[1:]); "
    code += "print(open('/proc/self/status').read())"
    printed = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return 1024 * int(printed.stdout.split("VmHWM:")[1].split()[0])


def report_memory() -> None:
    curves = simulate(4000, frames=120)
    curves.change[0] = 80 * np.roll(curves.change[0], -3) / curves.change[0].max()
    signal, random = curves.signal(), np.random.default_rng(0)
    x, y, z = np.ogrid[:128, :128, :24]
    head = ((x - 64) / 52) ** 2 + ((y - 64) / 60) ** 2 + ((z - 12) / 17) ** 2 < 1
    data = signal[random.integers(0, len(signal), head.shape)] * (0.02 + head[..., None].astype(np.float32))
    with tempfile.TemporaryDirectory() as folder:

        def run(values: Array) -> int:
            nibabel.save(nibabel.Nifti1Image(values, np.diag([1.8, 1.8, 5, 1])), f"{folder}/dsc.nii")
            return _peak_bytes(
                "perfusion", f"{folder}/dsc.nii", "--te=0.03", "--frame-time=1.5", "-o", f"{folder}/out"
            )

        run(signal.reshape(40, 100, 1, -1))  # Compiles.
        bare, small = (
            _peak_bytes(),
            run(BASELINE * np.exp(-ECHO_TIME * curves.change[:9]).reshape(9, 1, 1, -1)),
        )
        for name in ("still", "moving"):
            over_small, over_bare = (run(data) - np.array([small, bare])) / data.nbytes
            print(
                f"128×128×24×120, {name}: {over_bare:.2f} × the data (target 3) over the bare program's "
                f"{bare / 2**20:.0f} MiB, and {over_small:.2f} × over a run on nine voxels"
            )
            data[..., 40:] = np.roll(data[..., 40:], 1, axis=0)


if __name__ == "__main__":
    if public := os.environ.get("MRVIEWER_TEST_DATA"):
        report_flow(Path(public))
        report_tumour(Path(public))
    report_change()
    report_memory()
