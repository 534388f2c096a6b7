"""The Task menu."""

from typing import TYPE_CHECKING

from mrviewer.gui.files.batches import Batches
from mrviewer.gui.menus.entry import Entry

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow


def entries(window: "MainWindow") -> list[Entry | None]:
    batches = Batches(window)
    return [
        Entry("Run the task", lambda: window.task.run(), ("Ctrl+Return",)),
        None,
        Entry("Next finding", lambda: window.task.step(1), ("N",)),
        Entry("Previous finding", lambda: window.task.step(-1), ("Shift+N",)),
        Entry("Mark as real", lambda: window.task.judge("real"), ("Y",)),
        Entry("Mark as artefact", lambda: window.task.judge("artefact"), ("F",)),
        Entry("Mark as unsure", lambda: window.task.judge("unsure"), ("U",)),
        None,
        Entry("Copy as a command", lambda: batches.copy("commands")),
        Entry("Copy as Python", lambda: batches.copy("Python")),
        Entry("Export a recipe…", batches.export),
        Entry("Run a recipe on a cohort…", batches.choose),
    ]
