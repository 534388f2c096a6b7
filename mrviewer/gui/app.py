"""Starting the program, with a plain message where Qt would abort."""

import ctypes
import gc
import os
import re
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, cast

from mrviewer.core.errors import InputError

if TYPE_CHECKING:
    from PyQt6.QtCore import QtMsgType

    from mrviewer.gui.window import MainWindow

_HEADLESS = "Analyses need no window: see 'mrviewer --help', or try 'mrviewer demo -o DIR'."
_DEBIAN_PACKAGES = {
    "libEGL": "libegl1",
    "libGL": "libgl1",
    "libglib-2.0": "libglib2.0-0",
    "libgthread-2.0": "libglib2.0-0",
}


def make_window(start_with: list[Path] | None = None) -> "MainWindow":
    """The themed window of an application that has been made."""
    from PyQt6.QtWidgets import QApplication

    from mrviewer.gui.background.idle_chores import IdleChores
    from mrviewer.gui.theme import apply_theme
    from mrviewer.gui.window import MainWindow

    apply_theme(cast(QApplication, QApplication.instance()))
    window = MainWindow(start_with)
    IdleChores(window)
    return window


def launch(paths: list[Path], demo: str | None) -> int:
    _require_window_system()
    gc.disable()  # Imports would set off collections that find nothing. `IdleChores` takes over.

    import pyqtgraph as pg
    from PyQt6.QtCore import qInstallMessageHandler
    from PyQt6.QtWidgets import QApplication

    qInstallMessageHandler(_explain_failure_to_start)
    app = QApplication(["mrviewer"])
    qInstallMessageHandler(None)
    app.setDesktopFileName("mrviewer")
    window = make_window(None if demo else paths)

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(kind, error, trace)
        window.banner.tell(f"Something went wrong inside mrviewer ({error}). Your scans and ROIs are intact.")

    sys.excepthook = report  # PyQt6 aborts on an uncaught exception unless a hook is set.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window.show()
    if demo:
        window.demo.start(demo)
    status = app.exec()
    pg.cleanup()
    return status


def _explain_failure_to_start(kind: "QtMsgType", _context: object, _text: str | None) -> None:
    """Qt would blame a library, advise reinstalling, and abort. The libraries are known to load."""
    if kind.name == "QtFatalMsg":
        print(f"mrviewer: the display does not answer, so no window can open. {_HEADLESS}", file=sys.stderr)
        os._exit(2)


def _require_window_system() -> None:
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM")
    if not (platform or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError(f"there is no display to open a window on. {_HEADLESS}")
    try:
        from PyQt6 import QtCore, QtWidgets  # noqa: F401

        if platform == "xcb" or not (platform or os.environ.get("WAYLAND_DISPLAY")):
            # Qt's own message blames xcb-cursor whichever library is missing. The loader names the right one.
            plugins = QtCore.QLibraryInfo.path(QtCore.QLibraryInfo.LibraryPath.PluginsPath)
            ctypes.CDLL(str(Path(plugins, "platforms", "libqxcb.so")))
    except (ImportError, OSError) as error:
        raise InputError(f"{explain_missing_library(str(error))} {_HEADLESS}") from None


def explain_missing_library(error: str) -> str:
    found = re.match(r"(lib[\w.+-]+?)\.so\.(\d+)", error)
    if found is None:
        return f"Qt cannot start ({error})."
    library, version = found.groups()
    package = _DEBIAN_PACKAGES.get(
        library, f"{library.lower()}{'-' if library[-1].isdigit() else ''}{version}"
    )
    return (
        f"Qt needs the system library {found[0]}. On Debian or Ubuntu, run 'sudo apt install {package}'; "
        "the README lists all the packages."
    )
