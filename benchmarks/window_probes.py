"""The measurements of window.py that run inside a window. Each prints its answer as JSON."""

import gc
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
from PyQt6.QtCore import QEvent, QObject, Qt, QTimer
from PyQt6.QtWidgets import QApplication

import mrviewer
from benchmarks.window import DATA, SCAN
from mrviewer import Grid, Volume
from tests.gui.monkey import Monkey, wait
from tests.gui.user import User
from tests.scans import affine_for

STEPS = 40
ROUNDS = 200
ACTIONS = 2000


def until(condition: Callable[[], object], timeout: int = 0) -> None:
    while not condition():
        wait(5)


def at_the_window() -> User:
    """The window as the program sets it up."""
    from mrviewer.gui.app import make_window

    window = make_window()
    window.resize(1366, 768)
    window.show()
    window.activateWindow()
    wait(200)
    return User(window, SimpleNamespace(waitUntil=until))


def scrolled() -> Iterator[tuple[str, Volume, Volume]]:
    """Each case's name, scan and overlay."""
    scan = mrviewer.load(SCAN)
    bright = np.clip(scan.data / np.percentile(scan.data, 99), 0, 1).astype(np.float32)
    yield "1 mm", scan, Volume(bright, scan.grid, kind="fraction")
    turned = affine_for(scan.grid.shape, (1, 1, 1), (10, 8, 12))
    turned[:3, 3] += scan.grid.centre
    yield "1 mm, oblique overlay", scan, Volume(bright, Grid(scan.grid.shape, turned), kind="fraction")
    shape = (512, 512, 300)
    picks = [np.arange(size) * old // size for size, old in zip(shape, scan.grid.shape, strict=True)]
    large = Grid(shape, affine_for(shape, (0.4, 0.45, 0.6)))
    data, overlay = (each.T[np.ix_(*picks[::-1])].T for each in (scan.data, bright))
    yield "512×512×300", Volume(data, large), Volume(overlay, large, kind="fraction")


def median_step(step: Callable[[int], object]) -> float:
    """Milliseconds from asking for another slice until it has been painted."""
    times = []
    for number in range(STEPS):
        start = time.perf_counter()
        step(1 if number < STEPS // 2 else -1)
        times.append(time.perf_counter() - start)
        wait(10)
    return 1000 * statistics.median(times)


def scroll() -> dict:
    from mrviewer.gui.background.idle_chores import IdleChores
    from mrviewer.workspace.display import default_display

    user, answers = at_the_window(), {}

    class Watcher(QObject):
        painted = False

        def eventFilter(self, _: QObject, event: QEvent) -> bool:
            self.painted |= event.type() == QEvent.Type.Paint
            return False

    user.axial.viewport().installEventFilter(watcher := Watcher())

    def step(by: int) -> None:
        watcher.painted = False
        user.scroll(user.axial, by)
        while not watcher.painted:  # The window may put painting off for a turn.
            QApplication.processEvents()

    for name, *volumes in scrolled():
        for volume in volumes:
            user.workspace.add(volume, default_display(volume))
        user.wait()
        until(lambda: not user.window.findChild(IdleChores).chores)
        answers[name] = median_step(step)
        user.workspace.remove(user.workspace.layers)
    return answers


def napari_scroll() -> dict:
    """napari cannot slice an oblique layer, and warns that it shows it without its tilt."""
    import napari

    viewer, answers, drawn = napari.Viewer(), {}, []
    viewer.window.resize(1366, 768)
    viewer.window._qt_viewer.canvas._scene_canvas.events.draw.connect(drawn.append, position="last")

    def step(by: int) -> None:
        drawn.clear()
        viewer.dims.set_current_step(0, viewer.dims.current_step[0] + by)
        while not drawn:
            QApplication.processEvents()

    for name, scan, overlay in scrolled():
        viewer.layers.clear()
        placement = (scan.grid.inverse @ overlay.grid.affine)[np.ix_(*[[2, 1, 0, 3]] * 2)]
        viewer.add_image(scan.data.T)
        viewer.add_image(overlay.data.T, affine=placement.round(6), colormap="viridis", opacity=0.8)
        viewer.dims.set_point(0, scan.grid.shape[2] // 2)
        wait(300)
        answers[name] = median_step(step)
    return answers


def start(user: User, command: str, **values: object) -> None:
    panel = user.window.tasks.for_command(command)
    user.window.choose_task(panel)
    user.wait()
    panel.form.fill(values)
    panel.run()


def pauses() -> dict:
    user, answers, beats = at_the_window(), {}, []
    window, folder = user.window, Path(tempfile.mkdtemp(dir=os.environ["MRVIEWER_HOME"]))
    timer = QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(1)

    def phase(name: str, begin: Callable[[], object]) -> None:
        beats[:] = [time.perf_counter()]
        begin()
        until(lambda: not window.demo.running)
        user.wait()
        wait(50)
        answers[name] = 1000 * float(np.diff(beats).max())

    def save(command: str, path: Path) -> None:
        window.commands[command].trigger()
        wait(300)
        phase(command.removesuffix("…"), lambda: user.answer_file_dialog(path))

    def close_all() -> None:
        for outcome in user.workspace.outcomes:
            user.workspace.discard(outcome)
        user.workspace.remove(user.workspace.layers)

    contrasts = [SCAN.with_name(f"{name}.nii.gz") for name in ("T1", "T2", "FLAIR")]
    visits = [DATA / f"ms-followup/patient01/visit{number}_FLAIR.nii.gz" for number in (1, 2)]
    phase("Open three 1 mm scans", lambda: window.files.open(contrasts))
    phase("Tissue", lambda: start(user, "segment"))
    save("Save results…", folder)
    phase("3D view", lambda: window.viewer.choose_layout("surface"))
    window.viewer.choose_layout("three")
    close_all()
    phase("Open two oblique visits", lambda: window.files.open(visits))
    phase("Change", lambda: start(user, "subtract"))
    save("Save workspace as…", folder / "visits")
    close_all()
    phase("The demo's analyses", window.demo.start)
    return answers


def small_scans() -> list[Path]:
    folder = Path(os.environ["MRVIEWER_HOME"], "scans")
    for case in ("followup", "head", "perfusion"):
        mrviewer.save(mrviewer.simulate(case, voxel_size=4), folder / case)
    return sorted(path for path in folder.glob("*/*.nii.gz") if "truth" not in path.name)


def memory() -> dict:
    user, answers = at_the_window(), {}
    scans = [path for path in small_scans() if path.stem in ("flair_before.nii", "flair_after.nii")]
    grid = mrviewer.load(scans[0]).grid
    ball = user.workspace.rois.add(mrviewer.Roi.sphere("Brain", tuple(grid.centre), 55))
    for number in range(1, ROUNDS + 1):
        user.drop(*scans)
        # Finding the brain and aligning would be most of the time, so only some rounds do.
        quick = {"mask": ball if number % 20 else None, "aligned": bool(number % 20)}
        start(user, "subtract" if number % 5 else "segment", **quick)
        user.wait()
        assert user.workspace.outcomes, user.window.task.message.text()
        user.window.viewer.choose_layout(("three", "side", "lightbox", "surface")[number % 4])
        user.wait()
        user.workspace.remove(user.workspace.layers)
        user.wait()
        if number in (20, 50, 100, 150, ROUNDS):
            wait(1500)  # Long enough for the window's own collection.
            volumes = sum(type(each) is Volume for each in gc.get_objects())
            megabytes = psutil.Process().memory_info().rss / 1e6
            answers[number] = (megabytes, len(user.window.findChildren(QObject)), volumes)
    return answers


def random(seed: str = "1") -> dict:
    user, folder = at_the_window(), Path(tempfile.mkdtemp(dir=os.environ["MRVIEWER_HOME"]))
    odd = [*(DATA / "formats/nibabel").glob("example4d.nii.gz"), folder / "missing.nii"]
    monkey = Monkey(user, [*small_scans(), *odd], folder, int(seed))
    monkey.run(ACTIONS)
    return {"faults": monkey.faults, "done": monkey.done}


if __name__ == "__main__":
    app = QApplication(["mrviewer"])
    probes = {probe.__name__: probe for probe in (scroll, napari_scroll, pauses, memory, random)}
    print(json.dumps(probes[sys.argv[1]](*sys.argv[2:])), flush=True)
    os._exit(0)  # Without being asked about unsaved work.
