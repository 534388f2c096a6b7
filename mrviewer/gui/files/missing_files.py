"""Asking where a workspace's missing or changed files are now."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs, bullets
from mrviewer.workspace.contents import Contents, Lost
from mrviewer.workspace.model import Workspace

_Item = Volume | Named


def _search(lost: list[Lost], place: Path, task: Task) -> list[_Item | Lost]:
    """Each file, if it is at or near `place`. Failing that, the first gives way to what is at `place`."""
    from mrviewer.workspace.locating import find, places_near, read_again

    task.stage("Looking for the files", 0, 1)
    first, *others = (
        find(each, [place] * (each is lost[0]) + places_near(each, place), task) for each in lost
    )
    return [read_again(lost[0], place, task) if isinstance(first, Lost) else first, *others]


@dataclass
class MissingFiles:
    workspace: Workspace
    dialogs: Dialogs
    reader: Runner
    on_located: Callable[[], object]

    def _lost(self) -> list[tuple[_Item, Lost]]:
        """A scan that had been closed is not missed."""
        shown = {layer.volume for layer in self.workspace.layers}
        wanted = (i for i in Contents.of(self.workspace).files if isinstance(i, Named) or i in shown)
        return [(item, item.source) for item in wanted if isinstance(item.source, Lost)]

    def offer(self) -> bool:
        if lost := self._lost():
            listed = bullets([f"{source.name} {source.problem}." for _, source in lost])
            self.dialogs.ask(
                "Missing files",
                f"{listed}\n\nThe ROIs, results and verdicts are intact. Locate one of the files, and any"
                " others that moved with it will be found too.",
                {"Locate…": partial(self._choose, lost)},
                no="Later",
            )
        return bool(lost)

    def _choose(self, lost: list[tuple[_Item, Lost]]) -> None:
        def search(place: Path) -> None:
            sources = [source for _, source in lost]
            self.reader.submit(partial(_search, sources, place), partial(self._check, lost))

        first = lost[0][1]
        if first.in_folder:
            self.dialogs.open_folder(f"Locate the folder that holds {first.name}", search)
        else:
            self.dialogs.open_file(f"Locate {first.name}", "All files (*)", search)

    def _check(self, lost: list[tuple[_Item, Lost]], found: list[_Item | Lost]) -> None:
        stand_in, source = lost[0]
        put_back = partial(self._put_back, lost, found)
        if not isinstance(found[0], Lost) and source.is_of(found[0]):
            put_back()
            return
        text = f"This is not the {source.name} that the workspace was saved with: its contents differ."
        answers = {"Choose another…": partial(self._choose, lost)}
        if isinstance(stand_in, Volume) and isinstance(found[0], Volume):
            text += " If you use it, the ROIs may not fit it, and its results are marked stale."
            answers["Use it anyway"] = put_back
        self.dialogs.ask("A different file", text, answers)

    def _put_back(self, lost: list[tuple[_Item, Lost]], found: list[_Item | Lost]) -> None:
        from mrviewer.workspace.locating import put_back

        for (stand_in, _), item in zip(lost, found, strict=True):
            if not isinstance(item, Lost):
                put_back(self.workspace, stand_in, item)
        self.on_located()
        self.offer()
