"""Any image as NIfTI with a BIDS sidecar."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mrviewer.core.about import VERSION
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.addresses import split_address
from mrviewer.io.dicom.choice import series_at, usable
from mrviewer.io.dicom.series import Series
from mrviewer.io.formats.bids_sidecar import sidecar_fields
from mrviewer.io.formats.nifti import write_nifti
from mrviewer.io.images import is_dicom, load_all
from mrviewer.io.staging import Writer, write_together

_LONGEST_DESCRIPTION = 60


def convert(
    address: str, folder: Path, task: Task, *, identifiers: bool = False
) -> tuple[list[str], list[str]]:
    """Write each series as `NAME.nii.gz` and `NAME.json`. Gives the images' file names, and warnings."""
    place, inputs = split_address(address)[0], []
    readers: dict[str, Callable[[Task], Volume]] = {}
    patients: dict[str, dict[str, str]] = {}
    warnings: dict[str, list[str]] = {}
    if is_dicom(place):
        found = series_at(address, task.stage("Listing", 0, 0.2))
        readers = {_file_name(series): series.read for series in usable(found, place)}
        patients = {_file_name(series): series.identifiers for series in found if identifiers}
        warnings[""] = [
            f"{series.title} is left out: {series.problem}." for series in found if series.problem
        ]
    else:
        inputs = load_all(address, task.stage("Reading", 0, 0.2))
        readers = {volume.name: partial(_already_read, volume) for volume in inputs}
    task = task.stage("Converting", 0.2, 1)

    def write(name: str, path: Path) -> None:
        # Read only now, so that a large study is never in memory all at once.
        volume = readers[name](task)
        write_nifti(volume, path, task, compact=True)
        warnings[name] = [f"{name}: {warning}" for warning in volume.warnings]
        fields = sidecar_fields(volume.timing, volume.acquisition) | patients.get(name, {})
        fields |= {"ConversionWarnings": volume.warnings} if volume.warnings else {}
        fields |= {"ConversionSoftware": "mrviewer", "ConversionSoftwareVersion": VERSION}
        path.with_name(f"{name}.json").write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    images: dict[str, Writer] = {f"{name}.nii.gz": partial(write, name) for name in readers}
    sidecars: dict[str, Writer] = {f"{name}.json": _written_with_its_image for name in readers}
    write_together(folder, images | sidecars, inputs, task)
    return list(images), [warning for name in ("", *readers) for warning in warnings.get(name, ())]


def _written_with_its_image(_path: Path) -> None:
    pass


def _already_read(volume: Volume, _task: Task) -> Volume:
    return volume


def _file_name(series: Series) -> str:
    words = series.acquisition.protocol.get("SeriesDescription", "")[:_LONGEST_DESCRIPTION]
    return re.sub(r"[^\w+-]+", "_", f"{series.key.replace('.', '-')}_{words}").strip("_")
