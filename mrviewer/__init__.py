"""mrviewer: brain MR with honest probabilities. Research software, not a medical device.

Each analysis is a function here, such as `mrviewer.segment`. Names are imported on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "load": "io.images",
    "load_all": "io.images",
    "save": "io.results.writing",
    "write_report": "report.document",
    "run_batch": "batch.run",
    "QaSite": "workspace.qa_site",
    "Volume": "core.volume",
    "Timing": "core.volume",
    "Grid": "core.grid",
    "Roi": "core.roi",
    "Table": "core.table",
    "Document": "core.table",
    "Result": "core.result",
    "Task": "core.task",
    "InputError": "core.errors",
    "Cancelled": "core.errors",
}


def _analyses() -> list[str]:
    return [command.replace("-", "_") for command in import_module("mrviewer.analyses").COMMANDS]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("mrviewer.core.about").VERSION
    if name in _HOMES:
        return getattr(import_module(f"mrviewer.{_HOMES[name]}"), name)
    if name in _analyses():
        return import_module("mrviewer.api").analysis_function(name.replace("_", "-"))
    raise AttributeError(f"module 'mrviewer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_analyses()]
