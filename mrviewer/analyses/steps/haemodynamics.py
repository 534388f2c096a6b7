"""The parts of a perfusion result that go beyond the first fit: leakage, white matter and flow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mrviewer.algorithms.perfusion.status import STATUS_TEXT, Status
from mrviewer.analyses.steps.dsc import over_time
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.chart import Chart
from mrviewer.core.result import Measure, Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

if TYPE_CHECKING:
    from mrviewer.algorithms.perfusion.artery import Artery
    from mrviewer.algorithms.perfusion.flow import Flow
    from mrviewer.algorithms.perfusion.leakage import Leakage
    from mrviewer.algorithms.perfusion.series import SeriesFit
    from mrviewer.algorithms.perfusion.survey import Survey

# In ml/100 ml: a usual value for white matter, and more than any has.
_WHITE_MATTER_CBV, _MOST_WHITE_MATTER_CBV = 2.0, 5.0
_MOST_MEDIAN_CBV = 12.0
# A bolus that no gamma-variate fitted must stand this many standard errors high to be given a flow.
_CLEAR_BOLUS = 5.5


def parameter_maps(survey: "Survey", parameters: Mapping[str, tuple[str, str, Array]]) -> dict[str, Volume]:
    """Each key's name, unit and one value for each curve, as a map."""
    return {
        key: Volume(survey.image(values.astype(np.float32)), survey.grid, name, "parameter", unit)
        for key, (name, unit, values) in parameters.items()
    }


def status_map(survey: "Survey", status: Array, name: str) -> Volume:
    return Volume(survey.image(status, 0), survey.grid, name, "labels", labels=STATUS_TEXT)


def _region_map(survey: "Survey", voxels: Mask, name: str) -> Volume:
    labels = survey.grid.from_canonical(voxels.astype(np.uint8))
    return Volume(labels, survey.grid, name, "labels", labels={1: name})


def medians(maps: Mapping[str, Volume], keys: Mapping[str, str]) -> dict[str, Measure]:
    """For each measure's key, the median of the map that it names."""
    finite = {key: (maps[name], maps[name].data[np.isfinite(maps[name].data)]) for key, name in keys.items()}
    return {
        key: Measure(f"Median {volume.name}", float(np.median(values)), volume.unit)
        for key, (volume, values) in finite.items()
        if values.size
    }


def leakage_part(fitted: "SeriesFit", leakage: "Leakage | None") -> Result:
    if leakage is None:
        return Result(
            warnings=("There is no corrected rCBV: leakage is measured against tissue that has none.",)
        )
    survey = fitted.survey
    k2 = np.where(np.isfinite(leakage.rcbv) | fitted.fits.succeeded, 60 * leakage.k2, np.nan)
    maps = parameter_maps(survey, {"rcbv_corrected": ("rCBV, corrected", "", leakage.rcbv)})
    maps["k2"] = Volume(survey.image(k2.astype(np.float32)), survey.grid, "Leakage (K2)", "signed", "1/min")
    maps["status_corrected"] = status_map(survey, leakage.status, "Fit status, corrected")
    status = fitted.fits.status[survey.is_wanted]
    share = np.isin(status, (Status.OVERSHOOT, Status.STAYS_HIGH)).mean()
    leaks = (
        f"In {share:.1%} of voxels the signal settles far from its baseline after the bolus, as when "
        "contrast leaks. Use the corrected rCBV there."
    )
    return Result(maps, warnings=(leaks,) if share > 0.005 else ())


def reference_part(survey: "Survey", rcbv: Array, reference: Mask | None, proposed: bool) -> Result:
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

    artery: "Artery"
    flow: "Flow"
    volume: Array  # ml/100 ml, taking the artery's voxels for pure blood

    @classmethod
    def of(
        cls, fitted: "SeriesFit", leakage: "Leakage | None", artery: "Artery", by_svd: bool, task: Task
    ) -> "Supply":
        from mrviewer.algorithms.perfusion.flow import deconvolve, deconvolve_by_svd

        survey = fitted.survey
        # The model has a leak of its own.
        signal = leakage.signal if by_svd and leakage else survey.curves
        method: Callable[..., Flow] = deconvolve_by_svd if by_svd else deconvolve
        flow = method(signal, survey.times, survey.bolus.baseline, artery.change, task)
        seen = fitted.fits.succeeded | (np.isfinite(leakage.rcbv) if leakage else False)
        found = (flow.evidence > np.where(seen, 0, _CLEAR_BOLUS)) & (flow.volume > 0)
        return cls(artery, flow, np.where(found, 100 * flow.volume, np.nan))


def flow_part(
    fitted: "SeriesFit",
    supply: Supply | None,
    white: Mask | None,
    scale: str,
    haematocrit: float,
    drawn: bool,
) -> Result:
    if supply is None:
        return Result(
            warnings=(
                "No arterial input was found, so there are no maps of CBF, MTT or Tmax. Draw a region "
                "in an artery to get them (--aif-roi).",
            )
        )
    survey, artery, flow = fitted.survey, supply.artery, supply.flow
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
        medians(maps, {"median_cbv": "cbv", "median_cbf": "cbf", "median_mtt_s": "mtt"}),
        charts={"aif": Chart("Arterial input", "Time (s)", "ΔR2* (1/s)", (curve,))},
        notes=(f"The arterial input is {how}. {note}",),
        warnings=tuple(warnings),
    )
