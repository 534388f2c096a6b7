"""The tissues that a model can hold, and which of them may share a voxel."""

from dataclasses import dataclass

import numpy as np

from mrviewer.core.arrays import Array

# The brain's tissues come first, so that their labels are the same in both sets.
CSF, GM, WM, AIR, SOFT, FAT = range(6)


@dataclass(frozen=True, eq=False)
class Tissues:
    """`keys` name files and `names` are for people. `typical` (K, K) counts pure and mixed voxels.

    Those of the paper's tissues that are present come first, in the order of `HEAD`.
    """

    keys: tuple[str, ...]
    names: tuple[str, ...]
    typical: Array

    @property
    def has_scalp(self) -> bool:
        return bool({"soft", "fat"} & set(self.keys))


HEAD = Tissues(
    ("csf", "gm", "wm", "air_bone", "soft", "fat"),
    ("CSF", "Grey matter", "White matter", "Air and bone", "Soft tissue", "Fat"),
    # The paper's table 1, in this order of tissues.
    np.array(
        [
            [445.9, 759.2, 84.1, 126.7, 520.4, 0.0],
            [759.2, 6465.8, 4105.6, 371.5, 46.2, 0.0],
            [84.1, 4105.6, 3548.7, 0.0, 0.0, 0.0],
            [126.7, 371.5, 0.0, 16012.2, 1032.0, 21.9],
            [520.4, 46.2, 0.0, 1032.0, 4076.9, 1219.3],
            [0.0, 0.0, 0.0, 21.9, 1219.3, 1517.8],
        ]
    ),
)
BRAIN = Tissues(HEAD.keys[:AIR], HEAD.names[:AIR], HEAD.typical[:AIR, :AIR])
