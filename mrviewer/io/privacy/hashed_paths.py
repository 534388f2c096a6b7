"""Paths that lead to a file without spelling the names on the way.

Each name becomes 12 bits of a salted hash. That is enough to pick it out of a folder's listing, where a
checksum then settles any doubt, and far too little to learn the name from.
"""

import hashlib
import os
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_DIGITS = 3


def _step(name: str, salt: str) -> str:
    # File systems differ in letter case and in how they compose accents.
    text = salt + unicodedata.normalize("NFC", name).casefold()
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGITS]


@dataclass(frozen=True)
class Route:
    """`start` is `.`, `../..` or the like from some folder, or else the root of a file system."""

    start: str
    steps: tuple[str, ...]

    def follow(self, folder: Path, salt: str) -> list[Path]:
        """All that it may lead to, which is nearly always one path or none."""
        places = [(folder / self.start).resolve()]
        for step in self.steps:
            places = [
                place / name for place in places for name in _listing(place) if _step(name, salt) == step
            ]
        return places


def _listing(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(entry.name for entry in folder.iterdir())
    return []


def _real(path: Path) -> Path:
    """A link to a file stays a link: it is what the user keeps beside the rest."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def absolute_route(target: Path, salt: str) -> Route:
    root, *names = _real(target).parts
    return Route(root, tuple(_step(name, salt) for name in names))


def relative_route(target: Path, folder: Path, salt: str) -> Route:
    """On another drive there is only the absolute route."""
    target, folder = _real(target), folder.resolve()
    if target.anchor != folder.anchor:
        return absolute_route(target, salt)
    parts = Path(os.path.relpath(target, folder)).parts
    ups = parts.count("..")
    return Route("/".join(parts[:ups]) or ".", tuple(_step(name, salt) for name in parts[ups:]))
