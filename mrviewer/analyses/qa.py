"""Scanner quality from a scan, a scan-rescan pair or a time series."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, TableFile, Use
from mrviewer.analyses.steps.checks import region_voxels
from mrviewer.analyses.steps.prepare import AlignedField, MaskField
from mrviewer.analyses.steps.qa import protocol, trend
from mrviewer.analyses.steps.qa.limits import (
    FAIL,
    Kind,
    Reading,
    SiteLimits,
    judge,
    limits_table,
    overall,
    site_limits,
    unmeasured,
    verdicts,
)
from mrviewer.core.arrays import Array
from mrviewer.core.qa_entry import Entry, entries_in
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.analyses.steps.qa.readings import Air, Signal
    from mrviewer.analyses.steps.qa.scene import Scene, Second

NO_ACCREDITATION = "These are constancy checks against the site's own limits. They are no accreditation."

_KIND_NAMES = {"phantom": "a phantom", "epi": "a phantom scanned by EPI or in time", "head": "a head"}
_NOTABLE_SHARE = 0.005
_ENTRY = "entry.json"


@dataclass(frozen=True)
class Placed:
    """The automatic ROIs, whether or not they were the ones used."""

    signal_roi: Roi
    air_rois: tuple[Roi, ...]


class Qa(Analysis):
    """Check a scanner's SNR, uniformity, ghosting and stability against limits."""

    command = "qa"

    scans: Annotated[
        tuple[Image, ...],
        Use.POSITIONAL,
        Use.REPEATS,
        Field(
            min_length=1,
            max_length=2,
            description="A scan or time series of a phantom or a head, and then its rescan if there is one.",
        ),
    ]
    scanner: Annotated[
        str | None,
        Use.EXPERT,
        Field(
            max_length=200, description="The scanner's name in the history, if the scan does not give one."
        ),
    ] = None
    subject: Annotated[
        Literal["auto", "phantom", "head"],
        Use.EXPERT,
        Field(description="What was scanned. It decides the ROIs and which limits apply."),
    ] = "auto"
    signal_roi: Annotated[
        Region | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(title="Signal ROI", description="Where to measure signal, noise and uniformity."),
    ] = None
    air_rois: Annotated[
        tuple[Region, ...],
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(title="Air ROIs", description="Air beside the subject, for ghosts, and in corners, for noise."),
    ] = ()
    limits: Annotated[
        TableFile | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(description="A table like limits.csv. Its rows take the place of the default limits."),
    ] = None
    past: Annotated[
        TableFile | None,
        Use.EXPERT,
        Field(description="Earlier results to compare with, as qa-history exports them."),
    ] = None
    mask: MaskField = None
    aligned: AlignedField = False

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.qa.uniformity import sector_levels
        from mrviewer.analyses.steps.qa import readings as read
        from mrviewer.analyses.steps.qa.scene import bring, survey

        limits, history = site_limits(self.limits), entries_in(self.past) if self.past else []
        scan, rescan = self.scans[0], next(iter(self.scans[1:]), None)
        scene = task.stage("Placing the ROIs", 0, 0.7).reuse(survey, scan, self.subject, self.mask)
        grid = scene.subject.grid
        in_air = np.zeros(grid.shape, bool)
        for each in self.air_rois or scene.air_rois:
            in_air |= region_voxels(each, grid, task)
        air = read.Air(scene.subject, in_air, task)
        drawn = region_voxels(self.signal_roi or scene.signal_roi, grid, task)
        signal = read.Signal(scene, drawn, (self.signal_roi or scan).origin, air.floor)
        readings, changed = read.scan_readings(scene, signal, air), []
        result = _rois_part(scene, signal, air)
        if scan.frames > 2:
            in_time, part = read.series_readings(scene, signal, task)
            readings, result = readings | in_time, result | part
        if rescan or scan.frames == 2:
            second = task.stage("Comparing", 0.7, 0.95).reuse(bring, scene, rescan, self.aligned)
            airs = (air, read.Air(second.subject, in_air, task))
            readings |= read.pair_readings(scene, second, signal, airs)
            if self.aligned:
                readings |= unmeasured("The scans were taken to be aligned.", "motion")
                readings.pop("rotation", None)
            result |= _second_part(scene, second, rescan)
        if rescan:
            before, now = map(protocol.parameters, self.scans)
            changed = protocol.changes(before, now, "scan and rescan")
            recorded = scan.acquisition.protocol and rescan.acquisition.protocol
            limited = "" if recorded else "Only geometry and timing were there to compare."
            readings["protocol_changes"] = Reading(len(changed), protocol.named(changed) or limited)
        readings["snr"] = read.best_snr(readings)
        if scene.brain is not None:
            readings |= read.tissue_readings(scene.brain, signal.mean / readings["snr"].value)
        entry = self._entry(scene, readings, sector_levels(signal.image, signal.inside, signal.drawn), task)
        return _judged(result, scene.kind, readings, changed, entry, history, limits)

    def _entry(self, scene: "Scene", readings: dict[str, Reading], sectors: Array, task: Task) -> Entry:
        scan, (first, *second) = self.scans[0], task.reuse(trend.fingerprints, self.scans)
        values = {key: reading.value for key, reading in readings.items()}
        values |= {f"sector_{number}": level for number, level in enumerate(sectors, 1)}
        return Entry(
            scan.acquisition.time.isoformat(timespec="seconds") if scan.acquisition.time else "",
            *trend.setup_of(scan, self.scanner),
            subject=scene.kind,
            status="",
            note="",
            scan=first,
            rescan="".join(second),
            parameters=json.dumps(protocol.parameters(scan), ensure_ascii=False),
            values={key: float(value) for key, value in values.items() if math.isfinite(value)},
        )


def _judged(
    measured: Result,
    kind: Kind,
    readings: dict[str, Reading],
    changed: list[tuple[str, ...]],
    entry: Entry,
    history: list[Entry],
    limits: SiteLimits,
) -> Result:
    entries, notes = trend.trend_of(entry, history), []
    at = next(at for at, each in enumerate(entries) if each.scan == entry.scan)
    if kind != "head" and (baseline := trend.baseline_entries(entries, at)):
        compared, drifted = trend.against_baseline(entry, baseline)
        readings, changed = readings | compared, changed + drifted
        days = " to ".join(dict.fromkeys(each.time[:10] for each in (baseline[0], baseline[-1])))
        notes.append(f"The baseline is the median of {len(baseline)} in the history, from {days}.")
    applied = {key: ends for key, ends in limits.items() if key[1] == kind and ends.text}
    tables = {"qa": judge(readings, limits, kind), "limits": limits_table(applied)}
    status, sentence = overall(found := verdicts(tables["qa"]))
    entries[at] = replace(entries[at], status=status)
    if entry.rescan or changed:
        tables["protocol"] = protocol.changes_table(changed)
    if len(entries) > 1:
        tables["trend"] = trend.notes_table(entries)
    finite = (each for each in found if math.isfinite(each.value))
    return replace(
        measured,
        measures={each.key: Measure(each.quantity.label, each.value, each.quantity.unit) for each in finite},
        tables=tables,
        documents={_ENTRY: json.dumps(asdict(entries[at]), indent=1)},
        charts=measured.charts | trend.trend_charts(entries, at, limits),
        notes=(sentence, *measured.notes, *notes, NO_ACCREDITATION),
        failed=status == FAIL,
    )


def entry_of(result: Result) -> Entry:
    """What a history keeps of a result."""
    return Entry(**json.loads(result.documents[_ENTRY]))


def _on_scan(scene: "Scene", array: Array) -> Array:
    return scene.scan.grid.from_canonical(scene.subject.grid.to_canonical(array))


def _rois_part(scene: "Scene", signal: "Signal", air: "Air") -> Result:
    """The map holds only the voxels that counted."""
    labels, names = np.zeros(scene.subject.grid.shape, np.uint8), {1: "Signal"}
    places = zip((*air.axis_names, "in corners"), (*air.beside, air.corners), strict=True)
    for number, (name, part) in enumerate(places, 2):
        if part.any() and not air.problem:
            labels[:, :, air.slab][part], names[number] = number, f"Air {name}"
    labels[:, :, signal.slab][signal.inside] = 1
    return Result(
        {"rois": Volume(_on_scan(scene, labels), scene.scan.grid, "Voxels measured", "labels", labels=names)},
        notes=(f"{scene.scan.name} was measured as {_KIND_NAMES[scene.kind]}.",),
        warnings=tuple(_about_roi(scene, signal)),
        details=Placed(scene.signal_roi, scene.air_rois),
    )


def _about_roi(scene: "Scene", signal: "Signal") -> Iterator[str]:
    left_out, count = signal.drawn & ~signal.inside, signal.drawn.sum()
    if signal.is_as_drawn:
        what = "white matter" if scene.brain else "the subject's plain part"
        yield f"The signal ROI is hardly on {what}, so all of it was measured."
    # The margin at the wall is left out too, but is nothing to drag the ROI off.
    elif scene.kind != "head" and (left_out & ~scene.wall(signal.slab)).sum() > _NOTABLE_SHARE * count:
        share = left_out.sum() / count
        yield f"{share:.0%} of the signal ROI is at a bubble, insert or edge, and was left out."


def _second_part(scene: "Scene", second: "Second", rescan: Volume | None) -> Result:
    maps, placement = {}, second.placement
    if second.difference is not None:
        local = _on_scan(scene, second.difference.local)
        maps["local_change"] = Volume(local, scene.scan.grid, "Local change", "signed", "%")
    said = f"{rescan.name} was the rescan." if rescan else "Its two frames were the scan and the rescan."
    return Result(maps, notes=(said, *placement.notes), warnings=placement.warnings)
