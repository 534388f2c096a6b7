"""From aligned scans to findings. Every image here is a vector over a `Lattice`."""

from collections.abc import Sequence
from dataclasses import dataclass

from mrviewer.algorithms.change.evidence import Evidence, weigh
from mrviewer.algorithms.change.interpolation import equally_blurred
from mrviewer.algorithms.change.lattice import Lattice
from mrviewer.algorithms.change.levels import FINEST_MM
from mrviewer.algorithms.change.outline import outline_findings
from mrviewer.algorithms.change.residual import Residual, unexplained
from mrviewer.algorithms.change.search import Finding
from mrviewer.algorithms.change.shading import relative_shading
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task


@dataclass(frozen=True, eq=False)
class Scan:
    """Grey levels, and the 4×4 that takes an index of the lattice's grid to one of the scan's own."""

    values: Array
    to_source: Array


@dataclass(frozen=True, eq=False)
class Pair:
    """One contrast's two visits, equally blurred. `after` is divided by `gain`, the relative shading."""

    before: Array
    after: Array
    gain: Array
    original_after: Array
    residual: Residual

    @classmethod
    def of(cls, before: Scan, after: Scan, white: Array, lattice: Lattice, task: Task) -> "Pair":
        """`white` is each voxel's prior chance of being white matter."""
        scans = equally_blurred((before.values, after.values), (before.to_source, after.to_source), lattice)
        earlier, later = task.map(lambda scan: lattice.smooth(scan, FINEST_MM), scans, report=False)
        gain = relative_shading(earlier, later, lattice, task)
        matched = scans[1] / gain
        return cls(
            scans[0], matched, gain, after.values, unexplained(scans[0], matched, white, lattice, task)
        )


def detect(
    pairs: Sequence[Pair], white: Array, lattice: Lattice, task: Task
) -> tuple[Evidence, list[Finding]]:
    """The evidence of all contrasts together, and the candidates in it, strongest first."""
    evidence = weigh([pair.residual for pair in pairs], white, lattice, task)
    return evidence, outline_findings(evidence, lattice, task)
