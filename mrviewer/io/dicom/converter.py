"""dcm2niix, for the series whose layout or scale depends on a maker's private conventions."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Timing, Volume
from mrviewer.io.dicom.image import Image
from mrviewer.io.dicom.layout import Layout
from mrviewer.io.dicom.pixels import read_voxels
from mrviewer.io.formats.bids_sidecar import SHORTEST_VOLUME_SECONDS

_OTHER_MAKERS = ("BRUKER", "CANON", "TOSHIBA", "UIH", "HITACHI", "FUJI", "MEDISO")
_POLL_SECONDS = 0.1
_SAME_PICTURE = 0.9999


def is_in_doubt(images: Sequence[Image], layout: Layout) -> bool:
    """Whether the standard's attributes, though they place every image, may not tell the whole story."""
    maker = images[0].header.text("Manufacturer").upper()
    if images[0].file.frames and any(other in maker for other in _OTHER_MAKERS):
        return True
    # Where each volume has a file to itself, as a mosaic has, its slices cannot be mixed with another's.
    files = [{image.file for image in frame.values()} for frame in layout.frames]
    is_file_for_volume = len(files) == sum(map(len, files)) == len(set().union(*files))
    return len(files) > 1 and not (is_file_for_volume and layout.shape[2] > 1) and _has_own_order(images)


def _has_own_order(images: Sequence[Image]) -> bool:
    """Diffusion and spin labelling count their volumes by more than time."""
    if {"DIFFUSION", "ASL"} & set(images[0].header.text("ImageType").split("\\")):
        return True
    return any(image.b_value or "PhilipsLabel" in image.header.values for image in images)


def convert(paths: Sequence[str], task: Task) -> dict[str, Volume]:
    """Each image that dcm2niix makes of these files, by its name. It may make none."""
    import dcm2niix

    from mrviewer.io.formats import nifti

    with tempfile.TemporaryDirectory(prefix="mrviewer-") as folder:
        listed = Path(folder, "files.txt")
        listed.write_bytes(b"".join(bytes(Path(path)) + b"\n" for path in paths))
        # With -g i, the user's saved defaults do not apply.
        command = [dcm2niix.bin, "-g", "i", "-s", "y", "-z", "n", "-f", "image", "-o", folder, listed]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    task.check()
                    with suppress(subprocess.TimeoutExpired):
                        process.communicate(timeout=_POLL_SECONDS)  # Unlike wait, it wakes at once.
            finally:
                process.kill()
        made = sorted(Path(folder).glob("*.nii")) if process.returncode == 0 else []
        return {path.stem: nifti.read(path, task)[0] for path in made}


def agreeing(made: dict[str, Volume], images: Sequence[Image], layout: Layout, task: Task) -> Array | None:
    """dcm2niix's voxels on the layout's grid, if a few frames show that each image is in its place."""
    grid, count = layout.stack.grid, len(layout.frames)
    sampled = sorted({0, count // 2, count - 1})
    own = read_voxels(replace(layout, frames=[layout.frames[index] for index in sampled]), task)[0]
    own, any_order = own.reshape((*grid.shape, -1), order="F"), _has_own_order(images)
    for volume in made.values():
        if volume.frames != count or not volume.grid.canonical.matches(grid.canonical):
            continue
        data = grid.from_canonical(volume.canonical().data)
        frames = data if count > 1 else data[..., None]
        if all(
            _is_among(own[:, :, place, at], frames[:, :, place, index, None])
            or (any_order and _is_among(own[:, :, place, at], frames[:, :, place]))
            for at, index in enumerate(sampled)
            for place in range(grid.shape[2])
        ):
            return data
    return None


def _is_among(picture: Array, candidates: Array) -> bool:
    """Up to a slope and an intercept, which are dcm2niix's to decide."""
    picture = picture - picture.mean(dtype=float)
    candidates = candidates - candidates.mean((0, 1), dtype=float)
    sizes = np.sqrt(np.square(picture).sum() * np.square(candidates).sum((0, 1)))
    if not picture.any():
        return not candidates.any((0, 1)).all()
    return bool((np.tensordot(picture, candidates, 2) > _SAME_PICTURE * sizes).any())


def sole_image(made: dict[str, Volume], images: Sequence[Image]) -> Volume | None:
    """For a series with no layout to check against: the one stack that accounts for its pixels."""
    evened = [volume for name, volume in made.items() if "_Eq" in name]
    # A tilted stack is also written upright, which only resamples it.
    whole = [volume for name, volume in made.items() if "_Eq" not in name and "_Tilt" not in name]
    number = images[0].header.number
    pixels = number("Rows") * number("Columns") * max(len(images), number("NumberOfFrames"))
    # A grid of slices may have empty tiles.
    if len(whole) != 1 or whole[0].grid.shape[2] == 1 or not pixels / 2 <= whole[0].data.size <= pixels:
        return None
    volume = evened[-1] if evened else whole[0]
    timing = replace(volume.timing, frame_times_source="DICOM header", echo_time_source="DICOM header")
    if timing.frame_times and timing.frame_times[1] < SHORTEST_VOLUME_SECONDS:
        timing = Timing(echo_time=timing.echo_time, echo_time_source=timing.echo_time_source)
    warnings = ("it has been resampled to even slices.",) if evened else ()
    return replace(volume, timing=timing, warnings=warnings)
