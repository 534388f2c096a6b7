"""A QA history as a table, with one row for each scan: its baselines and its trend charts."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from statistics import median
from typing import Any

import numpy as np

from mrviewer.analyses.steps.qa.limits import FAIL, QUANTITIES, SNR_METHODS, Limits, Reading, SiteLimits
from mrviewer.analyses.steps.qa.protocol import changes, named
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.qa_entry import Entry, Setup
from mrviewer.core.table import Cell, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_BASELINE_ENTRIES = 5
_RELATIVE = ("signal", "snr")
_COMPARED = (*_RELATIVE, "uniformity", "ghosting")

TRENDED = ("snr", "uniformity", "ghosting", "signal", "drift", "fluctuation", "cnr")


def setup_of(scan: Volume, scanner: str | None) -> Setup:
    recorded = scan.acquisition.protocol
    machine = recorded.get("DeviceSerialNumber") or recorded.get("StationName")
    words = (recorded.get("Manufacturer"), recorded.get("ManufacturersModelName"), machine) if machine else ()
    size = "×".join(map(str, sorted(scan.grid.shape, reverse=True)))
    protocol = recorded.get("ProtocolName") or recorded.get("SeriesDescription") or size
    echo = f" echo {echo}" if (echo := recorded.get("EchoNumber", 1)) != 1 else ""
    name = (scanner or "").strip() or " ".join(filter(None, words))
    return Setup(name, recorded.get("ReceiveCoilName", ""), protocol + echo)


def fingerprints(scans: tuple[Volume, ...], task: Task) -> list[str]:
    """The same for the same voxels, whatever their file, format or axis order."""

    def fingerprint(scan: Volume) -> str:
        digest = hashlib.sha256()
        for plane in scan.canonical().data:
            task.check()
            digest.update(plane.astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    return task.map(fingerprint, scans, report=False)


def trend_of(entry: Entry, history: Sequence[Entry]) -> list[Entry]:
    """The entries of its scanner, coil, protocol and kind of subject, in order of time and with itself.

    Scans that name no scanner may be from any, so each stands alone.
    """
    earlier_self = next((each for each in history if each.is_same_scan(entry)), None)
    entry = entry.in_place_of(earlier_self)
    others = [
        each for each in history if entry.scanner and each.trend == entry.trend and each is not earlier_self
    ]
    return sorted([*others, entry], key=lambda each: each.time or "9")


def baseline_entries(trend: Sequence[Entry], upto: int) -> list[Entry]:
    """The first few that did not fail, from the latest entry marked as a new baseline, and before `upto`."""
    start = max((at for at, each in enumerate(trend[: upto + 1]) if each.new_baseline), default=0)
    sound = [each for each in trend[start:upto] if each.status != FAIL or each.new_baseline]
    return sound[:_BASELINE_ENTRIES]


def _usual(entries: Sequence[Entry], key: str) -> float:
    values = [each.values[key] for each in entries if key in each.values]
    return median(values) if values else math.nan


def _snr_method(entry: Entry, baseline: Sequence[Entry]) -> str:
    """Methods differ on real coils, so like is compared with like."""
    shared = (key for key in SNR_METHODS if key in entry.values and not math.isnan(_usual(baseline, key)))
    return next(shared, "snr")


def against_baseline(
    entry: Entry, baseline: Sequence[Entry]
) -> tuple[dict[str, Reading], list[tuple[str, ...]]]:
    """The readings, and the protocol's changes."""
    readings = {}
    for key in _COMPARED:
        used = _snr_method(entry, baseline) if key == "snr" else key
        usual, value = _usual(baseline, used), entry.values.get(used, math.nan)
        change = 100 * (value / (usual or math.nan) - 1) if key in _RELATIVE else value - usual
        readings[f"{key}_vs_baseline"] = Reading(
            change, f"{QUANTITIES[used].label}: {value:.4g} against {usual:.4g}."
        )
    sectors = (
        100 * (value / (_usual(baseline, key) or math.nan) - 1)
        for key, value in entry.values.items()
        if key.startswith("sector")
    )
    worst = max(filter(math.isfinite, sectors), key=abs, default=math.nan)
    readings["shading_vs_baseline"] = Reading(worst, "The greatest change in an eighth of the ROI's rim.")
    lacking = Reading(math.nan, "It was not measured both now and in the baseline.")
    readings |= {key: lacking for key, reading in readings.items() if math.isnan(reading.value)}
    changed = changes(_parameters(baseline[0]), _parameters(entry), "baseline and scan")
    return readings | {"protocol_vs_baseline": Reading(len(changed), named(changed))}, changed


def _parameters(entry: Entry) -> Mapping[str, Any]:
    try:
        return dict(json.loads(entry.parameters or "{}"))
    except (ValueError, TypeError):
        raise InputError(f"The history's entry {entry.scan}: its parameters are not JSON.") from None


def _bounds(key: str, usual: float, limits: SiteLimits, kind: str) -> Limits:
    """The tighter of each absolute limit and the one around the baseline."""
    around = limits.get((f"{key}_vs_baseline", kind), Limits())
    moved = [usual * (1 + end / 100) if key in _RELATIVE else usual + end for end in around]
    fixed = limits.get((key, kind), Limits())
    return Limits(*np.fmax(moved, fixed)[:2].tolist(), *np.fmin(moved, fixed)[2:].tolist())


def trend_charts(trend: Sequence[Entry], at: int, limits: SiteLimits) -> dict[str, Chart]:
    """For each measure of the entry `at`: every entry's value, with that one's baseline and limits."""
    entry = trend[at]
    baseline = [] if entry.subject == "head" else baseline_entries(trend, at) or [entry]
    times = [datetime.fromisoformat(each.time) for each in trend if each.time]
    days = [(time - times[0]).total_seconds() / 86400 for time in times]
    days += [max(days, default=-1) + 1] * (len(trend) - len(times))
    span = (days[0], days[-1]) if days[-1] > days[0] else (-1.0, 1.0)
    charts = {}
    for key in filter(entry.values.__contains__, TRENDED):
        used = _snr_method(entry, baseline or [entry]) if key == "snr" else key
        usual, quantity = _usual(baseline, used), QUANTITIES[used]
        bounds = _bounds(key, usual, limits, entry.subject)
        points = [
            (day, each.values[used]) for day, each in zip(days, trend, strict=True) if used in each.values
        ]
        lines = {"Warn": bounds[1:3], "Baseline": (usual,), "Fail": bounds[::3]}
        series = (
            Series("Scans", tuple(x for x, _ in points), tuple(y for _, y in points), "joined"),
            *(_levels(name, levels, span) for name, levels in lines.items()),
            Series("Now", (days[at],), (entry.values[used],), "points"),
        )
        charts[f"trend_{key}"] = Chart(
            quantity.label,
            f"Days since {times[0]:%Y-%m-%d}" if times else "Days",
            QUANTITIES[key].heading,
            series,
        )
    return charts


def _levels(name: str, levels: Sequence[float], span: tuple[float, float]) -> Series:
    """Flat lines with a gap between them. With none, it stays out of the legend but keeps its colour."""
    drawn = [level for level in levels if not math.isnan(level)]
    y = [each for level in drawn for each in (level, level, math.nan)][:-1]
    x = [*span, span[1], *span][: len(y)]
    return Series(name if drawn else "", tuple(x), tuple(y), "dashed")


def notes_table(trend: Sequence[Entry]) -> Table:
    rows: tuple[tuple[Cell, ...], ...] = tuple(
        (
            each.time[:16].replace("T", " "),
            each.status,
            *(each.values.get(key, math.nan) for key in TRENDED[:3]),
            "New baseline. " * each.new_baseline + each.note,
        )
        for each in trend
    )
    return Table(("Time", "Status", "SNR", "Uniformity (%)", "Ghosting (%)", "Note"), rows, name="History")
