"""NRRD and MetaImage, through SimpleITK."""

import math
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mrviewer.core.errors import InputError
from mrviewer.core.grid import LPS_TO_RAS
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats import checks
from mrviewer.io.formats.bids_sidecar import with_sidecars
from mrviewer.io.formats.image_files import explained, source_of, stem, truncated

_HEADER_BYTES = 1 << 20
_FIELD = re.compile(r"^([\w ]+?) *[:=] *(.*?)\s*$", re.MULTILINE)


def read(path: Path, task: Task) -> list[Volume]:
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    with explained(path, "a NRRD image" if is_nrrd else "a MetaImage"):
        fields, header_bytes = _fields(path, is_nrrd)
        parts = _parts(path, fields)
        # ITK prints its own account of a bad file, so the commoner faults are found first.
        stated = [int(size) for size in fields["sizes" if is_nrrd else "dimsize"].split()]
        checks.checked_shape(path, stated)
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        pixel, channels = sitk.GetPixelIDValueAsString(reader.GetPixelID()), reader.GetNumberOfComponents()
        if "complex" in pixel or (channels == 2 and not is_nrrd):
            raise checks.not_single_values(path, "complex numbers or pairs")
        if channels > 1 and (not is_nrrd or "color" in fields.get("kinds", "").lower()):
            raise checks.not_single_values(path, "colours or vectors")
        size = reader.GetSize()
        shape = checks.checked_shape(path, [*(*size, 1)[: max(3, len(size))], channels])
        width = int(re.findall(r"\d+", pixel)[0]) // 8
        packed = fields.get("compresseddata", "").lower() == "true" or fields.get("encoding", "raw") != "raw"
        held = parts[-1].stat().st_size - header_bytes * (len(parts) == 1)
        if math.prod(shape) * width > held * (checks.DEFLATE_BEST_RATIO if packed else 1):
            raise truncated(path)
        if int(fields.get("compresseddatasize", 0)) > held:
            raise truncated(path)
        checks.require_memory(path, shape, 4 + width)
        image = reader.Execute()
        stored = sitk.GetArrayViewFromImage(image)
        with np.errstate(over="ignore"):
            data = (np.moveaxis(stored, -1, 0) if channels > 1 else stored).T.astype(np.float32)
        source = source_of(path, parts, task)
    axes = min(3, len(size))
    affine = np.eye(4)
    directions = np.reshape(image.GetDirection(), (len(size), -1)) * image.GetSpacing()
    affine[:axes, :axes], affine[:axes, 3] = directions[:axes, :axes], image.GetOrigin()[:axes]
    oriented = axes == 3 and {"space", "transformmatrix", "orientation", "rotation"} & set(fields)
    volume = Volume(
        data.reshape(shape, order="F"),
        checks.checked_grid(path, shape, LPS_TO_RAS @ affine),
        stem(path),
        source=source,
        warnings=() if oriented else (checks.NO_ORIENTATION,),
    )
    return [with_sidecars(volume)]


def _fields(path: Path, is_nrrd: bool) -> tuple[dict[str, str], int]:
    """The header's lines, with keys in lower case, and its length."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    end = re.search(rb"\r?\n\r?\n" if is_nrrd else rb"ElementDataFile[^\n]*\n?", start)
    header = start[: end.end()] if end else start
    return {key.lower(): value for key, value in _FIELD.findall(header.decode(errors="replace"))}, len(header)


def _parts(path: Path, fields: dict[str, str]) -> list[Path]:
    name = next(filter(None, map(fields.get, ("elementdatafile", "data file", "datafile"))), "LOCAL")
    if name.upper() == "LOCAL":
        return [path]
    if name.startswith("LIST") or "%" in name:
        raise InputError(f"{path}: its voxels are spread over many files. Save it with one data file.")
    (path.parent / name).stat()
    return [path, path.parent / name]
