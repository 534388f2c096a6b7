"""Finding the series that saved results were made from."""

from collections.abc import Mapping
from typing import Any

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.addresses import split_address
from mrviewer.io.dicom.choice import only_one, series_at, usable
from mrviewer.io.dicom.export import lies_on
from mrviewer.io.dicom.pixels import checksum
from mrviewer.io.results.writing import REFERENCE_ROLES


def source_scan(address: str, like: Volume, inputs: Mapping[str, list[dict[str, Any]]], task: Task) -> Volume:
    """The series at `address` on the grid of `like`.

    Two patients' scans can share a grid, so if the analysis read DICOM, it must be those very files.
    """
    place = split_address(address)[0]
    found = usable(series_at(address, task), place)
    on_grid = [series for series in found if not series.layout or lies_on(like, series.layout.stack.grid)]
    if not on_grid:
        raise InputError(f"{place}: no series here has the maps' grid. Give the scan that they were made on.")
    roles = [role for role in inputs if role in REFERENCE_ROLES] or list(inputs)[:1]
    made_from = [each for role in roles for each in inputs[role]]
    if made_from and str(made_from[0].get("name")).startswith("series "):
        wanted = [each.get("sha256") for each in made_from]
        known = {checksum(series.paths, {}, task): series for series in on_grid}
        on_grid = [known[each] for each in wanted if each in known][:1]
        if not on_grid:
            raise InputError(
                f"{place}: the results were made from {made_from[0]['name']}, which is not here."
            )
    return only_one(on_grid, place).read(task)
