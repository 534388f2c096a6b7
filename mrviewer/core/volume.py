"""An image with its place in the world."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from mrviewer.core.arrays import Array, read_only
from mrviewer.core.grid import Grid

# What the values mean. It sets the default look, and labels are never interpolated.
Kind = Literal["scan", "fraction", "p", "signed", "parameter", "labels"]


@dataclass(frozen=True)
class Timing:
    """Times in seconds, None where unknown. Each source is in the user's words, such as "header"."""

    frame_times: tuple[float, ...] | None = None
    frame_times_source: str = ""
    echo_time: float | None = None
    echo_time_source: str = ""


@dataclass(frozen=True)
class Source:
    """Where something was read from: a file, or a folder of DICOM with a `series` in it.

    `load(address)` reads it again, and gives the same `sha256` unless it has changed.
    """

    path: Path
    sha256: str
    series: str = ""  # Picks one of several images at `path`, wherever they are moved.
    title: str = ""  # Stands in for the name of a DICOM folder or file, which is often the patient's.
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)  # Read as well as `path`.
    identifiers: tuple[str, ...] = ()  # The parts of its name that its sidecar shows to be the patient's.

    @property
    def address(self) -> str:
        return f"{self.path}@{self.series}" if self.series else str(self.path)

    @property
    def name(self) -> str:
        """What a record or a report may call it."""
        return self.title or self.path.name


@dataclass(frozen=True)
class Acquisition:
    """What the scanner recorded. `protocol` has BIDS's keys and units, and no identifier.

    `patient` is only for telling people apart. It is never shown or written.
    """

    patient: str = field(default="", repr=False)
    time: datetime | None = None
    protocol: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Volume:
    """An immutable image, so threads share it without locks. It hashes by identity.

    `data` has the grid's shape, plus a last axis of frames for a series.
    """

    data: Array
    grid: Grid
    name: str = "image"
    kind: Kind = "scan"
    unit: str = ""
    timing: Timing = Timing()
    labels: dict[int, str] = field(default_factory=dict)
    source: Source | None = None
    warnings: tuple[str, ...] = ()
    acquisition: Acquisition = field(default_factory=Acquisition)
    prior: float | None = None  # The prior probability behind a posterior map, if it is one number.
    flat_by_construction: bool = False  # A p map whose histogram is flat whatever happened.

    def __post_init__(self) -> None:
        if self.data.shape[:3] != self.grid.shape or self.data.ndim > 4:
            raise ValueError(f"{self.name}: data of shape {self.data.shape} on a grid of {self.grid.shape}")
        object.__setattr__(self, "data", read_only(self.data))

    def __repr__(self) -> str:
        return f"Volume({self.name!r}, shape={self.data.shape}, kind={self.kind!r})"

    @property
    def origin(self) -> str:
        """What to call this image in an error: its file if it has one. What is saved uses `name`."""
        if self.source is None:
            return self.name
        return f"{self.source.path} ({self.source.title})" if self.source.title else str(self.source.path)

    @property
    def frames(self) -> int:
        return self.data.shape[3] if self.data.ndim == 4 else 1

    def frame_index(self, index: int) -> int:
        """An index past the end means the last frame, so any image can show at any time."""
        return min(index, self.frames - 1)

    def frame(self, index: int) -> Array:
        return self.data[..., self.frame_index(index)] if self.data.ndim == 4 else self.data

    def canonical(self) -> "Volume":
        """A view on `grid.canonical`. Working there makes results independent of the stored axis order."""
        return replace(self, data=self.grid.to_canonical(self.data), grid=self.grid.canonical)
