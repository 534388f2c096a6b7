"""MGZ, MINC, AFNI and ECAT, through nibabel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Timing, Volume
from mrviewer.io.formats import checks
from mrviewer.io.formats.bids_sidecar import SHORTEST_VOLUME_SECONDS, with_sidecars
from mrviewer.io.formats.image_files import explained, source_of, stem, truncated
from mrviewer.io.formats.nifti import voxels

# nibabel scales these formats in float64.
_BYTES_WHILE_READING = 16
_KINDS = {".v": nib.ecat.EcatImage, ".mgz": nib.MGHImage, ".mgh": nib.MGHImage}
_AFNI_SECONDS = {77001: 1e-3, 77002: 1.0}


def read(path: Path, task: Task) -> list[Volume]:
    with explained(path, f"a {path.name[len(stem(path)) :]} image"), _opened(path) as image:
        parts = list(dict.fromkeys(Path(holder.filename) for holder in image.file_map.values()))
        is_minc = isinstance(image, nib.Minc1Image)
        axes = _minc_axes(path, image) if is_minc else list(range(len(image.shape)))
        shape = checks.checked_shape(path, [image.shape[axis] for axis in axes])
        grid = checks.checked_grid(path, shape, image.affine)
        if isinstance(image, nib.MGHImage):
            data = voxels(path, path, image.dataobj, task)
        else:
            data = _whole(path, image, parts, shape).transpose(axes)
        volume = Volume(
            data.reshape(shape, order="F"),
            grid,
            stem(path),
            timing=_timing(image, shape[3]) if len(shape) == 4 else Timing(),
            source=source_of(path, parts, task),
            warnings=(checks.NO_ORIENTATION,) if isinstance(image, nib.ecat.EcatImage) else (),
        )
    return [with_sidecars(volume)]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """nibabel leaves ECAT and MGH files open, unless it is handed them open."""
    kind = _KINDS.get(path.suffix.lower())
    if kind is None:
        yield nib.load(path, mmap=False)
        return
    with igzip.IGzipFile(path) if path.suffix.lower() == ".mgz" else path.open("rb") as file:
        if kind is nib.MGHImage:
            checks.checked_shape(
                path, np.frombuffer(file.read(20), ">i4")[1:]
            )  # Its header ends after its voxels.
        yield kind.from_file_map({part: nib.FileHolder(str(path), file) for part, _ in kind.files_types})


def _minc_axes(path: Path, image: Any) -> list[int]:
    """MINC names its axes, and usually stores time first."""
    names = image.dataobj.minc_file._dim_names
    if "vector_dimension" in names:
        raise checks.not_single_values(path, "vectors or colours")
    return sorted(range(len(names)), key=lambda axis: not names[axis].endswith("space"))


def _whole(path: Path, image: Any, parts: list[Path], shape: tuple[int, ...]) -> Array:
    if math.prod(shape) > checks.DEFLATE_BEST_RATIO * sum(part.stat().st_size for part in parts):
        raise truncated(path)
    checks.require_memory(path, shape, _BYTES_WHILE_READING)
    data = np.asarray(image.dataobj)
    checks.require_single_values(path, data.dtype)
    with np.errstate(over="ignore"):
        return data.astype(np.float32)


def _timing(image: Any, frames: int) -> Timing:
    if isinstance(image, nib.ecat.EcatImage):
        starts = [float(each["frame_start_time"]) / 1000 for each in image.get_subheaders().subheaders]
        rising = (np.diff(starts) > 0).all()
        return Timing(tuple(start - starts[0] for start in starts), "header") if rising else Timing()
    step = 0.0
    if isinstance(image, nib.MGHImage):
        step = float(image.header["tr"]) / 1000
    elif isinstance(image, nib.Minc1Image):
        file = image.dataobj.minc_file
        step = float(getattr(dict(zip(file._dim_names, file._dims, strict=True)).get("time"), "step", 0))
    elif "TAXIS_NUMS" in (fields := getattr(image.header, "info", {})):
        step = fields["TAXIS_FLOATS"][1] * _AFNI_SECONDS.get(fields["TAXIS_NUMS"][2], 0.0)
    if not SHORTEST_VOLUME_SECONDS <= step < math.inf:
        return Timing()
    return Timing(tuple(step * frame for frame in range(frames)), "header")
