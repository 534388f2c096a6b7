"""Recorded steps as a recipe, in which the scans become the columns of a cohort table."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mrviewer.analyses.base import Parameter
from mrviewer.batch.bids import PREVIOUS
from mrviewer.batch.recipe import FORMAT, changed_values
from mrviewer.batch.subject import Output
from mrviewer.core.names import unique
from mrviewer.core.step import Step
from mrviewer.core.table import Document, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.nifti import write_nifti
from mrviewer.io.formats.tables import write_csv
from mrviewer.io.staging import Writer, text_writer, write_together
from mrviewer.workspace.visits import contrast_of

_OWN_TO_EACH_SUBJECT = ("age",)


class _Export:
    def __init__(self, stem: str) -> None:
        self._stem = stem
        self.columns: dict[Volume | str, str] = {}
        self.writers: dict[str, Writer] = {}

    def value(self, parameter: Parameter, item: Any) -> Any:
        if isinstance(item, Output):
            return f"{item.step}/{item.key}"
        if isinstance(item, Volume) and (item.source or parameter.role != "region"):
            if item not in self.columns:
                self.columns[item] = self._column(parameter, item)
            return f"{{{self.columns[item]}}}"
        if isinstance(item, Volume):
            return self._beside(parameter, ".nii.gz", partial(write_nifti, item))
        if isinstance(item, Table):
            return self._beside(parameter, ".csv", partial(write_csv, item))
        if isinstance(item, Document):
            return self._beside(parameter, ".json", text_writer(item.text))
        if parameter.name in _OWN_TO_EACH_SUBJECT and parameter.role == "number":
            return f"{{{self.columns.setdefault(parameter.name, parameter.name)}}}"
        return item

    def _column(self, parameter: Parameter, scan: Volume) -> str:
        # A scan's name may hold the patient's, so a column takes only its contrast.
        name = parameter.name if parameter.role == "region" else contrast_of(scan) or "scan"
        return unique(PREVIOUS + name if parameter.name == "before" else name, self.columns.values(), "{}_{}")

    def _beside(self, parameter: Parameter, ending: str, writer: Writer) -> str:
        taken = (name.removesuffix(ending) for name in self.writers)
        name = unique(f"{self._stem}_{parameter.name}", taken, "{}_{}") + ending
        self.writers[name] = writer
        return name


def export_recipe(steps: Sequence[Step], path: Path, task: Task) -> tuple[str, ...]:
    """Write the recipe, with any painted ROI, table or model beside it. Give the columns that it needs."""
    import tomli_w

    export = _Export(re.sub(r"[{}]", "", path.stem))
    tables = [
        {"name": step.name, "command": step.command} | changed_values(step, export.value) for step in steps
    ]
    columns = ("subject", *export.columns.values())
    text = "# Run with: mrviewer batch COHORT.csv RECIPE.toml -o DIR\n"
    text += f"# The cohort table needs these columns: {', '.join(columns)}\n"
    text += tomli_w.dumps({"version": FORMAT})
    for table in tables:
        text += "\n[[step]]\n" + re.sub(r"(?m)^(\[+)(?=\w)", r"\1step.", tomli_w.dumps(table))
    writers = export.writers | {path.name: text_writer(text)}
    inputs = [item for step in steps for item in step.items() if isinstance(item, Volume | Table | Document)]
    write_together(path.parent, writers, inputs, task)
    return columns
