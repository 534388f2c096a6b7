"""Perfusion maps from a dynamic susceptibility contrast (DSC) series."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps import dsc, haemodynamics
from mrviewer.analyses.steps.checks import region_voxels, require_3d, require_contrast, require_overlap
from mrviewer.analyses.steps.haemodynamics import Supply
from mrviewer.analyses.steps.placement import Placement, place
from mrviewer.analyses.steps.prepare import AlignedField, MaskField
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.leakage import Leakage
    from mrviewer.algorithms.perfusion.series import SeriesFit
    from mrviewer.algorithms.perfusion.survey import Survey

_MAIN_MAPS = ("rcbv", "rcbv_corrected", "rcbv_normalised", "k2", "cbv", "cbf", "mtt", "tmax")


class Perfusion(Analysis):
    """Map blood volume, flow and bolus timing from a DSC series.

    A gamma-variate is fitted to the first pass of contrast through each voxel, before and after leakage
    correction. With an arterial input, deconvolution adds CBV, CBF, MTT and Tmax.
    """

    command = "perfusion"

    series: Annotated[
        Image, Use.POSITIONAL, Field(title="DSC series", description="The 4D series of the contrast bolus.")
    ]
    te: dsc.EchoTimeField = None
    frame_time: dsc.FrameTimeField = None
    cutoff: dsc.CutoffField = 0.2
    aif_roi: Annotated[
        Region | None,
        Use.AUTOMATIC,
        Field(title="Artery", description="The voxels of the arterial input. They may lie outside the mask."),
    ] = None
    reference_roi: Annotated[
        Region | None,
        Use.AUTOMATIC,
        Field(title="White matter", description="Normalise rCBV to this region, not the proposed one."),
    ] = None
    anatomy: Annotated[
        Image | None, Field(description="An anatomical scan, which is aligned to lie under the maps.")
    ] = None
    mask: MaskField = None
    aligned: AlignedField = False
    baseline_start: Annotated[
        float | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(ge=0, title="Baseline from (s)", description="The first steady frame's time, if not as found."),
    ] = None
    arrival: Annotated[
        float | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(gt=0, title="Arrival (s)", description="The first time with contrast, if not as found."),
    ] = None
    correct_motion: dsc.MotionField = True
    deconvolution: Annotated[
        Literal["model", "svd"],
        Use.EXPERT,
        Field(description="Fit a model of the residue function, or use the usual block-circulant SVD."),
    ] = "model"
    scale: Annotated[
        Literal["auto", "artery", "white-matter"],
        Use.EXPERT,
        Field(
            description="What sets the scale of CBV and CBF. Auto is the artery, unless that was found "
            "automatically and gives white matter an impossible CBV."
        ),
    ] = "auto"
    haematocrit_factor: Annotated[
        float,
        Use.EXPERT,
        Field(
            gt=0,
            le=2,
            title="Haematocrit factor",
            description="(1 - arterial haematocrit) / (1 - capillary haematocrit), which multiplies CBV "
            "and CBF. 0.73 is often used.",
        ),
    ] = 1.0

    def check_bolus(self, task: Task) -> "Survey":
        """The first step alone: the mean curve, its baseline and arrival, and the motion."""
        from mrviewer.algorithms.perfusion.survey import retimed

        times = dsc.times_of(self.series, self.te, self.frame_time).frames
        found = dsc.check_bolus(self.series, times, self.mask, self.aif_roi, self.correct_motion, task)
        with dsc.naming(self.series):
            return task.reuse(retimed, found, self.baseline_start, self.arrival)

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.perfusion.leakage import correct_leakage
        from mrviewer.algorithms.perfusion.series import fit_series

        times = dsc.times_of(self.series, self.te, self.frame_time)
        survey = self.check_bolus(task.stage("Finding the bolus", 0, 0.3))
        with dsc.naming(self.series):
            fitted = task.stage("Fitting", 0.3, 0.42).reuse(fit_series, survey, times.echo, self.cutoff)
        leakage = task.stage("Correcting leakage", 0.42, 0.6).reuse(correct_leakage, fitted)
        rcbv = (leakage or fitted.fits).rcbv
        white = self._white_matter(fitted, rcbv, task.stage("Finding white matter", 0.6, 0.62))
        supply = task.stage("Deconvolving", 0.62, 0.9).reuse(
            _supply, fitted, leakage, self.aif_roi, self.deconvolution == "svd"
        )
        drawn = self.aif_roi is not None
        parts = [
            Result(notes=times.notes),
            task.reuse(_first_pass_part, fitted),
            haemodynamics.leakage_part(fitted, leakage),
            haemodynamics.reference_part(survey, rcbv, white, self.reference_roi is None),
            haemodynamics.flow_part(fitted, supply, white, self.scale, self.haematocrit_factor, drawn),
        ]
        if self.anatomy is not None:
            parts.append(
                task.stage("Aligning the anatomy", 0.9, 1).reuse(
                    _anatomy_part, self.anatomy, survey, self.aligned
                )
            )
        result = _joined(parts)
        first = {key: result.maps[key] for key in _MAIN_MAPS if key in result.maps}
        return replace(result, maps=first | result.maps, details=fitted)

    def _white_matter(self, fitted: "SeriesFit", rcbv: Array, task: Task) -> Mask | None:
        from mrviewer.algorithms.perfusion.reference import find_white_matter

        survey = fitted.survey
        measured = survey.curves.to_image(np.isfinite(rcbv), False)
        if self.reference_roi is not None:
            return region_voxels(self.reference_roi, survey.grid.canonical, task, measured)
        proposed = task.reuse(find_white_matter, fitted)
        return proposed & measured if proposed is not None and measured[proposed].any() else None


def _supply(
    fitted: "SeriesFit", leakage: "Leakage | None", region: Roi | Volume | None, by_svd: bool, task: Task
) -> Supply | None:
    from mrviewer.algorithms.perfusion.artery import find_artery, measure_artery

    if region is not None:
        return Supply.of(fitted, leakage, dsc.artery_in(region, fitted, task), by_svd, task)
    voxels = find_artery(fitted)
    artery = None if voxels is None else measure_artery(fitted, voxels)
    return Supply.of(fitted, leakage, artery, by_svd, task) if artery else None


def _joined(parts: list[Result]) -> Result:
    return Result(
        maps={key: value for part in parts for key, value in part.maps.items()},
        measures={key: value for part in parts for key, value in part.measures.items()},
        tables={key: value for part in parts for key, value in part.tables.items()},
        charts={key: value for part in parts for key, value in part.charts.items()},
        transforms={key: value for part in parts for key, value in part.transforms.items()},
        notes=tuple(note for part in parts for note in part.notes),
        warnings=tuple(warning for part in parts for warning in part.warnings),
    )


def _first_pass_part(fitted: "SeriesFit", task: Task) -> Result:
    survey, fits, gamma = fitted.survey, fitted.fits, fitted.fits.gamma
    maps = haemodynamics.parameter_maps(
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
    maps["status"] = haemodynamics.status_map(survey, fits.status, "Fit status")
    maps["baseline"] = dsc.baseline_of(survey, "Baseline signal")
    counts = np.bincount(fits.status[survey.is_wanted], minlength=len(Status) + 1)
    failed = counts[Status.NO_SIGNAL :].sum() / counts.sum()
    measures = {
        "bolus_arrival_s": Measure("Bolus arrival", float(survey.times[survey.bolus.arrival]), "s"),
        "signal_drop_percent": Measure("Mean signal drop", 100 * survey.bolus.drop, "%"),
        "mask_ml": Measure("Volume analysed", float(counts.sum() * survey.grid.voxel_ml), "ml"),
        "failed_percent": Measure("Voxels without a fit", 100 * float(failed), "%"),
    }
    if survey.motion is not None:
        measures["motion_mm"] = Measure("Largest motion", dsc.largest_shift(survey), "mm")
    measures |= haemodynamics.medians(maps, {"median_rcbv": "rcbv", "median_ttm_s": "ttm"})
    warnings = list(dsc.survey_warnings(survey))
    if failed > 0.2:
        reason = STATUS_TEXT[Status.NO_SIGNAL + int(counts[Status.NO_SIGNAL :].argmax())]
        warnings.append(f"{failed:.0%} of voxels have no fit. The commonest reason: {reason.split(': ')[1]}.")
    rows = tuple((label, text, int(counts[label])) for label, text in STATUS_TEXT.items())
    return Result(
        maps,
        measures,
        {"status": Table(("label", "status", "voxels"), rows)},
        dsc.survey_charts(survey),
        notes=tuple(dsc.survey_notes(survey)),
        warnings=tuple(warnings),
    )


def _anatomy_part(anatomy: Volume, survey: "Survey", aligned: bool, task: Task) -> Result:
    from mrviewer.algorithms.geometry.resample import resample

    baseline = dsc.baseline_of(survey, "the DSC series")
    require_3d(anatomy)
    require_contrast(anatomy)
    require_overlap(anatomy, baseline)
    try:
        placed = Placement(None) if aligned else place(anatomy, baseline, dsc.brain_of(survey), task)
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
