"""The JSON file that BIDS keeps beside an image."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from mrviewer.core.errors import InputError
from mrviewer.core.volume import Acquisition, Timing, Volume
from mrviewer.io.formats.text import read_whole
from mrviewer.io.privacy.patients import (
    IDENTIFIERS,
    TYPED_BY_STAFF,
    identifiers_in,
    patient_key,
    without_identifiers,
)

# A shorter repetition time is that of one line of a 3D scan, and says nothing of the time between volumes.
SHORTEST_VOLUME_SECONDS = 0.1

# Only these are kept, since any other field may name the patient.
TEXT_KEYS = (
    *("Modality", "Manufacturer", "ManufacturersModelName", "DeviceSerialNumber", "StationName"),
    *("SoftwareVersions", "PatientPosition", "MRAcquisitionType", "ScanningSequence", "SequenceVariant"),
    *("SequenceName", "ReceiveCoilName", "ContrastBolusAgent", "InPlanePhaseEncodingDirectionDICOM"),
    *("PhaseEncodingDirection", "TracerName", "Units"),
)
NUMBER_KEYS = (
    *("MagneticFieldStrength", "ImagingFrequency", "SeriesNumber", "SliceThickness", "SpacingBetweenSlices"),
    *("FlipAngle", "NumberOfAverages", "EchoTrainLength", "PixelBandwidth", "EchoNumber"),
    *("EchoTime", "RepetitionTime", "InversionTime"),
)
_FRAME_TIMES = ("VolumeTiming", "FrameTimesStart")
_DATASET_DEPTH = 4  # dataset/subject/session/kind/image


def with_sidecars(volume: Volume) -> Volume:
    """`volume` with what its sidecars add or override."""
    assert volume.source is not None
    paths = _sidecars(volume.source.path, volume.name)
    if not paths:
        return volume
    source = replace(volume.source, files=(*volume.source.files, *paths))
    fields: dict[str, Any] = {}
    for path in paths:
        try:
            fields |= dict(json.loads(read_whole(path)[0]))
        except (InputError, ValueError, TypeError, RecursionError):
            warning = f"its sidecar {path.name} cannot be read as BIDS JSON, so its times are not used."
            return replace(volume, source=source, warnings=(*volume.warnings, warning))
    identifiers = [str(fields.get(key) or "") for key in IDENTIFIERS]
    recorded = _acquisition(fields, identifiers)
    source = replace(source, identifiers=identifiers_in(volume.name, *identifiers))
    warnings = [
        f"{key} in its sidecar {paths[-1].name} is not one number, so it is not used."
        for key in ("EchoTime", "RepetitionTime")
        if fields.get(key) and key not in recorded.protocol
    ]
    if fields.get("AcquisitionDateTime") and recorded.time is None:
        warnings.append(
            f"the date in its sidecar {paths[-1].name} is not like 2021-03-04T10:00, so it is not used."
        )
    if isinstance(carried := fields.get("ConversionWarnings"), list):
        warnings += map(str, carried)
    timing = volume.timing
    if echo := recorded.protocol.get("EchoTime"):
        timing = replace(timing, echo_time=echo, echo_time_source="sidecar")
    if volume.frames > 1:
        timing = _with_frame_times(timing, fields, volume.frames, warnings)
    return replace(
        volume, source=source, timing=timing, acquisition=recorded, warnings=(*volume.warnings, *warnings)
    )


def _sidecars(image: Path, stem: str) -> list[Path]:
    """The image's own, after those that it inherits from the folders above it in a BIDS dataset."""
    own, inherited = image.with_name(f"{stem}.json"), []
    folders = image.parents[:_DATASET_DEPTH] if stem.startswith("sub-") else ()
    *entities, suffix = stem.split("_")
    for depth, folder in enumerate(folders):
        if (folder / "dataset_description.json").is_file():
            inherited = [
                path
                for above in reversed(folders[: depth + 1])
                for path in sorted(above.glob("*.json"), key=lambda path: (len(path.name), path.name))
                if (parts := path.stem.split("_"))[-1] == suffix and set(parts[:-1]) <= set(entities)
            ]
            break
    return [path for path in dict.fromkeys([*inherited, own]) if path.is_file()]


def _number(value: object) -> float:
    """NaN unless it is a number or the text of one."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, int | float | str) and not isinstance(value, bool):
            return float(value)
    return math.nan


def _acquisition(fields: dict[str, Any], identifiers: list[str]) -> Acquisition:
    protocol: dict[str, Any] = {key: str(fields[key]).strip() for key in TEXT_KEYS if fields.get(key)}
    for key in filter(fields.get, TYPED_BY_STAFF):
        protocol[key] = without_identifiers(str(fields[key]), *identifiers)
    for key in NUMBER_KEYS:
        if 0 < (value := _number(fields.get(key))) < math.inf:
            protocol[key] = int(value) if value.is_integer() else value
    if isinstance(kind := fields.get("ImageType"), list):
        protocol["ImageType"] = list(map(str, kind))
    time = None
    with suppress(ValueError):
        time = datetime.fromisoformat(str(fields.get("AcquisitionDateTime")).strip()).replace(tzinfo=None)
    return Acquisition(patient_key(*identifiers), time, protocol)


def _with_frame_times(timing: Timing, fields: dict[str, Any], frames: int, warnings: list[str]) -> Timing:
    for key in filter(fields.get, _FRAME_TIMES):
        times = list(map(_number, fields[key])) if isinstance(fields[key], list) else []
        if len(times) == frames and all(0 < later - earlier < math.inf for earlier, later in pairwise(times)):
            starts = tuple(time - times[0] for time in times)
            return replace(timing, frame_times=starts, frame_times_source="sidecar")
        warnings.append(f"{key} in its sidecar is not {frames} rising times, so it is not used.")
    step = _number(fields.get("RepetitionTime"))
    if not SHORTEST_VOLUME_SECONDS <= step < math.inf:
        return timing
    if timing.frame_times and not math.isclose(timing.frame_times[1], step, rel_tol=0.01):
        warnings.append(
            f"the header's frame time is {timing.frame_times[1]:g} s and the sidecar's {step:g} s. "
            "The sidecar's is used."
        )
    return replace(timing, frame_times=tuple(step * i for i in range(frames)), frame_times_source="sidecar")


def sidecar_fields(timing: Timing, recorded: Acquisition) -> dict[str, Any]:
    """What `with_sidecars` needs to give these back. The patient is left out."""
    fields = dict(recorded.protocol)
    if recorded.time:
        fields["AcquisitionDateTime"] = recorded.time.isoformat()
    if timing.echo_time is not None:
        fields["EchoTime"] = timing.echo_time
    if times := timing.frame_times:
        step = fields.get("RepetitionTime", times[1] - times[0])
        if fields.get("Modality") == "PT":
            fields["FrameTimesStart"] = list(times)
        elif all(math.isclose(time, step * index, abs_tol=1e-3) for index, time in enumerate(times)):
            fields["RepetitionTime"] = step
        else:
            fields["VolumeTiming"] = list(times)
    return fields


def sidecar_text(timing: Timing) -> str | None:
    """A sidecar for what a NIfTI header cannot hold, or None if there is nothing to say."""
    fields = sidecar_fields(timing, Acquisition())
    return json.dumps(fields, indent=2) + "\n" if set(fields) - {"RepetitionTime"} else None
