"""Chores that keep the window quick. They wait until it has nothing else to do."""

import ctypes
import gc
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from importlib import import_module

from PyQt6.QtCore import QEvent, QObject, QTimer
from PyQt6.QtWidgets import QApplication

from mrviewer.analyses import declaration
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Job, Runner
from mrviewer.gui.background.pacing import PacedCall
from mrviewer.gui.window import MainWindow

_TICK_MILLISECONDS = 100
_QUIET_TICKS = 3
_QUIET_TICKS_FOR_FULL_COLLECTION = 10
# The UI thread gives up the GIL in most calls of Qt and numpy, and waits this long for it each time.
_SWITCH_SECONDS = 2e-4
_LIBRARIES = ("numba", "scipy.ndimage", "scipy.special", "scipy.optimize", "SimpleITK")


def _load(library: str, _: Task) -> None:
    import_module(library)


def _warm(_: Task) -> object:
    from mrviewer.algorithms.kernel import wake
    from mrviewer.workspace import warming

    wake()
    return warming.start()


def _return_memory(_: Task) -> None:
    """glibc keeps what each job's thread has freed, so the process would grow with every analysis."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class IdleChores(QObject):
    """Garbage is collected here, because a collection on a worker thread could destroy Qt objects there."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        gc.disable()
        sys.setswitchinterval(_SWITCH_SECONDS)
        Job.niceness = 5  # With every core at work, the UI thread still gets one at once.
        self._runner = Runner(self)
        self._quiet = 0
        self._untidy = False
        self._held: list[object] = []  # The warming process runs for as long as it is held.
        work: list[Callable[[Task], object]] = [*(partial(_load, name) for name in _LIBRARIES), _warm]
        self.chores: deque[Callable[[], object]] = deque(
            [
                *(partial(self._runner.submit, each, self._held.append) for each in work),
                *(declaration(command).model_rebuild for command in window.tasks.titles),
                gc.freeze,  # Full collections then skip the libraries' objects, which are nearly all.
            ]
        )
        self._painting = PacedCall(self, partial(window.event, QEvent(QEvent.Type.UpdateRequest)))
        window.installEventFilter(self)
        window.workspace.layers_changed.connect(self._note_change)
        timer = QTimer(self)
        timer.timeout.connect(self._tick)
        timer.start(_TICK_MILLISECONDS)

    def eventFilter(self, _: QObject | None, event: QEvent | None) -> bool:
        """Painting what a job's answer has changed takes a turn of its own."""
        wait = event is not None and event.type() == QEvent.Type.UpdateRequest and not PacedCall.is_free
        if wait:
            self._painting.ask()
        return wait

    def _note_change(self) -> None:
        self._untidy = True

    def _tick(self) -> None:
        gc.collect(1)  # Little and often.
        busy = QApplication.mouseButtons() or set(Runner.at_work) - {self._runner}
        self._quiet = 0 if busy else self._quiet + 1
        self._untidy = self._untidy or bool(busy)
        if self._quiet < _QUIET_TICKS or self._runner.busy:
            return
        if self.chores:
            self.chores.popleft()()
        elif self._untidy and self._quiet >= _QUIET_TICKS_FOR_FULL_COLLECTION:
            self._untidy = False
            gc.collect()
            self._runner.submit(_return_memory, lambda _: None)
