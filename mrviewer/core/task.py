"""Progress, cancelling, threads and reuse for long work, with no knowledge of who is watching."""

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from mrviewer.core.errors import Cancelled
from mrviewer.core.threads import Item, Value, in_shared_work, share

# The latest arguments and value of each reusable step.
Memo = dict[Callable[..., Any], tuple[tuple[Hashable, ...], Any]]


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Task:
    """Handed to every long function. `Task()` is one that nobody watches."""

    on_progress: Callable[[float, str], None] = _ignore
    on_preview: Callable[[Any], None] = _ignore
    memo: Memo = field(default_factory=dict)
    _cancelled: threading.Event = field(default_factory=threading.Event)
    _label: str = ""
    _start: float = 0.0
    _width: float = 1.0

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def report(self, fraction: float) -> None:
        """Say how much of this stage is done, and stop here if cancelled."""
        self.check()
        self.on_progress(self._start + fraction * self._width, self._label)

    def stage(self, label: str, start: float, end: float) -> "Task":
        """Begin the part of this task that takes its progress from `start` to `end`."""
        stage = replace(
            self, _label=label, _start=self._start + start * self._width, _width=(end - start) * self._width
        )
        stage.report(0)
        return stage

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item], *, report: bool = True
    ) -> list[Value]:
        """`function` of each item, in order, on the shared pool. It should release the GIL.

        Pass `report=False` inside a loop that reports its own progress.
        """

        def run(item: Item) -> Value:
            self.check()
            return function(item)

        if not report or in_shared_work.get():
            return share(run, items, _ignore)
        values = share(run, items, self.report)
        self.report(1)
        return values

    def map_chunks(
        self, function: Callable[[slice], Value], length: int, size: int, *, report: bool = True
    ) -> list[Value]:
        """`map` over slices of `range(length)`. A fixed size keeps sums the same on any machine."""
        chunks = [slice(start, min(start + size, length)) for start in range(0, length, size)]
        return self.map(function, chunks, report=report)

    def reuse(self, step: Callable[..., Value], *arguments: Hashable) -> Value:
        """`step(*arguments, self)`, or its last value if this memo last saw the same arguments.

        The window keeps a memo from run to run, so that dragging an ROI repeats only the cheap steps.
        """
        known = self.memo.get(step)
        if known is None or known[0] != arguments:
            known = self.memo[step] = (arguments, step(*arguments, self))
        return known[1]
