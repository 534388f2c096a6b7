"""Perfusion maps from a dynamic susceptibility contrast (DSC) series."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Region, Use
from mrviewer.analyses.steps.checks import region_voxels
from mrviewer.analyses.steps.dsc.survey import CutoffField, MotionField, check_bolus, naming
from mrviewer.analyses.steps.dsc.timing import EchoTimeField, FrameTimeField, times_of
from mrviewer.analyses.steps.prepare import AlignedField, MaskField
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task

if TYPE_CHECKING:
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
    te: EchoTimeField = None
    frame_time: FrameTimeField = None
    cutoff: CutoffField = 0.2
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
    correct_motion: MotionField = True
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

        times = times_of(self.series, self.te, self.frame_time).frames
        try:
            found = task.reuse(check_bolus, self.series, times, self.mask, None, self.correct_motion)
        except InputError:
            # The artery is tried second, so that dragging it does not repeat the survey.
            if self.aif_roi is None:
                raise
            found = task.reuse(check_bolus, self.series, times, self.mask, self.aif_roi, self.correct_motion)
        with naming(self.series):
            return task.reuse(retimed, found, self.baseline_start, self.arrival)

    def compute(self, task: Task) -> Result:
        from mrviewer.algorithms.perfusion.leakage import correct_leakage
        from mrviewer.algorithms.perfusion.series import fit_series
        from mrviewer.analyses.steps.dsc import maps

        times = times_of(self.series, self.te, self.frame_time)
        survey = self.check_bolus(task.stage("Finding the bolus", 0, 0.3))
        with naming(self.series):
            fitted = task.stage("Fitting", 0.3, 0.42).reuse(fit_series, survey, times.echo, self.cutoff)
        leakage = task.stage("Correcting leakage", 0.42, 0.6).reuse(correct_leakage, fitted)
        corrected = leakage.corrected if leakage else fitted
        rcbv = corrected.fits.rcbv
        white = self._white_matter(fitted, rcbv, task.stage("Finding white matter", 0.6, 0.62))
        by_svd, deconvolving = self.deconvolution == "svd", task.stage("Deconvolving", 0.62, 0.9)
        supply = deconvolving.reuse(maps.supply_of, fitted, corrected, self.aif_roi, by_svd)
        result = (
            Result(notes=times.notes, details=fitted)
            | task.reuse(maps.first_pass_part, fitted)
            | maps.leakage_part(fitted, leakage)
            | maps.reference_part(survey, rcbv, white, self.reference_roi is None)
            | maps.flow_part(fitted, supply, white, self.scale, self.haematocrit_factor)
        )
        if self.anatomy is not None:
            aligning = task.stage("Aligning the anatomy", 0.9, 1)
            result |= aligning.reuse(maps.anatomy_part, self.anatomy, survey, self.aligned)
        first = {key: result.maps[key] for key in _MAIN_MAPS if key in result.maps}
        return replace(result, maps=first | result.maps)

    def _white_matter(self, fitted: "SeriesFit", rcbv: Array, task: Task) -> Mask | None:
        from mrviewer.algorithms.perfusion.reference import find_white_matter

        survey = fitted.survey
        measured = survey.curves.to_image(np.isfinite(rcbv), False)
        if self.reference_roi is not None:
            return region_voxels(self.reference_roi, survey.grid.canonical, task, measured)
        proposed = task.reuse(find_white_matter, fitted)
        return proposed & measured if proposed is not None and measured[proposed].any() else None
