"""A seeded random user. It finds the menus and controls in the window, so it covers new ones unasked."""

import random
import sys
import traceback
from collections import Counter
from pathlib import Path

from PyQt6.QtCore import QEvent, QEventLoop, QPoint, Qt, QTimer
from PyQt6.QtGui import QContextMenuEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QGraphicsView,
    QLineEdit,
    QMenu,
    QTabBar,
    QWidget,
)

from mrviewer.gui.background.jobs import Runner
from tests.gui.user import LEFT, NO_KEYS

Key, Keys, Button = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton
CONTROLS = (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QTabBar,
)
TYPED = ("0", "1", "-3", "0.5", "0,05", "40", "1e30", "1e-30", "nan", "", "<b>x</b>")
MODIFIERS = (*[NO_KEYS] * 6, Keys.ShiftModifier, Keys.ControlModifier, Keys.AltModifier)
# These end the run, or change the computer and not the window.
NEVER = ("Quit", "Add to the applications menu")
MOST_SCANS = 7


def wait(milliseconds):
    """`QTest.qWait` holds the GIL, and would starve the jobs."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


class Monkey:
    """It opens `files`, and saves only under `folder`. `faults` counts each exception that escapes."""

    def __init__(self, user, files: list[Path], folder: Path, seed: int, *, avoid: tuple[str, ...] = ()):
        self.user, self.window, self.files, self.folder = user, user.window, files, folder
        self.random = random.Random(seed)
        self.avoid = (*NEVER, *avoid)
        self.faults: Counter[str] = Counter()
        self.done: Counter[str] = Counter()
        self.listen(self.window)
        self.window.tasks.built.connect(lambda panel: self.listen(panel))

    def listen(self, part):
        for runner in part.findChildren(Runner):
            runner.failed.connect(
                lambda reason: "went wrong inside" in reason and self.faults.update([reason])
            )

    def run(self, count: int) -> None:
        odds = {
            self.open: 2,
            self.command: 22,
            self.run_task: 5,
            self.drag: 18,
            self.scroll: 6,
            self.key: 4,
            self.plot: 6,
            self.control: 26,
            self.pause: 2,
        }
        hook = sys.excepthook
        sys.excepthook = lambda *error: self.faults.update(["".join(traceback.format_exception(*error))])
        try:
            for _ in range(count):
                (action,) = self.random.choices(list(odds), list(odds.values()))
                if not self.user.workspace.layers and self.random.random() < 0.5:
                    action = self.open
                self.done.update([action.__name__])
                if any(panel.runner.busy for panel in self.window.tasks.panels.values()):
                    self.done.update(["with an analysis in flight"])
                action()
                wait(1)
                self.answer()
        finally:
            sys.excepthook = hook

    def usable(self, parent, kinds):
        return [each for each in parent.findChildren(kinds) if each.isVisible() and each.isEnabled()]

    def allowed(self, text):
        return not any(word.lower() in text.lower() for word in self.avoid)

    def point(self, widget):
        return QPoint(*(self.random.randrange(max(side, 1)) for side in (widget.width(), widget.height())))

    def open(self):
        if len(scans := self.user.workspace.scans) >= MOST_SCANS:
            self.user.workspace.remove(self.random.sample(scans, 3))
        first = self.random.randrange(len(self.files))
        self.window.files.open(self.files[first : first + self.random.choice([1, 2, 2])])
        wait(20)

    def command(self):
        texts = [text for text, action in self.window.commands.items() if action.isEnabled()]
        self.window.commands[self.random.choice([*filter(self.allowed, texts)])].trigger()

    def run_task(self):
        if self.random.random() < 0.7:
            self.window.choose_task(self.window.tasks[self.random.choice([*self.window.tasks.catalogue])])
        self.window.task.run_button.click()
        self.pause()

    def pause(self):
        """Often for long enough to see a result."""
        wait(10)
        for _ in range(self.random.choice([1, 10, 100])):
            if self.window.task.runner.busy:
                wait(30)

    def gesture(self, widget: QWidget):
        button = self.random.choice([*[LEFT] * 5, Button.RightButton, Button.MiddleButton])
        keys = self.random.choice(MODIFIERS)
        if self.random.random() < 0.1:
            QTest.mouseDClick(widget, LEFT, pos=self.point(widget))
            return
        where = self.point(widget)
        QTest.mousePress(widget, button, keys, where)
        for _ in range(self.random.choice([0, 2, 4])):
            where = self.point(widget)
            wait(11)  # pyqtgraph drops moves that come faster than a hand makes them.
            QTest.mouseMove(widget, where)
        if self.random.random() < 0.1:
            self.command()  # A key pressed in the middle of a drag.
        QTest.mouseRelease(widget, button, keys, where)

    def views(self):
        return [view for view in self.window.viewer.all_views if view.isVisible()]

    def drag(self):
        surface = self.window.viewer.planes.surface
        if targets := [view.viewport() for view in self.views()] + [surface] * surface.isVisible():
            self.gesture(self.random.choice(targets))

    def scroll(self):
        if views := self.views():
            notches, keys = self.random.choice([-7, -1, 1, 4]), self.random.choice(MODIFIERS)
            self.user.scroll(self.random.choice(views), notches, keys)

    def key(self):
        if views := self.views():
            keys = (Key.Key_Left, Key.Key_Up, Key.Key_PageUp, Key.Key_PageDown, Key.Key_Return)
            QTest.keyClick(self.random.choice(views), self.random.choice(keys))

    def plot(self):
        if plots := self.usable(self.window, QGraphicsView):
            self.gesture(self.random.choice(plots).viewport())

    def control(self, parent=None):
        controls = self.usable(parent or self.window.centralWidget(), CONTROLS)
        # Lists are few among the buttons, but are where users spend their clicks.
        controls += [each for each in controls if isinstance(each, QAbstractItemView)] * 3
        match widget := self.random.choice(controls or [None]):
            case QAbstractButton() if menu := getattr(widget, "menu", lambda: None)():
                self.pick(menu)
            case QAbstractButton() if self.allowed(widget.text()):
                widget.click()
            case QComboBox() if widget.count():
                widget.setCurrentIndex(self.random.randrange(widget.count()))
                widget.activated.emit(widget.currentIndex())
            case QAbstractSpinBox():
                widget.stepBy(self.random.choice([-50, -1, 1, 5]))
            case QLineEdit():
                self.user.type_into(widget, self.random.choice(TYPED))
            case QAbstractSlider():
                widget.setValue(self.random.randint(widget.minimum(), widget.maximum()))
            case QTabBar():
                QTest.mouseClick(widget, LEFT, pos=self.point(widget))
            case QAbstractItemView():
                where = self.point(widget.viewport())
                where.setY(where.y() // self.random.choice([1, 3]))
                if self.random.random() < 0.2:
                    event = QContextMenuEvent(
                        QContextMenuEvent.Reason.Mouse, where, widget.mapToGlobal(where)
                    )
                    QApplication.sendEvent(widget.viewport(), event)
                else:
                    QTest.mouseClick(widget.viewport(), LEFT, pos=where)

    def pick(self, menu: QMenu):
        menu.aboutToShow.emit()
        if actions := [a for a in menu.actions() if a.isEnabled() and a.text() and self.allowed(a.text())]:
            action = self.random.choice(actions)
            self.pick(action.menu()) if action.menu() else action.trigger()

    def answer(self):
        """Deal with whatever has popped up."""
        if popup := QApplication.activePopupWidget():
            if isinstance(popup, QMenu):
                self.pick(popup)
            popup.close()
        for dialog in self.usable(self.window, QDialog):
            if not dialog.isVisible():
                continue
            if isinstance(dialog, QFileDialog):
                self.choose_file(dialog)
            else:
                for _ in range(3):
                    self.control(dialog)
            if dialog.isVisible():
                dialog.reject()

    def choose_file(self, dialog: QFileDialog):
        if self.random.random() < 0.3:
            return
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            offered = Path(next(iter(dialog.selectedFiles()), "")).name
            path = self.folder / f"{self.done.total()}_{offered}"
        elif dialog.fileMode() == QFileDialog.FileMode.Directory:
            path = self.folder / str(self.done.total())
            path.mkdir(exist_ok=True)
        else:
            path = self.random.choice(self.files + sorted(filter(Path.is_file, self.folder.iterdir())))
        dialog.findChild(QAbstractItemView, "listView").clearSelection()  # It would win over the name.
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
