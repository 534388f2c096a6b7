"""Writing a workspace. docs/workspace.md describes the format."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrviewer.core.about import VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.table import Document, Named, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Source, Volume
from mrviewer.io.formats.dataclass_json import plain, plain_fields
from mrviewer.io.formats.npy import write_array
from mrviewer.io.privacy.file_names import aliases, rewording
from mrviewer.io.privacy.hashed_paths import Route, absolute_route, relative_route
from mrviewer.io.staging import write_file
from mrviewer.workspace.contents import MANIFEST, MISSING, SUFFIX, Contents, Lost, is_lost
from mrviewer.workspace.layers import Layer, Outcome

FORMAT = "mrviewer workspace"
FORMAT_VERSION = 1
TYPES: dict[str, type] = {
    "grid": Grid,
    "image": Volume,
    "table": Table,
    "document": Document,
    "roi": Roi,
    "layer": Layer,
}


def save_workspace(contents: Contents, path: Path, task: Task) -> None:
    """The file that was there stays whole until the new one is."""
    if path.suffix.lower() != SUFFIX:
        raise InputError(f"{path}: a workspace's name must end in {SUFFIX}.")
    arrays: dict[Volume, str] = {}
    text = manifest(contents, path.parent, lambda image: arrays.setdefault(image, f"i{len(arrays)}.npy.gz"))

    def write(staged: Path) -> None:
        with zipfile.ZipFile(staged, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
            for done, (image, name) in enumerate(arrays.items()):
                task.report(done / len(arrays))
                with archive.open(name, "w", force_zip64=True) as file:
                    write_array(image.data, file, task)

    write_file(path, write, contents.files)


def manifest(contents: Contents, folder: Path, array_name: Callable[[Volume], str]) -> str:
    """The text of `workspace.json` in `folder`. The caller stores each image that it is asked to name."""
    objects = _Objects(contents, folder, array_name)
    record = plain_fields(contents, objects.refer, skip={"outcomes"})
    record["steps"] = [_step(outcome, objects.refer) for outcome in contents.outcomes]
    record = rewording(aliases(contents.files))(record | {"objects": objects.records})
    return json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "written_by": VERSION} | record, indent=1)


def _step(outcome: Outcome, refer: Callable[[Any], Any]) -> dict[str, Any]:
    result = plain_fields(outcome.result, refer, skip={"details", "transforms"})
    result["transforms"] = plain(list(outcome.result.transforms.items()), refer)
    return plain_fields(outcome, refer, skip={"analysis", "result", "aligned"}) | {
        "command": outcome.analysis.command,
        "values": plain(dict(outcome.analysis), refer),
        "result": result,
    }


class _Objects:
    """Whatever several parts share is listed once, after all that it refers to."""

    def __init__(self, contents: Contents, folder: Path, array_name: Callable[[Volume], str]) -> None:
        self.records: list[dict[str, Any]] = []
        self._numbers: dict[int, int] = {}
        self._from_files = set(map(id, contents.files))
        self._folder, self._array_name = folder, array_name

    def refer(self, item: Any) -> dict[str, int] | None:
        kind = next((name for name, cls in TYPES.items() if isinstance(item, cls)), None)
        if kind is None:
            return None
        if id(item) not in self._numbers:
            self.records.append({"type": kind} | self._record(item))
            self._numbers[id(item)] = len(self.records) - 1
        return {"$object": self._numbers[id(item)]}

    def _record(self, item: Any) -> dict[str, Any]:
        if isinstance(item, Layer) and is_lost(item.volume):
            item = replace(item, name=item.name.removesuffix(MISSING))
        file: dict[str, Any] = {"file": self._file(item.source)} if id(item) in self._from_files else {}
        if isinstance(item, Volume):
            record = plain_fields(item, self.refer, {"data", "source", "acquisition"})
            record |= {"frames": item.frames, "acquisition": plain_fields(item.acquisition, skip={"patient"})}
            return record | (file or {"array": self._array_name(item)})
        if isinstance(item, Named) and file:
            return {"name": item.name} | file
        return plain_fields(item, self.refer, skip={"source"})

    def _file(self, source: Source) -> dict[str, Any]:
        salt = source.sha256
        if isinstance(source, Lost):
            relative, absolute = source.routes
            back = relative_route(source.folder / relative.start, self._folder, salt)
            routes = (Route(back.start, back.steps + relative.steps), absolute)
        else:
            routes = (relative_route(source.path, self._folder, salt), absolute_route(source.path, salt))
        in_folder = source.in_folder if isinstance(source, Lost) else source.path.is_dir()
        about = {"name": source.name, "sha256": salt, "series": source.series, "in_folder": in_folder}
        return about | {"routes": plain(routes)}
