"""The workspaces last opened or saved, remembered without the names of their folders."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from mrviewer.core.about import home
from mrviewer.core.errors import InputError
from mrviewer.io.privacy.hashed_paths import Route, absolute_route
from mrviewer.io.staging import text_writer, write_file

_MOST = 8


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]


@dataclass(frozen=True)
class Bookmark:
    route: Route
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(absolute_route(path, _digest(path)), _digest(path))

    @classmethod
    def read(cls, record: dict[str, Any]) -> Self:
        return cls(Route(record["route"]["start"], tuple(record["route"]["steps"])), record["digest"])

    @property
    def record(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def path(self) -> Path | None:
        places = self.route.follow(Path(), self.digest)
        return next((place for place in places if _digest(place) == self.digest), None)


def _bookmarks() -> list[Bookmark]:
    with suppress(OSError, ValueError, TypeError, LookupError):
        return list(map(Bookmark.read, json.loads((home() / "recent.json").read_bytes())))
    return []


def recent_workspaces() -> list[Path]:
    """The latest first. Those on a drive that is not there now are left out, but not forgotten."""
    return [path for bookmark in _bookmarks() if (path := bookmark.path)]


def remember(path: Path) -> None:
    bookmarks = list(dict.fromkeys([Bookmark.of(path), *_bookmarks()]))[:_MOST]
    text = json.dumps([bookmark.record for bookmark in bookmarks])
    with suppress(InputError):  # The list is only a convenience.
        write_file(home() / "recent.json", text_writer(text))
