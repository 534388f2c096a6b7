"""Recorded steps as commands, or as Python, to paste somewhere else."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from mrviewer.analyses import declaration
from mrviewer.batch.subject import Output
from mrviewer.core.step import Step
from mrviewer.core.table import Document, Named, Table
from mrviewer.core.volume import Volume

_ENDINGS = {Volume: ".nii.gz", Table: ".csv", Document: ".json"}


def _address(item: Volume | Named) -> str:
    if item.source is not None:
        return item.source.address
    return (re.sub(r"\W+", "_", item.name).strip("_") or "input") + _ENDINGS[type(item)]


def _unsaved(steps: Sequence[Step]) -> list[str]:
    data = (item for step in steps for item in step.items() if isinstance(item, Volume | Named))
    names = dict.fromkeys(_address(item) for item in data if not item.source)
    return [f"# First save these from the File menu: {', '.join(names)}"] if names else []


def _word(item: Any) -> str:
    if isinstance(item, Output):
        return f"{item.step}/{item.key}.nii.gz"
    if isinstance(item, Volume | Named):
        return _address(item)
    return json.dumps(item, separators=(",", ":")) if isinstance(item, dict) else str(item)


def as_commands(steps: Sequence[Step]) -> str:
    lines = _unsaved(steps)
    for step in steps:
        first, options = [], []
        for parameter in declaration(step.command).parameters():
            if parameter.name in step.values:
                value, flag = step.values[parameter.name], parameter.name.replace("_", "-")
                words = list(map(_word, parameter.listed(value)))
                if parameter.positional:
                    first += words
                elif parameter.role == "flag":
                    options.append(f"--{flag}" if value else f"--no-{flag}")
                else:
                    options += [f"--{flag}", *words]
        lines.append(shlex.join(["mrviewer", step.command, *first, *options, "-o", step.name]))
    return "\n".join(lines) + "\n"


def _expression(item: Any) -> str:
    if isinstance(item, list):
        return f"[{', '.join(map(_expression, item))}]"
    if isinstance(item, Output):
        return f"{item.step}.maps[{item.key!r}]"
    if isinstance(item, dict):
        return f"mrviewer.Roi({', '.join(f'{name}={value!r}' for name, value in item.items())})"
    return repr(_address(item) if isinstance(item, Volume | Named) else item)


def as_python(steps: Sequence[Step]) -> str:
    lines = [*_unsaved(steps), "import mrviewer", ""]
    for step in steps:
        arguments = "".join(f"    {name}={_expression(value)},\n" for name, value in step.values.items())
        lines.append(f"{step.name} = mrviewer.{step.command.replace('-', '_')}(\n{arguments})")
    return "\n".join([*lines, f"mrviewer.save({steps[-1].name}, {steps[-1].name!r})", ""])
