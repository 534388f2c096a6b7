"""A series' voxels, each image decoded straight into its place."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.io.dicom.header import File
from mrviewer.io.dicom.image import Image
from mrviewer.io.dicom.layout import Layout

_LABEL_MAP = "1.2.840.10008.5.1.4.1.1.66.7"
_RUN_LENGTH = "1.2.840.10008.1.2.5"
# Each compressed transfer syntax's decoder in imagecodecs.
_DECODERS = {_RUN_LENGTH: "dicomrle_decode"} | {
    f"1.2.840.10008.1.2.4.{number}": decoder
    for decoder, numbers in {
        "jpeg_decode": (50, 51, 57, 70),
        "jpegls_decode": (80, 81),
        "jpeg2k_decode": (90, 91, 201, 202, 203),
    }.items()
    for number in numbers
}
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_ITEM = b"\xfe\xff\x00\xe0"
_BYTES_IN_A_BATCH = 1 << 21


def why_unreadable(file: File) -> str:
    """Empty if this kind of image can be decoded and shown."""
    header = file.header
    if header.number("SamplesPerPixel") > 1 or header.text("PhotometricInterpretation") == "PALETTE COLOR":
        return "it holds colour pictures, not single values"
    if header.text("Modality") == "SEG" and header.text("SOPClassUID") != _LABEL_MAP:
        return "it is a set of separate segments, not one image"
    if header.number("BitsAllocated") not in (8, 16, 32, 64):
        return f"its pixels have {header.number('BitsAllocated'):.0f} bits"
    if file.compressed and (syntax := header.text("TransferSyntaxUID")) not in _DECODERS:
        return f"its compression ({syntax[:40]!r}) is not supported"
    return ""


def is_cut_short(file: File) -> bool:
    number = file.header.number
    needed = number("Rows") * number("Columns") * max(1, number("NumberOfFrames")) * number("BitsAllocated")
    return not file.pixels_at or not needed or (not file.compressed and file.pixel_bytes < needed / 8)


def file_digests(paths: Iterable[str], task: Task) -> dict[str, bytes]:
    return dict(task.map(lambda path: (path, hashlib.sha256(_content(path)).digest()), paths))


def checksum(paths: Iterable[str], digests: Mapping[str, bytes], task: Task) -> str:
    """Of the files' contents, whatever their names and order. `digests` has those already read."""
    unread = file_digests(set(paths) - set(digests), task)
    return hashlib.sha256(b"".join(sorted([*digests.values(), *unread.values()]))).hexdigest()


def _content(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None


def read_voxels(layout: Layout, task: Task) -> tuple[Array, dict[str, bytes]]:
    """Scaled float32 of the layout's shape, NaN where an image is missing, and each file's SHA-256."""
    columns, rows, slices = layout.stack.grid.shape
    across = layout.stack.tiles_across
    voxels = np.empty((len(layout.frames), slices, rows, columns), np.float32)
    places: dict[File, list[tuple[Image, Array]]] = defaultdict(list)
    for volume, frame in zip(voxels[:, :, ::-1], layout.frames, strict=True):
        for place in range(1 if across else slices):
            if image := frame.get(place):
                places[image.file].append((image, volume if across else volume[place]))
            else:
                volume[place] = np.nan

    def read(file: File) -> tuple[str, bytes]:
        def fill(part: slice) -> None:
            for image, target in places[file][part]:
                picture = decode(image.index)
                if across:
                    tiles = picture.reshape(across, rows, across, columns).swapaxes(1, 2)
                    picture = tiles.reshape(-1, rows, columns)[:slices]
                _scale(picture, image, target)

        content = _content(file.path)
        try:
            decode = _decoder(file, file.unpacked(content))
            task.map_chunks(fill, len(places[file]), 16 if file.compressed else 256, report=False)
        except (ValueError, RuntimeError, IndexError, TypeError):
            raise InputError(f"{file.path}: it is truncated or damaged. Copy or export it again.") from None
        return file.path, hashlib.sha256(content).digest()

    files = list(places)
    size = 1 if files[0].compressed else 1 + _BYTES_IN_A_BATCH // (files[0].pixels_at + files[0].pixel_bytes)
    batches = task.map_chunks(lambda part: list(map(read, files[part])), len(files), size)
    return voxels.T.reshape(layout.shape, order="F"), dict(chain.from_iterable(batches))


def _scale(picture: Array, image: Image, target: Array) -> None:
    slope, intercept = image.scaling
    if slope == 1 and intercept == 0 and not image.file.floats:
        target[...] = picture
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            target[...] = picture * slope + intercept


def _decoder(file: File, content: bytes) -> Callable[[int], Array]:
    """A function from a frame's index to its stored values."""
    header = file.header
    shape = int(header.number("Rows")), int(header.number("Columns"))
    bits = int(header.number("BitsAllocated"))
    kind = "f" if file.floats else "i" if header.number("PixelRepresentation") else "u"
    stored = np.dtype(f"{header.byte_order}{kind}{bits // 8}")
    unused = 0 if file.floats else max(0, bits - int(header.number("BitsStored") or bits))
    size = shape[0] * shape[1]
    packed = _compressed_frames(content, file) if file.compressed else []

    def decode(index: int) -> Array:
        if file.compressed:
            picture = _decompress(packed[index], header.text("TransferSyntaxUID"), size, stored)
        else:
            picture = np.frombuffer(content, stored, size, file.pixels_at + index * size * stored.itemsize)
        # The bits above those stored may hold an overlay, and need not repeat the sign.
        if unused:
            picture = (picture << unused) >> unused if kind == "i" else picture & ((1 << bits - unused) - 1)
        return picture.reshape(shape)

    return decode


def _compressed_frames(content: bytes, file: File) -> list[bytes]:
    fragments, position = [], file.pixels_at
    while content[position : position + 4] == _ITEM and position + 8 <= len(content):
        (length,) = struct.unpack_from("<I", content, position + 4)
        position += 8 + length
        if position > len(content):
            raise ValueError("a fragment is cut short")
        fragments.append(content[position - length : position])
    fragments = fragments[1:]  # The first is a table of offsets, and often empty.
    if len(fragments) == len(file.frames):
        return fragments
    frames: list[list[bytes]] = []
    for fragment in fragments:
        if not frames or (len(file.frames) > 1 and fragment.startswith(_FRAME_STARTS)):
            frames.append([])
        frames[-1].append(fragment)
    return [b"".join(parts) for parts in frames]


def _decompress(packed: bytes, syntax: str, size: int, stored: np.dtype) -> Array:
    import imagecodecs

    decoder = getattr(imagecodecs, _DECODERS[syntax])
    # Given its room, a decoder refuses a stream that claims to be larger than the header says.
    room = bytearray(size * stored.itemsize)
    if syntax == _RUN_LENGTH:
        return np.frombuffer(decoder(packed, stored, out=room), stored, size)
    return decoder(packed, out=room).astype(stored, copy=False)
