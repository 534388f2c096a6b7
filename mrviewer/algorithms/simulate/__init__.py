"""A seeded head, its scans and their truth. Nothing here is compiled, so the first run is quick."""

from mrviewer.algorithms.simulate.anatomy import MARKER
from mrviewer.algorithms.simulate.dsc import DSC_VOXEL_MM, Perfusion, make_perfusion
from mrviewer.algorithms.simulate.followup import LESIONS, FollowUp, Lesion, make_followup, rigid_move
from mrviewer.algorithms.simulate.head import Head, make_head
from mrviewer.algorithms.simulate.scanner import PROTOCOLS, Scanner
from mrviewer.algorithms.simulate.tissues import TISSUES

__all__ = [
    "DSC_VOXEL_MM",
    "LESIONS",
    "MARKER",
    "PROTOCOLS",
    "TISSUES",
    "FollowUp",
    "Head",
    "Lesion",
    "Perfusion",
    "Scanner",
    "make_followup",
    "make_head",
    "make_perfusion",
    "rigid_move",
]
