import gc

import pytest
from PyQt6.QtCore import QEvent

from mrviewer.gui.background.jobs import Job
from mrviewer.gui.theme import apply_theme
from mrviewer.gui.window import MainWindow
from tests.gui.user import PATIENCE_MS, User


@pytest.fixture(scope="session")
def themed(qapp):
    apply_theme(qapp)
    return qapp


@pytest.fixture
def user(themed, qtbot):
    """Someone at a fresh window. No thread may outlive it."""
    gc.disable()  # As in the program: a worker thread must not collect Qt objects.
    window = MainWindow()
    window.resize(1366, 768)
    window.show()
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    yield User(window, qtbot)
    qtbot.waitUntil(lambda: not window.files.writer.busy, timeout=PATIENCE_MS)  # Closing waits for saves.
    window.files.workspace_file.close_without_asking()
    assert not [job for job in gc.get_objects() if type(job) is Job and job.isRunning()]
    themed.processEvents()
    window.deleteLater()
    themed.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect()
