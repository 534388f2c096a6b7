"""Editors for a tissue model: its table of priors, and the ROIs that seed its tissues."""

from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QComboBox, QWidget

from mrviewer.algorithms.tissue.tissues import HEAD
from mrviewer.analyses.steps.tissue_files import tissue_name
from mrviewer.core.table import Cell, Table
from mrviewer.gui.tables import TableView
from mrviewer.gui.tasks.form import Form
from mrviewer.gui.widgets import Chooser, button, column, label, row, say, tooltip
from mrviewer.workspace.rois import RoiEntry, RoiSet

_SHORT = dict(zip(HEAD.names, ("CSF", "GM", "WM", "Air", "Soft", "Fat"), strict=True))
EDITED_PRIORS = "Edited table"


class PriorsEditor(TableView):
    """The priors in percent. Typing over one also sets its mirror image."""

    changed = pyqtSignal(Table)

    def __init__(self) -> None:
        super().__init__(editable=True)
        self._shown = self.table
        self.header.setSectionResizeMode(self.header.ResizeMode.Stretch)
        self.header.setMinimumSectionSize(self.fontMetrics().horizontalAdvance("00.0000"))
        self.setToolTip(
            tooltip(
                "How common each pure tissue (the diagonal) and each pair is taken to be, in percent."
                " Double-click a number to change it: the maps follow. Only the ratios matter."
            )
        )
        # The table is replaced in answer, which must wait until the cell's editor has closed.
        self.edited.connect(self._mirror, Qt.ConnectionType.QueuedConnection)

    def show_priors(self, priors: Table) -> None:
        names = [_SHORT.get(name, name) for name in priors.columns[1:]]
        # Three figures at most, and no traces, keep the columns narrow.
        rows: tuple[tuple[Cell, ...], ...] = tuple(
            (name, *(round(float(f"{100 * float(cell):.3g}"), 3) for cell in cells[1:]))
            for name, cells in zip(names, priors.rows, strict=True)
        )
        self.show_edited(Table(("Prior %", *names), rows, name=EDITED_PRIORS))

    def show_edited(self, table: Table) -> None:
        self._shown = table
        self.show_table(table)
        self.header.setSectionResizeMode(0, self.header.ResizeMode.ResizeToContents)

    def _mirror(self, table: Table) -> None:
        new, old = (
            np.array([cells[1:] for cells in each.rows], dtype=float) for each in (table, self._shown)
        )
        if new.shape == old.shape:
            both = np.where(old.T != new.T, new.T, new).tolist()
            rows = tuple((cells[0], *numbers) for cells, numbers in zip(table.rows, both, strict=True))
            self.show_edited(Table(table.columns, rows, name=EDITED_PRIORS))
            self.changed.emit(self.table)


class SeedEditor(QWidget):
    """It keeps a form's `seed_rois` and `seed_tissues` in step."""

    seeded = pyqtSignal()

    def __init__(self, form: Form, rois: RoiSet) -> None:
        super().__init__()
        self._form, self._rois = form, rois
        self._seeds: dict[RoiEntry, str] = {}
        self.roi, self.tissue = Chooser(), QComboBox()
        self.tissue.setEditable(True)
        self.tissue.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.tissue.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.tissue.setMinimumContentsLength(5)
        self.tissue.setSizePolicy(self.roi.sizePolicy())
        self.add = button("Use as a seed", self._add)
        self.listed = label(tone="muted", wrap=True)
        self.setToolTip(
            tooltip("Hold a tissue's mean at what an ROI shows. Type a new name to add a tissue.")
        )
        self._choice = QWidget()
        self._choice.setLayout(column(row(self.roi, self.add), row(label("for"), self.tissue)))
        self.setLayout(column(self._choice, self.listed))
        self.offer_tissues(HEAD.names[:3])
        form.changed.connect(self._follow_form)
        self._follow_form()

    def offer_tissues(self, names: Sequence[str]) -> None:
        offered = list(dict.fromkeys([*names, "Lesion"]))
        if offered != [self.tissue.itemText(at) for at in range(self.tissue.count())]:
            typed = self.tissue.currentText() or offered[-1]
            self.tissue.clear()
            self.tissue.addItems(offered)
            self.tissue.setCurrentText(typed)

    def clear(self) -> None:
        self._fill({})

    def release(self, tissue: str) -> None:
        self._fill({entry: name for entry, name in self._seeds.items() if tissue_name(name) != tissue})

    def _add(self) -> None:
        if self.roi.value is not None and (name := self.tissue.currentText().strip()):
            self._fill(self._seeds | {self.roi.value: name})
            self.seeded.emit()

    def _fill(self, seeds: dict[RoiEntry, str]) -> None:
        self._form.fill({"seed_rois": list(seeds), "seed_tissues": tuple(seeds.values())})

    def _follow_form(self) -> None:
        entries, names = self._form.values["seed_rois"], self._form.values["seed_tissues"]
        if names and len(entries) != len(names):  # An ROI was deleted.
            self._fill({entry: self._seeds[entry] for entry in entries if entry in self._seeds})
            return
        self._seeds = dict(zip(entries, names or [entry.title for entry in entries], strict=True))
        offered = self.roi.count()
        self.roi.offer([(entry.title, entry) for entry in self._rois.entries])
        if self._rois.entries and (self.roi.value is None or self.roi.count() > offered):
            self.roi.choose(self._rois.entries[-1])
        self._choice.setVisible(bool(self._rois.entries))
        told = "; ".join(f"{entry.title} seeds {name}" for entry, name in self._seeds.items())
        say(
            self.listed,
            told or ("" if self._rois.entries else "Draw an ROI to seed a tissue or add a new one."),
        )
