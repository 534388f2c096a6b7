"""Small widgets that several panels use. All of them show users' text as text, never as markup."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtGui import QPainter, QPaintEvent, QWheelEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

_Item = QWidget | QLayout | None


def tooltip(text: str) -> str:
    return f"<p>{html.escape(text)}</p>" if text else ""


def tick(is_on: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked


def label(text: str = "", tone: str = "", *, wrap: bool = False) -> QLabel:
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setProperty("tone", tone)
    widget.setWordWrap(wrap)
    if wrap:
        # A long path has nowhere to break, and must not widen the panel.
        widget.setMinimumWidth(1)
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def say(widget: QLabel, text: str) -> None:
    """Set a label that takes no room while it has nothing to say."""
    widget.setText(text)
    widget.setVisible(bool(text))


def button(text: str, on_click: Callable[[], object], tone: str = "", *, tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tooltip(tip))
    widget.setProperty("tone", tone)
    widget.clicked.connect(lambda: on_click())
    return widget


def tool_button(text: str, tip: str, tone: str = "") -> QToolButton:
    """A small one, which leaves the keys with the views."""
    widget = QToolButton()
    widget.setText(text)
    widget.setToolTip(tooltip(tip))
    widget.setProperty("tone", tone)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def _filled(layout: QBoxLayout, items: Sequence[_Item], margin: int, gap: int, main: _Item) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(gap)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item, item is main)
        else:
            layout.addWidget(item, item is main)
    return layout


def row(*items: _Item, margin: int = 0, gap: int = 5, main: _Item = None) -> QBoxLayout:
    """Side by side. None is a space that stretches, and the `main` item takes all the room that it can."""
    return _filled(QHBoxLayout(), items, margin, gap, main)


def column(*items: _Item, margin: int = 0, gap: int = 5, main: _Item = None) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, margin, gap, main)


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


class OneLine(QLabel):
    """A label that shortens its text to the room it gets."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Chooser(QComboBox):
    """A choice among Python objects, which survives changes to the list."""

    def __init__(self) -> None:
        super().__init__()
        self._options: list[tuple[str, Any]] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMaxVisibleItems(24)

    @property
    def value(self) -> Any:
        return self._options[self.currentIndex()][1] if self.currentIndex() >= 0 else None

    def choose(self, value: Any) -> None:
        self.setCurrentIndex(next((i for i, (_, option) in enumerate(self._options) if option == value), -1))

    def offer(self, options: Sequence[tuple[str, Any]]) -> None:
        if list(options) == self._options:
            return
        kept = self.value
        with QSignalBlocker(self):
            self.clear()
            self._options = list(options)
            self.addItems([text for text, _ in options])
            self.choose(kept if any(option == kept for _, option in options) else None)
        if view := self.view():
            view.setMinimumWidth(min(view.sizeHintForColumn(0) + 30, 600) if options else 0)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        # Long names differ at their ends, so the middle gives way.
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        room = self.width() - 2 * self.fontMetrics().height()
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideMiddle, room
        )
        with QStylePainter(self) as painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        # Scrolling past a panel must not change its inputs.
        if event:
            event.ignore()


class NumberEdit(QLineEdit):
    """Any number, of any size, with a point or a comma. Other text is put back."""

    entered = pyqtSignal(object)

    def __init__(self, blank: str = "") -> None:
        """If `blank` says what an empty box means, emptying it enters None."""
        super().__init__()
        self._shown = ""
        self.setPlaceholderText(blank)
        self.setMinimumWidth(40)
        self.editingFinished.connect(self._enter)

    def show_number(self, value: float | None) -> None:
        text = "" if value is None else f"{value:.5g}"
        if text != self._shown or not self.isModified():
            self._shown = text
            self.setText(text)
            self.setCursorPosition(0)

    def _enter(self) -> None:
        text = self.text().strip().replace(",", ".")
        if text == self._shown:
            return
        self.setText(self._shown)
        try:
            value = None if not text and self.placeholderText() else float(text)
        except ValueError:
            return
        if value is None or abs(value) < 1e38:
            self.entered.emit(value)


class Banner(QFrame):
    """Errors and warnings that belong to no panel, shown in place until they are dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = label(tone="warning", wrap=True)
        self.setLayout(row(self.message, button("Dismiss", self.dismiss), margin=6, main=self.message))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    def tell(self, text: str) -> None:
        lines = dict.fromkeys([*self.message.text().splitlines(), text])
        self.message.setText("\n".join(list(lines)[-5:]))
        self.show()

    def dismiss(self) -> None:
        self.message.clear()
        self.hide()
