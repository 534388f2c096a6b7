"""The command of any analysis, generated from its fields."""

import argparse
from pathlib import Path
from typing import Any

from mrviewer.analyses import declaration
from mrviewer.analyses.base import Parameter
from mrviewer.cli.console import DONE, SOMETHING_FAILED, print_result, watched_task
from mrviewer.core.result import Result
from mrviewer.core.task import Task

_PLACEHOLDERS = {"image": "IMAGE", "region": "MASK", "text": "NAME", "integer": "N", "number": "X"}


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="The folder for the results."
    )


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    for parameter in declaration(command).parameters():
        _add_argument(parser, parameter)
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
        command.add_argument(f"--{parameter.name.replace('_', '-')}", required=parameter.required, **options)


def analyse(arguments: argparse.Namespace, task: Task) -> Result:
    from mrviewer.io.inputs import load_input

    analysis = declaration(arguments.command)
    values = {name: value for name, value in vars(arguments).items() if name in analysis.model_fields}
    return analysis.build(values, load_input, task.stage("Reading", 0, 0.05)).run(
        task.stage("Analysing", 0.05, 0.9)
    )


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.io.results import save

    with watched_task() as task:
        result = analyse(arguments, task)
        save(result, arguments.output, task.stage("Writing", 0.9, 1))
    print_result(result, arguments.output)
    return SOMETHING_FAILED if result.failed else DONE
