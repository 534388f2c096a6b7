"""A request whose inputs are paths, as commands, recipes and Python calls give them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mrviewer.analyses.base import Analysis, Data
from mrviewer.core.task import Task
from mrviewer.io.inputs import load_input

Request = TypeVar("Request", bound=Analysis)


def read_request(
    analysis: type[Request], values: Mapping[str, Any], task: Task, read: Callable[[Any], Data] = load_input
) -> Request:
    """Read the inputs side by side, and validate the whole."""
    values = dict(values)
    for parameter in analysis.parameters():
        if parameter.repeats and (items := parameter.listed(values.get(parameter.name))):
            from mrviewer.io.dicom.repeats import repeats_meant

            values[parameter.name] = [
                scan for item in items for scan in repeats_meant(item, task, may_pair=len(items) == 1)
            ]
    return analysis.build(values, read, task)
