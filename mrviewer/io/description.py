"""What is in a file or a folder, in words."""

import math
from collections.abc import Iterator

import numpy as np

from mrviewer.core.grid import Grid
from mrviewer.core.names import printable
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Timing, Volume
from mrviewer.io.addresses import split_address
from mrviewer.io.dicom.choice import series_at, usable
from mrviewer.io.dicom.series import Series
from mrviewer.io.formats.checks import checked_shape, size_text
from mrviewer.io.images import is_dicom, load_all

Lines = Iterator[tuple[str, str]]

_SCANNER = ("Modality", "Manufacturer", "ManufacturersModelName", "MagneticFieldStrength", "ReceiveCoilName")
_PROTOCOL = {"RepetitionTime": "TR {} s", "InversionTime": "TI {} s", "FlipAngle": "flip angle {}°"}
_TIMES_SHOWN = 8


def describe(address: str, task: Task, *, identifiers: bool = False) -> str:
    """A paragraph for each series. DICOM is described from its headers, without reading a voxel."""
    place = split_address(address)[0]
    if not is_dicom(place):
        volumes = load_all(address, task)
        return "\n\n".join(_paragraph(_heading(volume), _about_volume(volume)) for volume in volumes)
    found = series_at(address, task)
    for series in usable(found, place):
        checked_shape(series.origin, series.shape)
    people = list(dict.fromkeys(series.acquisition.patient for series in found))
    paragraphs = []
    for series in found:
        number = f"{people.index(series.acquisition.patient) + 1} of {len(people)}" * (len(people) > 1)
        patient = ", ".join(filter(None, series.identifiers.values())) if identifiers else number
        paragraphs.append(_paragraph(f"@{series.key}  {series.description}", _about_series(series, patient)))
    return "\n\n".join(paragraphs)


def _heading(volume: Volume) -> str:
    key = volume.source and volume.source.series
    return f"@{key}  {volume.name}" if key else volume.name


def _paragraph(heading: str, lines: Lines) -> str:
    rows = [heading, *(f"  {label + ':':13}{text}" for label, text in lines if text)]
    return "\n".join(map(printable, rows))


def _about_series(series: Series, patient: str) -> Lines:
    yield "Patient", patient
    yield from _about_acquisition(series.acquisition)
    if series.problem:
        yield "Cannot open", f"{series.problem}."
    elif layout := series.layout:
        yield from _about_geometry(layout.stack.grid, layout.shape)
        yield from _about_timing(layout.timing, len(layout.frames))
    else:
        yield "Stored size", f"{series.size}; dcm2niix lays it out when it is opened"
    yield "Files", str(len(series.paths))
    yield from (("Warning", warning) for warning in series.warnings)


def _about_volume(volume: Volume) -> Lines:
    yield from _about_acquisition(volume.acquisition)
    yield from _about_geometry(volume.grid, volume.data.shape)
    yield from _about_timing(volume.timing, volume.frames)
    low, high = np.fmin.reduce(volume.data, axis=None), np.fmax.reduce(volume.data, axis=None)
    yield "Values", "none" if np.isnan(low) else f"{low:g} to {high:g} {volume.unit}".rstrip()
    yield from (("Warning", warning) for warning in volume.warnings)


def _about_acquisition(recorded: Acquisition) -> Lines:
    protocol = recorded.protocol
    yield "Acquired", recorded.time.isoformat(" ", "minutes") if recorded.time else ""
    scanner = [f"{protocol[key]}{' T' * key.endswith('Strength')}" for key in _SCANNER if key in protocol]
    yield "Scanner", ", ".join(scanner)
    settings = (form.format(protocol[key]) for key, form in _PROTOCOL.items() if key in protocol)
    yield "Protocol", ", ".join(settings)


def _about_geometry(grid: Grid, shape: tuple[int, ...]) -> Lines:
    from nibabel import aff2axcodes

    yield "Size", size_text(shape)
    yield "Voxel", "×".join(f"{size:.4g}" for size in grid.spacing) + " mm"
    directions = np.abs(grid.affine[:3, :3] / grid.spacing)
    tilt = math.degrees(math.acos(min(1.0, directions.max(axis=0).min())))
    plane = ("sagittal", "coronal", "axial")[int(directions[:, 2].argmax())]
    oblique = f", oblique by {tilt:.0f}°" if tilt >= 0.5 else ""
    yield "Axes", f"{''.join(aff2axcodes(grid.affine))}, {plane} slices{oblique}"
    yield "Centre", ", ".join(f"{each:.1f}" for each in np.round(grid.centre, 1) + 0) + " mm (RAS)"


def _about_timing(timing: Timing, frames: int) -> Lines:
    if timing.echo_time is not None:
        yield "Echo time", f"{timing.echo_time:g} s, from the {timing.echo_time_source}"
    if times := timing.frame_times:
        steps = np.diff(times)
        listed = ", ".join(f"{time:g}" for time in times[:_TIMES_SHOWN])
        listed += f" … {times[-1]:g}" if frames > _TIMES_SHOWN else ""
        when = f"every {steps[0]:g}" if np.ptp(steps) < 1e-3 else f"at {listed}"
        yield "Frames", f"{frames}, {when} s, from the {timing.frame_times_source}"
    elif frames > 1:
        yield "Frames", f"{frames}, at unknown times"
