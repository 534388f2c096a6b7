"""Frames a second while a prior ROI is dragged over a 1 mm head: python -m benchmarks.prior_drag

The window is real but off screen, at 1366×768 with four contrasts. The mouse moves 60 times a second for
four seconds, and a frame is a repaint of the axial view that shows a newer map than the one before.
"""

import gc
import math
import os
import time

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PyQt6.QtCore import QEvent, QEventLoop, QObject, QPoint, Qt, QTimer
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from mrviewer.algorithms.simulate import Scanner, make_head
from mrviewer.core.roi import Roi
from mrviewer.gui.app import make_window
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.window import MainWindow
from mrviewer.workspace.display import default_display

SECONDS = 4
CENTRE = (0.0, -10.0, 18.0)


class FrameCounter(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.workspace, self.frames, self.last = window.workspace, 0, None

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event.type() == QEvent.Type.Paint:
            shown = self.workspace.placed(self.workspace.top(overlay=True))
            self.frames, self.last = self.frames + (shown is not self.last), shown
        return False


def spin(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window: MainWindow) -> None:
    spin(50)
    while any(runner.busy for runner in window.findChildren(Runner)):
        spin(50)


def drag(window: MainWindow, title: str, values: dict[str, object]) -> None:
    panel, view, counter = window.tasks[title], window.viewer.axial, FrameCounter(window)
    window.choose_task(panel)
    panel.form.fill(values)
    panel.run()
    settle(window)
    window.workspace.move_cursor(CENTRE)
    window.workspace.rois.select(dragged := window.workspace.rois.entries[-1])
    start = view.to_pixel(view.plane.project(dragged.roi.centre)).toPoint()
    view.viewport().installEventFilter(counter)
    QTest.mousePress(view.viewport(), Qt.MouseButton.LeftButton, pos=start)
    began, used = time.perf_counter(), time.process_time()

    def move() -> None:
        angle = 4 * (time.perf_counter() - began)
        QTest.mouseMove(
            view.viewport(), start + QPoint(round(40 * math.sin(angle)), round(40 * math.cos(angle)))
        )

    mouse = QTimer(interval=16, timeout=move)
    mouse.start()
    spin(1000 * SECONDS)
    mouse.stop()
    frames, taken, used = counter.frames, time.perf_counter() - began, time.process_time() - used
    QTest.mouseRelease(view.viewport(), Qt.MouseButton.LeftButton, pos=start)
    view.viewport().removeEventFilter(counter)
    settle(window)
    print(f"{title}: {frames / taken:.0f} frames a second (target 20), each {1e3 * used / frames:.0f} CPU ms")


def main() -> None:
    application = QApplication([])
    gc.disable()  # As in the program: a worker thread must not collect Qt objects.
    window = make_window()
    window.resize(1366, 768)
    window.show()
    head = make_head(voxel_size=1.0)
    for contrast in ("flair", "t2", "pd", "ir"):
        scan = Scanner().scan(head, contrast)
        window.workspace.add(scan, default_display(scan))
    box = ((35.0, 0.0, 0.0), (0.0, 45.0, 0.0), (0.0, 0.0, 20.0))
    a, b = window.workspace.rois.add_all([Roi(name, "rectangle", CENTRE, box) for name in "AB"])
    drag(window, "Priors", {"rois": [a, b]})
    drag(window, "Tissue", {"prior_roi": b})
    window.files.workspace_file.close_without_asking()
    application.quit()


if __name__ == "__main__":
    main()
