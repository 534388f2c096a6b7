"""A whole batch, from its two files to its summary."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mrviewer.batch.cohort import read_cohort
from mrviewer.batch.recipe import read_recipe
from mrviewer.batch.subject import Report
from mrviewer.batch.summary import overview_page, summary_table, tally
from mrviewer.batch.workers import on_cluster, on_this_machine
from mrviewer.core.errors import InputError
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.io.formats.tables import write_csv
from mrviewer.io.staging import text_writer, write_together

_Path = str | os.PathLike[str]


def run_batch(
    cohort: _Path,
    recipe: _Path,
    output: _Path,
    *,
    scheduler: str | None = None,
    keep_identifiers: bool = False,
    task: Task | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> Table:
    """Run a recipe on each row of a table, or each session of a BIDS folder, and give the summary.

    `tell` hears of each problem as soon as it is known.
    """
    task, table, folder = task or Task(), Path(cohort).expanduser(), Path(output).expanduser().absolute()
    steps = read_recipe(Path(recipe).expanduser())
    found = read_cohort(table, steps, folder, keep_identifiers=keep_identifiers)
    reports = {job.subject: Report({}, job.problem) for job in found.jobs if job.problem}
    if len(reports) == len(found.jobs):
        first = found.jobs[0]
        raise InputError(f"{table}: no subject can be run. For {first.subject}, {first.problem}")
    for subject, report in reports.items():
        tell(f"{subject} cannot be run. {report.reason}")
    if found.withheld:
        tell(f"Left out of the summary, as they may identify people: {', '.join(found.withheld)}.")
    if (folder / "summary.csv").resolve() == table.resolve():
        raise InputError(f"{table}: this input would be overwritten. Save somewhere else.")

    jobs = [job for job in found.jobs if not job.problem]
    task.stage(f"0 of {len(found.jobs)} subjects", 0, 1)
    for job, report in on_cluster(jobs, scheduler, task) if scheduler else on_this_machine(jobs, task):
        reports[job.subject] = report
        if report.reason:
            tell(f"{job.subject} failed. {report.reason}")
        task.stage(f"{len(reports)} of {len(found.jobs)} subjects", len(reports) / len(found.jobs), 1)
    if kept := sum(not reports[job.subject].worked and not reports[job.subject].reason for job in jobs):
        tell(f"Already done, and kept as they were: {kept} of {len(found.jobs)}.")

    in_order = [reports[job.subject] for job in found.jobs]
    summary = summary_table(found, in_order)
    page = text_writer(overview_page(found, in_order, tally(summary)))
    write_together(folder, {"summary.csv": partial(write_csv, summary), "overview.html": page}, (), Task())
    return summary
