"""The things that a workspace holds. Each keeps its identity while its contents are replaced."""

from dataclasses import dataclass, field
from typing import Literal

from mrviewer.analyses.base import Analysis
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

    def verdicts_carried_to(self, result: Result) -> dict[int, Verdict]:
        """A repeat may number its findings differently, so each verdict follows its finding's position."""
        table, labels = self.result.tables.get("findings"), result.maps.get("findings")
        if not self.verdicts or table is None or labels is None:
            return {}
        points = zip(*(table.numbers(f"{axis}_mm") for axis in "xyz"), strict=True)
        carried: dict[int, Verdict] = {}
        for number, point in zip(table.numbers("finding"), points, strict=True):
            index = labels.grid.index_at(point)
            if number in self.verdicts and index is not None and labels.data[index]:
                carried.setdefault(int(labels.data[index]), self.verdicts[int(number)])
        return carried
