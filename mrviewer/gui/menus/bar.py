"""Menus from lists of commands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMenu, QMenuBar


@dataclass(frozen=True)
class Entry:
    text: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None
    tip: str = ""


@dataclass(frozen=True)
class Submenu:
    """Given a function, it asks for its entries each time that it opens."""

    text: str
    entries: "Entries | Callable[[], Entries]"


Entries = Sequence[Entry | Submenu | None]  # None is a dividing line.


def switch(text: str, owner: object, name: str, *keys: str) -> Entry:
    is_on = partial(getattr, owner, name)
    return Entry(text, lambda: setattr(owner, name, not is_on()), keys, is_on)


def as_text(name: str) -> str:
    """A user's words, in which a menu would take & for a key and a tab for a shortcut."""
    return " ".join(name.replace("&", "&&").split())


def fill(menu: QMenu, entries: Entries) -> dict[QAction, Entry]:
    menu.clear()
    made: dict[QAction, Entry] = {}
    for entry in entries:
        if entry is None:
            menu.addSeparator()
        elif isinstance(entry, Submenu):
            menu.addMenu(inner := QMenu(entry.text, menu))
            if callable(listed := entry.entries):
                inner.aboutToShow.connect(lambda inner=inner, listed=listed: fill(inner, listed()))
            else:
                made |= fill(inner, listed)
        else:
            menu.addAction(action := QAction(entry.text, menu))
            action.setShortcuts([QKeySequence(key) for key in entry.keys])
            name = "".join([entry.text, *(f" ({key})" for key in entry.keys[:1])])
            action.setToolTip(f"{name}\n{entry.tip}".strip())
            action.setCheckable(entry.checked is not None)
            action.setChecked(bool(entry.checked and entry.checked()))
            action.triggered.connect(lambda _, run=entry.run: run())
            made[action] = entry
    return made


class MenuBar(QMenuBar):
    def __init__(self, tables: Mapping[str, Entries]) -> None:
        super().__init__()
        self.menus = {title: QMenu(title, self) for title in tables}
        self._entries: dict[QAction, Entry] = {}
        for title, menu in self.menus.items():
            self.addMenu(menu)
            self._entries |= fill(menu, tables[title])
            menu.aboutToShow.connect(self.show_ticks)
        self.commands = {action.text(): action for action in self._entries}
        for action in self._entries:
            action.triggered.connect(self.show_ticks)

    def show_ticks(self) -> None:
        for action, entry in self._entries.items():
            if entry.checked is not None:
                action.setChecked(entry.checked())
