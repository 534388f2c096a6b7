"""Open a simulated case and analyse it."""

import argparse
from pathlib import Path

from mrviewer.cli import DONE, open_window
from mrviewer.cli.console import print_result, watched_task
from mrviewer.workspace.demo import CASES, DEFAULT, run_demo


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "case", nargs="?", choices=CASES, default=DEFAULT, help="The default runs the paper's four analyses."
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, help="Write here, and open no window.")


def run(arguments: argparse.Namespace) -> int:
    if arguments.output is None:
        return open_window([], arguments.case)
    from mrviewer.io.results.writing import save

    with watched_task() as task:
        for name, result in run_demo(arguments.case, task):
            save(result, arguments.output / name)
            print_result(result, arguments.output / name)
    return DONE
