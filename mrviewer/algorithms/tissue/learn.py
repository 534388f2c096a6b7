"""From aligned scans to a sound model: start, fit, check, and fit again if a class has collapsed."""

from dataclasses import dataclass, replace

import numpy as np

from mrviewer.algorithms.tissue.context import contents_alone
from mrviewer.algorithms.tissue.fit import Fit
from mrviewer.algorithms.tissue.hints import matched_to, with_hints
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Iteration, Plan
from mrviewer.algorithms.tissue.sample import Sample, Subgrid
from mrviewer.algorithms.tissue.shading import Shading, ShadingFit
from mrviewer.algorithms.tissue.soundness import (
    has_run_away,
    is_collapsed,
    layering,
    naming_evidence,
    swap_grey_and_white,
)
from mrviewer.algorithms.tissue.start import Start, start_brain, start_scalp
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, GM, HEAD, WM
from mrviewer.algorithms.tissue.units import Units
from mrviewer.algorithms.tissue.warp import Warp
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_BRAIN_POINTS, _HEAD_POINTS = 30_000, 100_000
_WHOLE_BRAIN_ML = 700
_START_SD = 0.05
_PAPER_OUTLIERS = 0.001
_SURE_NAMING = 0.1
# The depth below CSF at which white matter prevails.
_BURIED_MM = 10.0


@dataclass(frozen=True, eq=False)
class Learnt:
    """`model` describes `units.standard(scans) / shading`. `warp` places the atlas, if it was used.

    `recovered` says that a first fit collapsed, and `surely_named` that white matter is clearly so.
    `order` gives the contrast of a saved model that each scan was matched with.
    """

    model: Mixture
    units: Units
    shading: Shading | None
    warp: Warp | None
    history: tuple[Iteration, ...]
    recovered: bool
    surely_named: bool
    order: tuple[int, ...]


def learn(images: tuple[Array, ...], mask: Mask, grid: Grid, plan: Plan, task: Task) -> Learnt:
    """Fit the plan's tissues in `mask`. `task.on_preview` is sent each `Iteration`."""
    return _Learner(images, mask, grid, plan, task).learn()


class _Learner:
    def __init__(self, images: tuple[Array, ...], mask: Mask, grid: Grid, plan: Plan, task: Task) -> None:
        self.images, self.grid, self.plan, self.task = images, grid, plan, task
        cavity = plan.cavity
        self.lattice = Subgrid.over(mask, grid.spacing, _BRAIN_POINTS if cavity is None else _HEAD_POINTS)
        self.whole = (
            int(np.count_nonzero(mask if cavity is None else cavity)) * grid.voxel_ml > _WHOLE_BRAIN_ML
        )
        self.sample, self.units = _take(images, self.lattice, cavity)
        self.start = start_brain(self.sample)
        self.has_brain = plan.tissues.names[:AIR] == BRAIN.names
        self.guided = plan.spatial and self.has_brain
        self.history: list[Iteration] = []
        self.recovered, self.surely_named = False, True
        self.warp: Warp | None = None
        self._is_shown = True

    def learn(self) -> Learnt:
        plan, order = self.plan, tuple(range(len(self.images)))
        model = first = _first_model(self.sample, self.start, plan, self.guided)
        if plan.saved is not None:
            saved, order = matched_to(plan.saved, self.sample, self.units, self.task)
            model = replace(saved, lenient=self.guided)
        if self.guided:
            self.warp = self._place_atlas(model)
        fit, stage = self._new_fit(), self.task.stage("Fitting the model", 0.1, 0.9)
        if plan.saved is not None:
            if self.has_brain and plan.shading and not self.guided:
                fit = replace(self._with_guided_shading(first, fit), frozen=True)
            else:
                fit.frozen = True
            model = fit.guided(model, stage) if self.guided else fit.restrained(model, stage)
        else:
            model, fit = self._fit_afresh(model, fit)
        if self.warp is not None:
            contents = fit.contents(model, self.task) * (self.sample.zones == 0)
            self.warp = self.warp.refined(np.array([self._solid(contents), contents[WM]]), 4)
        shading = fit.shading.shading if fit.shading else None
        return Learnt(
            model,
            self.units,
            shading,
            self.warp,
            tuple(self.history),
            self.recovered,
            self.surely_named,
            order,
        )

    def _fit_afresh(self, model: Mixture, fit: Fit) -> tuple[Mixture, Fit]:
        plan, task = self.plan, self.task
        if self.guided:
            model, fit = self._guided_and_sound(model, fit)
        elif self.has_brain:
            if plan.shading:
                fit = self._with_guided_shading(model, fit)
            model, _ = self._named(fit.restrained(model, task.stage("Fitting the model", 0.1, 0.5)), fit)
        if plan.has_hints or not self.has_brain:
            model, fit.held = with_hints(model, plan, self.images, self.units, fit, task)
            stage = task.stage("Fitting your tissues", 0.5, 0.7)
            model = fit.guided(model, stage, again=True) if self.guided else fit.restrained(model, stage)
        if self.guided:
            return model, fit
        free = fit.free(model, task.stage("Fitting the model", 0.7, 1))
        if self.has_brain and not fit.held:
            free, _ = self._named(free, fit)
            self.recovered = has_run_away(free, model)
        return (model if self.recovered else free), fit

    def _with_guided_shading(self, model: Mixture, fit: Fit) -> Fit:
        """The paper has no shading, and its model would let a field follow the anatomy."""
        self._is_shown = False
        _, fit = self._guided_and_sound(replace(model, lenient=True), fit)
        self._is_shown, self.recovered = True, False
        return Fit(self.sample, self.start.pools, fit.shading, self._show, shading_is_known=True)

    def _guided_and_sound(self, first: Mixture, fit: Fit) -> tuple[Mixture, Fit]:
        model, self.recovered = self._named(
            fit.guided(first, self.task.stage("Fitting the model", 0.1, 0.5)), fit
        )
        if self.recovered:
            fit, stage = self._new_fit(), self.task.stage("Fitting the model again", 0.5, 0.7)
            whiteness = np.minimum(self.start.buried / _BURIED_MM, 1)
            whiteness += 0 if fit.tilts is None else fit.tilts / 4
            model, _ = self._named(fit.guided(first, stage, whiteness=whiteness), fit)
        return model, fit

    def _named(self, model: Mixture, fit: Fit) -> tuple[Mixture, bool]:
        """The model with grey and white matter the right way round, and whether one has collapsed."""
        layered = layering(contents_alone(model, fit.values, self.sample.zones, None, self.task), self.start)
        naming = naming_evidence(model, layered, self.whole)
        if naming < 0:
            model, layered = swap_grey_and_white(model), -layered
        self.surely_named = abs(naming) > _SURE_NAMING
        return model, is_collapsed(model, layered, self.whole)

    def _new_fit(self) -> Fit:
        lattice = self.lattice
        shading = (
            ShadingFit(self.grid.shape, lattice.indices, len(self.images)) if self.plan.shading else None
        )
        if self.warp is None:
            return Fit(self.sample, self.start.pools, shading, self._show)
        tilts = self.warp.whiteness(lattice.nodes) * (self.sample.zones == 0)
        return Fit(self.sample, self.start.pools, shading, self._show, tilts.astype(np.float32))

    def _place_atlas(self, model: Mixture) -> Warp | None:
        sample = self.sample
        solid = self._solid(contents_alone(model, sample.values, sample.zones, None, self.task))
        warp = Warp.fit(self.lattice, self.grid, solid, self.plan.pose)
        if warp is None or self.plan.pose is not None:
            return warp
        return warp if warp.explains(solid, sample.deeper_than(0.4)) else None

    def _solid(self, contents: Array) -> Array:
        """Grey and white matter, and the outliers that lie too deep to be bone."""
        deep = self.sample.depth > 1.5 * self.lattice.node_spacing.max()
        return (contents[GM] + contents[WM] + deep * contents[-1]) * (self.sample.zones == 0)

    def _show(self, model: Mixture, values: Array, likelihood: float, guided: bool) -> None:
        if not self._is_shown:
            return
        asked = sum(name in self.plan.tissues.names for name in model.names)
        some = np.ascontiguousarray(values[:, :: -(-values.shape[1] // _BRAIN_POINTS)])
        self.history.append(Iteration(model, asked, some, self.units, likelihood, guided))
        self.task.on_preview(tuple(self.history))


def _first_model(sample: Sample, start: Start, plan: Plan, lenient: bool) -> Mixture:
    """A start for those of the paper's tissues that are asked for, or for the brain's if none is."""
    means = np.vstack([start.means, np.zeros_like(start.means)])
    if plan.cavity is not None:
        means[AIR:] = start_scalp(sample.values[:, sample.zones == 1], start.means)
    known = [HEAD.names.index(name) for name in plan.tissues.names if name in HEAD.names]
    typical = plan.tissues.typical[: len(known), : len(known)] if known else BRAIN.typical
    known = known or [CSF, GM, WM]
    box = np.maximum(np.ptp(np.quantile(sample.values, [0.001, 0.999], axis=1), axis=0), 0.1)
    # A broad start lets the means travel: with little noise they would stay wherever they began.
    covariance = start.covariance + np.diag((_START_SD * np.ptp(start.means, axis=0)) ** 2)
    outliers = 0.01 if lenient else _PAPER_OUTLIERS
    names = tuple(HEAD.names[tissue] for tissue in known)
    model = Mixture(names, means[known], np.array([covariance] * len(known)), typical, outliers, box, lenient)
    return model.with_priors(typical)


def _take(images: tuple[Array, ...], lattice: Subgrid, cavity: Mask | None) -> tuple[Sample, Units]:
    around, in_view = lattice.neighbours()
    in_mask = lattice.mask[around]
    values = np.array([lattice.pick(image) for image in images])
    within = lattice.pick(lattice.mask if cavity is None else cavity)
    units = Units.of(values[:, within])
    sample = Sample(
        lattice,
        units.standard(values),
        units.standard(np.array([image[around] for image in images])),
        in_view & in_mask,
        in_view & ~in_mask,
        (~within).astype(np.uint16),
    )
    return sample, units
