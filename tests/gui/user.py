"""Drives the window with real mouse and key events."""

import numpy as np
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QImage, QWheelEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QFileDialog, QLineEdit

from mrviewer.gui.background.jobs import Runner

LEFT = Qt.MouseButton.LeftButton
NO_KEYS = Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 180_000  # A first run compiles kernels.


class User:
    def __init__(self, window, qtbot):
        self.window, self.workspace, self.qtbot = window, window.workspace, qtbot
        self.axial, self.coronal = window.viewer.axial, window.viewer.coronal

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def wait(self):
        QApplication.processEvents()
        self.wait_until(lambda: not Runner.at_work)
        QApplication.processEvents()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = (Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
        QApplication.sendEvent(self.window, QDragEnterEvent(QPoint(600, 300), *rest))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(600, 300), *rest))
        self.wait()

    def layer(self, name):
        return [layer for layer in self.workspace.layers if layer.name == name][-1]

    def click(self, widget):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT)

    def click_layer(self, layer, *, on_box=False):
        tree = self.window.layer_list
        tree.scrollToItem(tree.rows[layer])
        area = tree.visualItemRect(tree.rows[layer])
        QTest.mouseClick(
            tree.viewport(), LEFT, pos=QPoint(area.left() + (7 if on_box else 50), area.center().y())
        )

    def task(self, title):
        panel, pages = self.window.tasks[title], self.window.tasks
        self.click(self.window.toolbar.widgetForAction(self.window.commands[panel.group]))
        QApplication.processEvents()
        if position := pages.groups[panel.group].index(title):
            QTest.mouseClick(pages.tabs, LEFT, pos=pages.tabs.tabRect(position).center())
            QApplication.processEvents()
        return panel

    def run(self, title):
        panel = self.task(title)
        self.click(panel.run_button)
        self.wait()
        return panel

    def pick(self, chooser, text):
        self.click(chooser)
        view = chooser.view()
        index = chooser.model().index(chooser.findText(text, Qt.MatchFlag.MatchStartsWith), 0)
        assert index.isValid(), text
        view.scrollTo(index)
        where = view.visualRect(index).center()
        QTest.mouseMove(view.viewport(), where + QPoint(1, 0))
        QTest.mouseClick(view.viewport(), LEFT, pos=where)
        self._refocus()

    def type_into(self, box, text):
        QTest.keyClick(box, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClick(box, Qt.Key.Key_Backspace)
        QTest.keyClicks(box, text)
        QTest.keyClick(box, Qt.Key.Key_Return)

    def answer_file_dialog(self, path):
        dialog = next(found for found in self.window.findChildren(QFileDialog) if found.isVisible())
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        dialog.activateWindow()
        name.setFocus()
        self.wait_until(name.hasFocus)
        name.setText(str(path))  # Pasted, since typing opens a list of completions.
        QTest.keyClick(name, Qt.Key.Key_Return)
        self.wait()
        self._refocus()

    def _refocus(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def press(self, key, keys=NO_KEYS):
        self._refocus()  # With no window manager, nothing gives the focus back after a dialog.
        self.axial.setFocus()
        QTest.keyClick(self.axial, key, keys)

    def pixel(self, view, world):
        return view.to_pixel(view.plane.project(world)).toPoint()

    def click_at(self, view, world):
        QTest.mouseClick(view.viewport(), LEFT, pos=self.pixel(view, world))

    def drag(self, view, start, end, button=LEFT, keys=NO_KEYS, steps=4):
        """From one pixel to another, or from one world point to another."""
        start, end = (
            point if isinstance(point, QPoint) else self.pixel(view, point) for point in (start, end)
        )
        QTest.mouseMove(view.viewport(), start)
        QTest.qWait(15)
        QTest.mousePress(view.viewport(), button, keys, start)
        for step in range(1, steps + 1):
            QTest.qWait(15)  # pyqtgraph drops moves that come faster than a hand makes them.
            QTest.mouseMove(view.viewport(), start + (end - start) * (step / steps))
        QTest.mouseRelease(view.viewport(), button, keys, end)

    def drag_threshold(self, value):
        panel = self.window.plots.histogram
        box = panel.plot.getViewBox()
        height = np.mean(box.viewRange()[1])
        ends = (box.mapViewToScene(QPointF(x, height)).toPoint() for x in (panel.line.value(), value))
        self.drag(panel.plot, *ends)

    def scroll(self, view, notches, keys=NO_KEYS, at=None):
        where = QPointF(at or view.rect().center())
        angle = QPoint(0, round(120 * notches))
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(where, where, QPoint(), angle, Qt.MouseButton.NoButton, keys, phase, False)
        QApplication.sendEvent(view.viewport(), event)

    def picture(self, view):
        """What is on the screen, as (row, column, RGB)."""
        image = view.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        return pixels.reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    def colour_at(self, view, world):
        where = self.pixel(view, world)
        return self.picture(view)[where.y(), where.x()]
