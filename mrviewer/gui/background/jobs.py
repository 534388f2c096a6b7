"""Work off the UI thread."""

import os
import sys
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar
from weakref import WeakSet

from PyQt6.QtCore import QObject, QThread, pyqtSignal

from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.task import Memo, Task
from mrviewer.gui.background.pacing import PacedCall

_PATIENCE_MILLISECONDS = 150
_REST_MILLISECONDS = 80  # Between previews, which would otherwise take all of the UI thread's time.

_Work = Callable[[Task], Any]  # It runs on a thread.
_OnDone = Callable[[Any], object]  # It gets the answer on the UI thread, unless the job was cancelled.


class Job(QThread):
    """Progress and previews wait in one place each, so a busy UI thread sees only the newest."""

    has_news = pyqtSignal()
    niceness = 0

    def __init__(self, work: _Work, on_done: _OnDone, memo: Memo) -> None:
        super().__init__()
        self.work, self.on_done = work, on_done
        self.progress: deque[tuple[float, str]] = deque(maxlen=1)
        self.preview: deque[object] = deque(maxlen=1)
        self.task = Task(
            lambda *news: self._post(self.progress, news), partial(self._post, self.preview), memo
        )
        self.answer: Any = None
        self.error: str | None = None
        self.ended = False

    def _post(self, place: deque[Any], news: object) -> None:
        place.append(news)
        self.has_news.emit()

    def run(self) -> None:
        if sys.platform == "linux":
            os.nice(self.niceness)  # There it is this thread's alone, and Qt's priorities do nothing.
        try:
            self.answer = self.work(self.task)
        except Cancelled:
            self.task.cancel()
        except InputError as error:
            self.error = str(error)
        except MemoryError:
            self.error = "There is not enough free memory for this. Close some layers and try again."
        except Exception as error:
            traceback.print_exc()
            self.error = f"Something went wrong inside mrviewer ({type(error).__name__}: {error})."
        finally:
            self.ended = True

    def forget(self) -> None:
        """It and its task refer to each other, and would hold large arrays until a collection."""
        del self.task, self.answer, self.work, self.on_done, self.preview


class Runner(QObject):
    """Runs one job at a time, so answers come in the order asked and an old one never follows a newer.

    Only the newest waiting request is kept, unless `keep_all` is set. Without it, a cancelled job that
    is slow to notice, as inside a compiler or a library, is left to end by itself.
    """

    changed = pyqtSignal()  # Busy or not, or the progress.
    previewed = pyqtSignal(object)
    failed = pyqtSignal(str)
    cancelled = pyqtSignal()
    at_work: ClassVar[WeakSet["Runner"]] = WeakSet()

    def __init__(self, parent: QObject, *, keep_all: bool = False) -> None:
        super().__init__(parent)
        self.memo: Memo = {}
        self.fraction = 0.0
        self.stage = ""
        self._job: Job | None = None
        self._waiting: deque[tuple[_Work, _OnDone]] = deque(maxlen=None if keep_all else 1)
        self._closed = False
        self._left_behind: set[Job] = set()
        self._patience = PacedCall(self, self._leave_behind)
        self._news, self._ending = PacedCall(self, self._on_news), PacedCall(self, self._on_finished)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(self, work: _Work, on_done: _OnDone, *, interrupt: bool = False) -> None:
        """With `interrupt`, the running job is dropped. Without, it is shown first, as a drag needs."""
        if self._closed:
            return
        self._waiting.append((work, on_done))
        if self._job is None:
            self._start_next()
        elif interrupt:
            self._job.task.cancel()

    def then(self, step: Callable[[], object]) -> None:
        """Take a step on the UI thread, once all that was asked for before it has been answered."""
        self.submit(lambda _: None, lambda _: step())

    def cancel(self) -> None:
        self._waiting.clear()
        if self._job is not None:
            self._job.task.cancel()
            self.stage = "Cancelling"
            if self._waiting.maxlen:  # Saves must stay in order, and be waited for.
                self._patience.start(_PATIENCE_MILLISECONDS)
            self.changed.emit()
            self.cancelled.emit()

    def close(self) -> None:
        """Cancel, and take no more work."""
        self._closed = True
        self.cancel()
        Runner.at_work.discard(self)

    def wait(self) -> None:
        for job in filter(None, [self._job, *self._left_behind]):
            job.wait()

    def _leave_behind(self) -> None:
        if self._job is not None and self._job.task.cancelled:
            self._left_behind.add(self._job)
            self._job = None
            self._start_next()

    def _start_next(self) -> None:
        self.fraction, self.stage = 0.0, "Starting"
        self._news.stop()
        if self._waiting:
            self._job = Job(*self._waiting.popleft(), self.memo)
            self._job.has_news.connect(self._news.ask)
            self._job.finished.connect(self._ending.ask)
            self._job.start(QThread.Priority.LowPriority)
        (Runner.at_work.add if self.busy else Runner.at_work.discard)(self)
        self.changed.emit()

    def _on_news(self) -> None:
        job = self._job
        if job is None or job.task.cancelled or not (job.progress or job.preview):
            return
        if job.progress:
            self.fraction, stage = job.progress.pop()
            self.stage = stage or self.stage
            self.changed.emit()
        if job.preview:
            self.previewed.emit(job.preview.pop())
        self._news.start(_REST_MILLISECONDS)

    def _on_finished(self) -> None:
        # `finished` is emitted just before a thread ends, so each is waited for.
        for job in [job for job in self._left_behind if job.ended]:
            job.wait()
            job.forget()
            self._left_behind.remove(job)
        if self._job is None or not self._job.ended:
            return
        job = self._job
        job.wait()
        try:
            if job.task.cancelled:
                return
            if job.error is None:
                job.on_done(job.answer)
            else:
                self.failed.emit(job.error)
        finally:
            job.forget()
            self._job = None
            self._start_next()
