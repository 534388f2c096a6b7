"""A plot as plain data, which the window draws, a report prints and CSV holds."""

from dataclasses import dataclass
from typing import Literal

from mrviewer.core.table import Table


@dataclass(frozen=True)
class Series:
    name: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    style: Literal["line", "dashed", "points", "joined", "bars", "backdrop"] = "line"


@dataclass(frozen=True)
class Chart:
    """Axis labels include their units. `x_names` replaces the numbers 0, 1, 2… along the bottom."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    x_names: tuple[str, ...] = ()

    @property
    def table(self) -> Table:
        rows = (
            (series.name, self.x_names[round(x)] if self.x_names else x, y)
            for series in self.series
            for x, y in zip(series.x, series.y, strict=True)
        )
        return Table(("series", self.x_label, self.y_label), tuple(rows))
