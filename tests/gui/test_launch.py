"""The real program in a process of its own."""

import os
import subprocess
import sys

import pytest

from tests.scans import write_marked

# Clicks on the marker once the scan named on the command line is on show, then quits.
DRIVER = """
import sys
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest
from mrviewer.cli import main
from mrviewer.gui.window import MainWindow

def click_and_quit(window):
    if window.files.reader.busy or not window.workspace.layers:
        return
    QTest.qWait(100)
    view = window.viewer.axial
    picture = view.grab().toImage()
    bright = [(x, y) for x in range(picture.width()) for y in range(picture.height())
              if picture.pixelColor(x, y).blue() > 250 and picture.pixelColor(x, y).red() > 250]
    x, y = (round(sum(values) / len(bright) / picture.devicePixelRatio()) for values in zip(*bright))
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=type(view.pos())(x, y))
    print(*window.workspace.cursor)
    window.close()

show = MainWindow.show
def show_and_watch(window):
    show(window)
    window.workspace.selection_changed.connect(lambda: window.workspace.move_cursor((0, 0, 8)))
    window.files.reader.changed.connect(lambda: click_and_quit(window))

MainWindow.show = show_and_watch
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("scale", ["1", "1.5", "2"])
def test_a_click_lands_on_its_voxel_at_any_screen_scale(tmp_path, scale):
    command = [sys.executable, "-c", DRIVER, str(write_marked(tmp_path / "scan.nii.gz"))]
    environment = os.environ | {"QT_SCALE_FACTOR": scale}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["20.0", "12.0", "8.0"]), done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="X displays are Linux's")
def test_a_display_that_has_gone_gets_one_message():
    environment = os.environ | {"DISPLAY": "not a display", "QT_QPA_PLATFORM": "xcb"}
    done = subprocess.run([sys.executable, "-m", "mrviewer"], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "mrviewer demo -o" in done.stderr


# The first compile never ends. Once the window owns up to it, this scrolls and says what it sees.
STUCK_COMPILER = """
import os, threading
from numba.core import event
from PyQt6.QtCore import QTimer
import mrviewer.algorithms.kernel
from mrviewer.cli import main
from mrviewer.gui.window import MainWindow
from tests.gui.user import User

class Stuck(event.Listener):
    on_start = on_end = lambda *_: threading.Event().wait()

def look(window):
    if "compiling" in window.status.progress.stage.text():
        user = User(window, None)
        before = user.picture(user.axial)
        user.scroll(user.axial, 5)
        moved = user.picture(user.axial) != before
        print(user.axial.isVisible(), (before > 60).mean() > 0.2, moved.mean() > 0.2, flush=True)
        os._exit(0)
    QTimer.singleShot(20, lambda: look(window))

event.register("numba:compile", Stuck())
show = MainWindow.show
MainWindow.show = lambda window: (show(window), look(window))
main(["demo"])
"""


def test_a_first_demo_shows_and_scrolls_its_images_and_says_that_it_is_compiling(tmp_path):
    command, environment = (
        [sys.executable, "-c", STUCK_COMPILER],
        os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.stdout.split() == ["True"] * 3, done.stderr
