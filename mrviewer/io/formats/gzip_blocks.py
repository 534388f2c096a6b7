"""A header and an array as one gzip stream, whose blocks are converted and compressed side by side."""

import struct
from collections.abc import Callable
from typing import IO

import numpy as np
from isal import isal_zlib

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.threads import thread_count

_START = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # With no name or time, so that equal data give equal bytes.
_LAST_BLOCK = b"\x03\0"
_BLOCK_BYTES = 1 << 21
_FEWEST_PLANES = 16  # Fewer would waste the cache lines of an array that is stored the other way round.
_PRIMER_BYTES = 64


def blocks(array: Array) -> list[Array]:
    """Views that follow each other in C order."""
    if array.ndim > 3 and array[0].nbytes > _BLOCK_BYTES:
        return [block for frame in array for block in blocks(frame)]
    step = max(_FEWEST_PLANES, _BLOCK_BYTES * len(array) // max(array.nbytes, 1))
    return [array[start : start + step] for start in range(0, len(array), step)]


def _deflated(content: memoryview) -> tuple[list[bytes], int, int]:
    """The compressed bytes, the CRC and the length.

    isal's level 1 hashes a stray pointer unless it has a history, and so varies from run to run. Level 0,
    which packs worse, therefore takes the first few bytes.
    """
    primer, rest = content[:_PRIMER_BYTES], content[_PRIMER_BYTES:]
    plain, primed = isal_zlib.compressobj(0, wbits=-15), isal_zlib.compressobj(1, wbits=-15, zdict=primer)
    packed = [plain.compress(primer), plain.flush(isal_zlib.Z_SYNC_FLUSH)]
    packed += [primed.compress(rest[at : at + _BLOCK_BYTES]) for at in range(0, len(rest), _BLOCK_BYTES)]
    packed.append(primed.flush(isal_zlib.Z_SYNC_FLUSH))
    return packed, isal_zlib.crc32(content), len(content)


def write_gzip(
    file: IO[bytes], header: bytes, array: Array, task: Task, stored: Callable[[Array], Array] = np.asarray
) -> None:
    """`stored` converts each block, so no copy of the whole array is ever held."""

    def pack(block: Array) -> tuple[list[bytes], int, int]:
        return _deflated(np.ascontiguousarray(stored(block)).reshape(-1).view(np.uint8).data)

    packed, crc, length = _deflated(memoryview(header))
    file.writelines([_START, *packed])
    waiting, at_once = blocks(array), 2 * thread_count()
    for start in range(0, len(waiting), at_once):
        for packed, own_crc, own_length in task.map(pack, waiting[start : start + at_once], report=False):
            file.writelines(packed)
            crc, length = isal_zlib.crc32_combine(crc, own_crc, own_length), length + own_length
    file.write(_LAST_BLOCK + struct.pack("<II", crc, length % 2**32))
