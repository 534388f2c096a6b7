"""The command of any analysis, generated from its fields."""

import argparse
from pathlib import Path
from typing import Any

from mrviewer.analyses import declaration
from mrviewer.analyses.base import Parameter
from mrviewer.cli import DONE, SOMETHING_FAILED
from mrviewer.cli.console import print_result, watched_task
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task

_PLACEHOLDERS = {"image": "IMAGE", "region": "MASK", "text": "NAME", "integer": "N", "number": "X"}
# These take --aligned too, so that a script can pass it to every command.
_PLACED_BY_AFFINES = ("decide", "fuse", "levels", "mask")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="The folder for the results."
    )


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    parameters = declaration(command).parameters()
    for parameter in parameters:
        _add_argument(parser, parameter)
    if command in _PLACED_BY_AFFINES:
        parser.add_argument("--aligned", action="store_true", help="No effect: this registers nothing.")
    add_output(parser)


def _add_argument(command: argparse.ArgumentParser, parameter: Parameter) -> None:
    # Only what the user typed is passed on, so that defaults live in the declaration alone.
    options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": parameter.help.replace("%", "%%")}
    if parameter.role == "flag":
        options["action"] = argparse.BooleanOptionalAction if parameter.default else "store_true"
    else:
        options |= {"metavar": _PLACEHOLDERS.get(parameter.role), "choices": parameter.choices or None}
        if parameter.is_input:
            options |= {
                "metavar": "|".join([*parameter.choices, options["metavar"] or "FILE"]),
                "choices": None,
            }
        if parameter.default not in (None, ()):
            options["help"] += f" Default: {parameter.default}."
    if parameter.many:
        options |= {"nargs": "+", "action": "extend"}
    if parameter.positional:
        options["metavar"] = None if options.get("choices") else parameter.name.upper()
        command.add_argument(parameter.name, **options)
    else:
        command.add_argument(_flag(parameter), required=parameter.required, **options)


def _flag(parameter: Parameter) -> str:
    return f"--{parameter.name.replace('_', '-')}"


def analyse(arguments: argparse.Namespace, task: Task) -> Result:
    from mrviewer.workspace.requests import read_request

    analysis = declaration(arguments.command)
    values = {name: value for name, value in vars(arguments).items() if name in analysis.model_fields}
    try:
        request = read_request(analysis, values, task.stage("Reading", 0, 0.05))
    except InputError as error:
        # A bad value is named by its label in the window, which is not what was typed here.
        label, colon, cause = str(error).partition(":")
        flags = {each.label: _flag(each) for each in analysis.parameters() if not each.positional}
        raise InputError(flags.get(label, label) + colon + cause) from None
    return request.run(task.stage("Analysing", 0.05, 0.9))


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.io.results.writing import save

    with watched_task() as task:
        result = analyse(arguments, task)
        save(result, arguments.output, task.stage("Writing", 0.9, 1))
    print_result(result, arguments.output)
    return SOMETHING_FAILED if result.failed else DONE
