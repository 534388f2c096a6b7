"""The few attributes of a DICOM file that place its images.

pydicom takes longer to list a series than dcm2niix takes to convert it, mostly in building nested datasets.
This walks the elements once, keeps the wanted ones as bytes, and decodes each only when it is asked for.
"""

import io
import math
import os
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

from mrviewer.io.dicom.attributes import ATTRIBUTES, PRIVATE

_BIG_ENDIAN = "1.2.840.10008.1.2.2"
_DEFLATED = "1.2.840.10008.1.2.1.99"
UNDEFINED = 0xFFFFFFFF
_MOST_INFLATED_BYTES = 1 << 29
_MOST_FRAMES = 300_000
_BLOCK = 1 << 15
_PREAMBLE = 132
_BINARY = {"US": "H", "SS": "h", "UL": "I", "SL": "i", "FL": "f", "FD": "d"}
_LONG_FORMS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_STRUCTURE = {
    0x00000000: "zeros",
    0x52009229: "shared",
    0x52009230: "frames",
    0x7FE00008: "floats",
    0x7FE00009: "floats",
    0x7FE00010: "pixels",
    0xFFFEE000: "item",
    0xFFFEE00D: "end",
    0xFFFEE0DD: "end",
}
_MARKS = frozenset(_STRUCTURE.values())
_TAGS = {tag: name for name, (tag, _) in ATTRIBUTES.items()} | _STRUCTURE
# Keyed by each tag's four bytes as they lie in the file.
_NAMES = {
    order: {struct.pack(f"{order}HH", tag >> 16, tag & 0xFFFF): name for tag, name in _TAGS.items()}
    for order in "<>"
}
_SHORT = {order: struct.Struct(f"{order}4s2sH").unpack_from for order in "<>"}
_LONG = {order: struct.Struct(f"{order}I").unpack_from for order in "<>"}

Values = dict[str, bytes]
_Kind = tuple[bytes, int, bool, bool]
# The last sequence of each kind that was walked: its bytes and its values.
Seen = dict[_Kind, tuple[bytes, Values]]


@dataclass(frozen=True, slots=True)
class Header:
    """One image's attributes. One that is absent, empty or malformed gives nothing."""

    values: Values
    byte_order: str

    def text(self, name: str) -> str:
        raw = self.values.get(name, b"").strip(b" \0")
        if raw.isascii() and b"\x1b" not in raw:
            return raw.decode()
        from pydicom.charset import TEXT_VR_DELIMS, convert_encodings, decode_bytes

        sets = self.values.get("SpecificCharacterSet", b"").replace(b"\0", b"").decode("latin-1").strip()
        return str(decode_bytes(raw, convert_encodings(sets.split("\\")), TEXT_VR_DELIMS))

    def numbers(self, name: str) -> tuple[float, ...]:
        raw = self.values.get(name)
        return _numbers(raw, name, self.byte_order) if raw else ()

    def number(self, name: str) -> float:
        """The first value, or 0."""
        raw = self.values.get(name)
        return numbers[0] if raw and (numbers := _numbers(raw, name, self.byte_order)) else 0.0


@lru_cache(4096)
def _numbers(raw: bytes, name: str, byte_order: str) -> tuple[float, ...]:
    try:
        if code := _BINARY.get(ATTRIBUTES[name][1]):
            numbers = struct.unpack(f"{byte_order}{len(raw) // struct.calcsize(code)}{code}", raw)
        else:
            numbers = tuple(map(float, raw.rstrip(b"\0").split(b"\\")))
    except (ValueError, struct.error):
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


@dataclass(frozen=True, slots=True, eq=False)
class File:
    """`frames` has a header for each frame of an enhanced file, and is otherwise empty."""

    path: str
    header: Header
    frames: tuple[Header, ...]
    pixels_at: int  # 0 where there are none.
    pixel_bytes: int  # As many as the file holds, whatever it claims.
    compressed: bool
    floats: bool
    deflated_from: int

    def unpacked(self, content: bytes) -> bytes:
        """The file's bytes as `pixels_at` counts them."""
        return _inflate(content[self.deflated_from :]) if self.deflated_from else content


def _inflate(packed: bytes) -> bytes:
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, _MOST_INFLATED_BYTES)


class _Walk:
    """One pass over a file's elements, reading no further than the start of its pixels."""

    def __init__(self, stream: BinaryIO, size: int, seen: Seen) -> None:
        self.stream, self.size, self.seen = stream, size, seen
        self.buffer = bytearray(stream.read(_BLOCK))
        self.order = "<"
        self.shared: Values = {}
        self.frames: list[Values] = []
        self.pixels = ("", 0, 0)

    def reach(self, position: int) -> int:
        """Read past `position`. The padding at the end lets the last element be unpacked like any other."""
        if position > self.size:
            raise EOFError
        wanted = position + _BLOCK - len(self.buffer)
        self.buffer += self.stream.read(wanted).ljust(wanted, b"\0")
        return min(len(self.buffer) - 12, self.size)

    def is_explicit(self, position: int) -> bool:
        form = self.buffer[position + 4 : position + 6]
        return form.isalpha() and form.isupper()

    def meta(self, position: int) -> tuple[Values, int]:
        values: Values = {}
        while self.buffer[position : position + 2] == b"\2\0":
            position = self.elements(position, position + 1, self.is_explicit(position), values, False)
        return values, position

    def elements(self, position: int, end: int, explicit: bool, into: Values, nested: bool) -> int:
        """Gather the wanted elements up to `end` or a delimiter, and if `nested` those in their sequences."""
        buffer, named = self.buffer, _NAMES[self.order].get
        short, long = _SHORT[self.order], _LONG[self.order]
        ready = min(len(buffer) - 12, self.size)
        while position < end:
            if position >= ready:
                ready = self.reach(position + 8)
            tag, form, length = short(buffer, position)
            name = named(tag)
            position += 8
            if explicit and form not in _LONG_FORMS:
                if name is None:  # Nearly every element, so it is kept short.
                    position += length
                    continue
            elif explicit:
                (length,) = long(buffer, position)
                position += 4
            else:
                (length,) = long(buffer, position - 4)
            if name in _MARKS:
                if name == "end":
                    return position
                if name == "zeros" and not length:
                    raise EOFError
                if name == "frames":
                    position = self.items(position, length, explicit and form != b"UN", self.frames)
                    continue
                if name in ("pixels", "floats") and end == self.size + 1:  # Not an icon's, which are nested.
                    self.pixels = (name, position, length)
                    return position
            holds_wanted = name == "shared" or (nested and not name and self.opens_item(position, length))
            if holds_wanted or length == UNDEFINED:
                kind = (tag, length, explicit and form != b"UN", nested or name == "shared")
                position, values = self.sequence(position, kind)
                if name == "shared":
                    self.shared = values
                elif values:
                    into.update(values | into)
                continue
            if name is not None and length and name not in into:
                if position + length > ready:
                    ready = self.reach(position + length)
                into[name] = bytes(buffer[position : position + length])
            position += length
        return position

    def sequence(self, position: int, kind: _Kind) -> tuple[int, Values]:
        """Where it ends, and what it holds. Most repeat, byte for byte, from the last file or frame."""
        known = self.seen.get(kind)
        if known and self.buffer.startswith(known[0], position):
            return position + len(known[0]), known[1]
        _, length, explicit, wanted = kind
        values: Values = {}
        end = self.items(position, length, explicit, values if wanted else None)
        if end <= min(len(self.buffer), position + _BLOCK):
            self.seen[kind] = bytes(self.buffer[position:end]), values
        return end, values

    def opens_item(self, position: int, length: int) -> bool:
        return length >= 8 and _NAMES[self.order].get(bytes(self.buffer[position : position + 4])) == "item"

    def items(self, position: int, length: int, explicit: bool, into: Values | list[Values] | None) -> int:
        """A sequence's items, gathered into one set of values, into one each, or not at all."""
        end = UNDEFINED if length == UNDEFINED else position + length
        while position < end:
            if position + 12 > min(len(self.buffer), self.size):
                self.reach(position + 8)
            if not self.opens_item(position, 8):
                return position + 8 if length == UNDEFINED else end
            (size,) = _LONG[self.order](self.buffer, position + 4)
            position += 8
            if into is None and size != UNDEFINED:
                position += size
                continue
            values = into if isinstance(into, dict) else {}
            stop = UNDEFINED if size == UNDEFINED else position + size
            position = self.elements(position, stop, explicit, values, into is not None)
            if isinstance(into, list):
                into.append(values)
                if len(into) > _MOST_FRAMES:
                    raise EOFError
        return position


def read_file(path: str, seen: Seen) -> File | None:
    """None if it is not DICOM. Old files without the preamble are known by their first group."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        walk = _Walk(stream, os.fstat(stream.fileno()).st_size, seen)
        start = _PREAMBLE if walk.buffer[128:_PREAMBLE] == b"DICM" else 0
        if not start and not walk.buffer.startswith((b"\2\0", b"\x08\0")):
            return None
        values: Values = {}
        deflated_from = 0
        with suppress(EOFError, RecursionError, zlib.error):  # It then has no pixels.
            values, start = walk.meta(start)
            syntax = Header(values, "<").text("TransferSyntaxUID")
            if syntax == _DEFLATED:
                stream.seek(deflated_from := start)
                content = _inflate(stream.read())
                walk, start = _Walk(io.BytesIO(content), len(content), seen), 0
            walk.order = ">" if syntax == _BIG_ENDIAN else "<"
            walk.elements(start, walk.size + 1, walk.is_explicit(start), values, False)
    if "SOPInstanceUID" not in values and "Rows" not in values:
        return None
    kind, pixels_at, claimed = walk.pixels
    compressed = claimed == UNDEFINED
    held = min(claimed, walk.size - pixels_at)
    common = values | walk.shared
    maker = values.get("Manufacturer", b"").upper()
    foreign = [name for own, names in PRIVATE.items() if own.encode() not in maker for name in names]
    if b"MOSAIC" not in values.get("ImageType", b""):
        foreign.append("SiemensImageHeader")  # It is large, and a folder has thousands.
    for each in (common, *walk.frames):
        for name in foreign:
            each.pop(name, None)
    frames = tuple(Header(common | frame, walk.order) for frame in walk.frames)
    header = Header(common, walk.order)
    return File(path, header, frames, pixels_at, held, compressed, kind == "floats", deflated_from)
