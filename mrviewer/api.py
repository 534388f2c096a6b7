"""The Python API: one function for each analysis, made from its declaration."""

import inspect
from collections.abc import Callable
from typing import Any

from mrviewer.analyses import declaration, summary
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.workspace.requests import read_request


def analysis_function(command: str) -> Callable[..., Result]:
    """A function that takes the command's options by name, and each image as a path or a `Volume`."""
    analysis = declaration(command)
    by_position, by_name = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    arguments = [
        inspect.Parameter(parameter.name, by_position)
        if parameter.required
        else inspect.Parameter(parameter.name, by_name, default=parameter.default)
        for parameter in analysis.parameters()
    ]
    signature = inspect.Signature([*arguments, inspect.Parameter("task", by_name, default=None)])

    def run(*args: Any, **kwargs: Any) -> Result:
        values = signature.bind(*args, **kwargs).arguments
        task = values.pop("task", None) or Task()
        return read_request(analysis, values, task).run(task)

    lines = "\n".join(f"{parameter.name}: {parameter.help}" for parameter in analysis.parameters())
    run.__name__ = run.__qualname__ = command.replace("-", "_")
    run.__doc__ = f"{summary(command)}\n\n{lines}\ntask: A Task, to follow progress, cancel, or reuse a fit."
    run.__dict__["__signature__"] = signature
    return run
