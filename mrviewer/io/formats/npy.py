"""Arrays as gzipped `.npy`, exact in type and value, and never as pickles."""

import zlib
from typing import IO

import numpy as np
from isal import igzip, igzip_lib

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

_BYTES_AT_ONCE = 1 << 22


def compressing(file: IO[bytes]) -> igzip.IGzipFile:
    """Equal data give equal bytes: there is no name or time, and isal's level 1 varies between runs."""
    return igzip.IGzipFile("", "wb", compresslevel=0, fileobj=file, mtime=0)


def write_array(array: Array, file: IO[bytes], task: Task) -> None:
    """In slabs, so that a view with flipped axes is never copied whole."""
    by_columns = abs(array.strides[0]) < abs(array.strides[-1])
    header = {"descr": array.dtype.str, "fortran_order": by_columns, "shape": array.shape}
    slabs = array.T if by_columns else array
    step = max(1, _BYTES_AT_ONCE * len(slabs) // max(slabs.nbytes, 1))
    with compressing(file) as packed:
        np.lib.format.write_array_header_1_0(packed, header)
        for start in range(0, len(slabs), step):
            task.check()
            packed.write(np.ascontiguousarray(slabs[start : start + step]).reshape(-1).view(np.uint8))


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
