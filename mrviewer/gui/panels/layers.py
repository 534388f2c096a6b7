"""The list of layers: opened images first, then each result's maps under its title."""

from PyQt6.QtCore import QPoint, QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QKeyEvent
from PyQt6.QtWidgets import QLineEdit, QMenu, QTreeWidget, QTreeWidgetItem

from mrviewer.gui import theme
from mrviewer.gui.widgets import tick, tooltip
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace

_Subject = Layer | Outcome
_ROWS_WORTH_SEARCHING = 12


def _describe(layer: Layer) -> str:
    volume = layer.volume
    size, spacing = "×".join(map(str, volume.data.shape)), "×".join(f"{mm:.3g}" for mm in volume.grid.spacing)
    notes = "".join(f" Note: {warning}" for warning in volume.warnings)
    return f"{layer.title}: {size} voxels of {spacing} mm.{notes}"


class LayerList(QTreeWidget):
    save_requested = pyqtSignal(Layer)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.rows: dict[_Subject, QTreeWidgetItem] = {}
        self.search = QLineEdit()
        self.search.setPlaceholderText("Find…")
        self.search.setClearButtonEnabled(True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.hide()
        self.search.textChanged.connect(self._filter)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(12)
        self.setExpandsOnDoubleClick(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._open_menu)
        self.itemChanged.connect(self._on_ticked)
        self.itemClicked.connect(self._on_clicked)
        self._ticked = False
        workspace.layers_changed.connect(self._rebuild)
        workspace.display_changed.connect(self._restyle)
        workspace.rois.changed.connect(self._restyle)
        workspace.selection_changed.connect(self._show_selection)

    def _subject(self, item: QTreeWidgetItem | None) -> _Subject | None:
        return next((subject for subject, row in self.rows.items() if row is item), None)

    def _rebuild(self) -> None:
        workspace = self._workspace
        order: list[_Subject] = [layer for layer in workspace.layers if not layer.group]
        for outcome in workspace.outcomes:
            order += [outcome, *outcome.layers.values()]
        if order != list(self.rows):
            opened = {subject for subject, row in self.rows.items() if row.isExpanded()}
            with QSignalBlocker(self):
                self.clear()
                self.rows = {}
                group = None
                for subject in order:
                    if isinstance(subject, Outcome):
                        group = self.rows[subject] = QTreeWidgetItem(self)
                        group.setFlags(Qt.ItemFlag.ItemIsEnabled)
                        group.setExpanded(subject in opened)
                    else:
                        self.rows[subject] = QTreeWidgetItem(group or self)
                        self.rows[subject].setToolTip(0, tooltip(_describe(subject)))
            self.search.setVisible(len(order) > _ROWS_WORTH_SEARCHING or bool(self.search.text()))
            if self.search.text():
                self._filter()
            self._show_selection()
        self._restyle()

    def _filter(self) -> None:
        """Keep the rows that have every word typed, in their own name or their result's."""
        words = self.search.text().casefold().split()
        found = {s for s in self.rows if all(word in s.title.casefold() for word in words)}
        for subject, row in self.rows.items():
            inside = isinstance(subject, Outcome) and not found.isdisjoint(subject.layers.values())
            row.setHidden(not (inside or subject in found))
            row.setExpanded(inside and bool(words))
        if not words:
            self._show_selection()

    def _restyle(self) -> None:
        with QSignalBlocker(self):
            for subject, row in self.rows.items():
                if isinstance(subject, Layer):
                    row.setText(0, subject.name)
                    row.setCheckState(0, tick(subject.display.visible))
                    continue
                stale = self._workspace.is_stale(subject)
                row.setText(0, f"Stale: {subject.title}" if stale else subject.title)
                row.setToolTip(
                    0, tooltip(subject.title + (". An input has changed or been closed." if stale else ""))
                )
                font = row.font(0)
                font.setBold(any(layer.display.visible for layer in subject.layers.values()))
                row.setFont(0, font)  # Even when it is folded, it says whose maps are on show.
                row.setForeground(0, QColor(theme.WARNING if stale else theme.ACCENT))

    def _show_selection(self) -> None:
        selected = self._workspace.selected
        if selected is not None and (row := self.rows.get(selected)):
            if (group := row.parent()) and not group.isExpanded():
                self.collapseAll()  # A task has brought its result forward, so the others make room.
            with QSignalBlocker(self):
                self.setCurrentItem(row)
            self.scrollToItem(row)

    def _on_ticked(self, item: QTreeWidgetItem) -> None:
        if isinstance(layer := self._subject(item), Layer):
            self._ticked = True
            self._workspace.restyle(layer, visible=item.checkState(0) == Qt.CheckState.Checked)

    def _on_clicked(self, item: QTreeWidgetItem | None) -> None:
        """A click on the name shows the layer. One on its box only ticks it."""
        ticked, self._ticked = self._ticked, False
        if isinstance(layer := self._subject(item), Layer):
            (self._workspace.select if ticked else self._workspace.reveal)(layer)
        elif item is not None and item.childCount():
            item.setExpanded(not item.isExpanded())

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        before = self.currentItem()
        super().keyPressEvent(event)
        if self.currentItem() is not before and isinstance(self._subject(self.currentItem()), Layer):
            self._on_clicked(self.currentItem())

    def _close(self, subject: _Subject) -> None:
        if isinstance(subject, Layer):
            self._workspace.remove([subject])
        else:
            self._workspace.discard(subject)

    def _open_menu(self, position: QPoint) -> None:
        subject = self._subject(self.itemAt(position))
        if subject is None:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if isinstance(layer := subject, Layer):
            self._workspace.select(layer)
            menu.addAction(
                "Slice along this layer's planes", lambda: self._workspace.look_along(layer.volume.grid)
            )
            menu.addAction("Bring to front", lambda: self._workspace.bring_to_front(layer))
            menu.addAction("Save as NIfTI…", lambda: self.save_requested.emit(layer))
        menu.addAction("Fold all results", self.collapseAll)
        menu.addAction("Close", lambda: self._close(subject))
        menu.popup(self.mapToGlobal(position))
