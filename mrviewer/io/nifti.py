"""NIfTI-1 and NIfTI-2, with timing from a BIDS sidecar."""

import hashlib
import math
import zlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, igzip_lib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.volume import Source, Timing, Volume
from mrviewer.io.meaning import read_meaning, write_meaning
from mrviewer.io.sidecar import sidecar_path, with_sidecar_timing

SUFFIXES = (".nii.gz", ".nii", ".hdr.gz", ".img.gz", ".hdr", ".img")
# A 384×512×192×45 series, the largest seen in use, has 1.7 thousand million.
MAX_VOXELS = 4_000_000_000

_MILLIMETRES = {1: 1000.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_DEFLATE_BEST_RATIO = 1032


def stem(path: Path) -> str:
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


def read_nifti(path: Path) -> Volume:
    try:
        return _read(path)
    except FileNotFoundError as error:
        raise InputError(
            f"{path}: its other half, {error.filename or 'the .hdr or .img file'}, is missing."
        ) from None
    except PermissionError:
        raise InputError(f"{path}: you do not have permission to read it.") from None
    except (ImageFileError, HeaderDataError, ValueError):
        raise InputError(f"{path}: this is not a NIfTI image, or its header is damaged.") from None
    except (EOFError, OSError, zlib.error, igzip_lib.IsalError):
        raise InputError(f"{path}: the file is truncated or damaged. Copy or export it again.") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough free memory to open it.") from None


def _read(path: Path) -> Volume:
    image = nib.load(path, mmap=False)
    if not isinstance(image, nib.Nifti1Pair):
        raise InputError(f"{path}: this is not a NIfTI image. Convert it to NIfTI first.")
    header = image.header
    shape = _shape(path, image.shape)
    affine, warnings = _affine(path, header, shape)
    data_path = Path(image.dataobj.file_like)
    data = _voxels(data_path, image.dataobj).reshape(shape, order="F")
    meaning, data = read_meaning(header, data)
    with data_path.open("rb") as file:
        source = Source(path.absolute(), hashlib.file_digest(file, "sha256").hexdigest())
    frames = shape[3] if len(shape) == 4 else 1
    timing, about_sidecar = with_sidecar_timing(
        _timing(header, frames), sidecar_path(path, stem(path)), frames
    )
    return Volume(
        data,
        Grid((shape[0], shape[1], shape[2]), affine),
        stem(path),
        timing=timing,
        source=source,
        warnings=warnings + about_sidecar,
        **dict(meaning),
    )


def _shape(path: Path, stored: tuple[int, ...]) -> tuple[int, ...]:
    """Three axes of space, then one of frames if there are several."""
    stored = tuple(map(int, stored))
    size = "×".join(map(str, stored))
    if min(stored, default=0) < 1:
        raise InputError(f"{path}: the image has no voxels (its size is {size}).")
    if math.prod(stored) > MAX_VOXELS:
        raise InputError(
            f"{path}: its header gives a size of {size}, past the limit of {MAX_VOXELS:,} voxels."
        )
    further = tuple(length for length in stored[3:] if length > 1)
    if len(further) > 1:
        raise InputError(f"{path}: an image of {size} has more axes than space and time.")
    return (*stored, 1, 1)[:3] + further


def _voxels(path: Path, proxy: Any) -> Array:
    if proxy.dtype.kind not in "iuf":
        held = "complex numbers" if proxy.dtype.kind == "c" else "colours"
        raise InputError(f"{path}: its voxels are {held}, not single values. Export the magnitude image.")
    compressed = path.suffix.lower() == ".gz"
    room = path.stat().st_size * (_DEFLATE_BEST_RATIO if compressed else 1)
    if proxy.offset + math.prod(map(int, proxy.shape)) * proxy.dtype.itemsize > room:
        raise EOFError
    layout = (proxy.shape, proxy.dtype, proxy.offset, proxy.slope, proxy.inter)
    with igzip.IGzipFile(path) if compressed else path.open("rb") as file, np.errstate(over="ignore"):
        data = np.asarray(nib.arrayproxy.ArrayProxy(file, layout, mmap=False), dtype=np.float32)
        file.read(1)  # gzip checks its CRC only on reaching the end.
    return data


def _affine(path: Path, header: Any, shape: tuple[int, ...]) -> tuple[Array, tuple[str, ...]]:
    """The sform if it is set, otherwise the qform, in millimetres."""
    affine = np.array(header.get_best_affine())
    if shape[2] == 1 and not affine[:3, 2].any():
        # Writers of 2D images leave the slice direction empty.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{path}: its header gives no usable voxel size or orientation.")
    warnings: tuple[str, ...] = ()
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        warnings = ("the header gives no orientation, so left and right are a guess.",)
    elif header["sform_code"] > 0 and header["qform_code"] > 0:
        size = (shape[0], shape[1], shape[2])
        apart = np.linalg.norm(
            Grid(size, affine).corners - Grid(size, header.get_qform()).corners, axis=1
        ).max()
        if apart > 1:
            warnings = (f"the header's sform and qform disagree by up to {apart:.0f} mm. The sform is used.",)
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 0x07, 1.0)
    return affine, warnings


def _timing(header: Any, frames: int) -> Timing:
    # With no unit the time step is only a placeholder. str() undoes float32's rounding of, say, 1.243.
    step = float(str(header["pixdim"][4])) * _SECONDS.get(int(header["xyzt_units"]) & 0x38, 0.0)
    if frames == 1 or not 0 < step < math.inf:
        return Timing()
    return Timing(tuple(step * frame for frame in range(frames)), "header")


def write_nifti(volume: Volume, path: Path) -> None:
    """Write `.nii` or `.nii.gz` with a fresh header: labels as unscaled integers, all else as float32."""
    data = volume.data
    if volume.kind == "labels":
        whole = np.nan_to_num(data) if data.dtype.kind == "f" else data
        data = whole.astype(np.uint8 if whole.min() >= 0 and whole.max() < 256 else np.int32)
    else:
        data = data.astype(np.float32, copy=False)
    image = nib.Nifti1Image(data, None)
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
        # No name or time in the gzip header, so equal maps give equal files.
        with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            image.to_stream(packed)
