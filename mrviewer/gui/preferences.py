"""What the window remembers from one run to the next: its size, its panels' sizes and the view's switches."""

from collections.abc import Mapping

from PyQt6.QtCore import QByteArray, QSettings
from PyQt6.QtWidgets import QSplitter, QWidget

from mrviewer.core.about import home
from mrviewer.gui.views.settings import ViewSettings

# Side by side and 3D depend on what is open, and hidden overlays would hide the next result.
_CHOICES: dict[str, tuple[object, ...]] = {
    "layout": ("three", "one", "lightbox"),
    "axis": (0, 1, 2),
    "crosshair": (False, True),
    "smooth": (False, True),
    "neurological": (False, True),
}


class Preferences:
    """A file that is missing, damaged or cannot be written costs only the habits."""

    def __init__(self, window: QWidget, settings: ViewSettings, splitters: Mapping[str, QSplitter]) -> None:
        self._window, self._settings, self._splitters = window, settings, splitters
        self._file = QSettings(str(home() / "window.ini"), QSettings.Format.IniFormat)

    def restore(self) -> None:
        restorers = {name: splitter.restoreState for name, splitter in self._splitters.items()}
        for name, restore in {**restorers, "geometry": self._window.restoreGeometry}.items():
            if isinstance(state := self._file.value(name), QByteArray):
                restore(state)
        for name, options in _CHOICES.items():
            for option in options:
                if str(option) == self._file.value(name):
                    setattr(self._settings, name, option)

    def save(self) -> None:
        self._file.setValue("geometry", self._window.saveGeometry())
        for name, splitter in self._splitters.items():
            self._file.setValue(name, splitter.saveState())
        for name in _CHOICES:
            self._file.setValue(name, str(getattr(self._settings, name)))
        self._file.sync()
