"""Reading a saved workspace, from this release or any earlier one."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError, create_model

from mrviewer.analyses import COMMANDS, declaration
from mrviewer.analyses.base import Analysis
from mrviewer.core.about import VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.result import Result
from mrviewer.core.table import Document, Named, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.dataclass_json import parse, revive
from mrviewer.io.formats.npy import read_array
from mrviewer.io.privacy.file_names import HIDDEN, rewording
from mrviewer.io.privacy.hashed_paths import Route
from mrviewer.workspace.contents import MANIFEST, MISSING, Contents, Lost, is_lost
from mrviewer.workspace.layers import Layer, Outcome, Pane
from mrviewer.workspace.locating import find
from mrviewer.workspace.model import aligned_inputs
from mrviewer.workspace.rois import RoiEntry
from mrviewer.workspace.saving import FORMAT, FORMAT_VERSION, TYPES

_MOST_MANIFEST_BYTES = 500_000_000
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)

_Store = Path | zipfile.Path


@dataclass(frozen=True)
class Opened:
    contents: Contents
    written_by: str


def open_workspace(path: Path, task: Task) -> Opened:
    """A saved file, or an autosave's folder. A file that it cannot find gets a blank stand-in."""
    try:
        if path.is_dir():
            return _read(path, path, path, task)
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty.")
        with zipfile.ZipFile(path) as archive:
            return _read(zipfile.Path(archive), path, path.absolute().parent, task)
    except OSError as error:
        if error.filename is not None and error.strerror:
            raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough free memory to open it.") from None
    except _DAMAGE:
        pass
    raise InputError(f"{path}: this is not an mrviewer workspace, or it is damaged.")


def _read(store: _Store, path: Path, folder: Path, task: Task) -> Opened:
    with (store / MANIFEST).open("rb") as file:
        record = parse(file.read(_MOST_MANIFEST_BYTES))
    if record["format"] != FORMAT:
        raise ValueError("another format")
    if record["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: it was saved by a newer mrviewer, {record.get('written_by')}, in format version"
            f" {record['version']}. This is {VERSION}, which reads up to {FORMAT_VERSION}. Update mrviewer."
        )

    def fetch(entry: dict[str, Any]) -> Any:
        if "array" in entry:
            with (store / entry["array"]).open("rb") as file:
                return read_array(file)
        return _file(entry["file"], folder, task) if "file" in entry else None

    fetched = task.map(fetch, record["objects"])
    pairs = zip(record["objects"], fetched, strict=True)
    found = {entry["name"]: item.name for entry, item in pairs if isinstance(item, Volume | Named)}
    record = rewording({stored: name for stored, name in found.items() if HIDDEN.search(stored)})(record)

    entries = record.pop("objects")
    for at, entry in enumerate(entries):
        if isinstance(item := fetched[at], Volume):
            fetched[at] = replace(item, name=entry["name"])
            fetched[entry["grid"]["$object"]] = item.grid  # Maps share their scan's very grid.
    objects: list[Any] = []
    for entry, item in zip(entries, fetched, strict=True):
        is_ready = isinstance(item, Volume | Named | Grid)
        objects.append(item if is_ready else _object(_linked(entry, objects), item))
    record = _linked(record, objects)
    contents = revive(
        Contents,
        record,
        outcomes=tuple(map(_outcome, record["steps"])),
        layers=tuple(record["layers"]),
        rois=tuple(revive(RoiEntry, entry) for entry in record["rois"]),
        panes=tuple(revive(Pane, pane) for pane in record["panes"]),
    )
    if not all(isinstance(layer, Layer) for layer in contents.layers):
        raise ValueError("not layers")
    return Opened(contents, str(record["written_by"]))


def _linked(value: Any, objects: list[Any]) -> Any:
    if isinstance(value, list):
        return [_linked(item, objects) for item in value]
    if not isinstance(value, dict):
        return value
    if "$object" in value:
        return objects[value["$object"]]
    return {key: _linked(item, objects) for key, item in value.items()}


def _file(record: dict[str, Any], folder: Path, task: Task) -> Volume | Named | Lost:
    routes = tuple(revive(Route, route) for route in record["routes"])
    name, sha256 = str(record["name"]), str(record["sha256"])
    where = {"in_folder": record["in_folder"], "folder": folder, "routes": routes}
    title = name if record["in_folder"] or HIDDEN.search(name) else ""
    lost = Lost(Path(name), sha256, record["series"], title, problem="", **where)
    return find(lost, (place for route in routes for place in route.follow(folder, sha256)), task)


def _grid(record: dict[str, Any]) -> Grid:
    grid = Grid(record["shape"], record["affine"], bool(record.get("two_axes")))
    if min(grid.shape) < 1 or not np.isfinite(grid.inverse[:4, 3]).all():
        raise ValueError("not a grid")
    return grid


def _object(record: dict[str, Any], fetched: Any) -> Any:
    kind, lost = TYPES[record["type"]], fetched if isinstance(fetched, Lost) else None
    if kind is Grid:
        return _grid(record)
    if kind is Volume:
        grid = record["grid"]
        shape = (*grid.shape, record["frames"]) if record["frames"] > 1 else grid.shape
        data = np.broadcast_to(np.float32("nan"), shape) if lost else fetched
        return revive(Volume, record, data=data, grid=grid, source=lost)
    if kind is Table:
        rows = tuple(map(tuple, record.get("rows", ())))  # As they are, so that whole numbers stay whole.
        return revive(Table, {"columns": ()} | record, rows=rows, source=lost)
    if kind is Document:
        return revive(Document, {"text": ""} | record, source=lost)
    made: Any = revive(kind, record)
    return replace(made, name=made.name + MISSING) if kind is Layer and is_lost(made.volume) else made


def _outcome(record: dict[str, Any]) -> Outcome:
    stored = record["result"]
    transforms = {scan: np.array(matrix, dtype=float).reshape(4, 4) for scan, matrix in stored["transforms"]}
    result = revive(Result, stored, transforms=transforms)
    analysis = _analysis(record["command"], record["values"])
    return revive(Outcome, record, analysis=analysis, result=result, aligned=aligned_inputs(result))


def _analysis(command: str, stored: dict[str, Any]) -> Analysis:
    """Values that this release no longer takes give way to defaults. The result still records them."""
    if command not in COMMANDS:
        retired = create_model("Retired", __base__=Analysis)
        retired.command = command
        return retired()
    kind = declaration(command)
    values = {name: value for name, value in stored.items() if name in kind.model_fields}
    try:
        return kind(**values)
    except ValidationError as error:
        refused = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
    blanks: dict[str, Any] = {p.name: () if p.many else None for p in kind.parameters() if p.required}
    kept = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items() if name not in refused}
    return kind.model_construct(None, **blanks | kept)
