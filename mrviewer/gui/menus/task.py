"""The Task menu."""

from typing import TYPE_CHECKING

from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    return [
        Entry("Run the task", lambda: window.task.run(), ("Ctrl+Return",)),
        None,
        Entry("Next finding", lambda: window.task.step(1), ("N",)),
        Entry("Previous finding", lambda: window.task.step(-1), ("Shift+N",)),
        Entry("Mark as real", lambda: window.task.judge("real"), ("Y",)),
        Entry("Mark as artefact", lambda: window.task.judge("artefact"), ("F",)),
        Entry("Mark as unsure", lambda: window.task.judge("unsure"), ("U",)),
    ]
