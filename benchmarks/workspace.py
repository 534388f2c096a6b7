"""How long saving, autosaving, opening and reporting take in the window, and how long they hold it up.

Run with MRVIEWER_TEST_DATA set. The workspace is one patient's six clinical scans, compared in FLAIR.
"""

import os
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PyQt6.QtCore import QEventLoop, Qt, QTimer
from PyQt6.QtWidgets import QApplication, QFileDialog

from mrviewer import Roi
from mrviewer.gui.app import make_window
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.window import MainWindow

LONGEST_PAUSE_MS = 50
QUIET_SECONDS = 0.3


def watch(window: MainWindow, name: str, action: Callable[[], object]) -> None:
    runners, loop, timer = window.findChildren(Runner), QEventLoop(), QTimer()
    ticks = [(time.perf_counter(), time.thread_time())]
    start = last_busy = ticks[0][0]

    def tick() -> None:
        nonlocal last_busy
        ticks.append((now := time.perf_counter(), time.thread_time()))
        if any(runner.busy for runner in runners):
            last_busy = now
        elif now - last_busy > QUIET_SECONDS:
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start(2)
    QTimer.singleShot(0, action)
    loop.exec()
    timer.stop()
    pause, busy = (max(b[clock] - a[clock] for a, b in pairwise(ticks)) * 1000 for clock in (0, 1))
    if name:
        print(
            f"{name:<28}{last_busy - start:6.2f} s   longest pause {pause:4.0f} ms"
            f" ({busy:.0f} ms of the UI thread's own), target under {LONGEST_PAUSE_MS}"
        )


def answering(window: MainWindow, command: str, path: Path) -> Callable[[], object]:
    """Opens the command's dialog now, and gives what pressing Save does."""
    window.commands[command].trigger()
    dialog = window.findChildren(QFileDialog)[-1]
    dialog.hide()
    return lambda: dialog.fileSelected.emit(str(path))


def main() -> None:
    patient = Path(os.environ["MRVIEWER_TEST_DATA"], "ms-followup", "patient01")
    _app = QApplication([])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["MRVIEWER_HOME"] = str(folder / "home")
        window = make_window()
        window.resize(1366, 768)
        window.show()
        watch(window, "", lambda: window.files.open(sorted(patient.glob("visit*"))))
        layers, panel = {layer.name: layer for layer in window.workspace.layers}, window.tasks["Change"]
        window.choose_task(panel)
        panel.form.fill({"before": [layers["visit1_FLAIR"]], "after": [layers["visit2_FLAIR"]]})
        watch(window, "", panel.run)
        ball = Roi.sphere("Ball", window.workspace.cursor, 9)
        watch(window, "Autosave of a new ROI", lambda: window.workspace.rois.add(ball))
        watch(window, "Autosave of a verdict", lambda: window.workspace.judge(panel.outcome, 1, "real"))
        saved = folder / "work.mrviewer"
        watch(window, "Save", answering(window, "Save workspace", saved))
        for report in (folder / "report.pdf", folder / "report.html"):
            watch(window, f"Report as {report.suffix}", answering(window, "Save a report…", report))
        watch(window, "", window.files.workspace_file.clear)
        watch(window, "Open", lambda: window.files.open([saved]))
        print(", ".join(f"{file.name} {file.stat().st_size / 1e6:.1f} MB" for file in folder.glob("*.*")))
        window.files.workspace_file.close_without_asking()


if __name__ == "__main__":
    main()
