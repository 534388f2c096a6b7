"""One command of the window, and a list of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    text: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None
    tip: str = ""


@dataclass(frozen=True)
class Submenu:
    """None among its entries is a dividing line."""

    text: str
    entries: Sequence["Entry | Submenu | None"]
