"""Which series QA means when it is given a DICOM folder that holds several."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from mrviewer.core.task import Task
from mrviewer.io.dicom.choice import usable
from mrviewer.io.dicom.series import Series
from mrviewer.io.images import is_dicom, series_at, split_address


def with_series_chosen(command: str, values: Mapping[str, Any], task: Task) -> Mapping[str, Any]:
    """A request in which each folder among QA's scans has become the address of a series, or of a pair."""
    if command != "qa" or not (given := values.get("scans")):
        return values
    items = list(given) if isinstance(given, list | tuple) else [given]
    return {**values, "scans": [each for item in items for each in _meant(item, len(items) == 1, task)]}


def _meant(item: Any, may_pair: bool, task: Task) -> list[Any]:
    """Whatever stays in doubt is left as it is, for `load` to refuse with a list of the series."""
    if not isinstance(item, str | os.PathLike) or not is_dicom(place := split_address(item)[0]):
        return [item]
    found = usable(series_at(item, task), place)
    if len(found) == 1:
        return [item]
    chosen = _first_echoes(found)
    if len(chosen) > 1:
        chosen = _only_repeat(chosen) if may_pair else []
    return [f"{place}@{series.id}" for series in chosen] or [item]


def _first_echoes(found: Sequence[Series]) -> list[Series]:
    """Of each series, the magnitude of its first echo. A localiser has several views, and is left out."""
    plain = (series for series in found if not (series.component or series.view))
    firsts: dict[tuple[str, int, int], Series] = {}
    for series in sorted(plain, key=lambda series: series.echo):
        firsts.setdefault((series.study, series.number, series.copy), series)
    return list(firsts.values())


def _only_repeat(found: Sequence[Series]) -> list[Series]:
    """The last two scans of the only protocol that was repeated."""
    protocols = defaultdict(list)
    for series in sorted(found, key=lambda series: (series.acquisition.time or datetime.min, series.number)):
        protocols[series.description, series.shape, series.acquisition.patient].append(series)
    repeated = [group for group in protocols.values() if len(group) > 1]
    return repeated[0][-2:] if len(repeated) == 1 else []
