"""Chores that keep the window quick. They wait until it has nothing else to do."""

import ctypes
import gc
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pkgutil import walk_packages

from PyQt6.QtCore import QEvent, QObject, QTimer
from PyQt6.QtWidgets import QApplication

from mrviewer.analyses import declaration
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Job, Runner
from mrviewer.gui.background.pacing import PacedCall
from mrviewer.gui.window import MainWindow

_TICK_MILLISECONDS = 100
_QUIET_TICKS_FOR_FULL_COLLECTION = 10
# The UI thread gives up the GIL in most calls of Qt and numpy, and waits this long for it each time.
_SWITCH_SECONDS = 2e-4


def _set_numba_up(_: Task) -> list[str]:
    """It also gives the modules that analyses import on first use."""
    from mrviewer.algorithms.kernel import wake

    wake()
    packages = map(import_module, ("mrviewer.algorithms", "mrviewer.analyses.steps"))
    return [found.name for each in packages for found in walk_packages(each.__path__, f"{each.__name__}.")]


def _import(name: str, _: Task) -> None:
    import_module(name)


def _start_warming(_: Task) -> object:
    from mrviewer.workspace import warming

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
        self._warming: list[object] = []  # That process runs for as long as it is held.
        self.chores: deque[Callable[[], object]] = deque(
            [
                partial(self._runner.submit, _set_numba_up, self._import_next),
                partial(self._runner.submit, _start_warming, self._warming.append),
                *(declaration(command).model_rebuild for command in window.tasks.titles),
                *(partial(window.tasks.for_command, command) for command in window.tasks.titles),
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

    @property
    def _is_busy(self) -> bool:
        return bool(QApplication.mouseButtons() or set(Runner.at_work) - {self._runner})

    def _import_next(self, names: list[str]) -> None:
        """One at a time, so as to give way to whatever the user asks for."""
        if names and self._is_busy:
            self.chores.appendleft(partial(self._import_next, names))
        elif names:
            self._runner.submit(partial(_import, names[0]), lambda _: self._import_next(names[1:]))

    def _tick(self) -> None:
        gc.collect(1)  # Little and often.
        self._quiet = 0 if self._is_busy else self._quiet + 1
        self._untidy = self._untidy or not self._quiet
        if not self._quiet or self._runner.busy:
            return
        if self.chores:
            self.chores.popleft()()
        elif self._untidy and self._quiet >= _QUIET_TICKS_FOR_FULL_COLLECTION:
            self._untidy = False
            gc.collect()
            self._runner.submit(_return_memory, lambda _: None)
