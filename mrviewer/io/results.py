"""A result as a folder of files."""

import json
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.nifti import write_nifti
from mrviewer.io.sidecar import sidecar_text
from mrviewer.io.staging import Writer, write_together
from mrviewer.io.tables import write_csv


def save(result: Result, folder: str | os.PathLike[str], task: Task | None = None) -> None:
    """Write a result's maps, tables and `result.json` into `folder`, creating it. No input is overwritten."""
    folder = Path(folder).expanduser()
    texts = result.documents | _other_record(folder, result.analysis)
    writers: dict[str, Writer] = {}
    for key, volume in result.maps.items():
        writers[f"{key}.nii.gz"] = partial(write_nifti, volume)
        if sidecar := sidecar_text(volume.timing):
            texts[f"{key}.json"] = sidecar
    tables = {key: chart.table for key, chart in result.charts.items()} | result.tables
    writers |= {f"{key}.csv": partial(write_csv, table) for key, table in tables.items()}
    texts["result.json"] = json.dumps(_record(result), indent=2) + "\n"
    writers |= {name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()}
    inputs = [item for group in _inputs(result).values() for item in group]
    write_together(folder, writers, inputs, task or Task())


def save_volume(volume: Volume, path: Path, task: Task, *, keep: Iterable[Volume] = ()) -> None:
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"{path}: the name must end in .nii or .nii.gz.")
    write_together(path.parent, {path.name: partial(write_nifti, volume)}, keep, task)


def _other_record(folder: Path, analysis: str) -> dict[str, str]:
    """Another analysis's `result.json` in this folder, under a name that will keep it."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        text = (folder / "result.json").read_text(encoding="utf-8")
        other = str(json.loads(text)["analysis"])
        if other != analysis and other.isidentifier():
            return {f"result_{other}.json": text}
    return {}


def _inputs(result: Result) -> dict[str, tuple[Volume | Named, ...]]:
    roles = dict.fromkeys([*result.inputs, *result.files])
    return {role: (*result.inputs.get(role, ()), *result.files.get(role, ())) for role in roles}


def _record(result: Result) -> dict[str, Any]:
    return {
        "analysis": result.analysis,
        "measures": {
            key: float(measure.value) if math.isfinite(measure.value) else None
            for key, measure in result.measures.items()
        },
        "units": {key: measure.unit for key, measure in result.measures.items()},
        "maps": {key: _describe_map(volume) for key, volume in result.maps.items()},
        "notes": result.notes,
        "warnings": result.warnings,
        "parameters": result.parameters,
        "inputs": {role: list(map(_describe_input, group)) for role, group in _inputs(result).items()},
        "version": VERSION,
        "disclaimer": DISCLAIMER,
    }


def _describe_map(volume: Volume) -> dict[str, Any]:
    return {"name": volume.name, "unit": volume.unit} | ({"labels": volume.labels} if volume.labels else {})


def _describe_input(volume: Volume | Named) -> dict[str, str | None]:
    # Folders are left out, because they are often named after the patient.
    source = volume.source
    return {"name": source.path.name if source else volume.name, "sha256": source.sha256 if source else None}
