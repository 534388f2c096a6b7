"""Dataclasses as strict JSON and back, in a way that survives fields being added, dropped or narrowed."""

import json
import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypeVar, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

Made = TypeVar("Made")
# Gives what to write in place of an object that is stored elsewhere, or None for any other value.
Refer = Callable[[Any], Any]


def plain(value: Any, refer: Refer = lambda _: None) -> Any:
    """JSON has no NaN or infinity, so they become `{"$number": "nan"}`, which `parse` undoes."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if (reference := refer(value)) is not None:
        return reference
    if isinstance(value, datetime):
        return value.isoformat()
    if is_dataclass(value):
        return plain_fields(value, refer)
    if isinstance(value, Mapping):
        return {str(key): plain(item, refer) for key, item in value.items()}
    return [plain(item, refer) for item in value]


def plain_fields(value: Any, refer: Refer = lambda _: None, skip: Collection[str] = ()) -> dict[str, Any]:
    names = (field.name for field in fields(value) if field.init and field.name not in skip)
    return {name: plain(getattr(value, name), refer) for name in names}


def parse(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda item: float(item["$number"]) if "$number" in item else item)


def revive(kind: type[Made], record: Mapping[str, Any], **given: Any) -> Made:
    return kind(**accepted(kind, {name: record[name] for name in record.keys() - given.keys()}), **given)


def accepted(kind: type, record: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a dataclass's fields take today. The others are left to their defaults."""
    values = {}
    for name, hint in _hints(kind).items():
        if name not in record:
            continue
        if isinstance(hint, type) and is_dataclass(hint) and isinstance(record[name], Mapping):
            values[name] = revive(hint, record[name])
            continue
        with suppress(ValidationError):
            (values[name],) = _adapter(hint).validate_python([record[name]])
    return values


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.init}


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    # Inside a list, so that the configuration reaches a dataclass too.
    return TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True))
