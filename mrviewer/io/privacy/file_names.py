"""Keeping the names of folders, which are often patients' names, out of what is written."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import count
from typing import Any

from mrviewer.core.table import Named
from mrviewer.core.volume import Volume

HIDDEN = re.compile(r"\[(folder|patient)")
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


def _stand_ins(item: Volume | Named) -> Iterator[str]:
    """Ever more numbered names for an item whose own may identify the patient. Otherwise, none."""
    numbers = (f" {n}" if n > 1 else "" for n in count(1))
    folders = _folders_in(item)
    is_a_word = item.name.isalpha() and item.name.islower()  # Such as "phantom".
    if item.source and (rest := item.source.anonymous) is not None and not is_a_word:
        rest = folders.sub("[folder]", rest) if folders else rest
        yield from (f"[patient{number}]_{rest}".removesuffix("_") for number in numbers)
    elif folders:
        yield from (folders.sub(f"[folder{number}]", item.name) for number in numbers)


def aliases(items: Iterable[Volume | Named]) -> dict[str, str]:
    """What to write for each path, and for each name that repeats a folder's or the patient's."""
    names: dict[str, str] = {}
    paths: dict[str, str] = {}
    for item in items:
        free = (option for option in _stand_ins(item) if option not in names.values())
        if item.name not in names and (alias := next(free, None)):
            names[item.name] = alias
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
