"""Keeping the names of files and folders, which are often patients' names, out of what is written."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from mrviewer.core.harmless_names import doubtful_spans
from mrviewer.core.names import unique
from mrviewer.core.table import Named
from mrviewer.core.volume import Source, Volume
from mrviewer.io.formats.image_files import stem

HIDDEN = re.compile(r"\[(hidden|folder|patient)")  # Saved workspaces have the last two as well.
# These hold the program's own words or the user's options, which a file's name could only equal by chance.
_NOT_PROSE = {
    *("type", "kind", "style", "outline", "command", "analysis", "parameters", "values", "verdicts"),
    *("display", "automatic", "settings", "routes", "time", "acquired", "verdicts_aside"),
}


def _alias(name: str, source: Source) -> str:
    """`Smith_John_t1` becomes `[hidden 3fa2c1]_t1`, with the start of the file's checksum."""
    mark = f"[hidden {source.sha256[:6]}]"
    for identifier in source.identifiers:  # These go even if they look harmless, as the ID 007 does.
        name = name.replace(identifier, "unlisted")
    for number, (start, end) in reversed(list(enumerate(doubtful_spans(name)))):
        name = name[:start] + ("[...]" if number else mark) + name[end:]
    return name


def aliases(items: Iterable[Volume | Named]) -> dict[str, str]:
    """What to write for each path, and for each name that came from a file's and could identify someone."""
    names: dict[str, str] = {}
    paths: dict[str, str] = {}
    for item in items:
        if (source := item.source) is None:
            continue
        if source.path.is_absolute():
            paths[source.address] = paths[str(source.path)] = source.name
        for name in () if source.title else map(stem, (source.path, *source.files)):
            if name not in names and (alias := _alias(name, source)) != name:
                names[name] = unique(alias, names.values())
    return names | {path: rewording(names)(name) for path, name in paths.items()}


def rewording(replacements: Mapping[str, str]) -> Callable[[Any], Any]:
    """A function that makes the replacements in the text of a value, but not in its keys."""
    if not replacements:
        return lambda value: value
    # A JSON document spells accents as escapes.
    spelt = {json.dumps(old)[1:-1]: new for old, new in replacements.items()} | dict(replacements)
    options = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{options})(?![^\W_]|\.\d)")  # Whole words and numbers.

    def reword(value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub(lambda found: spelt[found[0]], value)
        if isinstance(value, dict):
            kept = {key for key in _NOT_PROSE & value.keys() if not is_dataclass(value[key])}
            return {key: item if key in kept else reword(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(reword, value))
        if isinstance(value, Volume):
            return replace(value, name=reword(value.name), labels=reword(value.labels))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **reword({each.name: getattr(value, each.name) for each in fields(value)}))
        return value

    return reword
