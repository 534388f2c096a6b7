"""Philips PAR/REC, through nibabel, split by echo and component."""

import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import parrec

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Timing, Volume
from mrviewer.io.formats import checks
from mrviewer.io.formats.bids_sidecar import SHORTEST_VOLUME_SECONDS
from mrviewer.io.formats.image_files import explained, source_of, stem, truncated
from mrviewer.io.privacy.patients import without_identifiers

_COMPONENTS = {0: "", 1: "real", 2: "imaginary", 3: "ph"}
# nibabel scales in float64, and holds the stored values and a sorted copy too.
_BYTES_WHILE_READING = 24


def read(path: Path, task: Task) -> list[Volume]:
    files = parrec.PARRECImage.filespec_to_file_map(path)
    parts = [Path(files[part].filename) for part in ("header", "image")]
    # nibabel would leave the REC file open.
    with explained(path, "a PAR/REC image"), parts[1].open("rb") as files["image"].fileobj:
        with warnings.catch_warnings(action="ignore"):  # What is missing is named below.
            load = partial(parrec.PARRECImage.from_file_map, files, mmap=False, permit_truncated=True)
            image = load(strict_sort=False)
            # nibabel's strict order would put an aborted volume's slices first, and shift all the rest.
            if len(image.header.image_defs) == np.prod(image.shape[2:]):
                image = load(strict_sort=True)
        header = image.header
        shape = checks.checked_shape(path, image.shape)
        if np.prod(header.get_rec_shape()) * header.get_data_dtype().itemsize > parts[1].stat().st_size:
            raise truncated(path)
        checks.require_memory(path, shape, _BYTES_WHILE_READING)
        data = np.asarray(image.dataobj, np.float32).reshape((*shape[:3], -1), order="F")
        rows = header.image_defs[header.get_sorted_slice_indices()].reshape(-1, shape[2])
        grid, source = checks.checked_grid(path, shape, image.affine), source_of(path, parts, task)
    kinds = [(int(row["echo number"]), int(row["image_type_mr"])) for row in rows[:, 0]]
    several_echoes = len({echo for echo, _ in kinds}) > 1
    volumes = []
    for echo, component in sorted(set(kinds)):
        frames = [frame for frame, kind in enumerate(kinds) if kind == (echo, component)]
        words = [f"e{echo}" if several_echoes else "", _COMPONENTS.get(component, f"type{component}")]
        key = ("_".join(filter(None, words)) or "magnitude") if len(frames) < len(kinds) else ""
        own, gains = data[..., frames] if key else data, _gains(rows[frames])
        if not _varies(gains):  # The console may scale each frame for display, and frames must compare.
            own *= gains[0, 0] / gains[:, 0]
        volume = Volume(
            own if len(frames) > 1 else own[..., 0],
            grid,
            f"{stem(path)} {key}".rstrip(),
            timing=_timing(rows[frames, 0], header.general_info),
            source=replace(source, series=key),
            warnings=_warnings(header, rows, rows[frames]),
            acquisition=_acquisition(header.general_info, rows[frames[0], 0]),
        )
        volumes.append(volume)
    return volumes


def _gains(rows: Array) -> Array:
    """From the signal to the console's value, for each frame and slice."""
    gains = rows["rescale slope"] * rows["scale slope"]
    return np.where(gains > 0, gains, 1)


def _varies(gains: Array) -> bool:
    return bool((np.ptp(gains, axis=1) > 0.01 * gains.max(axis=1)).any())


def _warnings(header: Any, used: Array, own: Array) -> tuple[str, ...]:
    found = []
    planned, dynamics = header.general_info["max_dynamics"], len(np.unique(own["dynamic scan number"]))
    if extra := len(header.image_defs) - used.size:
        found.append(f"the last volume is incomplete ({extra} slices, the rest missing), and is left out.")
    elif dynamics < planned:
        found.append(f"only {dynamics} of the {planned} planned volumes are here; the rest are missing.")
    if _varies(_gains(own)):
        found.append("its values are the console's, whose scale differs from slice to slice in this scan.")
    return tuple(found)


def _timing(frames: Array, general: dict[str, Any]) -> Timing:
    echo = round(float(frames[0]["echo_time"]) / 1000, 9)
    timing = Timing(echo_time=echo, echo_time_source="header") if echo > 0 else Timing()
    times = frames["dyn_scan_begin_time"] - frames[0]["dyn_scan_begin_time"]
    if not (np.diff(times) > 0).all():
        step = float(general["repetition_time"][0]) / 1000
        times = step * np.arange(len(frames) if step >= SHORTEST_VOLUME_SECONDS else 0)
    if len(times) < 2:
        return timing
    return replace(timing, frame_times=tuple(times.tolist()), frame_times_source="header")


def _acquisition(general: dict[str, Any], row: Any) -> Acquisition:
    """The name is all that a PAR file has, which is too little to tell patients apart."""
    protocol = {
        "Modality": "MR",
        "Manufacturer": "Philips",
        "ProtocolName": without_identifiers(general["protocol_name"], general["patient_name"], "", ""),
        "SeriesNumber": int(general["acq_nr"]),
        "RepetitionTime": float(general["repetition_time"][0]) / 1000,
        "EchoTime": round(float(row["echo_time"]) / 1000, 9),
        "FlipAngle": float(row["image_flip_angle"]),
    }
    time = None
    with suppress(ValueError):
        time = datetime.strptime(general["exam_date"], "%Y.%m.%d / %H:%M:%S")
    return Acquisition(time=time, protocol=protocol)
