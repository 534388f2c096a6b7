"""Any image as NIfTI with a BIDS sidecar."""

import json
import re
from collections.abc import Mapping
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
    place = split_address(address)[0]
    images: Mapping[str, Series | Volume]
    if is_dicom(place):
        found = series_at(address, task.stage("Listing", 0, 0.2))
        images = {_file_name(series): series for series in usable(found, place)}
        left_out = [f"{series.title} is left out: {series.problem}." for series in found if series.problem]
    else:
        images, left_out = {each.name: each for each in load_all(address, task.stage("Reading", 0, 0.2))}, []
    task, warnings = task.stage("Converting", 0.2, 1), dict.fromkeys(images, tuple[str, ...]())

    def write(name: str, path: Path) -> None:
        # A series is read only now, so that a large study is never in memory all at once.
        volume = image.read(task) if isinstance(image := images[name], Series) else image
        write_nifti(volume, path, task, compact=True)
        warnings[name] = volume.warnings
        fields = sidecar_fields(volume.timing, volume.acquisition)
        fields |= image.identifiers if identifiers and isinstance(image, Series) else {}
        fields |= {"ConversionWarnings": volume.warnings} if volume.warnings else {}
        fields |= {"ConversionSoftware": "mrviewer", "ConversionSoftwareVersion": VERSION}
        path.with_name(f"{name}.json").write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    writers: dict[str, Writer] = {f"{name}.nii.gz": partial(write, name) for name in images}
    sidecars: dict[str, Writer] = {f"{name}.json": lambda _: None for name in images}  # Written above.
    inputs = (each for each in images.values() if isinstance(each, Volume))
    write_together(folder, writers | sidecars, inputs, task)
    return list(writers), left_out + [f"{name}: {each}" for name in images for each in warnings[name]]


def _file_name(series: Series) -> str:
    words = series.acquisition.protocol.get("SeriesDescription", "")[:_LONGEST_DESCRIPTION]
    return re.sub(r"[^\w+-]+", "_", f"{series.key.replace('.', '-')}_{words}").strip("_")
