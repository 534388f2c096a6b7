"""One series in a listing, which its headers describe before it is read."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Source, Volume
from mrviewer.io.dicom.converter import agreeing, convert, is_in_doubt, sole_image
from mrviewer.io.dicom.geometry import Unplaced
from mrviewer.io.dicom.header import File
from mrviewer.io.dicom.image import Image
from mrviewer.io.dicom.layout import Layout, lay_out
from mrviewer.io.dicom.pixels import checksum, file_digests, is_cut_short, read_voxels, why_unreadable
from mrviewer.io.dicom.protocol import acquisition
from mrviewer.io.formats.checks import checked_shape, require_memory, size_text
from mrviewer.io.privacy.patients import IDENTIFIERS

IDENTITY = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
_WORDS = {"ph": "phase", "fieldmaphz": "field map", "adc": "ADC"}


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
        parts = (f"e{self.echo}" if self.echo else "", self.component, f"i{self.view}" if self.view else "")
        return list(filter(None, parts))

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
        identity = [self.images[0].header.text(name) for name in IDENTITY[1:]] + self.parts
        return "id" + hashlib.sha256(repr(identity).encode()).hexdigest()[:12]

    @property
    def description(self) -> str:
        protocol = self.acquisition.protocol
        words = [
            protocol.get("SeriesDescription") or protocol.get("ProtocolName") or protocol.get("Modality"),
            f"echo {self.echo}" if self.echo else "",
            _WORDS.get(self.component, self.component),
            f"view {self.view}" if self.view else "",
        ]
        return " ".join(filter(None, words))

    @property
    def title(self) -> str:
        return f"series {self.number} {self.description}".rstrip()

    @property
    def origin(self) -> str:
        return f"{self.folder} ({self.title})"

    @property
    def study(self) -> str:
        """The same for the series of one visit."""
        return f"{self.images[0].header.text('StudyInstanceUID')} {self.date}"

    @property
    def date(self) -> str:
        return self.acquisition.time.date().isoformat() if self.acquisition.time else ""

    @property
    def identifiers(self) -> dict[str, str]:
        """To be written only if the user asks."""
        return {name: self.images[0].header.text(name) for name in IDENTIFIERS}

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
    def _outcome(self) -> Layout | InputError:
        file = self.images[0].file
        if reason := "its files are truncated or damaged" if is_cut_short(file) else why_unreadable(file):
            return InputError(reason)
        try:
            layout = lay_out(self.images, whole_series=self.alone)
        except InputError as cause:
            return cause.with_traceback(None)
        if self.component == "fieldmaphz":
            return replace(layout, timing=replace(layout.timing, echo_time=None, echo_time_source=""))
        return layout

    @property
    def layout(self) -> Layout | None:
        """None if it cannot be opened, or if only dcm2niix can lay it out."""
        return self._outcome if isinstance(self._outcome, Layout) else None

    @property
    def problem(self) -> str:
        """Why it cannot be opened, if the headers already show that."""
        return "" if isinstance(self._outcome, Layout | Unplaced) else str(self._outcome)

    @property
    def shape(self) -> tuple[int, ...]:
        """Without a layout, that of the stored pictures."""
        if self.layout:
            return self.layout.shape
        columns, rows, frames = map(self.images[0].header.number, ("Columns", "Rows", "NumberOfFrames"))
        return int(columns), int(rows), max(len(self.images), int(frames))

    @property
    def size(self) -> str:
        return "" if self.problem else size_text(self.shape)

    @property
    def warnings(self) -> tuple[str, ...]:
        found = self.layout.warnings if self.layout else ()
        if not self.cut_short:
            return found
        numbers = ", ".join(f"{file.header.number('InstanceNumber'):.0f}" for file in self.cut_short[:6])
        return (f"truncated or damaged files are left out: {len(self.cut_short)} (image {numbers}).", *found)

    def read(self, task: Task) -> Volume:
        if self.problem:
            raise InputError(f"{self.origin}: {self.problem}.")
        shape = checked_shape(self.origin, self.shape)
        require_memory(self.origin, shape)
        layout, made, digests = self.layout, dict[str, Volume](), dict[str, bytes]()
        if layout is None or is_in_doubt(self.images, layout):
            jobs: tuple[Any, ...] = (convert, file_digests)
            made, digests = task.map(lambda job: job(self.paths, task), jobs, report=False)
        if layout is None:
            if (volume := sole_image(made, self.images)) is None:
                raise InputError(f"{self.origin}: {self._outcome}.")
            if volume.warnings:
                volume = replace(volume, warnings=(f"{self._outcome}; {volume.warnings[0]}",))
        else:
            if not made or (data := agreeing(made, self.images, layout, task)) is None:
                data, digests = read_voxels(layout, task)
            volume = Volume(data, layout.stack.grid, timing=layout.timing)
        files = tuple(map(Path, self.paths))
        return replace(
            volume,
            name=self.description or self.title,
            kind="labels" if self.acquisition.protocol.get("Modality") == "SEG" else "scan",
            unit=self.acquisition.protocol.get("Units", ""),
            source=Source(self.folder, checksum(self.paths, digests, task), self.id, self.title, files),
            warnings=self.warnings + volume.warnings,
            acquisition=self.acquisition,
        )
