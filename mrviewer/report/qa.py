"""QA on one page, and a history's trends."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mrviewer.algorithms.geometry.planes import Plane
from mrviewer.algorithms.qa.subject import stack_grid
from mrviewer.analyses.qa import NO_ACCREDITATION, entry_of
from mrviewer.analyses.steps.qa.limits import FAIL, PASS, SiteLimits, overall, site_limits, verdicts
from mrviewer.analyses.steps.qa.trend import notes_table, trend_charts
from mrviewer.core.qa_entry import Entry, as_table, by_trend
from mrviewer.core.result import Result
from mrviewer.core.table import Table
from mrviewer.io.formats.tables import write_csv
from mrviewer.io.results.writing import Saved
from mrviewer.io.staging import write_file
from mrviewer.report.blocks import Block, Figure, Heading, Text
from mrviewer.report.document import write_blocks
from mrviewer.report.pictures import picture
from mrviewer.workspace.display import default_display

_CHARTS_ON_A_PAGE = 4
_EARLIER_NOTES = 5
_LATEST_ENTRIES = 20


def write_qa_page(result: Result, path: str | os.PathLike[str], note: str | None = None) -> None:
    """With no `note`, the one that the history had when the result was made."""
    write_blocks("Scanner QA", _page(Saved.of(result), note), path, one_page=True)


def _page(saved: Saved, note: str | None) -> Iterator[Block]:
    result, entry = saved.result, entry_of(saved.result)
    found = verdicts(result.tables["qa"])
    status, sentence = overall(found)
    when = entry.time[:16].replace("T", " ")
    yield Heading(" · ".join(filter(None, [entry.setup.title, when])), 2)
    yield Text(sentence, "good" if status == PASS else "error" if status == FAIL else "warning")
    if note := entry.note if note is None else note:
        yield Text(f"Note: {note}")
    yield from (Text(warning, "warning") for warning in result.warnings)
    rows = (
        (
            each.quantity.heading,
            each.value,
            each.status,
            each.limits.text,
            "" if each.status == PASS and each.key != "snr" else each.reason,
        )
        for each in found
        if each.limits.text
    )
    yield Table(("Measure", "Value", "Status", "Limits", "Reason"), tuple(rows))
    others = (result.measures[each.key] for each in found if each.is_only_informative)
    yield Text(f"With no limit: {'; '.join(f'{each.label} {each.text}' for each in others)}.", "muted")
    if (changed := result.tables.get("protocol")) and changed.rows:
        yield changed
    yield from list(result.charts.values())[:_CHARTS_ON_A_PAGE]
    yield _figure(saved)
    if trend := result.tables.get("trend"):
        noted = tuple(row for row in trend.rows if row[-1] and row[0] != when)
        if noted:
            yield replace(trend, rows=noted[-_EARLIER_NOTES:])
    yield Text(" ".join(result.notes[1:]), "muted")


def _figure(saved: Saved) -> Figure:
    """Each map over the whole of the slice that was measured, air and all."""
    scan, labels = saved.result.inputs["scans"][0], saved.result.maps["rois"]
    grid = labels.grid.canonical
    point = labels.grid.to_world(np.median(np.argwhere(labels.data == 1), axis=0).round())
    plane = Plane(grid, int(np.abs(stack_grid(grid).affine[:3, 2]).argmax()), point)
    bounds = plane.bounds(grid.corners)
    box = bounds.mean(axis=0) + np.ptp(bounds, axis=0).max() * np.array([[-0.5], [0.5]])
    under = (scan, default_display(scan))
    pictures = (
        picture([under, (each, default_display(each))], plane, box, each.name)
        for each in saved.result.maps.values()
    )
    return Figure(tuple(pictures), columns=4)


def export_history(entries: Sequence[Entry], limits: Table | None, path: Path) -> None:
    """As CSV, or as a report in which one trend fits on one page."""
    if path.suffix.lower() == ".csv":
        write_file(path, partial(write_csv, as_table(entries)))
    else:
        trends = by_trend(entries)
        write_blocks(
            "Scanner QA history", _trends(trends, site_limits(limits)), path, one_page=len(trends) == 1
        )


def _trends(trends: list[list[Entry]], limits: SiteLimits) -> Iterator[Block]:
    yield Text(NO_ACCREDITATION, "muted")
    for trend in trends:
        yield Heading(f"{trend[0].setup.title} ({trend[0].subject})")
        yield from trend_charts(trend, len(trend) - 1, limits).values()
        older, latest = trend[:-_LATEST_ENTRIES], trend[-_LATEST_ENTRIES:]
        yield notes_table([*(each for each in older if each.note or each.new_baseline), *latest])
