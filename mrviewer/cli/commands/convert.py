"""Write each series as NIfTI, with a JSON sidecar."""

import argparse

from mrviewer.cli import DONE
from mrviewer.cli.analysis import add_output
from mrviewer.cli.commands.info import add_path
from mrviewer.cli.console import print_warnings, watched_task


def configure(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "Put the patient's name, ID and birth date in the sidecars of DICOM series.")
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.io.convert import convert

    folder = arguments.output.expanduser()
    with watched_task() as task:
        names, warnings = convert(arguments.path, folder, task, identifiers=arguments.identifiers)
    print(f"Wrote {folder}", *names, sep="\n  ")
    print_warnings(warnings)
    return DONE
