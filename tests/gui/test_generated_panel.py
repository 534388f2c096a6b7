"""A declaration that has no panel of its own still has a place in the window."""

import sys

import numpy as np
import pytest
from PyQt6.QtCore import Qt

from mrviewer import analyses
from tests.scans import write

DECLARATION = '''
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from mrviewer.analyses.base import Analysis, Image
from mrviewer.core.chart import Chart, Series
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table


class CountAbove(Analysis):
    """Count the voxels whose sum is above each level."""

    command = "count-above"

    scans: Annotated[tuple[Image, ...], Field(max_length=2)]
    levels: tuple[float, ...] = (1.0,)

    def compute(self, task):
        total = sum(scan.data for scan in self.scans)
        counts = tuple(float((total > level).sum()) for level in self.levels)
        return Result(
            maps={"sum": replace(self.scans[0], data=total, name="Sum", kind="parameter")},
            measures={"first": Measure("Above the first", counts[0])},
            tables={"counts": Table(("level", "voxels"), tuple(zip(self.levels, counts)))},
            charts={"fall": Chart("The fall", "Level", "Voxels", (Series("", self.levels, counts),))},
        )
'''


@pytest.fixture
def declared(tmp_path, monkeypatch):
    (tmp_path / "count_above.py").write_text(DECLARATION)
    monkeypatch.setattr(analyses, "__path__", [*analyses.__path__, str(tmp_path)])
    for module in ("gui.tasks.catalogue", "workspace.opening"):  # They listed the commands on import.
        monkeypatch.setattr(f"mrviewer.{module}.COMMANDS", (*analyses.COMMANDS, "count-above"))
    yield
    del sys.modules["mrviewer.analyses.count_above"], analyses.count_above


def test_it_has_a_form_maps_measures_charts_and_tables(declared, user, tmp_path):
    ramp = np.arange(1000).reshape(10, 10, 10)
    user.drop(*(write(tmp_path / f"{name}.nii", gain * ramp) for gain, name in enumerate("abc", 1)))
    panel = user.task("Count above")
    scans = panel.form.editors["scans"]
    assert [layer.name for layer in panel.form.values["scans"]] == ["a", "b"]
    assert not scans.add_button.isVisible()
    user.pick(scans.boxes[1], "Leave out")
    user.click(scans.add_button)
    scans.boxes[1].hidePopup()
    user.pick(scans.boxes[1], "c")
    user.type_into(panel.form.editors["levels"].box, "2, 3598")
    user.run("Count above")

    assert [layer.name for layer in user.workspace.drawn()] == ["a", "Sum"]
    assert [part.text() for part in panel.summary.measures[0]] == ["Above the first", "999"]
    figures = user.window.plots.figures
    assert figures.isVisible() and figures.chart.series[0].y == (999, 100)
    user.pick(figures.chooser, "Table: counts")
    assert figures.table_view.isVisible() and not figures.plot.isVisible()
    assert figures.table_view.table.rows == ((2, 999), (3598, 100))

    user.press(Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
    user.answer_file_dialog(tmp_path / "work.mrviewer")
    user.workspace.discard(panel.outcome)
    assert not figures.table_view.isVisible()
    user.drop(tmp_path / "work.mrviewer")
    assert panel.result.measures["first"].value == 999 and not panel.state.isVisible()
