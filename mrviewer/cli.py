"""The command line, generated from the analyses."""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from mrviewer.analyses import COMMANDS, declaration
from mrviewer.analyses.base import Parameter
from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.workspace.demo import CASES, run_demo

_BAD_INPUT = 2
_INTERRUPTED = 130
_PLACEHOLDERS = {"image": "IMAGE", "region": "MASK", "integer": "N", "number": "X"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # nibabel logs header repairs, and its own account of errors that get one message here.
    logging.getLogger("nibabel.global").disabled = True
    try:
        if not arguments or not (arguments[0] in (*COMMANDS, "demo") or arguments[0].startswith("-")):
            return _open_window([Path(argument) for argument in arguments], None)
        values = vars(_parser(arguments[0]).parse_args(arguments))
        command, folder = values.pop("command"), values.pop("output")
        if command != "demo":
            _analyse(command, values, folder)
        elif folder is not None:
            _write_demo(values["case"], folder)
        else:
            return _open_window([], values["case"])
    except InputError as error:
        print(f"mrviewer: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _parser(first: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mrviewer",
        usage="mrviewer [SCAN ...]        open the window\n       mrviewer COMMAND ...",
        description=f"View and analyse brain MR. {DISCLAIMER}",
    )
    parser.add_argument("--version", action="version", version=f"mrviewer {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="mrviewer", required=True)
    demo = commands.add_parser("demo", help="Open a simulated head and analyse it.")
    demo.add_argument(
        "case", nargs="?", choices=CASES, default="all", help="Which part to run (default: all)."
    )
    demo.add_argument("-o", "--output", metavar="DIR", type=Path, help="Write here, and open no window.")
    for name in [first] if first in COMMANDS else COMMANDS:
        analysis = declaration(name)
        summary = analysis.summary()
        command = commands.add_parser(
            name, help=summary.replace("%", "%%"), description=summary, epilog=DISCLAIMER, allow_abbrev=False
        )
        for parameter in analysis.parameters():
            _add_argument(command, parameter)
        command.add_argument(
            "-o", "--output", metavar="DIR", type=Path, required=True, help="The folder for the results."
        )
    return parser


def _add_argument(command: argparse.ArgumentParser, parameter: Parameter) -> None:
    # Only what the user typed is passed on, so that defaults live in the declaration alone.
    options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": parameter.help.replace("%", "%%")}
    if parameter.role == "flag":
        options["action"] = argparse.BooleanOptionalAction if parameter.default else "store_true"
    else:
        options |= {"metavar": _PLACEHOLDERS.get(parameter.role), "choices": parameter.choices or None}
        if parameter.default is not None:
            options["help"] += f" Default: {parameter.default}."
    if parameter.many:
        options |= {"nargs": "+", "action": "extend"}
    if parameter.positional:
        options["metavar"] = None if parameter.choices else parameter.name.upper()
        command.add_argument(parameter.name, **options)
    else:
        command.add_argument(f"--{parameter.name.replace('_', '-')}", required=parameter.required, **options)


def _open_window(paths: list[Path], demo: str | None) -> int:
    from mrviewer.gui.app import launch

    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or command. See 'mrviewer --help'.")
    return launch(paths, demo)


def _analyse(command: str, values: dict[str, Any], folder: Path) -> None:
    from mrviewer.io.images import load
    from mrviewer.io.results import save

    with _watched_task() as task:
        analysis = declaration(command).build(values, load, task.stage("Reading", 0, 0.05))
        result = analysis.run(task.stage("Analysing", 0.05, 0.9))
        save(result, folder, task.stage("Writing", 0.9, 1))
    _print_result(result, folder)


def _write_demo(case: str, folder: Path) -> None:
    from mrviewer.io.results import save

    with _watched_task() as task:
        for name, result in run_demo(case, task):
            save(result, folder / name)
            _print_result(result, folder / name)


@contextmanager
def _watched_task() -> Iterator[Task]:
    """A task whose progress shows on a terminal, and nowhere if the output is redirected."""
    if not sys.stderr.isatty():
        yield Task()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        bar = progress.add_task("Starting", total=1)
        yield Task(on_progress=lambda done, label: progress.update(bar, completed=done, description=label))


def _print_result(result: Result, folder: Path) -> None:
    print(f"Wrote {folder}")
    for measure in result.measures.values():
        print(f"  {measure.label}: {measure.text}")
    for note in result.notes:
        print(f"  {note}")
    for warning in result.warnings:
        print(f"  Warning: {warning}", file=sys.stderr)
