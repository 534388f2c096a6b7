"""What commands show on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mrviewer.core.result import Result
from mrviewer.core.task import Task


@contextmanager
def watched_task() -> Iterator[Task]:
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


def print_result(result: Result, folder: Path) -> None:
    print(f"Wrote {folder}")
    for measure in result.measures.values():
        print(f"  {measure.label}: {measure.text}")
    for note in result.notes:
        print(f"  {note}")
    print_warnings(result.warnings)


def print_warnings(warnings: Iterable[object]) -> None:
    for warning in warnings:
        print(f"  Warning: {warning}", file=sys.stderr)
