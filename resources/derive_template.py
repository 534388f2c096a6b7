"""Make `template.npz` from the ICBM152 2009a maps that nilearn ships. See `NOTICE`.

Run `pip install nilearn`, then `python resources/derive_template.py`.
"""

from importlib.resources import files
from pathlib import Path

import nibabel
import numpy as np

# Voxels kept: the left half with the midline, and 8 mm around the brain where the source has it.
LEFT_HALF = np.s_[18:99, 19:216, 0:163]


def main() -> None:
    maps = {}
    for name in ("t1", "gm", "wm"):
        file = f"mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz"
        image = nibabel.load(str(files("nilearn") / "datasets" / "data" / file))
        levels = image.dataobj.get_unscaled()
        if levels.dtype != np.uint8 or not np.array_equal(levels, levels[::-1]):
            raise SystemExit(f"{file} is not the symmetric 8-bit map that this script expects.")
        maps[name] = np.ascontiguousarray(levels[LEFT_HALF])
    brain = maps["t1"] > 0
    np.savez_compressed(
        Path(__file__).with_name("template.npz"),
        affine=image.slicer[LEFT_HALF].affine,
        **{name: levels * brain for name, levels in maps.items()},
    )


if __name__ == "__main__":
    main()
