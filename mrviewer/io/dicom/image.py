"""One stored picture, and what its header says of when and how it was taken."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from mrviewer.io.dicom.header import File, Header

_PARAMETRIC_MAP = "1.2.840.10008.5.1.4.1.1.30"
# What sets one image of a series apart from the magnitude, by each maker's word for it.
_COMPONENTS = {
    word: component
    for component, words in {
        "ph": ("P", "PHASE"),
        "real": ("R", "REAL"),
        "imaginary": ("I", "IMAGINARY"),
        "water": ("W", "WATER"),
        "fat": ("F", "FAT"),
        "inphase": ("IP", "IN_PHASE"),
        "outphase": ("OP", "OUT_PHASE", "OPP_PHASE"),
        "adc": ("ADC",),
        "fieldmaphz": ("B0", "B0 MAP"),
        "t1map": ("T1 MAP",),
        "t2map": ("T2 MAP", "T2_STAR MAP"),
    }.items()
    for word in words
}
_GE_COMPONENTS = {1.0: "ph", 2.0: "real", 3.0: "imaginary"}
_CLOCK = re.compile(r"(\d\d):?(\d\d)?:?(\d\d(?:\.\d*)?)?")


@dataclass(frozen=True, slots=True, eq=False)
class Image:
    """Frame `index` of a file. A mosaic is one image with every slice in it."""

    file: File
    index: int
    header: Header

    @property
    def position(self) -> tuple[float, ...]:
        return self.header.numbers("ImagePositionPatient")

    @property
    def echo_milliseconds(self) -> float:
        return self.header.number("EffectiveEchoTime") or self.header.number("EchoTime")

    @property
    def temporal_index(self) -> float:
        return self.header.number("TemporalPositionIndex") or self.header.number("TemporalPositionIdentifier")

    @property
    def b_value(self) -> float:
        return self.header.number("DiffusionBValue") or self.header.number("PhilipsBValue")

    @property
    def component(self) -> str:
        header, values = self.header, self.header.values
        if "GeComponent" in values:
            return _GE_COMPONENTS.get(header.number("GeComponent"), "")
        if self.b_value and (
            header.text("DiffusionDirectionality") == "ISOTROPIC"
            or header.text("PhilipsDiffusionDirection") == "I"
        ):
            return "trace"
        kind = values.get("FrameType") or values.get("ImageType", b"")
        return _component(kind, values.get("ComplexImageComponent", b""))

    @property
    def scaling(self) -> tuple[float, float]:
        """The slope and intercept that take stored values to real ones."""
        header = self.header
        if "RealWorldValueSlope" in header.values and header.text("SOPClassUID") == _PARAMETRIC_MAP:
            return header.number("RealWorldValueSlope") or 1.0, header.number("RealWorldValueIntercept")
        slope, intercept = header.number("RescaleSlope") or 1.0, header.number("RescaleIntercept")
        if scale := header.number("PhilipsScaleSlope"):
            # Philips rescales for display. Only its floating-point value compares from frame to frame.
            return 1 / scale, intercept / (slope * scale)
        return slope, intercept

    @property
    def stamp(self) -> float | None:
        """When it was acquired, in seconds from an arbitrary midnight."""
        text = self.header.text
        whole = text("FrameAcquisitionDateTime")
        if not whole and (clock := text("AcquisitionTime")):
            day = text("AcquisitionDate")
        else:
            whole = whole or text("AcquisitionDateTime")
            day, clock = whole[:8], whole[8:]
        seconds, date = _seconds(clock), _date(day)
        return None if seconds is None else seconds + (86_400 * (date.toordinal() - 730_000) if date else 0)


def images_in(file: File) -> list[Image]:
    count = max(1, int(file.header.number("NumberOfFrames")))
    headers = file.frames[:count] or (file.header,)
    return [Image(file, index, header) for index, header in enumerate(headers)]


def is_mosaic(header: Header) -> bool:
    return b"MOSAIC" in header.values.get("ImageType", b"")


def start_of_series(header: Header) -> datetime | None:
    for level in ("Series", "Acquisition", "Study"):
        if date := _date(header.text(f"{level}Date")):
            return date + timedelta(seconds=int(_seconds(header.text(f"{level}Time")) or 0) % 86_400)
    return None


@lru_cache(256)
def _component(kind: bytes, complex_part: bytes) -> str:
    words = b"\\".join([*kind.split(b"\\")[2:], complex_part]).decode("latin-1").split("\\")
    return next((_COMPONENTS[word] for word in map(str.strip, words) if word in _COMPONENTS), "")


@lru_cache(256)
def _date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(re.sub(r"\D", "", text)[:8])
    except ValueError:
        return None


def _seconds(clock: str) -> float | None:
    if not (found := _CLOCK.match(clock)):
        return None
    hours, minutes, seconds = found.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
