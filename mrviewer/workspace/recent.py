"""The workspaces last opened or saved, remembered without the names of their folders."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrviewer.core.about import home
from mrviewer.core.errors import InputError
from mrviewer.io.formats.dataclass_json import plain
from mrviewer.io.privacy.hashed_paths import Route, absolute_route
from mrviewer.io.staging import text_writer, write_file

_MOST = 8


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]


def bookmark(path: Path) -> dict[str, Any]:
    return {"route": plain(absolute_route(path, _digest(path))), "digest": _digest(path)}


def bookmarked(record: Any) -> Path | None:
    with suppress(ValueError, TypeError, LookupError):
        places = Route(**record["route"]).follow(Path(), record["digest"])
        return next((place for place in places if _digest(place) == record["digest"]), None)
    return None


def _bookmarks() -> list[Any]:
    with suppress(OSError, ValueError, TypeError):
        return list(json.loads((home() / "recent.json").read_bytes()))
    return []


def recent_workspaces() -> list[Path]:
    """The latest first. Those on a drive that is not there now are left out, but not forgotten."""
    return list(filter(None, map(bookmarked, _bookmarks())))


def remember(path: Path) -> None:
    latest = bookmark(path)
    text = json.dumps([latest, *(each for each in _bookmarks() if each != latest)][:_MOST])
    with suppress(InputError):  # The list is only a convenience.
        write_file(home() / "recent.json", text_writer(text))
