"""What a batch found: a table for `classify`, and a page on which a bad subject stands out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mrviewer.algorithms.robust import robust_sd
from mrviewer.batch.cohort import Cohort
from mrviewer.batch.subject import THUMBNAIL, Report
from mrviewer.core.about import DISCLAIMER, VERSION, resource
from mrviewer.core.arrays import Array
from mrviewer.core.result import number_text
from mrviewer.core.table import Cell, Table

_FAR_SD = 4.0
_FEWEST_TO_COMPARE = 6


def _measures(reports: Sequence[Report], taken: Table) -> dict[str, Array]:
    """Each measure over the subjects. Its step's name comes first only where it needs telling apart."""
    found = dict.fromkeys(
        (step, key) for each in reports for step, receipt in each.steps.items() for key in receipt.measures
    )
    uses = Counter(key for _, key in found)
    return {
        key if uses[key] == 1 and taken.find(key) is None else f"{step}.{key}": np.array(
            [each.steps[step].measures.get(key) if step in each.steps else None for each in reports],
            dtype=float,
        )
        for step, key in found
    }


def _cell(value: float) -> Cell:
    return "" if np.isnan(value) else int(value) if value.is_integer() else value


def summary_table(cohort: Cohort, reports: Sequence[Report]) -> Table:
    measures = _measures(reports, cohort.about)
    rows = (
        (*about, report.status, report.reason, *(_cell(float(each[at])) for each in measures.values()))
        for at, (about, report) in enumerate(zip(cohort.about.rows, reports, strict=True))
    )
    return Table((*cohort.about.columns, "status", "reason", *measures), tuple(rows), name="summary")


def tally(summary: Table) -> str:
    """Such as "8 done, 1 failed"."""
    return ", ".join(f"{count} {status}" for status, count in Counter(summary.texts("status")).items())


def _far_from_the_rest(values: Array) -> Array:
    known = values[~np.isnan(values)]
    if len(known) < _FEWEST_TO_COMPARE:
        return np.zeros(len(values), dtype=bool)
    middle = np.median(known)
    # Where most agree exactly, as counts do, the mean deviation still gives a scale.
    spread = max(robust_sd(known - middle), 1.2533 * np.mean(np.abs(known - middle)) / 2)
    return np.abs(values - middle) > _FAR_SD * spread


def overview_page(cohort: Cohort, reports: Sequence[Report], outcome: str) -> str:
    from jinja2 import Template

    measures = _measures(reports, cohort.about)
    far = {name: _far_from_the_rest(values) for name, values in measures.items()}
    medians = {name: number_text(float(np.nanmedian(measures[name]))) for name in far if far[name].any()}
    cards = []
    for at, (job, report) in enumerate(zip(cohort.jobs, reports, strict=True)):
        unusual = [
            f"{name} is {number_text(measures[name][at])}; the median is {median}."
            for name, median in medians.items()
            if far[name][at]
        ]
        pictured = [step for step, receipt in report.steps.items() if THUMBNAIL in receipt.files]
        rank = 0 if report.status != "done" else 1 if unusual else 2
        about = {"subject": job.subject, "report": report}
        cards.append(about | {"unusual": unusual, "pictured": pictured, "rank": rank})
    page = Template(resource("overview.html").read_text(encoding="utf-8"), autoescape=True)
    return page.render(
        cards=cards, outcome=outcome, picture=THUMBNAIL, version=VERSION, disclaimer=DISCLAIMER
    )
