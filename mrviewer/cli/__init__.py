"""The command line: the window, a command for each analysis, and those in `commands`."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn, cast

from mrviewer.analyses import COMMANDS, summary
from mrviewer.cli import commands
from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.plugins import first_line, member, member_names, unimported

DONE, BAD_INPUT, SOMETHING_FAILED, INTERRUPTED = 0, 2, 3, 130
_OTHERS = member_names(commands.__name__)
_ALL = sorted({*COMMANDS, *_OTHERS})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # nibabel logs header repairs, and its own account of errors that get one message here.
    logging.getLogger("nibabel.global").disabled = True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has × and °.
    try:
        if not words or not (words[0] in _ALL or words[0].startswith("-")):
            return open_window([Path(word) for word in words], None)
        arguments = _parser(words[0]).parse_args(words)
        _import_nibabel_alone()
        return arguments.run(arguments)
    except InputError as error:
        print(f"mrviewer: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As in `mrviewer info scans | head`.
        sys.stdout = None
        return DONE


def _parser(first: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mrviewer",
        usage="mrviewer [PATH ...]        open the window\n       mrviewer COMMAND ...",
        description=f"View and analyse brain MR. {DISCLAIMER}",
    )
    parser.add_argument("--version", action="version", version=f"mrviewer {VERSION}")
    parsers = parser.add_subparsers(dest="command", metavar="COMMAND", prog="mrviewer", required=True)
    for name in [first] if first in _ALL else _ALL:
        about = first_line(unimported(commands.__name__, name)) if name in _OTHERS else summary(name)
        command = parsers.add_parser(
            name, help=about.replace("%", "%%"), description=about, epilog=DISCLAIMER, allow_abbrev=False
        )
        if name == first:
            _configure(command, name)
    return parser


def _configure(parser: argparse.ArgumentParser, name: str) -> None:
    if name in _OTHERS:
        module = member(commands.__name__, name)
        module.configure(parser)
        parser.set_defaults(run=module.run)
    else:
        from mrviewer.cli import analysis

        analysis.configure(parser, name)
        parser.set_defaults(run=analysis.run)


def _import_nibabel_alone() -> None:
    """It would bring pydicom, which takes twice as long to load, for a header extension that is not used."""
    if "pydicom" not in sys.modules:
        sys.modules["pydicom"] = cast(ModuleType, None)  # Python's mark for a module that is absent.
        import_module("nibabel")
        del sys.modules["pydicom"]


def open_window(paths: list[Path], demo: str | None) -> int:
    _import_nibabel_alone()
    from mrviewer.gui.app import launch
    from mrviewer.io.addresses import split_address

    for path in paths:
        if not split_address(str(path))[0].exists():
            raise InputError(f"{path}: there is no such file or command. See 'mrviewer --help'.")
    return launch(paths, demo)
