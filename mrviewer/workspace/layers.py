"""The things that a workspace holds. Each keeps its identity while its contents are replaced."""

from dataclasses import dataclass, field

from mrviewer.analyses.base import Analysis
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Volume
from mrviewer.workspace.display import Display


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


@dataclass(eq=False)
class RoiEntry:
    roi: Roi
    colour: str

    @property
    def title(self) -> str:
        return self.roi.name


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
