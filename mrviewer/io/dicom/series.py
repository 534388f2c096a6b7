"""The series in a folder, each split into the images that belong on one grid."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Source, Volume
from mrviewer.io.dicom.header import File, read_file
from mrviewer.io.dicom.image import Image, images_in, is_mosaic
from mrviewer.io.dicom.layout import Layout, lay_out
from mrviewer.io.dicom.pixels import is_cut_short, read_voxels, why_unreadable
from mrviewer.io.dicom.protocol import acquisition
from mrviewer.io.limits import checked_shape, require_memory, size_text

MAX_FILES = 500_000
_SAME_DIRECTION = 5e-3
_IDENTITY = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
_FORMAT = ("Rows", "Columns", "SamplesPerPixel", "PixelSpacing")
_PLACE = ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient", "AcquisitionTime", "EchoTime")
_WORDS = {"ph": "phase", "fieldmaphz": "field map", "adc": "ADC"}

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """One echo, component and orientation of a DICOM series: what opens as one `Volume`."""

    images: list[Image]
    echo: int = 0  # From 1, where there are several.
    component: str = ""
    view: int = 0  # From 1, where there are several orientations or sizes.
    copy: int = 0  # From 1, where several series in the listing have this number.
    alone: bool = True  # Nothing was split from it.
    cut_short: list[File] = field(default_factory=list)

    @cached_property
    def acquisition(self) -> Acquisition:
        recorded = acquisition(self.images[0])
        if self.echo:
            recorded.protocol["EchoNumber"] = self.echo
        if self.component == "fieldmaphz":
            recorded.protocol["Units"] = "Hz"
            recorded.protocol.pop("EchoTime", None)
        return recorded

    @property
    def number(self) -> int:
        return int(self.images[0].header.number("SeriesNumber"))

    @property
    def parts(self) -> list[str]:
        return list(
            filter(None, [self.echo and f"e{self.echo}", self.component, self.view and f"i{self.view}"])
        )

    @property
    def key(self) -> str:
        """What the user types to choose it, such as 7, 3e2 or 3e2_ph."""
        rest = "".join(
            part if self.echo and not index else f"_{part}" for index, part in enumerate(self.parts)
        )
        return f"{self.number}{f'.{self.copy}' if self.copy else ''}{rest}"

    @cached_property
    def id(self) -> str:
        """Unlike `key`, the same whatever else is in the folder."""
        identity = [self.images[0].header.text(name) for name in _IDENTITY[1:]] + self.parts
        return "id" + hashlib.sha256(repr(identity).encode()).hexdigest()[:12]

    @property
    def description(self) -> str:
        protocol = self.acquisition.protocol
        words = [
            protocol.get("SeriesDescription") or protocol.get("ProtocolName") or protocol.get("Modality"),
            self.echo and f"echo {self.echo}",
            _WORDS.get(self.component, self.component),
            self.view and f"view {self.view}",
        ]
        return " ".join(filter(None, words))

    @property
    def title(self) -> str:
        return f"series {self.number} {self.description}".rstrip()

    @property
    def date(self) -> str:
        return self.acquisition.time.date().isoformat() if self.acquisition.time else ""

    @property
    def patient(self) -> str:
        """The name and ID, to be shown to the user and never written."""
        text = self.images[0].header.text
        name, identifier = " ".join(text("PatientName").replace("^", " ").split()), text("PatientID")
        return f"{name} ({identifier})" if name and identifier else name or identifier

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(image.file.path for image in self.images))

    @cached_property
    def folder(self) -> Path:
        return Path(os.path.commonpath({path.rpartition(os.sep)[0] + os.sep for path in self.paths}))

    @cached_property
    def _outcome(self) -> Layout | str:
        file = self.images[0].file
        if is_cut_short(file):
            return "its files are truncated or damaged"
        try:
            return why_unreadable(file) or lay_out(self.images, whole_series=self.alone)
        except InputError as cause:
            return str(cause)

    @property
    def problem(self) -> str:
        """Why it cannot be opened, if it cannot."""
        return self._outcome if isinstance(self._outcome, str) else ""

    @property
    def layout(self) -> Layout:
        if isinstance(self._outcome, str):
            raise InputError(f"{self.folder} ({self.title}): {self._outcome}.")
        if self.component == "fieldmaphz":
            timing = replace(self._outcome.timing, echo_time=None, echo_time_source="")
            return replace(self._outcome, timing=timing)
        return self._outcome

    @property
    def size(self) -> str:
        return "" if self.problem else size_text(self.layout.shape)

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.problem or not self.cut_short:
            return () if self.problem else self.layout.warnings
        numbers = ", ".join(f"{file.header.number('InstanceNumber'):.0f}" for file in self.cut_short[:6])
        lost = f"truncated or damaged files are left out: {len(self.cut_short)} (image number {numbers})."
        return (lost, *self.layout.warnings)

    def read(self, task: Task) -> Volume:
        layout, origin = self.layout, f"{self.folder} ({self.title})"
        require_memory(origin, checked_shape(origin, layout.shape))
        data, checksum = read_voxels(layout, task)
        return Volume(
            data,
            layout.stack.grid,
            self.description or self.title,
            unit=self.acquisition.protocol.get("Units", ""),
            timing=layout.timing,
            source=Source(self.folder, checksum, self.id, self.title, tuple(map(Path, self.paths))),
            warnings=self.warnings,
            acquisition=self.acquisition,
        )


def find_series(paths: Iterable[str], task: Task) -> list[Series]:
    """Every series among these files, by patient, date and number. Other files are passed over."""
    paths, files = list(paths), []
    for index, path in enumerate(paths):
        if not index % 64:
            task.report(index / len(paths))
        try:
            files.append(read_file(path))
        except OSError:
            continue  # Its series then names the slice as missing.
    groups = _grouped(filter(None, files), lambda file: tuple(map(file.header.text, _IDENTITY)))
    families = sorted(filter(None, map(_split, groups)), key=lambda family: _listing_order(family[0]))
    shared, seen = Counter(family[0].number for family in families), Counter[int]()
    found = []
    for family in families:
        number = family[0].number
        seen[number] += 1
        found += family if shared[number] == 1 else [replace(each, copy=seen[number]) for each in family]
    return found


def files_under(folder: Path, task: Task, *, nested: bool = True) -> list[str]:
    files: list[str] = []
    waiting, seen = [str(folder.absolute())], set()
    while waiting:
        task.check()
        try:
            status = Path(current := waiting.pop()).stat()
            if (identity := (status.st_dev, status.st_ino or current)) in seen:
                continue  # A link has led back here.
            seen.add(identity)
            with os.scandir(current) as entries:
                for entry in entries:
                    if entry.is_file():
                        files.append(entry.path)
                    elif nested and entry.is_dir():
                        waiting.append(entry.path)
        except OSError as error:
            if not files and not waiting and len(seen) <= 1:
                raise InputError(f"{folder}: it cannot be opened ({error.strerror}).") from None
        if len(files) + len(seen) > MAX_FILES:
            raise InputError(f"{folder}: it holds over {MAX_FILES:,} files. Choose a folder inside it.")
    return sorted(files)


def _listing_order(series: Series) -> tuple[object, ...]:
    time = series.acquisition.time or datetime.min
    return series.patient.casefold(), time.date(), series.number, time, series.id


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _split(files: list[File]) -> list[Series]:
    """One DICOM series, by view, echo and component. Copies of a file count once."""
    files.sort(key=lambda file: (is_cut_short(file), file.header.number("InstanceNumber")))
    files = [same[0] for same in _grouped(files, lambda file: tuple(map(file.header.values.get, _PLACE)))]
    cut_short = [file for file in files if is_cut_short(file)]
    if len(cut_short) == len(files):
        # Reports, plans and spectra have no pixels to lose.
        return [Series(images_in(files[0]))] if "BitsAllocated" in files[0].header.values else []
    views = _views([image for file in files[: len(files) - len(cut_short)] for image in images_in(file)])
    found = []
    for view, images in enumerate(views, 1):
        components = _components(images)
        times = sorted({image.echo_milliseconds for image in images} - {0})
        for component, members in sorted(components.items()):
            echoes = _apart(members, lambda image: image.echo_milliseconds)
            several = len(echoes) > 1 or (len(components) > 1 and 1 < len(times) <= len(components))
            for time, each in sorted(echoes.items()):
                echo = times.index(time) + 1 if several and time else 0
                found.append(Series(each, echo, component, view * (len(views) > 1), cut_short=cut_short))
    return found if len(found) == 1 else [replace(each, alone=False) for each in found]


def _apart(images: list[Image], key: Callable[[Image], Item]) -> dict[Item, list[Image]]:
    """By `key`, but only if it tells apart images of one slice. Echo times can waver from slice to slice."""
    groups = _grouped(images, key)
    if len(groups) > 1 and len({image.position for image in images}) == len(images):
        groups = [images]
    return {key(group[0]): group for group in groups}


def _components(images: list[Image]) -> dict[str, list[Image]]:
    text, half = images[0].header.text, len(images) // 2
    is_ge_field_map = text("GeInternalSequence") == "B0map" or text("GeSequence") == "3db0map"
    if is_ge_field_map and len({image.position for image in images}) == half:
        # Only its place, ahead of the magnitude, marks the field map.
        return {"fieldmaphz": images[:half], "": images[half:]}
    components = _apart(images, lambda image: image.component)
    return components if len(components) > 1 else {"": images}


def _views(images: list[Image]) -> list[list[Image]]:
    """Images of one size and orientation. A mosaic may turn a little with the head, and is still one."""
    names = _FORMAT if is_mosaic(images[0].header) else (*_FORMAT, "ImageOrientationPatient")
    views: list[tuple[Sequence[float], list[Image]]] = []
    for group in _grouped(images, lambda image: tuple(map(image.header.values.get, names))):
        look = [number for name in names for number in group[0].header.numbers(name)]
        for other, members in views[-100:]:
            if len(other) == len(look) and all(
                abs(one - two) < _SAME_DIRECTION for one, two in zip(look, other, strict=True)
            ):
                members += group
                break
        else:
            views.append((look, group))
    return [members for _, members in views]
