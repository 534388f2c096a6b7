"""From aligned scans to findings. Start reading here: each step has a module of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

import numpy as np

from mrviewer.algorithms.change.artefacts import causes_of_difference
from mrviewer.algorithms.change.brightness import FINEST_MM, Brightness
from mrviewer.algorithms.change.candidates import find_candidates
from mrviewer.algorithms.change.equal_blur import Scan
from mrviewer.algorithms.change.evidence import SCALES_MM, Evidence
from mrviewer.algorithms.change.filters import Filters
from mrviewer.algorithms.change.null import Null, coarsened, tail_lengths
from mrviewer.algorithms.change.residual import Residual
from mrviewer.algorithms.change.ridge import rounding_step
from mrviewer.algorithms.change.search import Finding, Search
from mrviewer.algorithms.change.shading import relative_shading
from mrviewer.algorithms.geometry.voxels import Voxels
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.task import Task

# An error of 2% in the fitted spread would double the peaks that chance gives, so that is allowed for.
_CAUTION = 2.0


@dataclass(frozen=True, eq=False)
class Pair:
    """One contrast's two visits as lists, equally blurred. `after` / `gain` is shaded like `before`.

    The later scan was stored in steps of `after_step`.
    """

    before: Array
    after: Array
    gain: Array
    after_step: float


@dataclass(frozen=True, eq=False)
class Contrast:
    """All that was fitted to one contrast's scans, and the evidence that they give."""

    scans: tuple[Scan, Scan]
    pair: Pair
    residual: Residual
    nulls: Sequence[Null]
    evidence: Evidence

    @classmethod
    def of(cls, before: Scan, after: Scan, white: Array, first: bool, filters: Filters, task: Task) -> Self:
        """`white` is each voxel's prior chance of being white matter."""
        scans = np.array([before.as_blurred_as(after, filters), after.as_blurred_as(before, filters)])
        gains = relative_shading(filters.smooth(scans, FINEST_MM), filters)
        step = rounding_step(after.image[tuple(filters.voxels.indices(filters.sample))])
        pair = Pair(scans[0], scans[1], gains[1].copy(), step)
        # Each scan goes half of the way to the other's shading, so that their order does not matter.
        visits = Brightness.of(lambda at: scans[:, at] / np.sqrt(gains[:, at]), white, filters)
        task.report(0.25)
        causes = causes_of_difference(visits, white, filters)
        residual = Residual.of(visits, causes, filters)
        task.report(0.65)
        changes, tails = _changes(residual, filters), tail_lengths(white, first, filters)
        scales = zip(changes[1:], SCALES_MM, strict=True)
        nulls = [Null.fit(change, causes, tails, sigma_mm, filters) for change, sigma_mm in scales]
        return cls((before, after), pair, residual, nulls, _evidence(changes, nulls, filters))

    def evidence_with(self, extra: Array, filters: Filters) -> Evidence:
        """Had the image `extra` been added to the later scan."""
        before, after = self.scans
        added = replace(after, image=extra).as_blurred_as(before, filters)
        matched = filters.voxelwise(lambda at: added[at] / np.sqrt(self.pair.gain[at]))
        return _evidence(_changes(self.residual.with_added(matched, filters), filters), self.nulls, filters)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The evidence of all contrasts together, and the candidates in it, strongest first."""

    pairs: tuple[Pair, ...]
    evidence: Evidence
    candidates: list[Finding]
    _first: Contrast
    _supporting: Sequence[Evidence]
    _search: Search

    @classmethod
    def of(cls, before: Sequence[Scan], after: Sequence[Scan], white: Array, filters: Filters) -> Self:
        def fitted(n: int) -> Contrast:
            stage = filters.task.stage("Comparing the scans", n / len(after), (n + 1) / len(after))
            return Contrast.of(before[n], after[n], white, n == 0, filters, stage)

        first = fitted(0)
        # Only the first is planted in, so the others' fits need not stay in memory.
        others = list(map(attrgetter("pair", "evidence"), map(fitted, range(1, len(after)))))
        pairs, supporting = (first.pair, *(pair for pair, _ in others)), [each for _, each in others]
        searches = filters.task.map(lambda z: Search.of(z, filters.voxels), first.evidence.z, report=False)
        search = Search(Search.together(searches).log_peaks + np.log(_CAUTION))
        evidence = Evidence.joint([first.evidence, *supporting], filters)
        return cls(pairs, evidence, find_candidates(evidence, search, filters), first, supporting, search)

    def changed(self, significance: float, voxels: Voxels) -> Mask:
        """For each entry of the lists, whether it is in a significant finding."""
        inside = np.zeros(len(voxels), bool)
        for finding in self.candidates:
            if finding.p <= significance:
                inside[voxels.places(np.array(np.unravel_index(finding.voxels, voxels.shape)))] = True
        return inside

    def candidates_with(self, lesions: Array, filters: Filters) -> list[Finding]:
        """Had the image `lesions` been added to the first later scan. Fits to the whole mask are kept."""
        evidence = Evidence.joint([self._first.evidence_with(lesions, filters), *self._supporting], filters)
        return find_candidates(evidence, self._search, filters)


def _changes(residual: Residual, filters: Filters) -> list[Array]:
    return [residual.sharp_change(filters), *(coarsened(residual.change, mm, filters) for mm in SCALES_MM)]


def _evidence(changes: Sequence[Array], nulls: Sequence[Null], filters: Filters) -> Evidence:
    scales = zip(nulls, changes[1:], strict=True)
    return Evidence([null.standardise(change, filters) for null, change in scales], changes)
