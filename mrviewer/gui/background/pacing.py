"""Taking turns on the UI thread."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QObject, Qt, QTimer

_GAP_MILLISECONDS = 2


class PacedCall(QTimer):
    """Work that never runs straight after another `PacedCall`'s, so that the mouse and keys get in between.

    Qt would deliver several jobs' answers, and paint what they changed, in one long pause.
    """

    is_free = True

    def __init__(self, parent: QObject, work: Callable[[], object]) -> None:
        super().__init__(parent)
        self._work = work
        self.setSingleShot(True)
        self.setTimerType(Qt.TimerType.PreciseTimer)
        self.timeout.connect(self._take)

    def ask(self) -> None:
        if not self.isActive():
            self.start(0)

    def _take(self) -> None:
        if not PacedCall.is_free:
            self.start(_GAP_MILLISECONDS)
            return
        try:
            self._work()
        finally:
            PacedCall.is_free = False
            QTimer.singleShot(_GAP_MILLISECONDS, partial(setattr, PacedCall, "is_free", True))
