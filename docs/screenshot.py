"""Remake the README's picture from the demo: xvfb-run python docs/screenshot.py"""

from pathlib import Path

from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from mrviewer import Roi
from mrviewer.gui.jobs import Runner
from mrviewer.gui.theme import apply_theme
from mrviewer.gui.window import MainWindow


def settle(window: MainWindow) -> None:
    while window.demo.running or any(runner.busy for runner in window.findChildren(Runner)):
        QTest.qWait(50)
    QTest.qWait(200)


def main() -> None:
    app = QApplication([])
    apply_theme(app)
    window = MainWindow()
    window.resize(1366, 768)
    window.show()
    window.demo.start()
    settle(window)
    box = Roi("ROI 1", "ellipse", (-22, 10, 12), ((30, 0, 0), (0, 38, 0), (0, 0, 12)))
    window.task.form.fill({"prior_roi": window.workspace.rois.add(box)})
    settle(window)
    window.grab().save(str(Path(__file__).with_name("window.png")))


if __name__ == "__main__":
    main()
