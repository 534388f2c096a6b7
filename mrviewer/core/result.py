"""What an analysis gives back: plain data."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart
from mrviewer.core.table import Document, Named, Table
from mrviewer.core.volume import Volume


def number_text(value: float) -> str:
    """Four figures, with large numbers written out and a dash where there is no value."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def p_text(p: float) -> str:
    """No more figures than a tail probability can bear."""
    return "<1e-9" if p < 1e-9 else f"{p:.0e}".replace("e-0", "e-") if p < 0.001 else f"{p:.3f}"


@dataclass(frozen=True)
class Measure:
    """One number, with the name that a reader sees."""

    label: str
    value: float
    unit: str = ""

    @property
    def text(self) -> str:
        """A small value has fewer figures, since the rest would be noise."""
        size = abs(self.value)
        value = float(f"{self.value:.{2 if size < 0.1 else 3}g}") if size < 1 else self.value
        if self.unit in ("ml", "mm", "%", "°"):
            value = round(value, 3) + 0  # Adding turns -0 into 0.
        return f"{number_text(value)} {self.unit}".rstrip()


@dataclass(frozen=True, eq=False)
class Result:
    """Keys become file names: map `gm` is saved as `gm.nii.gz`, a table or chart as `KEY.csv`.

    `documents` holds other text files by their whole name. `notes` says how the result was made,
    and `warnings` what may be wrong with it. `details` is the analysis's own fitted object, for
    plots and further work; it is not saved.
    """

    maps: dict[str, Volume] = field(default_factory=dict)
    measures: dict[str, Measure] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    charts: dict[str, Chart] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    failed: bool = False  # It ran, but something is outside its limits.
    # For each input that had to be aligned: the 4×4 that takes the maps' world to the input's own.
    transforms: dict[Volume, Array] = field(default_factory=dict, repr=False)
    details: Any = field(default=None, repr=False)
    # `Analysis.run` fills in these four.
    analysis: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, tuple[Volume, ...]] = field(default_factory=dict)
    files: dict[str, tuple[Table | Document, ...]] = field(default_factory=dict)

    def __or__(self, other: "Result") -> "Result":
        """This result with the other's maps, notes and so on after its own."""
        keyed = ("maps", "measures", "tables", "charts", "documents", "transforms")
        joined = {name: getattr(self, name) | getattr(other, name) for name in keyed}
        joined |= {"notes": self.notes + other.notes, "warnings": self.warnings + other.warnings}
        return replace(self, **joined)

    @property
    def all_inputs(self) -> list[Volume | Named]:
        return [item for group in (*self.inputs.values(), *self.files.values()) for item in group]
