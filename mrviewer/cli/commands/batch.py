"""Run a recipe on every subject of a cohort."""

import argparse
import sys
from pathlib import Path

from mrviewer.cli import DONE, SOMETHING_FAILED
from mrviewer.cli.analysis import add_output
from mrviewer.cli.console import watched_task


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohort", metavar="COHORT", type=Path, help="A table with a row for each subject, or a BIDS folder."
    )
    parser.add_argument(
        "recipe", metavar="RECIPE", type=Path, help="A TOML recipe, as the window's Task menu exports it."
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers see the same paths."
    )
    parser.add_argument(
        "--keep-identifiers",
        action="store_true",
        help="Copy columns such as names and birth dates into the summary.",
    )
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.batch.run import run_batch
    from mrviewer.batch.summary import tally

    with watched_task() as task:
        summary = run_batch(
            arguments.cohort,
            arguments.recipe,
            arguments.output,
            scheduler=arguments.scheduler,
            keep_identifiers=arguments.keep_identifiers,
            task=task,
            tell=lambda text: print(text, file=sys.stderr),
        )
    print(f"Wrote {arguments.output}: {tally(summary)}.")
    return DONE if set(summary.texts("status")) == {"done"} else SOMETHING_FAILED
