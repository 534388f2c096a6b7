"""One command of the window."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    text: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None
    tip: str = ""
