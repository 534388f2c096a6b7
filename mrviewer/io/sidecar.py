"""The JSON file that BIDS keeps beside an image."""

import json
import math
from dataclasses import replace
from pathlib import Path

from mrviewer.core.volume import Timing


def sidecar_path(image: Path, stem: str) -> Path:
    return image.with_name(f"{stem}.json")


def with_sidecar_timing(timing: Timing, path: Path, frames: int) -> tuple[Timing, tuple[str, ...]]:
    """`timing` with what the sidecar adds or overrides, and any warnings."""
    if not path.is_file():
        return timing, ()
    try:
        fields = dict(json.loads(path.read_bytes()))
        echo, step = (float(fields.get(key) or 0) for key in ("EchoTime", "RepetitionTime"))
    except (OSError, ValueError, TypeError):
        return timing, (f"its sidecar {path.name} cannot be read as BIDS JSON, so its times are not used.",)
    warnings: tuple[str, ...] = ()
    if 0 < echo < math.inf:
        timing = replace(timing, echo_time=echo, echo_time_source="sidecar")
    if 0 < step < math.inf and frames > 1:
        if timing.frame_times and not math.isclose(timing.frame_times[1], step, rel_tol=0.01):
            warnings = (
                f"the header's frame time is {timing.frame_times[1]:g} s and the sidecar's {step:g} s. "
                "The sidecar's is used.",
            )
        timing = replace(
            timing, frame_times=tuple(step * i for i in range(frames)), frame_times_source="sidecar"
        )
    return timing, warnings


def sidecar_text(timing: Timing) -> str | None:
    """A sidecar for what a NIfTI header cannot hold, or None if there is nothing to say."""
    if timing.echo_time is None:
        return None
    return json.dumps({"EchoTime": timing.echo_time}, indent=2) + "\n"
