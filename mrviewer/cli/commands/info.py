"""List the series in a DICOM folder or an image file, with their geometry and timing."""

import argparse

from mrviewer.cli import DONE
from mrviewer.cli.console import watched_task


def add_path(parser: argparse.ArgumentParser, about_identifiers: str) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        help="An image, a DICOM folder or a DICOMDIR. FOLDER@7 or FOLDER@flair chooses.",
    )
    parser.add_argument("--identifiers", action="store_true", help=about_identifiers)


def configure(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "Print each DICOM patient's name, ID and birth date.")


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.io.description import describe

    with watched_task() as task:
        text = describe(arguments.path, task, identifiers=arguments.identifiers)
    print(text)
    return DONE
