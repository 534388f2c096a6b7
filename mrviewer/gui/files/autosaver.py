"""When to autosave, and which autosaves were left by a process that died."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from PyQt6.QtCore import QLockFile, QObject, QTimer, pyqtSignal

from mrviewer.core.about import home
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.workspace.contents import MANIFEST, Contents

if TYPE_CHECKING:
    from mrviewer.workspace.autosave import Autosave

_FINISHED_MS, _UNDER_WAY_MS = 50, 1000
# A drag makes a result anew many times a second. Its maps wait until it has been left alone this long.
_SETTLE_SECONDS = 5


class Claim:
    """One window's hold on an autosave folder. It ends with the process, however that ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = QLockFile(f"{folder}.lock")
        self._lock.setStaleLockTime(0)  # Age says nothing: only the death of its holder frees it.

    def take(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def set_aside(self) -> Path:
        """Where what cannot be read is kept, so that it is not tried at every start."""
        place = home() / f"unreadable-autosave-{self.folder.name}"
        with suppress(OSError):
            self.folder.rename(place)
        self.release()
        return place

    def erase(self) -> None:
        with suppress(OSError):
            (self.folder / MANIFEST).unlink()  # First, so that half an autosave is never found.
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()


def abandoned() -> list[Claim]:
    """The autosaves that no window holds, latest first. Each is now held by the caller."""
    found: dict[Claim, float] = {}
    for claim in (Claim(folder) for folder in (home() / "autosave").glob("*/")):
        if claim.take():
            try:
                found[claim] = (claim.folder / MANIFEST).stat().st_mtime
            except FileNotFoundError:
                claim.erase()
    return sorted(found, key=found.__getitem__, reverse=True)


class Autosaver(QObject):
    """`unsaved` gives the work and the file that it belongs to, or None if there is nothing to lose."""

    warned = pyqtSignal(str)

    def __init__(self, parent: QObject, unsaved: Callable[[], tuple[Contents, Path | None] | None]) -> None:
        super().__init__(parent)
        self._unsaved = unsaved
        self._claim = Claim(home() / "autosave" / uuid4().hex)
        self._store: Autosave | None = None
        self._inherited: list[Claim] = []
        self._last: Contents | None = None
        self._results: tuple[int, ...] = ()
        self._results_since = 0.0
        self._has_warned = False
        self.runner = Runner(self)
        self.runner.failed.connect(self._on_failed)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._save)

    def soon(self) -> None:
        """Something is changing."""
        if not self._timer.isActive():
            self._timer.start(_UNDER_WAY_MS)

    def now(self) -> None:
        """An edit is finished."""
        if not 0 <= self._timer.remainingTime() < _FINISHED_MS:
            self._timer.start(_FINISHED_MS)

    def inherit(self, claim: Claim) -> None:
        """Recovered work stays where it was until it is safe here."""
        self._inherited.append(claim)
        self._last = None

    def stop(self) -> None:
        """The work has been saved or given up, and the window is closing."""
        self._timer.stop()
        self.runner.close()
        self.runner.wait()
        for claim in (self._claim, *self._inherited):
            claim.erase()

    def _save(self) -> None:
        work = self._unsaved()
        if work is None and self._last is None and not self._inherited:
            return
        self._last = self._settled(work[0]) if work else None
        job = partial(self._write, self._last, work[1] if work else None, list(self._inherited))
        self.runner.submit(job, self._on_written)

    def _settled(self, contents: Contents) -> Contents:
        """The last results in place of any that are still changing, with the ROIs as they are now."""
        if (results := tuple(id(outcome.result) for outcome in contents.outcomes)) != self._results:
            self._results, self._results_since = results, time.monotonic()
        last = self._last
        if last is None or time.monotonic() - self._results_since > _SETTLE_SECONDS:
            return contents
        before, after = ([(o.title, o.verdicts) for o in each.outcomes] for each in (last, contents))
        if before != after or results == tuple(id(outcome.result) for outcome in last.outcomes):
            return contents
        self.soon()
        return replace(last, rois=contents.rois, rulers=contents.rulers)

    def _write(
        self, contents: Contents | None, origin: Path | None, inherited: list[Claim], task: Task
    ) -> list[Claim]:
        from mrviewer.workspace.autosave import Autosave

        folder = self._claim.folder
        if contents is None:
            self._claim.erase()
        else:
            with suppress(OSError):
                folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._claim.take():
                raise InputError(f"{folder.parent}: cannot write here.")
            self._store = self._store or Autosave(folder)
            self._store.write(contents, origin, task)
        for claim in inherited:
            claim.erase()
        return inherited

    def _on_written(self, erased: list[Claim]) -> None:
        self._inherited = [claim for claim in self._inherited if claim not in erased]
        self._has_warned = False

    def _on_failed(self, reason: str) -> None:
        if not self._has_warned:
            self.warned.emit(f"Autosave has stopped working, so save your work yourself. {reason}")
        self._has_warned = True
