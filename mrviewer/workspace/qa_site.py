"""What a site keeps from one QA run to the next: its history and its limits."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mrviewer.analyses.qa import Qa, entry_of
from mrviewer.analyses.steps.qa.limits import limits_table, site_limits
from mrviewer.analyses.steps.qa.trend import setup_of
from mrviewer.core.about import home
from mrviewer.core.qa_entry import Entry, as_table
from mrviewer.core.result import Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats import qa_history
from mrviewer.io.formats.tables import read_table, write_csv
from mrviewer.io.staging import write_file
from mrviewer.workspace.requests import read_request


class QaSite:
    """`check` is `mrviewer.qa` with the site's limits and baseline, and `record` adds its result."""

    def __init__(self, history: str | os.PathLike[str] | None = None) -> None:
        self.history = Path(history).expanduser() if history else home() / "qa_history.sqlite"
        self.limits_file = home() / "qa_limits.csv"

    def limits(self) -> Table | None:
        """None until the site has saved its own."""
        return read_table(self.limits_file) if self.limits_file.exists() else None

    def save_limits(self, limits: Table | None) -> None:
        """None goes back to the defaults."""
        if limits is None:
            self.limits_file.unlink(missing_ok=True)
        else:
            write_file(self.limits_file, partial(write_csv, limits_table(site_limits(limits))))

    def entries(self) -> list[Entry]:
        return qa_history.read_history(self.history)

    def as_kept(self, entry: Entry) -> Entry:
        """With the note and the mark that the history now has for its scan."""
        kept = next(filter(entry.is_same_scan, self.entries()), entry)
        return replace(entry, note=kept.note, new_baseline=kept.new_baseline)

    def past(self, scan: Volume, scanner: str | None) -> Table | None:
        """The history of this scan's scanner, coil and protocol, if it has one."""
        setup = setup_of(scan, scanner)
        found = [entry for entry in self.entries() if entry.trend[:3] == setup]
        return as_table(found) if found and setup.scanner else None

    def request(self, values: dict[str, Any], task: Task) -> Qa:
        """With the site's limits, unless others are given."""
        return read_request(Qa, {**values, "limits": values.get("limits") or self.limits()}, task)

    def with_past(self, request: Qa) -> Qa:
        return request.model_copy(
            update={"past": request.past or self.past(request.scans[0], request.scanner)}
        )

    def check(self, scans: Any, *, task: Task | None = None, **options: Any) -> Result:
        task = task or Task()
        return self.with_past(self.request({"scans": scans, **options}, task)).run(task)

    def record(self, result: Result, note: str = "", *, new_baseline: bool = False) -> None:
        # The history is the judge of what was said before, not the copy of it that the result saw.
        qa_history.add_entry(self.history, replace(entry_of(result), note=note, new_baseline=new_baseline))

    def annotate(self, scan: str, note: str | None = None, new_baseline: bool | None = None) -> None:
        """`scan` is an entry's checksum."""
        qa_history.annotate(self.history, scan, note, new_baseline)

    def remove(self, scan: str) -> None:
        qa_history.remove_entry(self.history, scan)
