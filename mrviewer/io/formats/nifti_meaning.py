"""What a saved map's values mean, kept in its NIfTI header so that it reopens as it was."""

from contextlib import suppress
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Extension
from pydantic import BaseModel, ValidationError

from mrviewer.core.arrays import Array
from mrviewer.core.volume import Kind, Volume

# Other programs understand these two.
_INTENTS: dict[Kind, int] = {"p": 22, "labels": 1002}
_MARK = b"mrviewer "
_NUDGE = 0.02
_SAMPLE = 5000
_AT_ONCE = 1 << 18
_MOST_LABELS = 128


class Meaning(BaseModel, defer_build=True):
    kind: Kind = "scan"
    unit: str = ""
    labels: dict[int, str] = {}
    prior: float | None = None
    flat_by_construction: bool = False


def write_meaning(volume: Volume, header: Any) -> None:
    header["intent_code"] = _INTENTS.get(volume.kind, 0)
    meaning = Meaning.model_validate(volume, from_attributes=True)
    if meaning != Meaning():
        header.extensions.append(Nifti1Extension("comment", _MARK + meaning.model_dump_json().encode()))


def read_meaning(header: Any, data: Array, *, is_whole: bool) -> tuple[Meaning, Array]:
    """The meaning, and the data with labels made whole. A header copied onto other values is not believed."""
    kinds = {code: kind for kind, code in _INTENTS.items()}
    meaning = Meaning(kind=kinds.get(int(header["intent_code"]), "scan"))
    for extension in header.extensions:
        if extension.content.startswith(_MARK):
            with suppress(ValidationError):
                meaning = Meaning.model_validate_json(extension.content.removeprefix(_MARK))
    if meaning.kind == "labels" and not is_whole:
        whole = np.rint(data)
        return (meaning, whole) if np.allclose(data, whole, atol=0.01, equal_nan=True) else (Meaning(), data)
    if meaning.kind in ("p", "fraction"):
        low, high = np.fmin.reduce(data, axis=None), np.fmax.reduce(data, axis=None)
        return Meaning() if low < -0.01 or high > 1.01 else meaning, data
    if not is_whole and meaning == Meaning() and _are_nudged_labels(data):
        return Meaning(kind="labels"), np.rint(data) + 0  # Adding nothing turns -0 into 0.
    return meaning, data


def _are_nudged_labels(data: Array) -> bool:
    """Whether a background and a few whole numbers have been scaled slightly off, as in 0.9999."""
    flat = data.ravel(order="K")
    if np.unique(flat[:: 1 + 2 * (flat.size // _SAMPLE)]).size > _MOST_LABELS:
        return False  # A sample settles it for nearly every scan.
    furthest = 0.0
    for part in np.array_split(flat, 1 + flat.size // _AT_ONCE):
        if not np.isfinite(part).all():
            return False
        if (furthest := max(furthest, np.abs(part - np.rint(part)).max())) > _NUDGE:
            return False
    if not furthest:
        return False
    levels = np.unique(flat)
    one_each = 1 < np.unique(np.rint(levels)).size == levels.size <= _MOST_LABELS
    return bool(one_each and abs(levels[0]) < 1e-4 * levels[-1])
