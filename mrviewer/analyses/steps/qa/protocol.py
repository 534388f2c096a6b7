"""Which protocol parameters differ between two scans."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mrviewer.core.table import Table
from mrviewer.core.volume import Volume

# These differ between any two scans, or are only names.
_IGNORED = ("SeriesNumber", "SeriesDescription", "ProtocolName", "SliceTiming")
_TOLERANCE = 0.01
_TOLERANCES = {"ImagingFrequency": 2e-5}  # A magnet drifts by a few parts in a million.
_TILT_DEGREES = 3.0
_AXES = "Axes"
_UNITS = {"EchoTime": "s", "RepetitionTime": "s", "InversionTime": "s", "VoxelSize": "mm", "FlipAngle": "°"}


def parameters(scan: Volume) -> dict[str, Any]:
    """What the scanner recorded, and the geometry, as plain values."""
    grid = scan.grid.canonical
    recorded = {key: value for key, value in scan.acquisition.protocol.items() if key not in _IGNORED}
    echo = {"EchoTime": scan.timing.echo_time} if scan.timing.echo_time else {}
    geometry = {
        "Matrix": "×".join(map(str, grid.shape)),
        "VoxelSize": grid.spacing.round(4).tolist(),
        "Frames": scan.frames,
        _AXES: (grid.affine[:3, :3] / grid.spacing).round(4).tolist(),
    }
    return echo | recorded | geometry


def _same(one: Any, other: Any, tolerance: float) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            _same(*pair, tolerance) for pair in zip(one, other, strict=True)
        )
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=tolerance)
    return str(one).strip().casefold() == str(other).strip().casefold()


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def changes(before: Mapping[str, Any], now: Mapping[str, Any], against: str) -> list[tuple[str, ...]]:
    """Rows for `changes_table`. A parameter that only one scan records cannot be compared."""
    rows: list[tuple[str, ...]] = [
        (key, _text(before[key]), _text(now[key]), _UNITS.get(key, ""), against)
        for key in before
        if key in now and key != _AXES and not _same(before[key], now[key], _TOLERANCES.get(key, _TOLERANCE))
    ]
    if _AXES in before and _AXES in now:
        one, other = (np.array(each[_AXES]) for each in (before, now))
        tilt = np.degrees(2 * np.arcsin(min(np.linalg.norm(one - other, axis=0).max() / 2, 1)))
        if tilt > _TILT_DEGREES:
            rows.append(("Tilt", "0", f"{tilt:.1f}", "°", against))
    return rows


def named(rows: list[tuple[str, ...]]) -> str:
    return f"Changed: {', '.join(row[0] for row in rows)}." if rows else ""


def changes_table(rows: list[tuple[str, ...]]) -> Table:
    return Table(
        ("parameter", "was", "now", "unit", "between"), tuple(rows), name="Changed protocol parameters"
    )
