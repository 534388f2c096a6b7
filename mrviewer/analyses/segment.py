"""Tissue fractions and volumes."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mrviewer.algorithms.tissue.clouds import spread
from mrviewer.algorithms.tissue.drawing import largest
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Iteration
from mrviewer.analyses.base import Region
from mrviewer.analyses.steps.prepare import Prepared
from mrviewer.analyses.steps.tissue_fit import Fitted, Glance, PriorsChoice, TissueAnalysis, misfit
from mrviewer.core.arrays import Vector
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.core.threads import serial_blas
from mrviewer.core.volume import Volume

_CHART_VOXELS = 50_000


@dataclass(frozen=True, eq=False)
class SegmentDetails:
    """`model` is the one behind the maps, in the units of `scans`."""

    model: Mixture
    _fitted: Fitted

    @property
    def scans(self) -> tuple[Volume, ...]:
        """The contrasts, aligned and with shading removed; NaN outside the mask."""
        return self._fitted.scans

    @property
    def prepared(self) -> Prepared:
        return self._fitted.prepared

    @property
    def history(self) -> tuple[Iteration, ...]:
        return self._fitted.segmentation.learnt.history


class Segment(TissueAnalysis):
    """Measure how much of each tissue every voxel holds."""

    command = "segment"

    priors: Annotated[
        PriorsChoice,
        Field(
            description="Favour the tissues that are common here, or treat all as equally likely."
            " Or a table like priors.csv, or another scan's model.json."
        ),
    ] = "fitted"
    prior_roi: Annotated[
        Region | None,
        Field(
            title="Prior ROI",
            description="Count how common each tissue is in this region, instead of in the whole mask.",
        ),
    ] = None

    def compute(self, task: Task) -> Result:
        from mrviewer.analyses.steps.tissue_charts import histogram_chart, likelihood_chart
        from mrviewer.analyses.steps.tissue_files import model_text, priors_table

        fitted = self.fitted(task)
        prepared, found, outputs = fitted.prepared, fitted.segmentation, fitted.outputs
        task = task.stage("Drawing the maps", 0.9, 1)
        model, warnings = self._model(fitted, task)
        drawn, model = found.maps(model, task), found.described(model)
        # With the spatial term a tissue's prior differs from place to place.
        priors = [None] * len(outputs) if self.spatial else [*model.shares.tolist(), model.outlier_prior]
        maps = {
            key: prepared.volume(values, name, kind="fraction", prior=prior)
            for (key, name), values, prior in zip(outputs.items(), drawn.contents, priors, strict=True)
        }
        numbered = dict(enumerate(outputs.values(), 1))
        maps["labels"] = prepared.volume(drawn.labels, "Tissues", kind="labels", labels=numbered)
        maps["outline"] = prepared.volume(drawn.outline, "Outline at 0.5", kind="labels", labels=numbered)
        volumes = dict(zip(outputs, (drawn.totals * prepared.grid.voxel_ml).tolist(), strict=True))
        rows = tuple((outputs[key], ml, 100 * ml / sum(volumes.values())) for key, ml in volumes.items())
        warnings += misfit(rows[-1][2] / 100)
        sample = found.corrected(spread(len(found.voxels), _CHART_VOXELS))
        charts = {
            f"histogram_{contrast + 1}": histogram_chart(model, sample, contrast, name)
            for contrast, name in enumerate(fitted.contrasts)
        }
        return Result(
            maps=maps | task.reuse(Fitted.shading, fitted),
            measures={f"{key}_ml": Measure(outputs[key], ml, "ml") for key, ml in volumes.items()},
            tables={
                "volumes": Table(("tissue", "ml", "percent"), rows),
                "priors": priors_table(model),
            },
            charts=charts | {"likelihood": likelihood_chart(found.learnt.history)},
            documents={"model.json": model_text(model, fitted.plan.tissues, fitted.contrasts)},
            notes=fitted.notes,
            transforms=prepared.moved,
            warnings=(*fitted.warnings, *warnings),
            details=SegmentDetails(model, fitted),
        )

    @serial_blas()
    def glance(self, point: Vector, task: Task) -> Glance:
        from mrviewer.analyses.steps.tissue_files import priors_table

        fitted = self.fitted(task)
        found, (indices, chosen) = fitted.segmentation, fitted.planes_through(point)
        model, warnings = self._model(fitted, task)
        fractions = found.fractions(model)(chosen)
        values = dict(zip(fitted.outputs, fractions, strict=True))
        values["labels"] = largest(fractions)[0]
        result = Result(tables={"priors": priors_table(found.described(model))}, warnings=warnings)
        return Glance(indices, values, result)

    def _model(self, fitted: Fitted, task: Task) -> tuple[Mixture, tuple[str, ...]]:
        roi = self.prior_roi
        model, _, warnings = fitted.under(roi if roi and self.priors == "fitted" else self.priors, task)
        if roi and self.priors != "fitted":
            reason = "equal" if self.priors == "equal" else "given"
            warnings += (f"{roi.name} was not used, because the priors are {reason}.",)
        return model, warnings
