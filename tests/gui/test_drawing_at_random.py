"""Seeded random drawing on awkward scans, with jobs in flight."""

import numpy as np
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from mrviewer import Grid, Task, Volume
from mrviewer.algorithms.geometry.resample import region_mask
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.menus.commands import TOOLS
from mrviewer.workspace.display import default_display
from tests.scans import affine_for

Key, Keys, Button = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton
COMMANDS = (
    *("New ROI", "Duplicate ROI", "Hide or show ROI", "Delete ROI", "Undo ROI edit", "Redo ROI edit"),
    *("Fill between slices", "Fill holes", "Keep the largest part", "Widen by a voxel", "Shrink by a voxel"),
    *("Make ROIs from the selected layer", "Repeat the last polygon", "Spare other ROIs", "Leave the tool"),
    *("Larger brush", "Smaller brush"),
)


def awkward_scans(random):
    for shape, spacing, degrees, kind, scale in (
        ((30, 26, 8), (1.5, 1.5, 5), (20, -10, 170), "scan", 1e-9),
        ((24, 24, 1), (2, 2, 2), (0, 0, 0), "scan", 1e12),
        ((12, 12, 10, 3), (4, 4, 4), (0, 90, 0), "scan", -300),
        ((20, 20, 20), (2, 2, 2), (0, 0, 0), "p", 1),
        ((9, 9, 9), (5, 5, 5), (0, 0, 45), "scan", 0),
    ):
        data = (scale * random.random(shape)).astype(np.float32)
        data[3, :2], data[5, 5] = np.nan, np.inf
        yield Volume(data, Grid(shape[:3], affine_for(shape[:3], spacing, degrees)), kind, kind)


def test_nothing_raises_and_undo_leads_back_to_nothing(user):
    random, window, workspace = np.random.default_rng(7), user.window, user.workspace
    rois, plots, failures = workspace.rois, window.plots, []
    for volume in awkward_scans(random):
        workspace.add(volume, default_display(volume))
    for runner in window.findChildren(Runner):
        runner.failed.connect(failures.append)

    def any_of(options):
        return options[random.integers(len(options))]

    def drag(widget):
        size, button = (
            np.array([widget.width(), widget.height()]),
            any_of([Button.LeftButton] * 4 + [Button.RightButton]),
        )
        path = [QPoint(*map(int, size * random.normal(0.5, 0.2, 2))) for _ in range(random.integers(1, 5))]
        QTest.mousePress(widget, button, pos=path[0])
        for pixel in path:
            QTest.qWait(11 * (widget.parent() not in window.viewer.all_views))
            QTest.mouseMove(widget, pixel)
            if random.random() < 0.1:
                window.commands[any_of(COMMANDS)].trigger()
        QTest.mouseRelease(widget, button, pos=path[-1])

    def combine():
        other = rois.lit or any_of([entry.roi for entry in rois.entries] or [None])
        if other is not None:
            window.roi_panel.edits.combine(any_of(["union", "intersection", "difference"]), other)

    def enter():
        QTest.keyClick(
            any_of(window.viewer.visible_views), Key.Key_Return, any_of([Keys.NoModifier, Keys.ShiftModifier])
        )

    actions = [
        *[lambda: drag(any_of(window.viewer.visible_views).viewport())] * 7,
        *[lambda: window.commands[any_of(COMMANDS)].trigger()] * 3,
        *[lambda: setattr(window.settings, "tool", any_of(list(TOOLS)))] * 3,
        lambda: drag(any_of([plots.scattergram, plots.histogram]).plot.viewport()),
        lambda: workspace.reveal(any_of(workspace.layers)),
        lambda: plots.scattergram.choose(any_of(workspace.layers), any_of(workspace.layers)),
        lambda: any_of(
            [plots.scattergram.by_column, plots.histogram.logarithmic, window.roi_panel.options.ball]
        ).toggle(),
        lambda: user.scroll(any_of(window.viewer.visible_views), random.integers(-3, 4)),
        lambda: rois.select(any_of(rois.entries or [None])),
        combine,
        enter,
    ]
    for _ in range(200):
        any_of(actions)()
        QApplication.processEvents()
    user.wait()
    assert not [failure for failure in failures if "went wrong" in failure]
    assert any(
        region_mask(entry.roi, workspace.layers[3].volume.grid, Task()).any() for entry in rois.entries
    )
    for _ in range(200):
        rois.undo()
    assert not rois.entries and not rois.rulers
