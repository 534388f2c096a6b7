"""The paper's six tissues, with round values typical of 1.5 T."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tissue:
    """Proton density is relative to water, and times are in seconds."""

    name: str
    density: float
    t1: float
    t2: float


TISSUES = {
    "air_bone": Tissue("Air and bone", 0.0, 1.0, 0.001),
    "soft": Tissue("Soft tissue", 0.66, 0.9, 0.052),
    "fat": Tissue("Fat", 0.78, 0.28, 0.095),
    "csf": Tissue("CSF", 1.0, 4.0, 1.8),
    "gm": Tissue("Grey matter", 0.82, 0.95, 0.098),
    "wm": Tissue("White matter", 0.7, 0.6, 0.078),
}
