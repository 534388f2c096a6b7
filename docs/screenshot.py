"""Remake the manual's pictures from the simulated demos: xvfb-run python docs/screenshot.py"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from PyQt6.QtCore import QEventLoop, QTimer
from PyQt6.QtWidgets import QApplication

from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.theme import apply_theme
from mrviewer.gui.window import MainWindow


def settle(window: MainWindow) -> None:
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: window.demo.running or Runner.at_work or loop.quit())
    timer.start(500)
    loop.exec()


@contextmanager
def demo(case: str) -> Iterator[MainWindow]:
    window = MainWindow()
    window.resize(1366, 768)
    window.show()
    window.demo.start(case)
    settle(window)
    try:
        yield window
    finally:
        window.files.workspace_file.close_without_asking()


def save(window: MainWindow, name: str) -> None:
    settle(window)
    if problem := window.task.message.text() or window.banner.message.text():
        raise SystemExit(problem)
    picture = Image.fromqpixmap(window.grab()).convert("RGB")
    # 256 colours keep the file small. A quarter are greys, so that scans show no bands.
    colours = picture.quantize(192, Image.Quantize.MAXCOVERAGE, kmeans=1).getpalette()
    palette = Image.new("P", (1, 1))
    palette.putpalette([*colours, *(grey for grey in range(0, 256, 4) for _ in "RGB")])
    few_colours = picture.quantize(palette=palette, dither=Image.Dither.NONE)
    few_colours.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def main() -> None:
    gc.disable()  # A worker thread must not collect Qt objects.
    app = QApplication([])
    apply_theme(app)
    with demo("head") as window:
        save(window, "window")
        window.choose_task(priors := window.tasks["Priors"])
        priors.place_button.click()
        save(window, "researcher")
    with demo("followup") as window:
        window.task.step(1)
        window.task.judge("real")
        window.task.step(1)
        save(window, "clinician")
    with demo("phantom") as window:
        save(window, "radiographer")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["MRVIEWER_HOME"] = home  # So that nobody's own preferences or history show.
        main()
