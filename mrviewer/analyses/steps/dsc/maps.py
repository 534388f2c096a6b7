"""The parts of a perfusion result: the first pass, leakage, white matter, flow and the anatomy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.geometry.resample import resample
from mrviewer.algorithms.perfusion.artery import Artery, find_artery, measure_artery
from mrviewer.algorithms.perfusion.flow import Flow, deconvolve, deconvolve_by_svd
from mrviewer.algorithms.perfusion.leakage import Leakage
from mrviewer.algorithms.perfusion.series import SeriesFit
from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.algorithms.perfusion.survey import Survey
from mrviewer.analyses.steps.alignment import Placement, place
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.analyses.steps.dsc.survey import (
    largest_shift,
    over_time,
    survey_charts,
    survey_notes,
    survey_warnings,
)
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.chart import Chart
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

# In ml/100 ml: a usual value for white matter, and more than any has.
_WHITE_MATTER_CBV, _MOST_WHITE_MATTER_CBV = 2.0, 5.0
_MOST_MEDIAN_CBV = 12.0
# A bolus that no gamma-variate fitted must stand this many standard errors high to be given a flow.
_CLEAR_BOLUS = 5.5


def parameter_maps(survey: Survey, parameters: Mapping[str, tuple[str, str, Array]]) -> dict[str, Volume]:
    """Each key's name, unit and one value for each curve, as a map."""
    return {
        key: Volume(survey.image(values.astype(np.float32)), survey.grid, name, "parameter", unit)
        for key, (name, unit, values) in parameters.items()
    }


def _status_map(survey: Survey, status: Array, name: str) -> Volume:
    return Volume(survey.image(status, 0), survey.grid, name, "labels", labels=STATUS_TEXT)


def _region_map(survey: Survey, voxels: Mask, name: str) -> Volume:
    labels = survey.grid.from_canonical(voxels.astype(np.uint8))
    return Volume(labels, survey.grid, name, "labels", labels={1: name})


def _medians(maps: Mapping[str, Volume], keys: Mapping[str, str]) -> dict[str, Measure]:
    """For each measure's key, the median of the map that it names."""
    measures = {}
    for key, name in keys.items():
        volume, values = maps[name], maps[name].data.ravel("K")
        if (values := values[np.isfinite(values)]).size:
            measures[key] = Measure(f"Median {volume.name}", float(np.median(values)), volume.unit)
    return measures


def baseline_of(survey: Survey, name: str) -> Volume:
    return Volume(survey.grid.from_canonical(survey.baseline), survey.grid, name)


def first_pass_part(fitted: SeriesFit, task: Task) -> Result:
    survey, fits, gamma = fitted.survey, fitted.fits, fitted.fits.gamma
    maps = parameter_maps(
        survey,
        {
            "rcbv": ("rCBV", "", fits.rcbv),
            "ttm": ("TTM", "s", gamma.mean_time),
            "width": ("Bolus width", "s", gamma.width),
            "arrival": ("Bolus arrival", "s", gamma.arrival),
            "ttp": ("Time to peak", "s", gamma.rise),
            "rcbv_sd": ("rCBV standard error", "", fits.rcbv_sd),
            "ttm_sd": ("TTM standard error", "s", fits.ttm_sd),
            "r_squared": ("Goodness of fit (R²)", "", fits.r_squared),
        },
    )
    task.check()
    maps["status"] = _status_map(survey, fits.status, "Fit status")
    maps["baseline"] = baseline_of(survey, "Baseline signal")
    counts = np.bincount(fits.status[survey.is_wanted], minlength=len(Status) + 1)
    failed = counts[Status.NO_SIGNAL :].sum() / counts.sum()
    measures = {
        "bolus_arrival_s": Measure("Bolus arrival", float(survey.times[survey.bolus.arrival]), "s"),
        "signal_drop_percent": Measure("Mean signal drop", 100 * survey.bolus.drop, "%"),
        "mask_ml": Measure("Volume analysed", float(counts.sum() * survey.grid.voxel_ml), "ml"),
        "failed_percent": Measure("Voxels without a fit", 100 * float(failed), "%"),
    }
    if survey.motion is not None:
        measures["motion_mm"] = Measure("Largest motion", largest_shift(survey), "mm")
    measures |= _medians(maps, {"median_rcbv": "rcbv", "median_ttm_s": "ttm"})
    warnings = list(survey_warnings(survey))
    if failed > 0.2:
        reason = STATUS_TEXT[Status.NO_SIGNAL + int(counts[Status.NO_SIGNAL :].argmax())]
        warnings.append(f"{failed:.0%} of voxels have no fit. The commonest reason: {reason.split(': ')[1]}.")
    rows = tuple((label, text, int(counts[label])) for label, text in STATUS_TEXT.items())
    return Result(
        maps,
        measures,
        {"status": Table(("label", "status", "voxels"), rows)},
        survey_charts(survey),
        notes=tuple(survey_notes(survey)),
        warnings=tuple(warnings),
    )


def leakage_part(fitted: SeriesFit, leakage: Leakage | None) -> Result:
    if leakage is None:
        return Result(warnings=("There is no corrected rCBV: that needs some tissue that does not leak.",))
    survey, fits = fitted.survey, leakage.corrected.fits
    k2 = np.where(fits.succeeded | fitted.fits.succeeded, 60 * leakage.k2, np.nan)
    maps = parameter_maps(survey, {"rcbv_corrected": ("rCBV, corrected", "", fits.rcbv)})
    maps["k2"] = Volume(survey.image(k2.astype(np.float32)), survey.grid, "Leakage (K2)", "signed", "1/min")
    maps["status_corrected"] = _status_map(survey, fits.status, "Fit status, corrected")
    status = fitted.fits.status[survey.is_wanted]
    share = np.isin(status, (Status.OVERSHOOT, Status.STAYS_HIGH)).mean()
    leaks = (
        f"In {share:.1%} of voxels the signal settles far from its baseline after the bolus, as when "
        "contrast leaks. Use the corrected rCBV there, and take it as the least where the signal brightens."
    )
    return Result(maps, warnings=(leaks,) if share > 0.005 else ())


def reference_part(survey: Survey, rcbv: Array, reference: Mask | None, proposed: bool) -> Result:
    """`reference` holds at least one curve with an rCBV."""
    if reference is None:
        return Result(
            notes=(
                "No normal white matter was found, so there is no normalised rCBV. Draw a reference "
                "region to get one (--reference-roi).",
            )
        )
    level = float(np.nanmean(rcbv[reference[survey.curves.voxels]]))
    maps = parameter_maps(survey, {"rcbv_normalised": ("rCBV, normalised", "× white matter", rcbv / level)})
    maps["reference"] = _region_map(survey, reference, "White-matter reference")
    size = f"{reference.sum() * survey.grid.voxel_ml:.3g} ml"
    source = f"{size} of white matter, proposed automatically" if proposed else f"the {size} that you chose"
    return Result(
        maps,
        {"reference_rcbv": Measure("Reference rCBV", level)},
        notes=(f"rCBV is normalised to {source}.",),
    )


@dataclass(frozen=True, eq=False)
class Supply:
    """An arterial input, and the flow that it gives every curve; NaN where there is no bolus."""

    artery: Artery
    flow: Flow
    volume: Array  # ml/100 ml, taking the artery's voxels for pure blood
    drawn: bool


def artery_in(region: Roi | Volume, fitted: SeriesFit, task: Task) -> Artery:
    artery = measure_artery(fitted, region_voxels(region, fitted.survey.grid.canonical, task))
    if artery is None:
        raise InputError(f"{region.origin}: the curve in this region shows no bolus, so it is not an artery.")
    return artery


def supply_of(
    fitted: SeriesFit, corrected: SeriesFit, region: Roi | Volume | None, by_svd: bool, task: Task
) -> Supply | None:
    artery = find_artery(fitted) if region is None else artery_in(region, fitted, task)
    if artery is None:
        return None
    survey, method = fitted.survey, deconvolve_by_svd if by_svd else deconvolve
    signal = (corrected if by_svd else fitted).signal  # The model has a leak of its own.
    flow = method(signal, survey.times, survey.bolus.baseline, artery.change, task)
    seen = fitted.fits.succeeded | corrected.fits.succeeded
    found = (flow.evidence > np.where(seen, 0, _CLEAR_BOLUS)) & (flow.volume > 0)
    return Supply(artery, flow, np.where(found, 100 * flow.volume, np.nan), region is not None)


def flow_part(
    fitted: SeriesFit, supply: Supply | None, white: Mask | None, scale: str, haematocrit: float
) -> Result:
    if supply is None:
        return Result(
            warnings=(
                "No arterial input was found, so there are no maps of CBF, MTT or Tmax. Draw a region "
                "in an artery to get them (--aif-roi).",
            )
        )
    survey, artery, flow, drawn = fitted.survey, supply.artery, supply.flow, supply.drawn
    volume, warnings = haematocrit * supply.volume, []
    in_white = volume[white[survey.curves.voxels]] if white is not None else volume[:0]
    level = float(np.nanmedian(in_white)) if np.isfinite(in_white).any() else np.nan
    note = "CBV and CBF take the artery's voxels for pure blood."
    if level > 0 and (
        scale == "white-matter" or (scale == "auto" and not drawn and level > _MOST_WHITE_MATTER_CBV)
    ):
        volume *= _WHITE_MATTER_CBV / level
        note = (
            f"CBV and CBF are scaled to give white matter a CBV of {_WHITE_MATTER_CBV:g} ml/100 ml. Taking "
            f"the artery's voxels for pure blood would give it {level:.3g}."
        )
    elif scale == "white-matter":
        warnings.append("There is no white-matter reference, so CBV and CBF are scaled by the artery.")
    found = np.isfinite(volume)
    delay = flow.delay + survey.lag[survey.curves.voxels] - artery.lag
    transit = np.where(found, flow.transit, np.nan)
    maps = parameter_maps(
        survey,
        {
            "cbv": ("CBV", "ml/100 ml", volume),
            "cbf": ("CBF", "ml/100 ml/min", 60 * volume / transit),
            "mtt": ("MTT", "s", transit),
            "tmax": ("Tmax", "s", np.where(found, delay, np.nan)),
        },
    )
    maps["aif"] = _region_map(survey, artery.voxels, "Arterial input")
    tissue = found & ~artery.voxels[survey.curves.voxels]
    if tissue.any() and np.median(volume[tissue]) > _MOST_MEDIAN_CBV:
        warnings.append(
            "CBV and CBF are higher than a brain's, as when the artery's voxels are only partly blood. "
            "Compare regions with each other, or scale by white matter (--scale white-matter)."
        )
    if tissue.any() and np.median((delay + transit)[tissue]) < 1:
        warnings.append("The arterial input is no earlier than the tissue. Check that it is not a vein.")
    if artery.saturated:
        warnings.append("The artery's signal sinks into the noise at its peak, so CBF and MTT are biased.")
    count = int(artery.voxels.sum())
    how = f"{count} voxel{'s' * (count != 1)}, {'as you chose' if drawn else 'found automatically'}"
    curve = over_time("Artery", survey.times + artery.lag, artery.change / fitted.echo_time)
    return Result(
        maps,
        _medians(maps, {"median_cbv": "cbv", "median_cbf": "cbf", "median_mtt_s": "mtt"}),
        charts={"aif": Chart("Arterial input", "Time (s)", "ΔR2* (1/s)", (curve,))},
        notes=(f"The arterial input is {how}. {note}",),
        warnings=tuple(warnings),
    )


def anatomy_part(anatomy: Volume, survey: Survey, aligned: bool, task: Task) -> Result:
    baseline = baseline_of(survey, "the DSC series")
    require_3d(anatomy)
    require_contrast(anatomy)
    require_overlap(anatomy, baseline)
    brain = Volume(survey.curves.mask, survey.grid.canonical)
    try:
        placed = Placement(None) if aligned else place(anatomy, baseline, brain, task)
    except InputError:
        # Echo-planar images are distorted, and the maps do not depend on the anatomy.
        doubt = f"{anatomy.name} could not be aligned with the series, and lies where its header puts it."
        placed = Placement(None, warnings=(doubt,))
    data = np.nan_to_num(resample(anatomy, survey.grid.canonical, task, transform=placed.transform))
    return Result(
        {"anatomy": Volume(survey.grid.from_canonical(data), survey.grid, f"{anatomy.name}, aligned")},
        notes=placed.notes,
        warnings=placed.warnings,
        transforms={} if placed.transform is None else {anatomy: placed.transform},
    )
