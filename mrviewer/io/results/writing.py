"""Writing a result as a folder of files, which holds all that a report needs."""

import json
import math
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.table import Named, Table, folded
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.bids_sidecar import sidecar_text
from mrviewer.io.formats.dataclass_json import plain
from mrviewer.io.formats.nifti import write_nifti
from mrviewer.io.formats.tables import write_csv
from mrviewer.io.privacy.file_names import aliases, rewording
from mrviewer.io.results.backdrop import write_backdrop
from mrviewer.io.staging import Writer, text_writer, write_together

_WORDED = ("maps", "measures", "tables", "charts", "documents", "notes", "warnings")
REFERENCE_ROLES = ("after", "fixed")


@dataclass(frozen=True)
class Saved:
    """A result as it leaves the program: it names no patient or folder, and only describes its inputs.

    `backdrop` is the scan that the maps lie on.
    """

    result: Result
    inputs: dict[str, list[dict[str, Any]]]
    backdrop: Volume | None
    version: str = VERSION

    @classmethod
    def of(cls, result: Result, among: Iterable[Volume | Named] = ()) -> Self:
        """Results `among` the same files call each by the same name."""
        hidden = aliases([*among, *result.all_inputs])
        given = _given_as_data(result)
        reword = rewording({name: alias for name, alias in hidden.items() if folded(name) not in given})
        roles = dict.fromkeys([*result.inputs, *result.files])
        inputs = {role: [*result.inputs.get(role, ()), *result.files.get(role, ())] for role in roles}
        return cls(
            replace(result, **{name: reword(getattr(result, name)) for name in _WORDED}),
            rewording(hidden)({role: list(map(describe_input, group)) for role, group in inputs.items()}),
            _reference(result),
        )


def _given_as_data(result: Result) -> set[str]:
    """A file's name that an input table holds too, as `stroke.nii` and a table of costs may, is a term."""
    tables = (item for item in result.all_inputs if isinstance(item, Table))
    cells = {cell for table in tables for row in (table.columns, *table.rows) for cell in row}
    return {folded(cell) for cell in cells if isinstance(cell, str) and not cell[:1].isdigit()}


def describe_input(item: Volume | Named) -> dict[str, Any]:
    source = item.source
    described = {"name": source.name if source else item.name, "sha256": source.sha256 if source else None}
    time = item.acquisition.time if isinstance(item, Volume) else None
    return described | ({"acquired": time.isoformat(timespec="minutes")} if time else {})


def _reference(result: Result) -> Volume | None:
    grids = [volume.grid for volume in result.maps.values()][:1]
    roles = sorted(result.inputs, key=lambda role: role not in REFERENCE_ROLES)
    scans = (scan for role in roles for scan in result.inputs[role] if scan.kind == "scan")
    return next((scan for scan in scans for grid in grids if scan.grid.matches(grid)), None)


def save(result: Result | Volume, folder: str | os.PathLike[str], task: Task | None = None) -> None:
    """Write a result's maps, tables and `result.json` into `folder`, creating it. No input is overwritten.

    For one `Volume`, give a NIfTI file's name in place of the folder.
    """
    folder, task = Path(folder).expanduser(), task or Task()
    if isinstance(result, Volume):
        save_volume(result, folder, task, keep=[result])
    else:
        write_together(folder, result_writers(Saved.of(result), folder, task), result.all_inputs, task)


def result_writers(saved: Saved, folder: Path, task: Task) -> dict[str, Writer]:
    result = saved.result
    writers: dict[str, Writer] = {}
    for key, volume in result.maps.items():
        writers |= _image_writers(volume, f"{key}.nii.gz", task)
    tables = {key: chart.table for key, chart in result.charts.items()} | result.tables
    writers |= {f"{key}.csv": partial(write_csv, table) for key, table in tables.items()}
    texts = result.documents | _other_record(folder, result.analysis)
    record = _record(saved)
    if saved.backdrop is not None:
        record["backdrop"] = f"{result.analysis}_backdrop.npy.gz"
        writers[record["backdrop"]] = partial(write_backdrop, saved.backdrop, result.maps.values(), task)
    if result.charts:
        record["charts"] = f"{result.analysis}_charts.json"
        texts[record["charts"]] = json.dumps(plain(result.charts))
    texts["result.json"] = json.dumps(record, indent=2) + "\n"
    return writers | {name: text_writer(text) for name, text in texts.items()}


def save_volume(volume: Volume, path: Path, task: Task, *, keep: Collection[Volume | Named] = ()) -> None:
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"{path}: the name must end in .nii or .nii.gz.")
    write_together(path.parent, _image_writers(rewording(aliases(keep))(volume), path.name, task), keep, task)


def _image_writers(volume: Volume, name: str, task: Task) -> dict[str, Writer]:
    writers: dict[str, Writer] = {name: partial(write_nifti, volume, task=task)}
    if sidecar := sidecar_text(volume.timing):
        writers[f"{name[: name.lower().rindex('.nii')]}.json"] = text_writer(sidecar)
    return writers


def _other_record(folder: Path, analysis: str) -> dict[str, str]:
    """Another analysis's `result.json` in this folder, under a name that will keep it."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        text = (folder / "result.json").read_text(encoding="utf-8")
        other = str(json.loads(text)["analysis"])
        if other != analysis and other.replace("-", "_").isidentifier():
            return {f"result_{other}.json": text}
    return {}


def _record(saved: Saved) -> dict[str, Any]:
    result = saved.result
    return {
        "analysis": result.analysis,
        "measures": {
            key: np.asarray(measure.value).item() if math.isfinite(measure.value) else None
            for key, measure in result.measures.items()
        },
        "units": {key: measure.unit for key, measure in result.measures.items()},
        "labels": {key: measure.label for key, measure in result.measures.items()},
        "maps": {key: _describe_map(volume) for key, volume in result.maps.items()},
        "tables": {key: table.name for key, table in result.tables.items()},
        "failed": bool(result.failed),
        "notes": result.notes,
        "warnings": result.warnings,
        "parameters": result.parameters,
        "inputs": saved.inputs,
        "version": VERSION,
        "disclaimer": DISCLAIMER,
    }


def _describe_map(volume: Volume) -> dict[str, Any]:
    return {"name": volume.name, "unit": volume.unit} | ({"labels": volume.labels} if volume.labels else {})
