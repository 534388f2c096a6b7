"""Where a series' images lie: their slices, and the grid that holds them."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import LPS_TO_RAS, Grid
from mrviewer.io.dicom.header import Header
from mrviewer.io.dicom.image import Image, is_mosaic
from mrviewer.io.formats.checks import NO_ORIENTATION

# Positions are decimal text, and some scanners round them to a hundredth or a tenth of a millimetre.
_SAME_SLICE_MM = 0.02
_ROUNDING_MM = 0.06
_OFF_GRID_SLICES = 0.1
_CSA_ITEMS_AT = 76
_CSA_TAG_BYTES = 84


class Unplaced(InputError):
    """The standard's attributes give no grid, though the maker's own may."""


@dataclass(frozen=True)
class Stack:
    """The grid's axes run along a row, up a column and through the slices, as in most converters."""

    grid: Grid
    slices: list[int]  # Each image's slice.
    tiles_across: int = 0  # Of a mosaic, each of whose images fills the grid.
    warnings: tuple[str, ...] = ()


def stack(images: Sequence[Image]) -> Stack:
    header = images[0].header
    described = max(1, len(images[0].file.frames))
    if header.number("UihGridSlices") > 1 or header.number("NumberOfFrames") > described:
        raise Unplaced("its files hold several slices without saying where each lies")
    columns, rows = int(header.number("Columns")), int(header.number("Rows"))
    spacing, cosines = header.numbers("PixelSpacing"), header.numbers("ImageOrientationPatient")
    warnings: tuple[str, ...] = ()
    if len(spacing) != 2 or min(spacing) <= 0:
        spacing, warnings = (1.0, 1.0), ("the header gives no pixel size, so 1 mm is a guess.",)
    positions = [image.position for image in images]
    if len(cosines) != 6 or any(len(position) != 3 for position in positions):
        if len(images) > 1:
            raise InputError("its images do not say where they lie, so they cannot be stacked")
        cosines, positions, warnings = (1, 0, 0, 0, 1, 0), [(0, 0, 0)], (NO_ORIENTATION, *warnings)
    along, down = np.array(cosines[:3]) * spacing[1], np.array(cosines[3:]) * spacing[0]
    normal = along[[1, 2, 0]] * down[[2, 0, 1]] - along[[2, 0, 1]] * down[[1, 2, 0]]
    if not 1e-9 < (area := math.hypot(*normal)) < 1e9:
        raise InputError("its header gives no usable pixel size or orientation")
    normal /= area
    thickness = abs(header.number("SpacingBetweenSlices")) or abs(header.number("SliceThickness")) or 1.0
    across = 0
    if is_mosaic(header):
        count, normal, about_order = _mosaic(header, normal)
        across, warnings = math.isqrt(count - 1) + 1, warnings + about_order
        if columns % across or rows % across:
            raise InputError(f"its mosaic of {columns}×{rows} cannot hold {count} slices")
        # The position is that of the whole mosaic, as if it were centred on the first slice.
        origin = positions[0] + (along * columns + down * rows) * (1 - 1 / across) / 2
        columns, rows, step, slices = columns // across, rows // across, normal * thickness, [0] * len(images)
    else:
        origin, step, slices = _slices(np.array(positions, dtype=float), normal, thickness)
        count = max(slices) + 1
    affine = np.eye(4)
    affine[:3] = np.array([along, -down, step, origin + (rows - 1) * down]).T
    return Stack(Grid((columns, rows, count), LPS_TO_RAS @ affine), slices, across, warnings)


def _slices(positions: Array, normal: Array, thickness: float) -> tuple[Array, Array, list[int]]:
    """The first slice's position, the step to the next and each image's slice, leaving room for lost ones."""
    depths = positions @ normal
    order = np.argsort(depths, kind="stable")
    gaps = np.diff(depths[order])
    apart = gaps > _SAME_SLICE_MM
    slices = np.zeros(len(positions), int)
    origin, step = positions[order[0]], normal * thickness
    uneven = False
    if apart.any():
        usual = gaps[apart & (gaps < 1.5 * gaps[apart].min())].mean()
        jumps = np.rint(gaps / usual) * apart
        uneven = jumps.sum() > 3 * apart.sum()
        if not uneven:
            slices[order[1:]] = np.cumsum(jumps)
            step = (positions[order[-1]] - origin) / jumps.sum()
    allowed = _ROUNDING_MM + _OFF_GRID_SLICES * math.hypot(*step)
    off = positions - origin - slices[:, None] * step
    if uneven or np.abs(off @ normal).max() > allowed:
        between = gaps[apart]
        raise Unplaced(
            f"its slices are unevenly spaced ({between.min():.3g} to {between.max():.3g} mm apart), "
            "so some may be missing"
        )
    if np.abs(off).max() > allowed:
        raise InputError("its slices are shifted against each other, so they form no single stack")
    return origin, step, slices.tolist()


def _mosaic(header: Header, normal: Array) -> tuple[int, Array, tuple[str, ...]]:
    """How many slices a Siemens mosaic has, the way in which they run, and any warning."""
    count = int(header.number("SiemensMosaicSlices") or sum(_csa(header, b"NumberOfImagesInMosaic", 1)))
    if count < 1:
        raise Unplaced("it is a mosaic whose private header, which counts the slices, has been removed")
    if len(way := _csa(header, b"SliceNormalVector", 3)) == 3:
        return count, normal * math.copysign(1, normal @ way), ()
    warning = "the mosaic's private header has been removed, so the order of its slices is a guess."
    return count, normal * np.sign(normal[np.abs(normal).argmax()]), (warning,)


def _csa(header: Header, name: bytes, count: int) -> list[float]:
    """The first numbers under one name in Siemens's private header."""
    raw = header.values.get("SiemensImageHeader", b"")
    start, numbers = raw.find(name + b"\0"), []
    try:
        if start < 0 or struct.unpack_from("<i", raw, start + _CSA_ITEMS_AT)[0] < count:
            return []
        position = start + _CSA_TAG_BYTES
        for _ in range(count):
            (length,) = struct.unpack_from("<I", raw, position + 4)
            numbers.append(float(raw[position + 16 : position + 16 + length].partition(b"\0")[0]))
            position += 16 + -(-length // 4) * 4
    except (ValueError, struct.error):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
