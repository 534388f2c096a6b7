"""NIfTI-1, NIfTI-2 and Analyze."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, igzip_lib

from mrviewer.core.arrays import LEAST_FLOAT32, Array, underflows
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Timing, Volume
from mrviewer.io.formats.bids_sidecar import with_sidecars
from mrviewer.io.formats.image_checks import (
    DEFLATE_BEST_RATIO,
    NO_ORIENTATION,
    checked_grid,
    checked_shape,
    require_memory,
    require_single_values,
)
from mrviewer.io.formats.image_files import explained, source_of, stem, truncated
from mrviewer.io.formats.nifti_meaning import read_meaning, write_meaning
from mrviewer.io.formats.npy import compressing

_MILLIMETRES = {1: 1000.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_VOXELS_AT_ONCE = 1 << 18


def read(path: Path, task: Task) -> list[Volume]:
    with explained(path, "a NIfTI image"):
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.AnalyzeImage):
            raise InputError(f"{path}: it holds a surface or a matrix, not an image.")
        header, is_nifti = image.header, isinstance(image, nib.Nifti1Pair)
        shape = checked_shape(path, image.shape)
        grid = checked_grid(path, shape, image.affine)
        parts = [
            Path(image.file_map[part].filename) for part in ("header", "image") if part in image.file_map
        ]
        jobs: list[Callable[[], Any]] = [
            partial(voxels, path, parts[-1], image.dataobj, task),
            partial(source_of, path, parts, task),
        ]
        data, source = task.map(lambda job: job(), jobs, report=False)
        if _may_have_underflowed(data, image.get_data_dtype()):
            exact = voxels(path, parts[-1], image.dataobj, task, np.float64)
            data = exact if underflows(exact) else data
        volume = Volume(data.reshape(shape, order="F"), grid, stem(path), source=source)
        if not is_nifti:
            return [with_sidecars(replace(volume, warnings=(NO_ORIENTATION,)))]
        meaning, data = read_meaning(header, volume.data)
        millimetres = _MILLIMETRES.get(int(header["xyzt_units"]) & 0x07, 1.0)
        volume = replace(
            volume,
            data=data,
            grid=Grid(grid.shape, np.diag([millimetres] * 3 + [1]) @ grid.affine, image.ndim == 2),
            timing=_timing(header, volume.frames),
            warnings=_about_position(header, grid),
            **dict(meaning),
        )
    return [with_sidecars(volume)]


def _may_have_underflowed(data: Array, stored: np.dtype) -> bool:
    """Only probabilities keep double precision, as their least values matter most."""
    if stored.kind != "f" or stored.itemsize < 8:
        return False
    return bool(0 <= np.fmin.reduce(data) < LEAST_FLOAT32 and np.fmax.reduce(data) <= 1)


def voxels(origin: Path, path: Path, proxy: Any, task: Task, held: type = np.float32) -> Array:
    """Scaled values in stored order, flat. It is read in pieces, so no second copy is ever held."""
    require_single_values(origin, proxy.dtype)
    shape = tuple(map(int, proxy.shape))
    compressed = path.suffix.lower() in (".gz", ".mgz")
    room = path.stat().st_size * (DEFLATE_BEST_RATIO if compressed else 1)
    if proxy.offset + math.prod(shape) * proxy.dtype.itemsize > room:
        raise truncated(origin)
    require_memory(origin, shape, np.dtype(held).itemsize)
    data: Array = np.empty(math.prod(shape), held)
    slope, intercept = np.float64(proxy.slope), np.float64(proxy.inter)
    try:
        with igzip.IGzipFile(path) if compressed else path.open("rb") as file, np.errstate(all="ignore"):
            file.seek(proxy.offset)
            for start in range(0, data.size, _VOXELS_AT_ONCE):
                task.report(start / data.size)
                part = data[start : start + _VOXELS_AT_ONCE]
                stored = np.frombuffer(file.read(part.size * proxy.dtype.itemsize), proxy.dtype, part.size)
                part[:] = stored if slope == 1 and intercept == 0 else stored * slope + intercept
            file.read(1 << 20)  # gzip checks its CRC only on reaching the end.
    except (ValueError, igzip.BadGzipFile, igzip_lib.IsalError):
        raise truncated(origin) from None
    return data


def _about_position(header: Any, grid: Grid) -> tuple[str, ...]:
    """`grid` is from the sform if that is set, and otherwise from the qform."""
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        return (NO_ORIENTATION,)
    if header["sform_code"] > 0 and header["qform_code"] > 0:
        apart = np.linalg.norm(grid.corners - Grid(grid.shape, header.get_qform()).corners, axis=1).max()
        if apart > 1:
            return (f"the header's sform and qform disagree by up to {apart:.0f} mm. The sform is used.",)
    return ()


def _timing(header: Any, frames: int) -> Timing:
    # With no unit the time step is only a placeholder. str() undoes float32's rounding of, say, 1.243.
    step = float(str(header["pixdim"][4])) * _SECONDS.get(int(header["xyzt_units"]) & 0x38, 0.0)
    if frames == 1 or not 0 < step < math.inf:
        return Timing()
    return Timing(tuple(step * frame for frame in range(frames)), "header")


def _as_short_integers(data: Array) -> Array:
    """The same values in half the room, or `data` itself if they do not fit."""
    with np.errstate(invalid="ignore"):
        short = data.astype(np.int16)
    return short if all(map(np.array_equal, short.T, data.T)) else data


def write_nifti(volume: Volume, path: Path, *, compact: bool = False) -> None:
    """Write `.nii` or `.nii.gz` with a fresh header: labels as unscaled integers, all else as float32.

    P-values too small for float32 stay float64. With `compact`, a scan of small whole numbers is
    written as int16.
    """
    data = volume.data
    if volume.kind == "labels":
        whole = np.nan_to_num(data) if data.dtype.kind == "f" else data
        data = whole.astype(np.uint8 if whole.min() >= 0 and whole.max() < 256 else np.int32)
    elif volume.kind != "p" or not underflows(data):
        data = data.astype(np.float32, copy=False)
        data = _as_short_integers(data) if compact else data
    flat = volume.grid.two_axes and data.shape[2:] == (1,)
    image = nib.Nifti1Image(data[:, :, 0] if flat else data, None)
    header = image.header
    affine = volume.grid.affine
    image.set_sform(affine, code="scanner")
    image.set_qform(affine, code="scanner")
    if not Grid(volume.grid.shape, image.get_qform()).matches(volume.grid):
        header["qform_code"] = 0  # A qform cannot hold shear.
    write_meaning(volume, header)
    times = volume.timing.frame_times
    header.set_xyzt_units("mm", "sec" if times else "unknown")
    if times:
        header["pixdim"][4] = (times[-1] - times[0]) / (len(times) - 1)
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            image.to_stream(file)
            return
        with compressing(file) as packed:
            image.to_stream(packed)
