"""Change in perfusion between two visits (the paper's section 5 and figures 9 to 13)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.perfusion.status import Status
from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.alignment import Placement, place
from mrviewer.analyses.steps.checks import identical, require_overlap
from mrviewer.analyses.steps.dsc import survey as dsc
from mrviewer.analyses.steps.dsc.timing import EchoTimeField, FrameTimeField, times_of
from mrviewer.analyses.steps.findings import SignificanceField, list_findings
from mrviewer.analyses.steps.prepare import AlignedField, MaskField
from mrviewer.core.arrays import LEAST_FLOAT32, Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Kind, Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.regions import Territory
    from mrviewer.algorithms.perfusion.series import SeriesFit
    from mrviewer.algorithms.perfusion.survey import Survey

_NOTES = {
    "covariance": "The errors come from each fit's covariance, scaled to the voxels that did not change.",
    "poisson": "The errors follow the paper's Poisson model, which marks too many voxels with a weak bolus.",
}
_OVERALL = (
    "The overall dose ratio and injection delay were removed, so a change in the whole brain shows only in "
    "those two numbers. The maps hold for one voxel at a time."
)


@dataclass(frozen=True, eq=False)
class Visits:
    """Both series, fitted in the same voxels of the later one's grid."""

    before: "SeriesFit"
    after: "SeriesFit"
    placed: Placement
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


class PerfusionChange(Analysis):
    """Map where blood volume or bolus timing changed between two DSC series.

    The overall differences in dose and injection time are removed and reported.
    """

    command = "perfusion-change"

    before: Annotated[Image, Use.POSITIONAL, Field(description="The earlier DSC series.")]
    after: Annotated[Image, Use.POSITIONAL, Field(description="The later one. The maps lie on it.")]
    te: EchoTimeField = None
    frame_time: FrameTimeField = None
    significance: SignificanceField = 0.05
    errors: Annotated[
        Literal["covariance", "poisson"],
        Use.EXPERT,
        Field(description="Each fit's own covariance, or the paper's Poisson model, for comparison."),
    ] = "covariance"
    cutoff: Annotated[dsc.CutoffField, Use.EXPERT] = 0.2
    aif_roi: Annotated[
        Region | None,
        Use.EXPERT,
        Field(
            title="Artery",
            description="An artery in the later series, whose own dose ratio and delay are then reported.",
        ),
    ] = None
    mask: MaskField = None
    aligned: AlignedField = False
    correct_motion: dsc.MotionField = True

    def compute(self, task: Task) -> Result:
        # The fits are reused when only the test changes.
        fitting = self.model_copy(update={"significance": 1, "errors": "covariance"})
        visits = task.stage("Fitting", 0, 0.8).reuse(_visits, fitting)
        compared, territories = task.stage("Comparing", 0.8, 0.97).reuse(
            _compare, visits, self.errors == "poisson"
        )
        found = list_findings(
            territories,
            self.significance,
            compared.maps["after_baseline"],
            task,
            directions=lambda territory: territory.direction,
            more_columns={
                "cbv_change_percent": lambda territory: territory.cbv_percent,
                "ttm_change_s": lambda territory: territory.ttm_seconds,
            },
        )
        arterial = {} if self.aif_roi is None else _arterial_measures(visits, self.aif_roi, task)
        return Result(
            maps=compared.maps | {"findings": found.labels},
            measures=found.measures | compared.measures | arterial,
            tables={"findings": found.table},
            charts=compared.charts,
            notes=(found.note, _OVERALL, _NOTES[self.errors], *visits.notes),
            warnings=(*visits.warnings, *compared.warnings),
            transforms={} if visits.placed.transform is None else {self.before: visits.placed.transform},
            details=visits,
        )


def _visits(request: PerfusionChange, task: Task) -> Visits:
    from mrviewer.algorithms.perfusion.survey import brought_to

    before, after, cutoff, correct = request.before, request.after, request.cutoff, request.correct_motion
    times = [times_of(series, request.te, request.frame_time) for series in (before, after)]
    require_overlap(before, after)
    regions = (request.mask, request.aif_roi)
    later = dsc.check_bolus(after, times[1].frames, *regions, correct, task.stage("After", 0, 0.2))
    # The user's regions lie on the later visit.
    regions = regions if before.grid.canonical.matches(after.grid.canonical) else (None, None)
    earlier = dsc.check_bolus(before, times[0].frames, *regions, correct, task.stage("Before", 0.2, 0.4))
    notes = []
    warnings: list[str] = []
    for name, survey, timing in (("Before", earlier, times[0]), ("After", later, times[1])):
        notes.append(" ".join([f"{name}:", *timing.notes, *dsc.survey_notes(survey)]))
        warnings += (f"{name}: {warning}" for warning in dsc.survey_warnings(survey))
    if identical(before, after):
        warnings.append(f"{before.name} and {after.name} are identical.")
    placed = Placement(None)
    if not request.aligned and later.has_background:
        moving, fixed = (
            replace(series, data=survey.grid.from_canonical(survey.baseline))
            for series, survey in ((before, earlier), (after, later))
        )
        brain = Volume(later.curves.mask, after.grid.canonical)
        placed = place(moving, fixed, brain, task.stage("Aligning the visits", 0.4, 0.55))
    with dsc.naming(before):
        earlier = brought_to(later, earlier, before.data, placed.transform, task.stage("Moving", 0.55, 0.7))
        first = _fitted(earlier, times[0].echo, cutoff, task.stage("Fitting", 0.7, 0.85))
    with dsc.naming(after):
        second = _fitted(later, times[1].echo, cutoff, task.stage("Fitting", 0.85, 1))
    if not (first.fits.succeeded & second.fits.succeeded).any():
        raise InputError(f"{before.origin}: no voxel has a fit both here and in {after.origin}.")
    return Visits(first, second, placed, (*placed.notes, *notes), (*placed.warnings, *warnings))


def _fitted(survey: "Survey", echo_time: float, cutoff: float, task: Task) -> "SeriesFit":
    """Without its leak, a change in which would pass for one in blood volume."""
    from mrviewer.algorithms.perfusion.leakage import correct_leakage
    from mrviewer.algorithms.perfusion.series import fit_series

    fitted = fit_series(survey, echo_time, cutoff, task.stage("Fitting", 0, 0.7))
    # Correcting what noise suggests would put outliers among the changes.
    leakage = correct_leakage(fitted, task.stage("Correcting leakage", 0.7, 1), only_if_sure=True)
    return leakage.corrected if leakage else fitted


def _compare(visits: Visits, poisson: bool, task: Task) -> tuple[Result, list["Territory"]]:
    from mrviewer.algorithms.perfusion.compare import compare_visits, log_p_of
    from mrviewer.algorithms.perfusion.regions import find_territories
    from mrviewer.analyses.steps.dsc.maps import baseline_of, parameter_maps

    before, after, survey = visits.before, visits.after, visits.after.survey
    comparison = compare_visits(before, after, poisson, task)
    volume, time = comparison.volume, comparison.time
    compared = replace(survey, curves=comparison.pool.curves)

    def image(values: Array, name: str, kind: Kind, unit: str = "") -> Volume:
        task.check()
        return Volume(compared.image(values.astype(np.float32)), survey.grid, name, kind, unit)

    def p_map(log_p: Array, name: str) -> Volume:
        return image(np.maximum(np.exp(log_p), LEAST_FLOAT32), name, "p")

    stronger = np.where(np.abs(volume.pooled_z) > np.abs(time.pooled_z), volume.pooled_z, time.pooled_z)
    maps = {
        "p": p_map(comparison.log_p, "Fused p"),
        "p_cbv": p_map(log_p_of(volume.z), "√CBV p"),
        "p_ttm": p_map(log_p_of(time.z), "TTM p"),
        "evidence": image(stronger, "Evidence of change", "signed", "z"),
        "cbv_change": image(100 * np.expm1(volume.difference), "Change in rCBV", "signed", "%"),
        "ttm_change": image(time.difference, "Change in TTM", "signed", "s"),
        **parameter_maps(
            survey,
            {
                "before_ttm": ("TTM before, matched", "s", before.fits.gamma.mean_time + time.overall),
                "after_ttm": ("TTM after", "s", after.fits.gamma.mean_time),
                "before_rcbv": ("rCBV before, matched", "", before.fits.rcbv * np.exp(volume.overall)),
                "after_rcbv": ("rCBV after", "", after.fits.rcbv),
            },
        ),
        "before_baseline": baseline_of(before.survey, "Baseline before, aligned"),
        "after_baseline": baseline_of(survey, "Baseline after"),
    }
    count = int(np.isfinite(maps["p"].data).sum())
    measures = {
        "dose_ratio": Measure("Dose ratio, after/before", float(np.exp(volume.overall))),
        "injection_delay_s": Measure("Injection delay, after - before", time.overall, "s"),
        "compared_ml": Measure("Volume compared", count * survey.grid.voxel_ml, "ml"),
    }
    curves = (_mean_curve("Before", before), _mean_curve("After", after))
    charts = {"bolus": Chart("Mean curves", "Time (s)", "ΔR2* (1/s)", curves)}
    result = Result(maps, measures, charts=charts, warnings=tuple(_doubts(visits, count)))
    return result, find_territories(comparison, survey.wanted, task)


def _mean_curve(name: str, fitted: "SeriesFit") -> Series:
    signal, times, baseline = fitted.survey.mean_signal, fitted.survey.times, fitted.survey.bolus.baseline
    change = np.log(np.nanmean(signal[baseline]) / signal) / fitted.echo_time
    return dsc.over_time(name, times[baseline.start :], change[baseline.start :])


def _doubts(visits: Visits, compared: int) -> Iterator[str]:
    if (lost := 1 - compared / visits.after.survey.wanted.sum()) > 0.25:
        yield f"{lost:.0%} of the mask has no fit at one visit or both, and so has no p-value."
    before, after = visits.before.fits, visits.after.fits
    # A territory that loses its bolus altogether has no p-value, and so cannot be a finding.
    for one, other, name in ((before, after, "earlier"), (after, before, "later")):
        clear = one.rcbv > np.nanpercentile(one.rcbv, 25)
        if (alone := (clear & (other.status == Status.NO_BOLUS)).mean()) > 0.01:
            yield f"{alone:.0%} of the brain has a bolus only at the {name} visit. Compare the two rCBV maps."


def _arterial_measures(visits: Visits, region: Roi | Volume, task: Task) -> dict[str, Measure]:
    """If the tissue's overall change differs from the artery's, the injection is not all that changed."""
    from mrviewer.analyses.steps.dsc.maps import artery_in

    voxels = artery_in(region, visits.after, task).voxels
    before, after = (fitted.region_curve(voxels, task) for fitted in (visits.before, visits.after))
    if before is None or after is None or np.isnan(before.rcbv + after.rcbv):
        return {}
    return {
        "arterial_dose_ratio": Measure("Dose ratio in the artery", after.rcbv / before.rcbv),
        "arterial_delay_s": Measure("Injection delay in the artery", after.ttm - before.ttm, "s"),
    }
