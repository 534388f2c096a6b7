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


class Meaning(BaseModel):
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


def read_meaning(header: Any, data: Array) -> tuple[Meaning, Array]:
    """The meaning, and the data with labels made whole. A header copied onto other values is not believed."""
    meaning = Meaning(
        kind=next((kind for kind, code in _INTENTS.items() if code == header["intent_code"]), "scan")
    )
    for extension in header.extensions:
        if extension.content.startswith(_MARK):
            with suppress(ValidationError):
                meaning = Meaning.model_validate_json(extension.content.removeprefix(_MARK))
    if meaning.kind == "labels":
        whole = np.rint(data)
        return (meaning, whole) if np.allclose(data, whole, atol=0.01, equal_nan=True) else (Meaning(), data)
    if meaning.kind in ("p", "fraction") and ((data < -0.01) | (data > 1.01)).any():
        return Meaning(), data
    return meaning, data
