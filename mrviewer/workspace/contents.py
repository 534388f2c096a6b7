"""All that a saved workspace holds, as a copy that another thread may read."""

from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from mrviewer.core.arrays import Vector, as_vector
from mrviewer.core.grid import Grid
from mrviewer.core.result import Result
from mrviewer.core.roi import Ruler
from mrviewer.core.table import Named, Table
from mrviewer.core.volume import Source, Volume
from mrviewer.io.privacy.hashed_paths import Route
from mrviewer.workspace.layers import Layer, Outcome, Pane
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry

SUFFIX = ".mrviewer"
MANIFEST = "workspace.json"
MISSING = " (missing)"


@dataclass(frozen=True, kw_only=True)
class Lost(Source):
    """The source of a blank stand-in for a file that could not be opened. It remembers where to look."""

    problem: str
    in_folder: bool  # As a DICOM series is.
    folder: Path
    routes: tuple[Route, ...]  # From `folder`.

    def is_of(self, found: Volume | Named) -> bool:
        return found.source is not None and found.source.sha256 == self.sha256


def is_lost(item: object) -> bool:
    return isinstance(getattr(item, "source", None), Lost)


@dataclass(frozen=True)
class View:
    selected: Layer | None = None
    recent: tuple[Layer, ...] = ()
    checkered: tuple[Layer, ...] = ()
    cursor: Vector = (0.0, 0.0, 0.0)
    frame: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    command: str = ""  # Of the task on show.


@dataclass(frozen=True)
class Contents:
    layers: tuple[Layer, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    rois: tuple[RoiEntry, ...] = ()
    rulers: tuple[Ruler, ...] = ()
    grid: Grid | None = None
    panes: tuple[Pane, ...] = ()
    view: View = field(default_factory=View)

    @classmethod
    def of(cls, workspace: Workspace, settings: dict[str, Any] | None = None, command: str = "") -> Self:
        """Quick, since the images themselves are immutable and are not copied."""
        twin = cache(copy)

        def copied(value: Any) -> Any:
            if isinstance(value, Layer | RoiEntry):
                return twin(value)
            if isinstance(value, Outcome | Pane):
                return replace(value, **{f.name: copied(getattr(value, f.name)) for f in fields(value)})
            if isinstance(value, dict):
                return {key: copied(item) for key, item in value.items()}
            return tuple(map(copied, value)) if isinstance(value, list | tuple) else value

        selected, recent, checkered = copied([workspace.selected, workspace.recent, workspace.checkered])
        cursor = as_vector(workspace.cursor)
        return cls(
            copied(workspace.layers),
            copied(workspace.outcomes),
            copied(workspace.rois.entries),
            workspace.rois.rulers,
            workspace.grid,
            copied(workspace.panes),
            View(selected, recent, checkered, cursor, workspace.frame, settings or {}, command),
        )

    def about(self, title: str) -> Self:
        """Only the result of this title and those that share a scan with it. The rest may be anyone's."""
        scans = {layer for each in self.outcomes if each.title == title for layer in each.sources}
        outcomes = tuple(each for each in self.outcomes if not scans.isdisjoint(each.sources))
        used = {
            id(item) for each in outcomes for item in (*each.result.all_inputs, *each.result.maps.values())
        }
        layers = tuple(layer for layer in self.layers if layer in scans or id(layer.volume) in used)
        return replace(self, outcomes=outcomes, layers=layers)

    def put_into(self, workspace: Workspace) -> None:
        """In place of whatever it held."""
        workspace.compare()
        workspace.outcomes = []
        if workspace.layers:
            workspace.remove(workspace.layers)
        workspace.rois.restore(self.rois, self.rulers)
        workspace.layers, workspace.outcomes = list(self.layers), list(self.outcomes)
        workspace.look_along(self.grid)
        workspace.layers_changed.emit()

    def arrange(self, workspace: Workspace) -> None:
        """Go back to what was being looked at."""
        workspace.look_along(self.grid)
        workspace.recent = list(self.view.recent)
        workspace.select(self.view.selected)
        workspace.compare(*self.panes)
        workspace.checker(*self.view.checkered)
        workspace.move_cursor(self.view.cursor)
        workspace.go_to_frame(self.view.frame)

    @property
    def files(self) -> list[Volume | Named]:
        """What was read from files and is saved as the way to them. Results' maps and masks never are."""
        results = [outcome.result for outcome in self.outcomes]
        inputs = (item for result in results for item in result.all_inputs)
        items = [*(layer.volume for layer in self.layers), *inputs]
        made = {id(item) for result in results for item in (*result.maps.values(), *result.tables.values())}
        made |= {id(item) for item in items if isinstance(item, Volume) and item.data.dtype == bool}
        return list({id(item): item for item in items if item.source and id(item) not in made}.values())


def judged(outcome: Outcome) -> Result:
    """The result, with the reader's verdicts as a column of its findings."""
    table = outcome.result.tables.get("findings")
    if table is None or not outcome.verdicts:
        return outcome.result
    verdicts = (outcome.verdicts.get(int(number), "") for number in table.numbers("finding"))
    rows = tuple((*row, verdict) for row, verdict in zip(table.rows, verdicts, strict=True))
    marked = Table((*table.columns, "verdict"), rows, name=table.name)
    return replace(outcome.result, tables=outcome.result.tables | {"findings": marked})
