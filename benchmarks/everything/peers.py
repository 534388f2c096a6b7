"""Other tools on the same inputs. Each reads them first, and gives back the work that is timed."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import mrviewer


@dataclass(frozen=True)
class Peer:
    name: str
    target: float  # How many times as fast mrviewer should be.
    prepare: Callable[[Path, Path], Callable[[], object]]


def _arrays(folder, *names):
    return [mrviewer.load(folder / f"{name}.nii.gz").data for name in names]


def _for_ants(folder, *names):
    import ants

    images = (ants.image_read(str(folder / f"{name}.nii.gz")) for name in names)
    return ants, *(ants.slice_image(image, 2, 0) if image.shape[2] == 1 else image for image in images)


def _nibabel(folder, _):
    import nibabel

    return lambda: nibabel.load(folder / "ir.nii.gz").get_fdata(dtype=np.float32)


def _dcm2niix(folder, out):
    import dcm2niix

    command = [dcm2niix.bin, "-g", "i", "-z", "n", "-o", out, folder / "dicom"]
    return partial(subprocess.run, command, capture_output=True, check=True)


def _rigid(folder, _):
    ants, fixed, moving = _for_ants(folder, "ir", "flair_before")
    return partial(ants.registration, fixed, moving, type_of_transform="Rigid")


def _n4_and_rigid(folder, _):
    ants, *visits = _for_ants(folder, "flair_after", "flair_before")
    return lambda: ants.registration(*map(ants.n4_bias_field_correction, visits), type_of_transform="Rigid")


def _atropos(folder, _):
    ants, mask, *scans = _for_ants(folder, "mask", "ir", "t2")
    markov = f"[0.2,{'x'.join('1' * mask.dimension)}]"
    return lambda: ants.atropos(
        [ants.n4_bias_field_correction(scan, mask) for scan in scans],
        mask,
        i="Kmeans[3]",
        m=markov,
        c="[5,0]",
    )


def _fisher(folder, _):
    from scipy import stats

    maps = np.array(_arrays(folder, "p_ir", "p_t2"))
    # scipy leaves out NaN one voxel at a time, so it is handed only the voxels that both maps have.
    return lambda: stats.combine_pvalues(maps[:, np.isfinite(maps).all(axis=0)], axis=0)


def _curve_fit(folder, _):
    from benchmarks.perfusion import curve_fit_loop, fit

    series = mrviewer.load(folder / "dsc_after.nii.gz")
    signal = series.data[np.isfinite(mrviewer.perfusion(series).maps["rcbv"].data)]
    times = np.array(series.timing.frame_times)
    fits, bolus = fit(signal, times)
    return partial(curve_fit_loop, signal, times, bolus, fits.end)


def _bic(folder, _):
    from benchmarks.levels import bic_sweep

    scan, mask = _arrays(folder, "ir", "mask")
    return partial(bic_sweep, scan[mask > 0])


def _density(folder, _):
    from sklearn.neighbors import KernelDensity

    rows = np.loadtxt(folder / "cohort.csv", str, delimiter=",", skiprows=1)
    labels, features, density = rows[:, 0], rows[:, 1:].astype(float), KernelDensity(bandwidth=0.5)
    return lambda: [
        density.fit(features[(labels == label) & (np.arange(len(rows)) != row)]).score_samples(
            features[[row]]
        )
        for row in range(len(rows))
        for label in set(labels)
    ]


NIBABEL = Peer("nibabel", 1, _nibabel)
DCM2NIIX = Peer("dcm2niix", 1 / 1.5, _dcm2niix)
RIGID = Peer("ANTs Rigid", 5, _rigid)
N4_AND_RIGID = Peer("ANTs N4, Rigid", 5, _n4_and_rigid)
ATROPOS = Peer("ANTs N4, Atropos", 50, _atropos)
BIC = Peer("GaussianMixture", 2, _bic)
# These three do only a part of the analysis, whose own ratio is in its topic's benchmark.
FISHER = Peer("combine_pvalues", 2, _fisher)
CURVE_FIT = Peer("curve_fit loop", 2, _curve_fit)
DENSITY = Peer("KernelDensity loop", 2, _density)
