"""Where a chart's axes end and its bars stand, on screen and on paper alike."""

import numpy as np

from mrviewer.core.chart import Chart, Series

Range = tuple[float, float]


def _bars(chart: Chart) -> list[Series]:
    return [series for series in chart.series if series.style == "bars"]


def _spacing(series: Series) -> float:
    return float(np.diff(np.unique(series.x)).min(initial=np.ptp(series.x) or 1)) if series.x else 1.0


def _padded(values: list[float], room: float) -> Range:
    finite = [value for value in values if np.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    room += 0.05 * (high - low or abs(high) or 1)
    return low - room, high + room


def limits(chart: Chart) -> tuple[Range, Range]:
    """Of x and of y."""
    bars = _bars(chart)
    x, y = ([value for series in chart.series for value in getattr(series, axis)] for axis in "xy")
    return _padded(x, _spacing(bars[0]) / 2 if bars else 0), _padded([*y, 0] if bars else y, 0)


def bar_layout(chart: Chart, series: Series) -> tuple[float, float]:
    """How far its bars stand to the right of their x, and their width."""
    bars = _bars(chart)
    width = 0.85 * _spacing(series) / len(bars)
    return width * (bars.index(series) - (len(bars) - 1) / 2), width
