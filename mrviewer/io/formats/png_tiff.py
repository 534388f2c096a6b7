"""PNG and TIFF, as one slice that shows the way a picture viewer shows it."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from mrviewer.core.errors import InputError
from mrviewer.core.grid import LPS_TO_RAS, Grid
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.formats import checks
from mrviewer.io.formats.image_files import explained, source_of, stem

_UNPLACED = "a picture has no position or scale, so it is taken as an axial slice of 1 mm pixels."
_BYTES_WHILE_READING = 12


def read(path: Path, task: Task) -> list[Volume]:
    with explained(path, "a PNG or TIFF picture"):
        try:
            with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
                picture = Image.open(path, formats=("PNG", "TIFF"))
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise InputError(
                f"{path}: its header gives a size past the limit of {Image.MAX_IMAGE_PIXELS:,} pixels."
            ) from None
        with picture:
            if getattr(picture, "n_frames", 1) > 1:
                raise InputError(f"{path}: it has several pages, and nothing says how far apart they lie.")
            checks.require_memory(path, picture.size, _BYTES_WHILE_READING)
            is_plain = len(picture.getbands()) == 1 and picture.mode != "P"
            values = np.asarray(picture if is_plain else picture.convert("RGBA"))
        source = source_of(path, [path], task)
    if not is_plain:
        if (values[..., 1:3] != values[..., :1]).any():
            raise checks.not_single_values(path, "colours")
        values = values[..., 0]
    data = values.T[..., None].astype(np.float32)
    grid = Grid((data.shape[0], data.shape[1], 1), LPS_TO_RAS)
    return [Volume(data, grid, stem(path), source=source, warnings=(_UNPLACED,))]
