"""The demo in the window: each part's scans open, then its analyses run in their own panels."""

from collections import deque
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from mrviewer.analyses.base import Data
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task
from mrviewer.gui.background.jobs import Runner
from mrviewer.gui.tasks.pages import TaskPages
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace import demo
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace


def _simulate(part: str, task: Task) -> tuple[Result, dict[str, Display]]:
    result = demo.simulate(part, task)
    return result, {key: default_display(scan) for key, scan in result.maps.items() if scan.kind == "scan"}


class Demo(QObject):
    task_wanted = pyqtSignal(TaskPanel)

    def __init__(self, parent: QObject, workspace: Workspace, tasks: TaskPages) -> None:
        super().__init__(parent)
        self._workspace, self._tasks = workspace, tasks
        self._to_do: deque[str | Step] = deque()
        self._step: Step | None = None
        self._known: dict[str, Layer | Data] = {}
        self.runner = Runner(self)
        self._stop_with(self.runner)
        tasks.built.connect(self._follow)

    def _follow(self, panel: TaskPanel) -> None:
        panel.published.connect(self._on_published)
        self._stop_with(panel.runner)

    def _stop_with(self, runner: Runner) -> None:
        runner.cancelled.connect(self._stop)
        runner.failed.connect(self._stop)

    @property
    def running(self) -> bool:
        return self.runner.busy or self._step is not None

    def start(self, case: str = demo.DEFAULT) -> None:
        if not self.running:
            self._known = {}
            self._to_do = deque()
            for part in demo.parts(case):
                self._to_do.extend([part, *demo.steps(part)])
            self.task_wanted.emit(self._tasks.for_command(demo.shown_command(demo.parts(case)[0])))
            self._advance()

    def _stop(self) -> None:
        self._to_do.clear()
        self._step = None
        self.runner.memo.clear()

    def _advance(self) -> None:
        if not self._to_do:
            self._stop()
            return
        item = self._to_do.popleft()
        if isinstance(item, str):
            self._step = None
            self.runner.submit(partial(_simulate, item), self._open)
            return
        self._step = item
        panel = self._tasks.for_command(item.command)
        panel.form.fill_with(item.values, self._known)
        panel.run()
        if not panel.runner.busy:  # The user closed one of its inputs.
            self._stop()

    def _open(self, simulated: tuple[Result, dict[str, Display]]) -> None:
        result, looks = simulated
        is_first = not self._known
        self._known |= demo.outputs(result)
        with self._workspace.layers_changed.paused(lambda _, last: last):
            self._known |= {
                key: self._workspace.add(result.maps[key], look, show=False) for key, look in looks.items()
            }
        if is_first and looks:
            self._workspace.reveal(self._workspace.layers[-len(looks)])
            self._workspace.move_cursor(demo.VIEWPOINT)
        self._advance()

    def _on_published(self, outcome: Outcome) -> None:
        if self._step is not None and self._step.command == outcome.analysis.command:
            self._known |= demo.outputs(outcome.result, f"{self._step.name}/")
            self._known |= {f"{self._step.name}/{key}": layer for key, layer in outcome.layers.items()}
            self._advance()
