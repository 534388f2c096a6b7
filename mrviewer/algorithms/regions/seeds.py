"""Growing a region from one voxel, and choosing how far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.regions.selection import Between, Selection
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_STEPS = (0.3, 0.45, 0.6, 0.8, 1.0)
_LEAK_FACTOR, _LEAK_ML = 6, 1.0


def ranges_like(
    value: float, around: Array, window: tuple[float, float], more: float | None
) -> list[Between]:
    """The values like a seed's: half way to the median `around` it, or a tenth of the window if further.

    A seed that stands out near an end of the window also takes everything beyond it. `more` scales the
    reach. Without it, a seed that stands out gets ranges that widen up to that reach, to be tried in turn.
    """
    around, width = around[np.isfinite(around) & (around != 0)], abs(window[1] - window[0])
    contrast = value - float(np.median(around)) if around.size else 0.0
    stands_out, reach = abs(contrast) > width / 10, max(abs(contrast) / 2, width / 10)
    below = np.inf if stands_out and contrast < 0 and value < min(window) + width / 4 else reach
    above = np.inf if stands_out and contrast > 0 and value > max(window) - width / 4 else reach
    shares = _STEPS if more is None and stands_out else (more or 1,)
    return [Between(value - share * below, value + share * above, with_zeros=value == 0) for share in shares]


@dataclass(frozen=True, eq=False)
class Seed:
    """The voxels of `volume` that are joined to the one at a world point, and that a rule accepts.

    `rules` widen in turn. The last is used, unless the region leaks on the way: suddenly, it is far larger.
    """

    source: Volume
    volume: Volume
    frame: int
    point: Array
    rules: Sequence[Callable[[Array], Mask]]
    is_final: bool = False  # Otherwise it is only a preview.

    def mask(self, task: Task) -> Volume:
        from mrviewer.algorithms.regions.morphology import grown

        data, grid = self.volume.frame(self.frame), self.volume.grid
        masks = (grown(data, grid, self.point, rule, task) for rule in self.rules)
        kept = next(masks)
        for wider in masks:
            before, after = (np.count_nonzero(mask.data) * grid.voxel_ml for mask in (kept, wider))
            if after > max(_LEAK_FACTOR * before, _LEAK_ML):
                break
            kept = wider
        return kept

    def preview(self, task: Task) -> Selection:
        return Selection("Grown", (self.source,), (self.mask(task),), 0, Between(1, 1))
