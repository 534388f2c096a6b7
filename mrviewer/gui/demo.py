"""The demo in the window: each part's scans open, then its analyses run in their own panels."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.gui.jobs import Runner
from mrviewer.gui.tasks.panel import TaskPanel
from mrviewer.workspace import demo
from mrviewer.workspace.display import Display, default_display
from mrviewer.workspace.layers import Layer, Outcome
from mrviewer.workspace.model import Workspace


def _simulate(part: str, task: Task) -> dict[str, tuple[Volume, Display]]:
    maps = demo.simulate(part, task).maps
    return {key: (volume, default_display(volume)) for key, volume in maps.items() if volume.kind == "scan"}


class Demo(QObject):
    task_wanted = pyqtSignal(TaskPanel)

    def __init__(self, parent: QObject, workspace: Workspace, panels: Sequence[TaskPanel]) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._panels = {panel.command: panel for panel in panels}
        self._to_do: deque[str | demo.Step] = deque()
        self._step: demo.Step | None = None
        self._layers: dict[str, Layer] = {}
        self.runner = Runner(self)
        for panel in panels:
            panel.published.connect(self._on_published)
        for runner in (self.runner, *(panel.runner for panel in panels)):
            runner.cancelled.connect(self._stop)
            runner.failed.connect(self._stop)

    @property
    def running(self) -> bool:
        return self.runner.busy or self._step is not None

    def start(self, case: str = "all") -> None:
        if not self.running:
            self._layers = {}
            self._to_do = deque()
            for part in demo.parts(case):
                self._to_do.extend([part, *demo.STEPS[part]])
            self.task_wanted.emit(self._panels[demo.STEPS[demo.parts(case)[0]][0].command])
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
        panel = self._panels[item.command]
        panel.form.fill(
            {
                field: self._layers[keys] if isinstance(keys, str) else [self._layers[key] for key in keys]
                for field, keys in item.inputs.items()
            }
        )
        panel.run()
        if not panel.runner.busy:  # The user closed one of its inputs.
            self._stop()

    def _open(self, scans: dict[str, tuple[Volume, Display]]) -> None:
        for key, (volume, display) in scans.items():
            is_first = not self._layers
            self._layers[key] = self._workspace.add(volume, display, show=is_first)
            if is_first:
                self._workspace.move_cursor(demo.VIEWPOINT)
        self._advance()

    def _on_published(self, outcome: Outcome) -> None:
        if self._step is not None and self._step.command == outcome.analysis.command:
            self._layers |= {f"{self._step.name}/{key}": layer for key, layer in outcome.layers.items()}
            self._advance()
