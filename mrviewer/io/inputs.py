"""Opening whatever an analysis is given: an image, a table or a saved model."""

import os
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.table import Document, Table
from mrviewer.core.volume import Volume
from mrviewer.io.formats.tables import TABLE_SUFFIXES, read_table
from mrviewer.io.formats.text import DOCUMENT_SUFFIXES, read_document
from mrviewer.io.images import load


def load_input(path: str | os.PathLike[str]) -> Volume | Table | Document:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"{type(path).__name__}: an input must be a path or a Volume. For an array, use"
            " Volume(array, Grid(array.shape[:3], affine)), with at least three axes."
        )
    file = Path(path).expanduser()
    if file.suffix.lower() in TABLE_SUFFIXES:
        return read_table(file)
    return read_document(file) if file.suffix.lower() in DOCUMENT_SUFFIXES else load(file)
