"""The things that a workspace holds. Each keeps its identity while its contents are replaced."""

from dataclasses import dataclass, field
from typing import Literal

from mrviewer.analyses.base import Analysis
from mrviewer.core.arrays import Vector
from mrviewer.core.harmless_names import harmless_part
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Volume
from mrviewer.workspace.display import Display
from mrviewer.workspace.rois import RoiEntry

Verdict = Literal["real", "artefact", "unsure"]


@dataclass(eq=False)
class Layer:
    volume: Volume
    display: Display
    automatic: Display  # The look that suits the data, to go back to.
    name: str
    group: str = ""

    @property
    def title(self) -> str:
        """A name that tells this layer from every other."""
        return f"{self.name} · {self.group}" if self.group else self.name

    @property
    def name_for_rois(self) -> str:
        """An ROI outlives its layer, so it takes none of a file's name that could be the patient's."""
        source = self.volume.source
        return self.name if source is None or source.title else harmless_part(self.name) or "Image"


@dataclass(frozen=True)
class Pane:
    """One of the views side by side: a scan, with the overlays on show, with none, or with its own."""

    title: str
    scan: Layer
    overlays: bool | tuple[Layer, ...] = True


def contents(item: Layer | RoiEntry) -> Volume | Roi:
    return item.volume if isinstance(item, Layer) else item.roi


@dataclass(eq=False)
class Outcome:
    """The latest result of one analysis on one choice of `sources`, and the layers that show it."""

    title: str
    sources: tuple[Layer, ...]
    analysis: Analysis
    result: Result
    layers: dict[str, Layer] = field(default_factory=dict)
    # The inputs that were aligned, moved to lie under the maps.
    aligned: dict[Volume, Volume] = field(default_factory=dict)
    # The reader's view of each finding, by its number in the `findings` map and table.
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    # Verdicts whose findings are off the list for now, each with its finding's position.
    verdicts_aside: tuple[tuple[Vector, Verdict], ...] = ()

    def finding_at(self, point: Vector) -> int:
        """Its number, or 0 if there is none."""
        labels = self.result.maps.get("findings")
        index = labels.grid.index_at(point) if labels else None
        return int(labels.data[index]) if labels and index else 0

    @property
    def places(self) -> dict[int, Vector]:
        """Each finding's position by its number, in the order of the list."""
        if (table := self.result.tables.get("findings")) is None:
            return {}
        columns = (table.numbers(name).tolist() for name in ("finding", "x_mm", "y_mm", "z_mm"))
        return {int(number): (x, y, z) for number, x, y, z in zip(*columns, strict=True)}

    def take(self, result: Result) -> None:
        """A repeat may number its findings differently, so each verdict follows its finding's position."""
        given = [(at, self.verdicts[number]) for number, at in self.places.items() if number in self.verdicts]
        self.result, self.verdicts, aside = result, {}, []
        for place, verdict in (*given, *self.verdicts_aside):
            if (number := self.finding_at(place)) and number not in self.verdicts:
                self.verdicts[number] = verdict
            else:
                aside.append((place, verdict))
        self.verdicts_aside = tuple(aside)
