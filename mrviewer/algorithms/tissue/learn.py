"""From aligned scans to a sound model: start, fit, check, and fit again if a class has collapsed."""

from dataclasses import dataclass, replace

import numpy as np

from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.algorithms.tissue import soundness
from mrviewer.algorithms.tissue.atlas import log_odds
from mrviewer.algorithms.tissue.clouds import thinned
from mrviewer.algorithms.tissue.fit import Fit
from mrviewer.algorithms.tissue.hints import matched_to, with_hints
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Iteration, Plan
from mrviewer.algorithms.tissue.sample import Sample, Subgrid
from mrviewer.algorithms.tissue.shading import Shading
from mrviewer.algorithms.tissue.start import Pools, first_model, start_brain
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, CSF, GM, WM
from mrviewer.algorithms.tissue.units import Units
from mrviewer.algorithms.tissue.warp import Warp
from mrviewer.core.arrays import Array
from mrviewer.core.grid import Grid
from mrviewer.core.task import Task

_BRAIN_POINTS, _HEAD_POINTS = 30_000, 100_000
_WHOLE_BRAIN_ML = 700
_SURE_NAMING = 0.1
# The depth below CSF at which white matter prevails.
_BURIED_MM = 10.0
_FEWEST_IN_VENTRICLES, _PURE_IN_VENTRICLES = 100, 0.3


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


def learn(images: tuple[Array, ...], voxels: Voxels, grid: Grid, plan: Plan, task: Task) -> Learnt:
    """Fit the plan's tissues in some `voxels`. `task.on_preview` is sent the `Iteration`s so far."""
    return _Learner(images, voxels, grid, plan, task).learn()


class _Learner:
    def __init__(self, images: tuple[Array, ...], voxels: Voxels, grid: Grid, plan: Plan, task: Task) -> None:
        self.images, self.grid, self.plan, self.task = images, grid, plan, task
        points, cavity = (_BRAIN_POINTS, voxels.mask) if plan.cavity is None else (_HEAD_POINTS, plan.cavity)
        self.lattice = Subgrid.over(voxels, grid.spacing, points)
        within = self.lattice.pick(cavity)
        self.whole = bool(within.mean() * len(voxels) * grid.voxel_ml > _WHOLE_BRAIN_ML)
        self.shading = Shading.start(images, voxels, grid.spacing) if plan.shading else None
        self.sample, self.units = Sample.take(images, voxels.mask, self.lattice, within, self.shading)
        if self.shading:
            self.shading = self.shading.tilted(self.sample.log_slopes(grid.spacing))
        self.start = start_brain(self._new_fit().points, self.lattice)
        self.has_brain = plan.tissues.names[:AIR] == BRAIN.names
        self.guided = plan.spatial and self.has_brain
        self.history: list[Iteration] = []
        self.recovered, self.surely_named, self._is_shown = False, True, True

    def learn(self) -> Learnt:
        plan, task, order = self.plan, self.task, tuple(range(len(self.images)))
        model = first = first_model(self.sample, self.start, plan.tissues, self.guided)
        if plan.saved is not None:
            saved, order = matched_to(plan.saved, self.sample, self.units, task)
            model = replace(saved, lenient=self.guided)
        warp = self._place_atlas(model) if self.guided else None
        fit = self._new_fit()
        if self.has_brain and plan.shading and not self.guided:
            fit = self._with_guided_shading(first)
        if plan.saved is None:
            model, fit = self._fit_afresh(model, fit)
        else:
            fit.frozen = True
            model = self._run(fit, model, task.stage("Fitting the model", 0.1, 0.9))
        if warp is not None:
            contents = fit.contents(model) * (self.sample.zones == 0)
            warp = warp.refined(np.array([self._solid(contents), contents[WM]]), 4, task)
        history = tuple(self.history)
        return Learnt(model, self.units, fit.shading, warp, history, self.recovered, self.surely_named, order)

    def _fit_afresh(self, model: Mixture, fit: Fit) -> tuple[Mixture, Fit]:
        plan, task = self.plan, self.task
        if self.guided:
            model, fit = self._guided_and_sound(model)
        elif self.has_brain:
            model, _ = self._named(fit.restrained(model, task.stage("Fitting the model", 0.1, 0.5)), fit)
        if plan.has_hints or not self.has_brain:
            model, fit.held = with_hints(model, plan, self.images, self.units, fit)
            model = self._run(fit, model, task.stage("Fitting your tissues", 0.5, 0.7), again=True)
        if self.guided:
            return model, fit
        free = fit.free(model, task.stage("Fitting the model", 0.7, 1))
        if self.has_brain and not fit.held:
            free, _ = self._named(free, fit)
            self.recovered = soundness.has_run_away(free, model)
        return (model if self.recovered else free), fit

    def _run(self, fit: Fit, model: Mixture, task: Task, *, again: bool = False) -> Mixture:
        if self.guided:
            return fit.guided(model, self.start.pools, task, again=again)
        return fit.restrained(model, task)

    def _with_guided_shading(self, model: Mixture) -> Fit:
        """The paper has no shading, and its model would let a field follow the anatomy."""
        self._is_shown = False
        _, fit = self._guided_and_sound(replace(model, lenient=True))
        self._is_shown, self.recovered = True, False
        return Fit(self.sample, fit.shading, self._show, shading_is_known=True)

    def _guided_and_sound(self, first: Mixture) -> tuple[Mixture, Fit]:
        fit, stage = self._new_fit(), self.task.stage("Fitting the model", 0.1, 0.5)
        model, self.recovered = self._named(fit.guided(first, self.start.pools, stage), fit)
        if self.recovered:
            fit, stage = self._new_fit(), self.task.stage("Fitting the model again", 0.5, 0.7)
            whiteness = np.minimum(self.start.buried / _BURIED_MM, 1) + self.sample.tilts / 4
            model, _ = self._named(fit.guided(first, self.start.pools, stage, whiteness=whiteness), fit)
        return model, fit

    def _named(self, model: Mixture, fit: Fit) -> tuple[Mixture, bool]:
        """The model with grey and white matter the right way round, and whether one has collapsed."""
        layered = soundness.layering(fit.contents(model, atlas=False), self.start)
        naming = soundness.naming_evidence(model, layered, self.whole)
        if naming < 0:
            model, layered = soundness.swap_grey_and_white(model), -layered
        self.surely_named = abs(naming) > _SURE_NAMING
        return model, soundness.is_collapsed(model, layered, self.whole)

    def _new_fit(self) -> Fit:
        return Fit(self.sample, self.shading, self._show)

    def _place_atlas(self, model: Mixture) -> Warp | None:
        """If it matches, take its odds, and its ventricles: in fissures, vessels would pass for dark CSF."""
        sample, pose, seen = self.sample, self.plan.pose, self._solid(self._new_fit().contents(model))
        warp = Warp.fit(self.lattice, self.grid, seen, pose, self.task)
        if warp is None or (pose is None and not warp.explains(seen, sample.deeper_than(0.4), self.task)):
            return None
        solid, white = warp.tissue(self.lattice.nodes)
        self.sample = replace(sample, tilts=log_odds(solid, white) * (sample.zones == 0))
        ventricles = sample.deeper_than(0.5) & (solid < 0.5)
        is_dark = (model.means[CSF] < model.means[GM]).all()
        if is_dark and np.count_nonzero(ventricles) >= _FEWEST_IN_VENTRICLES:
            self.start = replace(self.start, pools=Pools(ventricles, _PURE_IN_VENTRICLES))
        return warp

    def _solid(self, contents: Array) -> Array:
        """Grey and white matter, and the outliers that lie too deep to be bone."""
        deep = self.sample.depth > 1.5 * self.lattice.node_spacing.max()
        return (contents[GM] + contents[WM] + deep * contents[-1]) * (self.sample.zones == 0)

    def _show(self, model: Mixture, values: Array, likelihood: float, guided: bool) -> None:
        if self._is_shown:
            asked = sum(name in self.plan.tissues.names for name in model.names)
            some = thinned(values, _BRAIN_POINTS)
            self.history.append(Iteration(model, asked, some, self.units, likelihood, guided))
            self.task.on_preview(tuple(self.history))
