"""Which of the DICOM series on offer the user most likely wants, and what to call them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import product
from typing import Any

from mrviewer.core.volume import Volume
from mrviewer.io.dicom.series import Series
from mrviewer.workspace.visits import CONTRASTS, contrast_named

_SURVEY = re.compile(r"locali[sz]er|scout|survey|3.?pl|calibration", re.IGNORECASE)


def in_date_order(found: Sequence[Series]) -> list[Series]:
    return sorted(found, key=lambda series: series.acquisition.time or datetime.min)


def _worth_opening(found: Sequence[Series]) -> list[Series]:
    return [
        each for each in in_date_order(found) if not each.problem and not _SURVEY.search(each.description)
    ]


def proposed_series(found: Sequence[Series]) -> list[Series]:
    """Like scans from two visits. Or, where all are of one kind as in QA, the last two."""
    scans = _worth_opening(found)
    kinds = {(each.study, each.description, each.shape, str(_image_type(each))) for each in scans}
    return scans[-2:] if len(kinds) == 1 else like_against_like(found)


def like_against_like(found: Sequence[Series]) -> list[Series]:
    """The best matched pair from one patient's last two visits, or failing that from any last two."""
    visits: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for series in _worth_opening(found):
        visits[series.acquisition.patient, series.study].append(series)
    people = [patient for patient, _ in visits]
    returning = [key for key in visits if people.count(key[0]) > 1]
    compared = [key for key in returning if key[0] == returning[-1][0]] or list(visits)
    if len(compared) < 2 or (not returning and len(compared) > 2):
        return []
    pairs = [pair for pair in product(visits[compared[-2]], visits[compared[-1]]) if _are_alike(*pair)]
    return list(max(pairs, key=lambda pair: _merit(*pair))) if pairs else []


def _are_alike(one: Series, other: Series) -> bool:
    contrast = contrast_named(one.description)
    same_name = one.description.casefold() == other.description.casefold()
    return same_name or (contrast is not None and contrast == contrast_named(other.description))


def _merit(one: Series, other: Series) -> tuple[int, ...]:
    order = [*CONTRASTS, None]
    return (
        -order.index(contrast_named(one.description)),
        sum("DERIVED" not in _image_type(each) for each in (one, other)),
        one.description.casefold() == other.description.casefold(),
        _plane(one) == _plane(other),
        min(one.shape[2], other.shape[2]),
    )


def _image_type(series: Series) -> Any:
    return series.acquisition.protocol.get("ImageType", ())


def _plane(series: Series) -> int | None:
    return int(abs(series.layout.stack.grid.affine[:3, 2]).argmax()) if series.layout else None


def layer_names(chosen: Sequence[Series], already_open: Sequence[Volume]) -> list[str]:
    """Led by the date where there are several, since a list of layers cuts off the ends of long names."""
    times = [series.acquisition.time for series in chosen] + [scan.acquisition.time for scan in already_open]
    dated = len({time.date() for time in times if time}) > 1
    names = [f"{series.date * dated} {series.description or series.title}".strip() for series in chosen]
    taken = [*names, *(volume.name for volume in already_open)]
    return [
        f"{series.key} {name}" if taken.count(name) > 1 else name
        for series, name in zip(chosen, names, strict=True)
    ]
