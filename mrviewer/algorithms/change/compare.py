"""From aligned scans to maps of change. Every image here is a vector over a `Lattice`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.change.evidence import Visit, joint_evidence, signed_evidence
from mrviewer.algorithms.change.lattice import Lattice, Smoother
from mrviewer.algorithms.change.scattergram import Scattergram
from mrviewer.algorithms.change.shading import relative_shading
from mrviewer.algorithms.change.trend import rounding_step
from mrviewer.algorithms.fusion.dependence import effective_count, estimate_dependence
from mrviewer.algorithms.fusion.fisher import combine, log_of_p
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

# A Gaussian of this sd is the best match to a lesion about 6 mm across.
SMOOTHING_MM = 1.5


@dataclass(frozen=True, eq=False)
class ContrastChange:
    """One contrast's two visits. `after` has been divided by `gain`, the relative shading."""

    before: Array
    after: Array
    gain: Array
    p: Array
    evidence: Array


@dataclass(frozen=True, eq=False)
class Change:
    """All contrasts together."""

    lattice: Lattice
    contrasts: tuple[ContrastChange, ...]
    log_p: Array
    evidence: Array


def compare(before: Sequence[Array], after: Sequence[Array], lattice: Lattice, task: Task) -> Change:
    """Compare two visits, each with the same contrasts in the same order."""
    smoother = Smoother(lattice, SMOOTHING_MM)
    contrasts = []
    for index, pair in enumerate(zip(before, after, strict=True)):
        task.report(index / len(before))
        contrasts.append(_compare_contrast(*pair, smoother, index, task))
    log_p = log_of_p(np.array([contrast.p for contrast in contrasts]))
    dependence = estimate_dependence(log_p, lattice.inside, task)
    evidence = joint_evidence(np.array([contrast.evidence for contrast in contrasts]), lattice, task)
    return Change(lattice, tuple(contrasts), combine(log_p, dependence, task), evidence)


def neighbour_product(log_p: Array, lattice: Lattice, in_plane: bool, task: Task) -> tuple[Array, float]:
    """The ln p of each voxel's product with its nearest neighbours (the end of section 5).

    Also returns how many independent voxels a whole neighbourhood is worth, as correlated noise
    makes that fewer than its five (in plane) or seven.
    """
    flat = {axis for axis in range(3) if lattice.extent[axis] == 1}
    axes = {0, 1, 2} - flat - ({lattice.slice_axis} if in_plane else set())
    rows = lattice.with_neighbours(log_p, tuple(sorted(axes)))
    dependence = estimate_dependence(rows, lattice.inside, task)
    return combine(rows, dependence, task), effective_count(dependence)


def _compare_contrast(
    before: Array, after: Array, smoother: Smoother, seed: int, task: Task
) -> ContrastChange:
    smooth_before, smooth_after = task.map(smoother, (before, after), report=False)
    gain = relative_shading(smooth_before, smooth_after, smoother.lattice, task)
    matched = after / gain
    # Whole numbers would fall in a comb of rows, which the gain shifts from place to place.
    random = np.random.default_rng(seed)
    unrounded = (after + rounding_step(after) * (random.random(len(after), dtype=np.float32) - 0.5)) / gain
    scattergram = Scattergram.fit(before, unrounded, task)
    p = scattergram.p(before, unrounded, random, task)
    evidence = signed_evidence(
        Visit(before, smooth_before), Visit(matched, smooth_after / gain), smoother, task
    )
    return ContrastChange(before, matched, gain, p, evidence)
