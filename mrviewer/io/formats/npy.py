"""Arrays as gzipped `.npy`, exact in type and value, and never as pickles."""

import io
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip, igzip_lib

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.io.formats.gzip_blocks import write_gzip


def write_array(array: Array, file: IO[bytes], task: Task) -> None:
    by_columns, header = abs(array.strides[0]) < abs(array.strides[-1]), io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": array.dtype.str, "fortran_order": by_columns, "shape": array.shape}
    )
    write_gzip(file, header.getvalue(), array.T if by_columns else array, task)


def save_array(array: Array, task: Task, path: Path) -> None:
    with path.open("wb") as file:
        write_array(array, file, task)


def read_array(file: IO[bytes]) -> Array:
    """Damage raises `ValueError`."""
    try:
        with igzip.IGzipFile(fileobj=file, mode="rb") as packed:
            array = np.lib.format.read_array(packed, allow_pickle=False)
            packed.read(1)  # gzip checks its CRC only on reaching the end.
    except (EOFError, zlib.error, igzip_lib.IsalError, igzip.BadGzipFile) as error:
        raise ValueError(error) from None
    if array.dtype.kind not in "biuf":
        raise ValueError("not an array of numbers")
    return array
