"""Taking what was done in the window further: as a command, as Python, or over a whole cohort."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from PyQt6.QtCore import QObject
from PyQt6.QtWidgets import QApplication

from mrviewer.core.step import Step
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.dialogs import Dialogs
from mrviewer.workspace.layers import Outcome

if TYPE_CHECKING:
    from mrviewer.gui.window import MainWindow

_RECIPES = "Recipes (*.toml)"
_COHORTS = "Cohort tables (*.csv *.tsv *.xlsx *.txt)"


def _export(steps: list[Step], path: Path, task: Task) -> str:
    from mrviewer.batch.export import export_recipe

    columns = export_recipe(steps, path, task.stage("Saving", 0, 1))
    return f"Saved {path.name}. Its cohort table needs the columns {', '.join(columns)}."


def _run(recipe: Path, cohort: Path, folder: Path, task: Task) -> str:
    from mrviewer.batch.run import run_batch
    from mrviewer.batch.summary import tally

    outcome = tally(run_batch(cohort, recipe, folder, task=task))
    return f"The batch has ended: {outcome}. See overview.html and summary.csv in {folder}."


class Batches(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self._dialogs = Dialogs(window)
        self.runner = Runner(self, keep_all=True)
        window.watch(self.runner)

    def _steps(self, outcomes: list[Outcome]) -> list[Step]:
        from mrviewer.batch.record import recorded_steps

        if not outcomes:
            self._window.banner.tell("Run a task first. There is nothing to repeat yet.")
        return recorded_steps(self._window.workspace, outcomes)

    def copy(self, form: Literal["commands", "Python"]) -> None:
        from mrviewer.batch.scripts import as_commands, as_python

        outcome, clipboard = self._window.task.outcome, QApplication.clipboard()
        if (steps := self._steps([outcome] if outcome else [])) and clipboard is not None:
            clipboard.setText((as_python if form == "Python" else as_commands)(steps))
            self._window.status.notify(f"Copied as {form}")

    def export(self) -> None:
        if steps := self._steps(self._window.workspace.outcomes):
            self._dialogs.save_file(
                "Export a recipe", "recipe", {_RECIPES: "toml"}, partial(self._submit, _export, steps)
            )

    def choose(self) -> None:
        def ask_for_cohort(recipe: Path) -> None:
            self._dialogs.open_file("Choose the cohort table", _COHORTS, partial(ask_for_folder, recipe))

        def ask_for_folder(recipe: Path, cohort: Path) -> None:
            run = partial(self._submit, _run, recipe, cohort)
            self._dialogs.open_folder("Choose a folder for the results", run)

        self._dialogs.open_file("Choose the recipe", _RECIPES, ask_for_cohort)

    def _submit(self, work: Callable[..., str], *arguments: object) -> None:
        self.runner.submit(partial(work, *arguments), self._window.banner.tell)
