"""The window's workspace as a file: saving it, opening another, and never losing work unasked."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PyQt6.QtCore import QObject, QTimer
from PyQt6.QtWidgets import QMessageBox

from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs, bullets
from mrviewer.gui.files.autosaver import Autosaver, Claim, abandoned
from mrviewer.gui.files.missing_files import MissingFiles
from mrviewer.io.formats.dataclass_json import accepted, plain_fields
from mrviewer.workspace.contents import SUFFIX, Contents
from mrviewer.workspace.display import Display
from mrviewer.workspace.layers import Layer, Outcome, Verdict

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

WORKSPACE_FILTER = f"mrviewer workspaces (*{SUFFIX})"

Then = Callable[[], object]


def nothing() -> None:
    pass


def _write(contents: Contents, path: Path, task: Task) -> None:
    from mrviewer.workspace.recent import remember
    from mrviewer.workspace.saving import save_workspace

    save_workspace(contents, path, task.stage("Saving the workspace", 0, 1))
    remember(path)


def _read(path: Path, task: Task) -> Contents:
    from mrviewer.workspace.opening import open_workspace
    from mrviewer.workspace.recent import remember

    contents = open_workspace(path, task.stage(f"Opening {path.name}", 0, 1)).contents
    remember(path)
    return contents


_Recovered = tuple[Claim, Contents, Path | None]


def _recover(paths: list[Path], task: Task) -> tuple[_Recovered | None, list[str]]:
    """The latest abandoned work on these paths, and what to say of any other."""
    if not (claims := abandoned()):
        return None, []
    from mrviewer.workspace.autosave import concerns, read_autosave

    found, remarks = None, []
    task = task.stage("Recovering unsaved work", 0, 1)
    for claim in claims:
        if found or (paths and not concerns(claim.folder, paths)):
            remarks.append("A crash left other unsaved work. To see it, choose File, Recover unsaved work.")
            claim.release()
            continue
        try:
            found = (claim, *read_autosave(claim.folder, task))
        except InputError as error:
            remarks.append(f"Unsaved work cannot be recovered, and is kept in {claim.set_aside()}. {error}")
    return found, remarks


class WorkspaceFile(QObject):
    def __init__(self, window: "MainWindow", reader: Runner, writer: Runner) -> None:
        super().__init__(window)
        self._window, self._dialogs, self._reader, self._writer = window, Dialogs(window), reader, writer
        self._workspace = workspace = window.workspace
        self.path: Path | None = None
        self._saved: WeakKeyDictionary[Result, dict[int, Verdict]] = WeakKeyDictionary()
        self._may_lose_work = False
        self.missing_files = MissingFiles(workspace, self._dialogs, reader, self._hand_over_results)
        self.autosaver = Autosaver(self, lambda: (self.contents(), self.path) if self.unsaved() else None)
        self.autosaver.warned.connect(window.banner.tell)
        workspace.rois.changed.connect(self.autosaver.soon)
        for signal in (workspace.rois.committed, workspace.verdicts_changed, workspace.layers_changed):
            signal.connect(self._on_changed)

    def contents(self) -> Contents:
        settings = plain_fields(self._window.settings, skip={"tool"})
        return Contents.of(self._workspace, settings, self._window.task.command)

    def unsaved(self) -> list[str]:
        """In the user's words. A result on simulated scans is no loss until it has verdicts."""
        names = [entry.title for entry in self._workspace.rois.unsaved]
        for outcome in self._workspace.outcomes:
            result = outcome.result
            if outcome.verdicts != self._saved.get(result, {}):
                names.append(f"Verdicts on {outcome.title}")
            elif result not in self._saved and any(item.source for item in result.all_inputs):
                names.append(outcome.title)
        return names

    def note_saved(self, contents: Contents) -> None:
        self._workspace.rois.saved.update(entry.roi for entry in contents.rois)
        self._saved.update({outcome.result: dict(outcome.verdicts) for outcome in contents.outcomes})
        self._on_changed()

    def _on_changed(self) -> None:
        self.autosaver.now()
        name = f"{self.path.stem.replace('[*]', '[*][*]')}[*] – mrviewer" if self.path else "mrviewer[*]"
        self._window.setWindowTitle(name)
        self._window.setWindowModified(bool(self.unsaved()))

    def save(self, then: Then = nothing) -> None:
        self.save_as(then) if self.path is None else self._save_to(self.path, then)

    def save_as(self, then: Then = nothing) -> None:
        name = self.path.stem if self.path else "workspace"

        def take(chosen: Path) -> None:
            # Qt takes "visit.2" for a whole name, so it did not ask before replacing the real one.
            path = chosen if chosen.suffix.lower() == SUFFIX else chosen.with_name(chosen.name + SUFFIX)
            save = partial(self._save_to, path, then)
            if path != chosen and path.exists():
                self._dialogs.ask("Save the workspace", f"{path.name} already exists.", {"Replace": save})
            else:
                save()

        self._dialogs.save_file("Save the workspace", name, {WORKSPACE_FILTER: SUFFIX[1:]}, take)

    def _save_to(self, path: Path, then: Then) -> None:
        contents = self.contents()

        def finish(_: None) -> None:
            self.path = path
            self.note_saved(contents)
            self._window.status.notify(f"Saved {path}")
            then()

        self._writer.submit(partial(_write, contents, path), finish)

    def _ask_first(self, saved: Then, discarded: Then) -> None:
        if self._writer.busy:  # It may be saving this very work.
            QTimer.singleShot(50, partial(self._ask_first, saved, discarded))
        elif names := self.unsaved():
            buttons = QMessageBox.StandardButton
            self._dialogs.ask(
                "Unsaved work",
                f"Save the workspace first? This is not saved:\n\n{bullets(names)}",
                {buttons.Save: partial(self.save, saved), buttons.Discard: discarded},
            )
        else:
            discarded()

    def may_close(self) -> bool:
        """If not, the window is closed again once the user has answered and any save is done."""
        if self._writer.busy:
            QTimer.singleShot(50, self._window.close)
            return False
        if self.unsaved() and not self._may_lose_work:
            self._ask_first(self._window.close, self.close_without_asking)
            return False
        self.autosaver.stop()
        return True

    def close_without_asking(self) -> None:
        self._may_lose_work = True
        self._window.close()

    def clear(self) -> None:
        self._ask_first(self.clear, partial(self._show, Contents(), None))

    def open(self, path: Path, then: Then = nothing) -> None:
        def take(contents: Contents) -> None:
            self._show(contents, path.absolute())
            self.note_saved(contents)
            then()

        # After a save it is read again, since that may have been to this file.
        again = partial(self.open, path, then)
        self._reader.submit(partial(_read, path), lambda read: self._ask_first(again, partial(take, read)))

    def recover(self, paths: list[Path], otherwise: Then) -> None:
        """Bring back the latest work that a crash left. With `paths`, only if it was on those."""

        def take(claim: Claim, contents: Contents, origin: Path | None) -> None:
            self._show(contents, origin)
            self._saved.clear()
            self.autosaver.inherit(claim)
            self._window.banner.tell(
                "mrviewer did not close properly last time. Your unsaved work has been recovered."
            )

        def finish(answer: tuple[_Recovered | None, list[str]]) -> None:
            found, remarks = answer
            self._ask_first(partial(take, *found), partial(take, *found)) if found else otherwise()
            for remark in remarks:
                self._window.banner.tell(remark)

        self._reader.submit(partial(_recover, paths), finish)

    def _show(self, contents: Contents, path: Path | None) -> None:
        window = self._window
        for runner in (window.demo.runner, *(panel.runner for panel in window.tasks.panels.values())):
            runner.cancel()
        self.path, looks = path, {layer: layer.display for layer in contents.layers}
        self._workspace.rois.saved.clear()
        contents.put_into(self._workspace)

        def if_still_open(step: Callable[..., None], *arguments: object) -> None:
            if (contents.layers or contents.outcomes) and set(contents.layers) <= set(self._workspace.layers):
                step(*arguments)

        # One step at a time, so that the window is never held up for long.
        self._reader.then(partial(if_still_open, self._hand_over_results, contents.view.selected))
        self._reader.then(partial(if_still_open, self._arrange, contents, looks))

    def _arrange(self, contents: Contents, looks: dict[Layer, Display]) -> None:
        window, workspace = self._window, self._workspace
        if contents.view.command in window.tasks.titles:
            window.choose_task(window.tasks.for_command(contents.view.command))
        for layer, look in looks.items():  # A panel presents its result in its own way.
            layer.display = look
        workspace.display_changed.emit()
        contents.arrange(workspace)
        for name, value in accepted(type(window.settings), contents.view.settings).items():
            setattr(window.settings, name, value)
        self.missing_files.offer()

    def _hand_over_results(self, selected: object = None) -> None:
        selected = selected or self._workspace.selected
        ordered = sorted(self._workspace.outcomes, key=lambda outcome: selected in outcome.layers.values())
        latest: dict[str, Outcome] = {outcome.analysis.command: outcome for outcome in ordered}
        for command, title in self._window.tasks.titles.items():
            if command in latest:
                self._window.tasks[title].adopt(latest[command])
