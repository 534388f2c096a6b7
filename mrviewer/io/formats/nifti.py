"""NIfTI-1, NIfTI-2 and Analyze."""

import io
import math
from collections.abc import Callable
from functools import partial
from operator import call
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
from mrviewer.io.formats import checks
from mrviewer.io.formats.bids_sidecar import with_sidecars
from mrviewer.io.formats.gzip_blocks import blocks, write_gzip
from mrviewer.io.formats.image_files import explained, source_of, stem, truncated
from mrviewer.io.formats.nifti_meaning import read_meaning, write_meaning

_MILLIMETRES = {1: 1000.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_WORTH_A_THREAD = 1 << 20
_VOXELS_AT_ONCE = 1 << 18


def read(path: Path, task: Task) -> list[Volume]:
    with explained(path, "a NIfTI image"):
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.AnalyzeImage):
            raise InputError(f"{path}: it holds a surface or a matrix, not an image.")
        header, proxy = image.header, image.dataobj
        shape = checks.checked_shape(path, image.shape)
        grid = checks.checked_grid(path, shape, image.affine)
        parts = [
            Path(image.file_map[part].filename) for part in ("header", "image") if part in image.file_map
        ]
        jobs: list[Callable[[], Any]] = [
            partial(voxels, path, parts[-1], proxy, task),
            partial(source_of, path, parts, task),
        ]
        is_small = math.prod(shape) < _WORTH_A_THREAD
        data, source = map(call, jobs) if is_small else task.map(call, jobs, report=False)
        if _may_have_underflowed(data, proxy.dtype):
            exact = voxels(path, parts[-1], proxy, task, np.float64)
            data = exact if underflows(exact) else data
        data, name = data.reshape(shape, order="F"), stem(path)
        if not isinstance(image, nib.Nifti1Pair):
            return [with_sidecars(Volume(data, grid, name, source=source, warnings=(checks.NO_ORIENTATION,)))]
        is_whole = proxy.dtype.kind in "iu" and (proxy.slope, proxy.inter) == (1, 0)
        meaning, data = read_meaning(header, data, is_whole=is_whole)
        millimetres = _MILLIMETRES.get(int(header["xyzt_units"]) & 0x07, 1.0)
        volume = Volume(
            data,
            Grid(grid.shape, np.diag([millimetres] * 3 + [1]) @ grid.affine, image.ndim == 2),
            name,
            timing=_timing(header, math.prod(shape[3:])),
            source=source,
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
    checks.require_single_values(origin, proxy.dtype)
    shape = tuple(map(int, proxy.shape))
    compressed = path.suffix.lower() in (".gz", ".mgz")
    room = path.stat().st_size * (checks.DEFLATE_BEST_RATIO if compressed else 1)
    if proxy.offset + math.prod(shape) * proxy.dtype.itemsize > room:
        raise truncated(origin)
    checks.require_memory(origin, shape, np.dtype(held).itemsize)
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
        return (checks.NO_ORIENTATION,)
    if header["sform_code"] > 0 and header["qform_code"] > 0:
        apart = np.linalg.norm(Grid(grid.shape, grid.affine - header.get_qform()).corners, axis=1).max()
        if apart > 1:
            return (f"the header's sform and qform disagree by up to {apart:.0f} mm. The sform is used.",)
    return ()


def _timing(header: Any, frames: int) -> Timing:
    # With no unit the time step is only a placeholder. str() undoes float32's rounding of, say, 1.243.
    step = float(str(header["pixdim"][4])) * _SECONDS.get(int(header["xyzt_units"]) & 0x38, 0.0)
    if frames == 1 or not 0 < step < math.inf:
        return Timing()
    return Timing(tuple(step * frame for frame in range(frames)), "header")


def _stored_type(volume: Volume, compact: bool) -> type[np.generic]:
    data = volume.data
    if volume.kind == "labels":
        low, high = np.fmin.reduce(data, axis=None), np.fmax.reduce(data, axis=None)
        return np.int32 if low < 0 or high > 255 else np.uint8
    if volume.kind == "p" and underflows(data):
        return np.float64
    with np.errstate(invalid="ignore"):
        is_short = compact and all(np.array_equal(each.astype(np.int16), each) for each in blocks(data.T))
    return np.int16 if is_short else np.float32


def _header(volume: Volume, stored: type[np.generic]) -> bytes:
    """All that comes before the voxels."""
    header, grid, shape = nib.Nifti1Header(), volume.grid, volume.data.shape
    header.set_data_dtype(stored)
    header.set_data_shape(shape[:2] if grid.two_axes and shape[2:] == (1,) else shape)
    header.set_sform(grid.affine, code="scanner")
    header.set_qform(grid.affine, code="scanner")
    if not Grid(grid.shape, header.get_qform()).matches(grid):
        header["qform_code"] = 0  # A qform cannot hold shear.
    write_meaning(volume, header)
    times = volume.timing.frame_times
    header.set_xyzt_units("mm", "sec" if times else "unknown")
    if times:
        header["pixdim"][4] = (times[-1] - times[0]) / (len(times) - 1)
    header.write_to(content := io.BytesIO())
    return content.getvalue()


def write_nifti(volume: Volume, path: Path, task: Task | None = None, *, compact: bool = False) -> None:
    """Write `.nii` or `.nii.gz` with a fresh header: labels as unscaled integers, all else as float32.

    P-values too small for float32 stay float64. With `compact`, a scan of small whole numbers is
    written as int16.
    """
    kind = _stored_type(volume, compact)

    def stored(block: Array) -> Array:
        return np.ascontiguousarray(np.nan_to_num(block) if volume.kind == "labels" else block, kind)

    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":
            write_gzip(file, _header(volume, kind), volume.data.T, task or Task(), stored)
        else:
            file.write(_header(volume, kind))
            file.writelines(stored(block).data for block in blocks(volume.data.T))
