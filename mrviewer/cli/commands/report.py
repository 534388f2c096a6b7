"""Write a workspace, or a folder of results, as a self-contained HTML or PDF report."""

import argparse
from pathlib import Path

from mrviewer.cli import DONE
from mrviewer.cli.console import watched_task


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="WORKSPACE_OR_DIR",
        type=Path,
        help="A .mrviewer file, a folder that a command wrote, or a folder of such folders.",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="A name ending in .html or .pdf."
    )
    parser.add_argument("--title", metavar="TEXT", help="The heading, which may say whose report it is.")
    parser.add_argument(
        "--folder-names", action="store_true", help="Head each result with its folder's name, not its number."
    )


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.report.document import TITLE, write_report

    with watched_task() as task:
        write_report(
            arguments.source,
            arguments.output,
            title=arguments.title or TITLE,
            folder_names=arguments.folder_names,
            task=task,
        )
    print(f"Wrote {arguments.output}")
    return DONE
