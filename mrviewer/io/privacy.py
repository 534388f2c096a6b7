"""Keeping the names of folders, which are often patients' names, out of what is written."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import count
from typing import Any

from mrviewer.core.table import Named
from mrviewer.core.volume import Volume

HIDDEN = "[folder"
_SHORTEST_FOLDER = 3


def _whole(pattern: str) -> str:
    return rf"(?<![^\W_])(?:{pattern})(?![^\W_])"


def _folders_in(item: Volume | Named) -> re.Pattern[str] | None:
    """Finds the folders that the item's name repeats, as converters' file names do."""
    # A lone word is more likely a contrast than a person, and turns up in ordinary sentences.
    if item.source is None or item.source.title or item.name.isalpha():
        return None
    spelt = (re.findall(r"[^\W_]+", folder.name) for folder in item.source.path.parents)
    folders = [r"[\W_]*".join(words) for words in spelt if len("".join(words)) >= _SHORTEST_FOLDER]
    pattern = re.compile(_whole("|".join(sorted(folders, key=len, reverse=True))), re.IGNORECASE)
    return pattern if folders and pattern.search(item.name) else None


def aliases(items: Iterable[Volume | Named]) -> dict[str, str]:
    """What to write for each path, and for each name that repeats a folder's: `[folder]_T1`."""
    names: dict[str, str] = {}
    paths: dict[str, str] = {}
    for item in items:
        if item.name not in names and (folders := _folders_in(item)):
            options = (folders.sub(f"{HIDDEN} {n}]" if n > 1 else f"{HIDDEN}]", item.name) for n in count(1))
            names[item.name] = next(option for option in options if option not in names.values())
        if (source := item.source) and source.path.is_absolute():
            paths[source.address] = paths[str(source.path)] = source.name
    return names | rewording(names)(paths)


def rewording(replacements: Mapping[str, str]) -> Callable[[Any], Any]:
    """A function that makes the replacements in all the text of a value, but not in its keys."""
    if not replacements:
        return lambda value: value
    pattern = re.compile(_whole("|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))))

    def reword(value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub(lambda found: replacements[found[0]], value)
        if isinstance(value, dict):
            return {key: reword(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(reword, value))
        if isinstance(value, Volume):
            return replace(value, name=reword(value.name), labels=reword(value.labels))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{each.name: reword(getattr(value, each.name)) for each in fields(value)})
        return value

    return reword
