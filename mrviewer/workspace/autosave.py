"""Unsaved work, kept up to date in a folder that is a workspace unzipped."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import uuid4
from weakref import WeakKeyDictionary

from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats.npy import save_array
from mrviewer.io.privacy.hashed_paths import Route
from mrviewer.io.staging import text_writer, write_file
from mrviewer.workspace.contents import MANIFEST, Contents
from mrviewer.workspace.opening import open_workspace
from mrviewer.workspace.recent import bookmark, bookmarked
from mrviewer.workspace.saving import manifest

_ORIGIN = "origin.json"


class Autosave:
    """Each image is written once, however often the rest changes. One thread at a time may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: WeakKeyDictionary[Volume, str] = WeakKeyDictionary()

    def write(self, contents: Contents, origin: Path | None, task: Task) -> None:
        """`origin` is the workspace file that the work belongs to, if there is one yet."""
        wanted: dict[str, Volume] = {}

        def name_of(image: Volume) -> str:
            name = self._names.setdefault(image, f"{uuid4().hex}.npy.gz")
            wanted[name] = image
            return name

        text = manifest(contents, self.folder, name_of)
        for name, image in wanted.items():
            if not (self.folder / name).exists():
                write_file(self.folder / name, partial(save_array, image.data, task))
        write_file(self.folder / _ORIGIN, text_writer(json.dumps(origin and bookmark(origin))))
        write_file(self.folder / MANIFEST, text_writer(text))
        for array in self.folder.glob("*.npy.gz"):
            if array.name not in wanted:
                with suppress(OSError):
                    array.unlink()


def read_autosave(folder: Path, task: Task) -> tuple[Contents, Path | None]:
    """The work, and the workspace file that it belongs to."""
    return open_workspace(folder, task).contents, _origin(folder)


def concerns(folder: Path, paths: list[Path]) -> bool:
    """Whether each of the paths is this autosave's workspace file, or holds one of its scans."""
    with suppress(OSError, ValueError, TypeError, LookupError):
        files = [e["file"] for e in json.loads((folder / MANIFEST).read_bytes())["objects"] if "file" in e]
        known = [p for file in files for p in Route(**file["routes"][-1]).follow(folder, file["sha256"])]
        known = [path.resolve() for path in filter(None, [*known, _origin(folder)])]
        return all(any(place.is_relative_to(path.resolve()) for place in known) for path in paths)
    return False


def _origin(folder: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return bookmarked(json.loads((folder / _ORIGIN).read_bytes()))
    return None
