"""Which series are meant where a scan and its rescan are wanted, and a DICOM folder holds several."""

import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from mrviewer.core.task import Task
from mrviewer.io.addresses import split_address
from mrviewer.io.dicom.choice import only_one, series_at, usable
from mrviewer.io.dicom.series import Series
from mrviewer.io.images import is_dicom


def repeats_meant(item: Any, task: Task, *, may_pair: bool) -> list[Any]:
    """The scan, or the pair, that a DICOM folder stands for. Any other input is left as it is."""
    if not isinstance(item, str | os.PathLike) or not is_dicom(place := split_address(item)[0]):
        return [item]
    chosen = _first_echoes(usable(found := series_at(item, task), place))
    if len(chosen) > 1:
        chosen = _only_repeat(chosen) if may_pair else []
    return [series.read(task) for series in chosen or [only_one(found, place)]]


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
