"""Does a lasso follow the mouse, and does drawing stay quick and small on a large scan?

Run `xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.lasso`. A frame runs from a mouse event to
the end of the repaint of every view and plot, while the counts and statistics run behind it.
"""

import os
import statistics
import tempfile
import time

import numpy as np
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from mrviewer import Grid, Roi, Task, Volume
from mrviewer.gui.background.idle_chores import IdleChores
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.theme import apply_theme
from mrviewer.gui.window import MainWindow
from mrviewer.workspace.display import default_display
from tests.gui.monkey import wait

LEFT = Qt.MouseButton.LeftButton
FRAME_MS, PAUSE_MS = 33, 50


def settle():
    wait(50)
    while Runner.at_work:
        wait(20)


def window_on(shape, spacing):
    """Two noisy contrasts of three nested tissues, which fill the field of view."""
    window, random = MainWindow(), np.random.default_rng(0)
    window.resize(1366, 768)
    window.show()
    IdleChores(window).chores.clear()  # As in the program, but without warming the analyses up.
    radius = sum(
        np.square(axis, dtype=np.float32) for axis in np.ix_(*(np.linspace(-1, 1, n) for n in shape))
    )
    tissue = (radius > 0.3).astype(np.uint8) + (radius > 0.9)
    for name, means in (("T1", (300, 200, 80)), ("T2", (90, 140, 300))):
        data = np.array(means, np.float32)[tissue] + 15 * random.standard_normal(shape, np.float32)
        volume = Volume(np.asfortranarray(data), Grid(shape, np.diag([spacing] * 3 + [1])), name)
        window.workspace.add(volume, default_display(volume))
    settle()
    return window


def timed(action, *arguments, **options):
    """Wall and UI-thread CPU time in ms."""
    start = np.array([time.perf_counter(), time.thread_time()])
    action(*arguments, **options)
    QApplication.processEvents()
    QApplication.processEvents()
    return 1000 * (np.array([time.perf_counter(), time.thread_time()]) - start)


def drag(widget, pixels, button=LEFT):
    QTest.mouseMove(widget, pixels[0])
    times = [timed(QTest.mousePress, widget, button, pos=pixels[0])]
    for pixel in pixels[1:]:
        time.sleep(0.011)  # A mouse reports about a hundred times a second.
        times.append(timed(QTest.mouseMove, widget, pixel))
    return [*times, timed(QTest.mouseRelease, widget, button, pos=pixels[-1])]


def report(what, times):
    wall, cpu = np.transpose(times)
    print(
        f"  {what:<34} median {statistics.median(wall):5.1f} ms (target {FRAME_MS}),"
        f" worst {wall.max():5.1f} ms (target {PAUSE_MS});"
        f" CPU {statistics.median(cpu):.1f} and {cpu.max():.1f} ms"
    )


def lasso(window):
    plot, rois = window.plots.scattergram.plot, window.workspace.rois
    turn = np.linspace(0, 2 * np.pi, 150)
    points = map(QPointF, 200 + 60 * np.cos(turn), 140 + 40 * np.sin(turn))
    pixels = [plot.getViewBox().mapViewToScene(point).toPoint() for point in points]
    updates = []
    rois.lit_changed.connect(lambda: updates.append(None))
    report("lasso", drag(plot.viewport(), pixels))
    settle()
    start = time.perf_counter()
    count = rois.lit.count(Task())
    whole = 1000 * (time.perf_counter() - start)
    print(f"    {len(updates)} updates for {len(pixels) - 1} moves; {count:,} voxels lit")
    print(f"    testing every voxel, as a mask would need for each move, takes {whole:.0f} ms")
    rois.light(None)


def brush(window, radius_mm, what):
    rois, view, grid = window.workspace.rois, window.viewer.axial, window.workspace.grid
    rois.restore([])
    rois.add(Volume(Roi.sphere("ball", grid.centre, radius_mm).mask(grid), grid))
    settle()
    before, window.settings.tool = rois.history_bytes, "brush"
    times = []
    for stroke in range(6):
        across = view.plane.project(grid.centre) + np.linspace((-40, 7 * stroke), (40, 7 * stroke), 25)
        button = LEFT if stroke % 2 else Qt.MouseButton.RightButton
        across[:, 1] -= 7 * (stroke % 2)
        times += drag(view.viewport(), [view.to_pixel(point).toPoint() for point in across], button)
    report(f"brush, {what}", times)
    settle()
    report("undo", [timed(rois.undo) for _ in range(6)])
    print(f"    {(rois.history_bytes - before) / 6e3:.0f} kB of history a stroke")
    settle()


def main():
    app = QApplication([])
    apply_theme(app)
    for shape, spacing in (((128, 128, 128), 1.5), ((512, 512, 300), 0.5)):
        print(f"{' × '.join(map(str, shape))}: {np.prod(shape) / 1e6:.1f} million voxels")
        window = window_on(shape, spacing)
        lasso(window)
        brush(window, 20, "on a 40 mm lesion")
        brush(window, 80, "on a 160 mm brain mask")
        window.files.workspace_file.close_without_asking()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MRVIEWER_HOME"] = home
        main()
