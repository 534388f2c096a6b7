"""Finding the folders that `results.save` wrote, and reading them back."""

import csv
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mrviewer.core.chart import Chart
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.io.formats.dataclass_json import parse, revive
from mrviewer.io.formats.tables import read_csv
from mrviewer.io.images import load
from mrviewer.io.results.backdrop import read_backdrop
from mrviewer.io.results.writing import Saved

_DEEPEST_FOLDER = 3


def result_folders(folder: Path, depth: int = _DEEPEST_FOLDER) -> Iterator[Path]:
    """The folder if it holds results, then those below it that do."""
    with suppress(OSError):
        if (folder / "result.json").is_file():
            yield folder
        for inner in sorted(folder.iterdir()) if depth else ():
            if inner.is_dir() and not inner.name.startswith("."):
                yield from result_folders(inner, depth - 1)


def read_results(folder: Path) -> list[Saved]:
    """The latest result of each analysis that wrote here. A file that has gone becomes a warning."""
    found: dict[str, Saved] = {}
    for path in [folder / "result.json", *sorted(folder.glob("result_*.json"))]:
        if path.stem.removeprefix("result_") in found:
            continue
        try:
            saved = _read(json.loads(path.read_bytes()), folder)
        except OSError as error:
            raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(f"{path}: this is not a record of an mrviewer result, or is damaged.") from None
        found.setdefault(saved.result.analysis, saved)
    return list(found.values())


def _read(record: dict[str, Any], folder: Path) -> Saved:
    lost: list[str] = []

    def part(name: str, read: Any) -> Any:
        try:
            return read(folder / Path(name).name)
        except (InputError, OSError, ValueError, TypeError, csv.Error):
            lost.append(f"{name} is missing or damaged, and is left out.")
            return None

    maps = {
        key: replace(volume, name=str(about["name"]), source=None)
        for key, about in record["maps"].items()
        if (volume := part(f"{key}.nii.gz", load))
    }
    # The first release did not list its tables.
    names = record["tables"] if "tables" in record else {path.stem: "" for path in folder.glob("*.csv")}
    tables = {
        key: replace(table, name=name)
        for key, name in names.items()
        if (table := part(f"{key}.csv", read_csv))
    }
    charts = part(record["charts"], _charts) if "charts" in record else None
    backdrop = None
    if maps and "backdrop" in record:
        backdrop = part(record["backdrop"], partial(read_backdrop, next(iter(maps.values()))))
    labels = record.get("labels", {})
    measures = {
        key: Measure(labels.get(key, key), math.nan if value is None else float(value), record["units"][key])
        for key, value in record["measures"].items()
    }
    result = Result(
        maps,
        measures,
        tables,
        charts or {},
        notes=tuple(map(str, record["notes"])),
        warnings=(*map(str, record["warnings"]), *lost),
        failed=record.get("failed", False),
        analysis=str(record["analysis"]),
        parameters=dict(record["parameters"]),
    )
    inputs = {role: list(map(dict, group)) for role, group in record["inputs"].items()}
    return Saved(result, inputs, backdrop, str(record["version"]))


def _charts(path: Path) -> dict[str, Chart]:
    return {key: revive(Chart, chart) for key, chart in parse(path.read_bytes()).items()}
