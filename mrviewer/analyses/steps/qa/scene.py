"""The slow part of QA, which no ROI changes: finding the subject, its tissues, and the rescan's move."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mrviewer.algorithms.geometry.resample import resample
from mrviewer.algorithms.qa import pair, placing, stability
from mrviewer.algorithms.qa.subject import Subject, stack_grid
from mrviewer.analyses.steps.alignment import Placement, place
from mrviewer.analyses.steps.checks import region_voxels, require_contrast, require_overlap
from mrviewer.analyses.steps.qa.limits import Kind
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.errors import InputError
from mrviewer.core.grid import Grid
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_FEWEST_ACROSS = 12
_FEWEST_PIXELS = 40
_SURELY_SMOOTH, _SURELY_TEXTURED = 0.006, 0.02
_MOSTLY_PLAIN = 0.8
_PURE, _MOSTLY = 0.9, 0.7
_LONG_ECHO_TRAIN = 24


def on_stack(volume: Volume, grid: Grid) -> Array:
    """A view of the voxels, and of any frames, in the order of their `stack_grid`."""
    return grid.from_canonical(volume.grid.to_canonical(volume.data))


@dataclass(frozen=True, eq=False)
class Brain:
    """`core` is white matter clear of its edges. `grey` and `white` are each tissue's values."""

    mask: Mask
    core: Mask
    grey: Array
    white: Array


@dataclass(frozen=True, eq=False)
class Scene:
    """Arrays are on `subject.grid`. A series is represented by its middle frame."""

    scan: Volume
    subject: Subject
    kind: Kind
    brain: Brain | None
    signal_roi: Roi
    air_rois: tuple[Roi, ...]

    def usable(self, slab: slice) -> Mask:
        """What a signal ROI may count: a brain's white matter, or else the plain part of the subject."""
        if self.brain is not None:
            return self.brain.core[:, :, slab]
        return plain(self.subject, slab)

    def wall(self, slab: slice) -> Mask:
        """The few pixels just inside the subject's outline."""
        outline = np.stack([self.subject[index].outline for index in range(slab.start, slab.stop)], axis=2)
        return outline & ~ndimage.minimum_filter(outline, (9, 9, 1), mode="constant")


def plain(subject: Subject, slab: slice) -> Mask:
    return np.stack([subject[index].plain for index in range(slab.start, slab.stop)], axis=2)


def _still(scan: Volume) -> Volume:
    data = scan.frame(scan.frames // 2 if scan.frames > 2 else 0).astype(np.float32, copy=False)
    if np.isinf(data).any():
        data = np.where(np.isinf(data), np.float32(np.nan), data)
    require_contrast(still := replace(scan, data=data, kind="scan"))
    return still


def _found(scan: Volume, mask: Roi | Volume | None, task: Task) -> tuple[Subject, int]:
    """The subject of a still scan, and its plainest slice."""
    grid = stack_grid(scan.grid)
    if min(grid.shape[:2]) < _FEWEST_ACROSS:
        raise InputError(
            f"{scan.origin}: QA needs slices of at least {_FEWEST_ACROSS} by {_FEWEST_ACROSS} voxels."
        )
    subject = Subject.of(
        on_stack(scan, grid), grid, None if mask is None else region_voxels(mask, grid, task)
    )
    index = placing.plainest_slice(subject, task)
    if np.count_nonzero(subject[index].outline) < _FEWEST_PIXELS or not subject[index].level:
        raise InputError(f"{(mask or scan).origin}: no phantom or head stands out from the background there.")
    return subject, index


def _is_smooth(subject: Subject, index: int) -> bool:
    return subject.texture(index) < _SURELY_SMOOTH and subject[index].plain_share > _MOSTLY_PLAIN


def is_surely_phantom(scan: Volume, task: Task) -> bool:
    """A quick look, without the template. False for whatever QA would refuse."""
    try:
        return _is_smooth(*_found(_still(scan), None, task))
    except InputError:
        return False


def survey(scan: Volume, subject_is: str, mask: Roi | Volume | None, task: Task) -> Scene:
    subject, index = _found(still := _still(scan), mask, task)
    grid = subject.grid
    task.report(0.1)
    is_head = subject_is == "head" or (subject_is == "auto" and _is_head(still, subject, index, task))
    brain = _brain(still, mask, grid, task.stage("Finding the tissues", 0.1, 1)) if is_head else None
    if brain is not None:
        index = int(ndimage.uniform_filter1d(brain.core.sum(axis=(0, 1), dtype=float), 3).argmax())
    air = placing.air_rois(subject, placing.slab_around(subject, index, alike=False), task)
    slab = placing.slab_around(subject, index, alike=brain is None)
    outline = subject[index].outline if brain is None else brain.mask[:, :, index]
    protocol = scan.acquisition.protocol
    sequence = str(protocol.get("ScanningSequence", ""))
    is_epi = "EP" in sequence or ("GR" in sequence and protocol.get("EchoTrainLength", 0) > _LONG_ECHO_TRAIN)
    kind: Kind = (
        "head" if is_head else "epi" if is_epi or scan.frames >= stability.FEWEST_FRAMES else "phantom"
    )
    return Scene(scan, subject, kind, brain, placing.signal_roi(outline, slab, grid), air)


def _is_head(scan: Volume, subject: Subject, index: int, task: Task) -> bool:
    """A phantom's fluid is smooth and a brain is not. Where that leaves doubt, the template decides."""
    if _is_smooth(subject, index):
        return False
    return _SURELY_TEXTURED < subject.texture(index) < np.inf or _shows_brain(scan, task)


def _shows_brain(scan: Volume, task: Task) -> bool:
    from mrviewer.algorithms.brain.extract import find_brain

    return find_brain(scan.canonical(), task) is not None


def _brain(scan: Volume, mask: Roi | Volume | None, grid: Grid, task: Task) -> Brain | None:
    """None if no brain is recognised, as in a single slice with its scalp."""
    from mrviewer.analyses.segment import Segment

    try:
        result = Segment(scans=(scan,), mask=mask).compute(task)
    except InputError:
        return None
    prepared = result.details.prepared
    if prepared.basis not in ("brain", "given") and not (
        prepared.basis == "outline" and _shows_brain(scan, task)
    ):
        return None
    image, grey, white = (on_stack(each, grid) for each in (scan, result.maps["gm"], result.maps["wm"]))
    core = ndimage.minimum_filter(white > _MOSTLY, (3, 3, 1))
    if min(np.count_nonzero(core), np.count_nonzero(grey > _PURE)) < _FEWEST_PIXELS:
        return None
    return Brain(grid.from_canonical(prepared.mask), core, image[grey > _PURE], image[white > _PURE])


@dataclass(frozen=True, eq=False)
class Second:
    """The rescan on the scan's grid. Each voxel is the nearest one, so its noise is never smoothed."""

    subject: Subject
    placement: Placement
    difference: pair.Difference | None
    has_same_voxels: bool


def bring(scene: Scene, rescan: Volume | None, aligned: bool, task: Task) -> Second:
    """With no `rescan`, it is the scan's second frame."""
    first, grid = scene.subject, scene.subject.grid
    other = _still(rescan or replace(scene.scan, data=scene.scan.frame(1)))
    require_overlap(other, scene.scan)
    placement = Placement(None)
    if not aligned and scene.kind == "head":
        focus = Volume(scene.brain.mask, grid) if scene.brain else None
        placement = place(other, _still(scene.scan), focus, task.stage("Aligning", 0, 0.8))
    elif not aligned:
        move = np.eye(4)
        move[:3, 3] = grid.affine[:3, :3] @ pair.shift_between(first.image, resample(other, grid, task), task)
        placement = Placement(move, float(np.linalg.norm(move[:3, 3])))
    second = Subject.of(resample(other, grid, task, transform=placement.transform, nearest=True), grid)
    smooth = replace(second, image=resample(other, grid, task, transform=placement.transform))
    difference = pair.compare(first, smooth, scene.brain.mask if scene.brain else first.given, task)
    same = np.allclose(other.grid.canonical.spacing, grid.canonical.spacing, rtol=0.01)
    return Second(second, placement, difference, same)


def spikes_in(scan: Volume, first_frame: int, task: Task) -> Array:
    """(slice, frame) of each spike."""
    series = on_stack(scan, stack_grid(scan.grid))[..., first_frame:]
    return np.add(stability.spikes(series, task), (0, first_frame))
