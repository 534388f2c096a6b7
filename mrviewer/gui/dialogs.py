"""Questions and file dialogs. None of them blocks, and all show users' text as text."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QDialog, QFileDialog, QInputDialog, QMessageBox, QToolButton, QWidget

from mrviewer.gui.icons import icon

OnChosen = Callable[[Path], object]
_Role = QMessageBox.ButtonRole
_Standard = QMessageBox.StandardButton
_ARROWS = {"backButton": "back", "forwardButton": "forward", "toParentButton": "up"}
_MOST_BULLETS = 8


def bullets(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_BULLETS} more"] if len(lines) > _MOST_BULLETS else []
    return "\n".join(f"•  {line}" for line in [*lines[:_MOST_BULLETS], *more])


def file_name(title: str) -> str:
    return re.sub(r"[^\w-]+", "_", title).strip("_")[:60] or "mrviewer"


def show_once(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


class Dialogs:
    folder: ClassVar[Path] = Path()  # Where the next file dialog starts.

    def __init__(self, window: QWidget) -> None:
        self._window = window

    def ask(
        self, title: str, text: str, answers: Mapping[Any, Callable[[], object]], no: str = "Cancel"
    ) -> None:
        """Each answer is a text or a standard button. The first is the default."""
        box = QMessageBox(QMessageBox.Icon.Warning, title, text, _Standard.Cancel, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        buttons = {
            box.addButton(label, _Role.AcceptRole) if isinstance(label, str) else box.addButton(label): act
            for label, act in answers.items()
        }
        box.setDefaultButton(next(iter(buttons)))
        if cancel := box.button(_Standard.Cancel):
            cancel.setText(no)
        box.finished.connect(lambda: [act() for each, act in buttons.items() if each is box.clickedButton()])
        show_once(box)

    def pick(self, title: str, text: str, options: list[str], on_picked: Callable[[int], object]) -> None:
        dialog = QInputDialog(self._window)
        numbered = [f"{number}.  {option}" for number, option in enumerate(options, 1)]
        dialog.setWindowTitle(title)
        dialog.setLabelText(text)
        dialog.setOption(QInputDialog.InputDialogOption.UseListViewForComboBoxItems)
        dialog.setComboBoxItems(numbered)
        dialog.setTextValue(numbered[0])
        dialog.resize(36 * dialog.fontMetrics().height(), 22 * dialog.fontMetrics().height())
        dialog.textValueSelected.connect(lambda chosen: on_picked(numbered.index(chosen)))
        show_once(dialog)

    def open_files(self, title: str, kinds: str, on_chosen: Callable[[list[Path]], object]) -> None:
        dialog = self._dialog(title, kinds, QFileDialog.FileMode.ExistingFiles)
        dialog.filesSelected.connect(lambda names: on_chosen(list(map(Path, names))))
        show_once(dialog)

    def open_file(self, title: str, kinds: str, on_chosen: OnChosen) -> None:
        self._choose(self._dialog(title, kinds, QFileDialog.FileMode.ExistingFile), on_chosen)

    def open_folder(self, title: str, on_chosen: OnChosen) -> None:
        self._choose(self._dialog(title, "", QFileDialog.FileMode.Directory), on_chosen)

    def save_file(self, title: str, name: str, kinds: Mapping[str, str], on_chosen: OnChosen) -> None:
        """`kinds` gives each filter the ending that a bare name takes."""
        dialog = self._dialog(title, ";;".join(kinds), QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(next(iter(kinds.values())))
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
        dialog.selectFile(f"{file_name(name)}.{dialog.defaultSuffix()}")
        self._choose(dialog, on_chosen)

    def _choose(self, dialog: QFileDialog, on_chosen: OnChosen) -> None:
        def chosen(name: str) -> None:
            Dialogs.folder = Path(name).parent
            on_chosen(Path(name))

        dialog.fileSelected.connect(chosen)
        show_once(dialog)

    def _dialog(self, title: str, kinds: str, mode: QFileDialog.FileMode) -> QFileDialog:
        dialog = QFileDialog(self._window, title, str(self.folder.absolute()), kinds)
        dialog.setFileMode(mode)
        # Where the desktop has no file dialog, Qt's own has arrows that are black whatever the theme.
        for button in dialog.findChildren(QToolButton):
            if button.objectName() in _ARROWS:
                button.setIcon(icon(_ARROWS[button.objectName()]))
        return dialog
